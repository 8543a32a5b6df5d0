"""The newest pairs themselves, kept only for users' own metrics, which have no summary."""

import json
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import (
    UNDECIDED,
    Categories,
    ClassLists,
    Lists,
    Probabilities,
    SparseProbabilities,
)
from monitor.core.events import VERSION, Changes
from monitor.core.parts import Part, Parts, SavedParts, new_revision


class Pair(NamedTuple):
    time: int
    fields: str  # JSON with sorted keys, so that a pair can be counted, ordered and stored


class NewestPairs:
    def __init__(self, model: ModelConfig) -> None:
        self.pairs: list[Pair] = []  # oldest first
        self.revision: str | None = new_revision()
        self._lowest = model.lowest_score
        spec = model.spec
        self._columns = sorted({VERSION, "weight", UNDECIDED, *spec.outputs, *spec.label_columns})
        self._size = max((metric.window for metric in model.metrics.custom), default=0)
        self._size *= 1 + len(model.shadow)  # a window is filled by served pairs

    def add(self, changes: Changes) -> None:
        if not self._size:
            return
        changes = changes.as_read()
        oldest = self.pairs[0].time if len(self.pairs) == self._size else changes.times.min()
        rows = np.flatnonzero(changes.times >= oldest)
        added = rows[changes.signs[rows] > 0]
        added = added[np.argsort(changes.times[added], kind="stable")[-self._size :]]
        retracted = _pairs(changes[rows[changes.signs[rows] < 0]], self._columns, self._lowest)
        counted = Counter(self.pairs) - Counter(retracted)
        self._keep([*counted.elements(), *_pairs(changes[added], self._columns, self._lowest)])

    def merge(self, other: "NewestPairs") -> None:
        self._keep(self.pairs + other.pairs)

    def parts(self) -> Parts:
        return {"pairs": Part(self.revision, {"pairs": self.pairs}.copy)} if self._size else {}

    def restore(self, saved: SavedParts) -> None:
        if "pairs" in saved:
            self._keep([Pair(*pair) for pair in saved["pairs"].record["pairs"]])

    def _keep(self, pairs: list[Pair]) -> None:
        self.pairs = sorted(pairs, key=lambda pair: pair.time)[max(len(pairs) - self._size, 0) :]
        self.revision = new_revision()


def _pairs(changes: Changes, kept: list[str], lowest: float) -> list[Pair]:
    names = [name for name in kept if name in changes.columns]
    columns = [_cells(name, changes.columns[name], lowest) for name in names]
    return [
        Pair(time, json.dumps({n: c for n, c in zip(names, cells, strict=True) if c is not None}))
        for time, *cells in zip(changes.times.tolist(), *columns, strict=True)
    ]


def _cells(name: str, column: Any, lowest: float) -> list[Any]:
    """A default value becomes None, so a retraction matches with or without the column."""
    if isinstance(column, Categories):
        return [column.names[code] for code in column.codes]
    if isinstance(column, Lists):
        return [row.tolist() for row in np.split(column.values, column.offsets[1:-1])][
            : len(column)
        ]
    if isinstance(column, ClassLists):
        return [sorted(column.names[c] for c in row) for row in _cells(name, column.codes, lowest)]
    if isinstance(column, Probabilities | SparseProbabilities):
        given = column.sparse()
        maps: list[dict[str, float]] = [{} for _ in range(len(given))]
        entries = zip(given.classes.owners, given.classes.codes.values, given.scores, strict=True)
        for row, code, score in entries:
            if score > lowest:
                maps[row][given.names[code]] = float(score)
        return [dict(sorted(own.items())) or None for own in maps]
    usual = {"weight": 1, UNDECIDED: False}.get(name)
    return [None if cell == usual or math.isnan(cell) else cell for cell in column.tolist()]
