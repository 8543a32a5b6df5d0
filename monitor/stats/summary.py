"""A summary: a table of each form, keyed by slot, group and field.

A slot is a pane of time or a row of results, a group is a version or a slice, and a field is one
thing that is measured. Groups and fields are numbered by a `Vocabulary`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from monitor.core.columns import Array
from monitor.stats import sums, tables
from monitor.stats.tables import Resolution, Table

SUMS = "sums"  # exact sums by cell
HISTOGRAMS = "histograms"  # the weight of negatives and of positives by value
LATEST = "latest"  # counts of the few highest values, so that a maximum survives retractions

Summary: TypeAlias = Mapping[str, Table]

GROUP_SHIFT = 20
SLOT_SHIFT = 40
_ID_MASK = (1 << GROUP_SHIFT) - 1
LATEST_KEPT = 32


def pack(slots: Array | int, groups: Array | int, fields: Array | int) -> Array:
    """Keys. One is negative if any of its parts is."""
    return np.asarray((slots << SLOT_SHIFT) | (groups << GROUP_SHIFT) | fields)


def unpack(keys: Array) -> tuple[Array, Array, Array]:
    return keys >> SLOT_SHIFT, (keys >> GROUP_SHIFT) & _ID_MASK, keys & _ID_MASK


def rekey(summary: Summary, change: Callable[[Array], Array]) -> Summary:
    return {form: table.with_keys(change(table.keys)) for form, table in summary.items()}


def move_slots(summary: Summary, slots: Array) -> Summary:
    """Move slot i to `slots[i]`, or leave it out if that is negative."""
    moves = (slots - np.arange(len(slots))) << SLOT_SHIFT
    if not np.count_nonzero(moves):
        return summary
    shifts = np.concatenate((moves, [0]))  # the last is for key -1
    return rekey(summary, lambda keys: keys + shifts[keys >> SLOT_SHIFT])


def size(summary: Summary) -> int:
    return sum(len(table.rows) for table in summary.values())


def merge(summaries: Iterable[Summary], resolution: Resolution) -> Summary:
    """The summary of all their changes. The empty summary is `{}`."""
    by_form: dict[str, list[Table]] = {}
    for summary in summaries:
        for form, table in summary.items():
            by_form.setdefault(form, []).append(table)
    merged = {form: _merge(form, parts, resolution) for form, parts in by_form.items()}
    return {form: table for form, table in merged.items() if len(table.keys)}


def _merge(form: str, parts: Sequence[Table], resolution: Resolution) -> Table:
    if form == SUMS:
        return sums.merge(parts)
    if form == HISTOGRAMS:
        return tables.merge(parts, resolution)
    return tables.merge(parts, last=LATEST_KEPT)
