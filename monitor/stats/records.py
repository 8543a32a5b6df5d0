"""A block as plain arrays and names, which mean the same in any process.

starts           int64: when each pane starts
groups           [column, name] pairs
fields, classes  names
FORM.index       int32: the pane, group and field of each segment, as indexes into the above
FORM.offsets     int64: where each segment's rows start, and where the last ends
FORM.rows        float64: see `monitor.stats.summary`
"""

from collections.abc import Container
from itertools import compress
from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.stats import tables
from monitor.stats.accumulators import CLASS_BITS
from monitor.stats.plan import Track
from monitor.stats.summary import HISTOGRAMS, LATEST, SUMS, pack, unpack
from monitor.stats.sums import LIMB_BITS, LIMBS
from monitor.stats.tables import Table
from monitor.stats.timeline import Block
from monitor.stats.vocabulary import Group, Vocabulary


def to_record(block: Block, vocabulary: Vocabulary) -> Record:
    _, groups, fields = unpack(np.concatenate([table.keys for table in block.summary.values()]))
    used_groups, used_fields = (np.flatnonzero(np.bincount(ids)) for ids in (groups, fields))
    record: dict[str, Any] = {
        "starts": block.starts,
        "groups": [list(vocabulary.groups.names[number]) for number in used_groups.tolist()],
        "fields": [vocabulary.fields.names[number] for number in used_fields.tolist()],
        "classes": list(vocabulary.classes.names),
    }
    for form, table in block.summary.items():
        panes, groups, fields = unpack(table.keys)
        index = (panes, used_groups.searchsorted(groups), used_fields.searchsorted(fields))
        record[f"{form}.index"] = np.column_stack(index).astype(np.int32)
        record[f"{form}.offsets"], record[f"{form}.rows"] = table.offsets, table.rows
    return record


def from_record(
    record: Record, vocabulary: Vocabulary, track: Track, class_fields: Container[str]
) -> Block:
    """The part of a stored block that the track keeps, yet to be merged.

    The cells of `class_fields` are renumbered, so that classes are matched by name.
    """
    groups = np.array(
        [
            vocabulary.groups.number(Group(column, name)) if column in track.columns else -1
            for column, name in record["groups"]
        ]
    )
    kept = np.array([name.partition(".")[0] in track.accumulators for name in record["fields"]])
    fields = np.where(kept, vocabulary.fields.number_all(record["fields"]), -1)
    by_class = np.array([name in class_fields for name in record["fields"]])
    classes = _class_numbers(record, by_class, vocabulary) if class_fields else np.arange(0)
    summary = {}
    for form in (SUMS, HISTOGRAMS, LATEST):
        if f"{form}.index" in record:
            pane, group, field = record[f"{form}.index"].astype(np.int64).T
            rows = np.require(record[f"{form}.rows"], np.float64, ["C", "W"])
            keys = pack(pane, groups[group], fields[field]).clip(-1)
            table = Table(keys, record[f"{form}.offsets"], rows)
            if form == SUMS and ((classes >= 0) & (classes != np.arange(len(classes)))).any():
                table = renumber_classes(table, by_class[field], classes)
            summary[form] = table
    return Block(np.array(record["starts"]), summary)


def _class_numbers(record: Record, by_class: Array, vocabulary: Vocabulary) -> Array:
    """The number of each class that the block has, and -1 for the rest, which may have retired."""
    named = {field.partition(".")[2] for field in record["fields"]}
    used = np.array([name in named for name in record["classes"]], np.bool_)
    if f"{SUMS}.index" in record:
        chosen = by_class[record[f"{SUMS}.index"][:, 2]].repeat(np.diff(record[f"{SUMS}.offsets"]))
        for own in _classes_of(record[f"{SUMS}.rows"][chosen]):
            used[own] = True
    numbers = np.full(len(used), -1)
    numbers[used] = vocabulary.classes.number_all(compress(record["classes"], used))
    return numbers


def _classes_of(rows: Array) -> tuple[Array, Array]:
    return np.divmod(rows[:, 0].astype(np.int64) >> LIMB_BITS, 1 << CLASS_BITS)


def renumber_classes(table: Table, by_class: Array, classes: Array, apart: int = -1) -> Table:
    """Class i becomes `classes[i]` in the chosen segments of a table of sums.

    Where that would turn a mistake into a hit, the prediction becomes `apart`.
    """
    rows, chosen = table.rows.copy(), by_class.repeat(table.lengths)
    old_actual, old_predicted = _classes_of(rows[chosen])
    actual, predicted = classes[old_actual], classes[old_predicted]
    predicted[(actual == predicted) & (old_actual != old_predicted)] = apart
    rows[chosen, 0] = (actual << CLASS_BITS | predicted) << LIMB_BITS | (
        rows[chosen, 0] % LIMBS
    ).astype(np.int64)
    return tables.from_rows(table.keys.repeat(table.lengths), rows)
