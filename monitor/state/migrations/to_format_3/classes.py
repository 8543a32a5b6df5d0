"""Classes can retire, and a raw score of 0 is a score like any other."""

import numpy as np

from monitor.core.columns import Array, offsets_of
from monitor.core.parts import Record
from monitor.core.times import NEVER
from monitor.state.migrations import StoredModel

_NAMES = "join/names/classes"


def upgrade(model: StoredModel) -> None:
    records = model.records
    if _NAMES in records:  # no time was kept, so every class is as new as the newest held event
        newest = max(r.get("needed_for", NEVER) for r in records.values())
        names = records[_NAMES]["names"]
        for name in (_NAMES, "join/names/decided"):
            records[name] = {"names": names, "last_seen": np.full(len(names), newest)}
    meaning = records["about"].get("meaning", {})
    if (meaning.get("task"), meaning.get("score_type")) == ("multiclass", "raw"):
        for name, record in records.items():
            if name.startswith("stats/pairs/") and "histograms.index" in record:
                records[name] = _with_zeros(record)


def _with_zeros(record: Record) -> Record:
    """Histograms left zeros out. What they lack now means the lowest score, so put zeros back."""
    fields, classes, weights = record["fields"], record["classes"], _scored_weights(record)
    segments = []
    for (pane, group, field), rows in _segments(record, "histograms"):
        by_label = weights.get((pane, group), np.zeros(len(classes)))
        own = by_label[classes.index(fields[field].partition(".")[2])]
        whole = np.array([by_label.sum() - own, own])
        lacking = whole - rows[:, 1:].sum(axis=0)
        lacking *= np.abs(lacking) > 1e-12 * whole
        zero = [[0, *lacking]] if lacking.any() else np.empty((0, 3))
        segments.append(np.insert(rows, rows[:, 0].searchsorted(0), zero, axis=0))
    offsets = offsets_of(np.array([len(rows) for rows in segments]))
    return {**record, "histograms.offsets": offsets, "histograms.rows": np.concatenate(segments)}


def _scored_weights(record: Record) -> dict[tuple[int, int], Array]:
    """By pane and group, the weight of each label. A row's position is label, prediction, limb."""
    weights = {}
    for (pane, group, field), rows in _segments(record, "sums"):
        if record["fields"][field] == "scores.weight":
            positions = rows[:, 0].astype(np.int64)
            terms = np.ldexp(rows[:, 1], ((positions & 127) - 42).astype(np.int32) * 26)
            weights[pane, group] = np.bincount(positions >> 22, terms, len(record["classes"]))
    return weights


def _segments(record: Record, form: str) -> list[tuple[list[int], Array]]:
    rows = np.split(record[f"{form}.rows"], record[f"{form}.offsets"][1:-1])
    return list(zip(record[f"{form}.index"].tolist(), rows, strict=True))
