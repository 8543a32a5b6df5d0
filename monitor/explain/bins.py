"""A field's values as one byte a row: ranges of its numbers, then missing, then its categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from monitor.core.columns import Array, Categories, Rows
from monitor.native.compiled import kernel, read_only

BEFORE, DURING = 1, 2
CODES = 256
_RARE = CODES - 1  # the categories that have no code of their own
_MOST_RANGES = 180  # so that a range with 1% of the rows fills over half of those that it touches
_SAMPLE = 100_000

Value: TypeAlias = str | tuple[float, float] | None  # a category, a closed range, or missing


class Condition(NamedTuple):
    """The rows whose code in one field is from `first` to `last`."""

    field: int
    first: int
    last: int


@dataclass(frozen=True)
class Binned:
    name: str
    codes: Array  # uint8
    lows: Array  # the least and the greatest number of each range
    highs: Array
    categories: Sequence[str]

    @property
    def missing(self) -> int:
        """The code of a row with no value. Lower codes are ranges."""
        return len(self.lows)

    @property
    def used(self) -> int:
        """How many codes a condition can name."""
        return self.missing + 1 + len(self.categories)

    @cached_property
    def counts(self) -> Array:
        return count_codes(self.codes)

    def __getitem__(self, rows: Rows) -> "Binned":
        return replace(self, codes=self.codes[rows])

    def matches(self, condition: Condition) -> Array:
        first, span = np.uint8(condition.first), condition.last - condition.first
        mask: Array = self.codes - first <= span  # smaller codes wrap round to large ones
        return mask

    def value(self, first: int, last: int) -> Value:
        if first < self.missing:
            return float(self.lows[first]), float(self.highs[last])
        return None if first == self.missing else self.categories[first - self.missing - 1]


def count_codes(codes: Array) -> Array:
    """As `np.bincount`, which would first copy the codes into eight times the memory."""
    counts = np.zeros(CODES, np.int64)
    _tally(codes, counts)
    return counts


def bin_field(name: str, numbers: Array | None, texts: Categories | None, periods: Array) -> Binned:
    """Ranges hold equal shares of the rows, and the commonest categories DURING get codes.

    `periods` has BEFORE or DURING for each row, or 0 if it is in neither.
    """
    codes = np.zeros(len(periods), np.uint8)
    lows = highs = np.empty(0)
    if numbers is not None and len(lows := _lower_edges(numbers, periods)):
        edges = np.full(CODES, np.inf)
        edges[: len(lows)] = lows
        highs = lows.copy()
        _assign(read_only(numbers), edges, codes, lows, highs)
    categories: list[str] = []
    if texts is not None:
        counts = np.bincount(texts.codes[periods == DURING], minlength=len(texts.names)) + 0.5
        counts[[not text for text in texts.names]] = 0
        room = min(_RARE - len(lows) - 1, int(np.count_nonzero(counts)))
        commonest = np.argsort(-counts, kind="stable")[:room]
        table = np.where(counts > 0, _RARE, 0).astype(np.uint8)
        table[commonest] = len(lows) + 1 + np.arange(room)
        codes = np.maximum(codes, table.take(texts.codes))
        categories = [texts.names[code] for code in commonest.tolist()]
    return Binned(name, codes, lows, highs, categories)


def _lower_edges(numbers: Array, periods: Array) -> Array:
    step = len(numbers) // _SAMPLE + 1
    rows = np.arange(0, len(numbers), step)
    rows += np.random.default_rng(0).integers(0, np.minimum(step, len(numbers) - rows))
    rows = rows[np.isfinite(numbers[rows]) & (periods[rows] > 0)]
    if len(rows) < _SAMPLE // 100:
        rows = np.flatnonzero(np.isfinite(numbers) & (periods > 0))
    sample, inside = numbers[rows], periods[rows] == DURING
    distinct = np.unique(sample)
    if len(distinct) <= _MOST_RANGES:
        return distinct
    before, now = (sample[part] if part.any() else sample for part in (~inside, inside))
    edges = [
        np.quantile(part, np.arange(count) / count, method="lower")
        for part, count in ((now, _MOST_RANGES - 24), (before, 20))
    ]
    # Values beyond all normal ones get ranges of their own.
    return np.unique(np.concatenate([*edges, distinct[distinct > before.max()][:1]]))


@kernel
def _tally(codes: Array, counts: Array) -> None:
    for row in range(len(codes)):
        counts[codes[row]] += 1


@kernel
def _assign(numbers: Array, edges: Array, codes: Array, lows: Array, highs: Array) -> None:
    for row in range(len(numbers)):
        number, code = numbers[row], 0
        if not abs(number) < np.inf:
            codes[row] = len(lows)
            continue
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            code += step * (edges[code + step] <= number)
        codes[row] = code
        lows[code], highs[code] = min(lows[code], number), max(highs[code], number)
