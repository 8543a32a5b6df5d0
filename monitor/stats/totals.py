"""Summaries as numbers, for many windows and groups at once: each is one row."""

from collections.abc import Mapping, Sequence
from copy import copy
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.times import NEVER
from monitor.stats import summary as summaries
from monitor.stats import sums, tables
from monitor.stats.accumulators import Accumulator
from monitor.stats.summary import HISTOGRAMS, LATEST, SUMS, Summary, pack, unpack
from monitor.stats.tables import UNPOOLED, Table
from monitor.stats.vocabulary import Vocabulary

_NOTHING = Table(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty((0, 3)))


class Sparse(NamedTuple):
    """The cells of a sum that are not zero, by row and then by cell."""

    rows: Array
    cells: Array
    values: Array


class Periods(NamedTuple):
    """Windows or panes. Slot i of summary j is period `j + i`."""

    summaries: Sequence[Summary]
    starts: Sequence[int] | Array
    began: Mapping[str, int]  # see `KindStats.began`


class Totals:
    """Each period has `width` rows, and each of `members` maps groups to them.

    A group may count in several rows, as a version does in its own and in the pooled one.
    Fields are read through `of`, which gives the view of one accumulator.
    """

    def __init__(
        self,
        model: ModelConfig,
        vocabulary: Vocabulary,
        periods: Periods,
        members: Sequence[Array],
        width: int,
        names: Sequence[Mapping[str, str]] = (),
    ) -> None:
        self.names = names  # the labels of a period's rows, for those that are exported
        self.model, self.classes = model, vocabulary.classes.names
        self.rows = len(periods.starts) * width
        self.memo: dict[Any, Any] = {}  # for what several metrics work out from these
        self._fields, self._prefix = vocabulary.fields.numbers, ""
        self._starts, self._began = np.repeat(periods.starts, width), periods.began

        def by_field(summary: Summary, first: int, member: Array) -> Summary:
            def change(keys: Array) -> Array:
                slots, groups, fields = unpack(keys)
                rows = (first + slots) * width + member[groups]
                return np.where(member[groups] < 0, -1, pack(fields, 0, 0) | rows)

            return summaries.rekey(summary, change)

        parts = [by_field(s, j, own) for j, s in enumerate(periods.summaries) for own in members]
        # Histograms can be large, so they are merged only when they are read.
        self._histograms = [part[HISTOGRAMS] for part in parts if HISTOGRAMS in part]
        small = ({form: part[form] for form in part if form != HISTOGRAMS} for part in parts)
        self._summary = summaries.merge(small, UNPOOLED)
        self._cells = self._read_sums()

    def of(self, accumulator: Accumulator) -> "Totals":
        if accumulator.name not in self.memo:
            view = self.memo[accumulator.name] = copy(self)
            view._prefix, view.memo = accumulator.field(""), {}
        found: Totals = self.memo[accumulator.name]
        return found

    def covered_by(self, accumulator: Accumulator) -> Array:
        """For each row, whether the accumulator was running for the whole of its period."""
        return self._starts >= self._began.get(accumulator.name, NEVER)

    def cells(self, field: str) -> Sparse:
        keys, cells, values = self._cells
        low, high = self._key_range(field)
        first, end = keys.searchsorted((low, high)).tolist()
        return Sparse(keys[first:end] - low, cells[first:end], values[first:end])

    def sum(self, field: str) -> Array:
        """Over all cells."""
        rows, _, values = self.cells(field)
        return add_by(rows, values, self.rows)

    def dense(self, field: str, width: int) -> Array:
        rows, cells, values = self.cells(field)
        matrix = np.zeros((self.rows, width))
        matrix[rows, cells] = values
        return matrix

    def exact(self, field: str) -> list[Fraction]:
        table, totals = self._table(SUMS, field), [Fraction()] * self.rows
        for index, row in enumerate(table.keys.tolist()):
            totals[row] = sums.exact(table.rows[table.offsets[index] : table.offsets[index + 1]])
        return totals

    def histograms(self, fields: Sequence[str]) -> Table:
        """Keyed by row times the number of fields, plus the field's place among them."""
        places = np.full(max(self._fields.values(), default=0) + 2, -1)  # the last is for key -1
        places[[self._fields.get(self._prefix + field, -1) for field in fields]] = np.arange(
            len(fields)
        )
        places[-1] = -1
        parts = []
        for table in self._histograms or [_NOTHING]:
            numbers, rows = np.divmod(table.keys, 1 << summaries.SLOT_SHIFT)
            keys = np.where(places[numbers] < 0, -1, rows * len(fields) + places[numbers])
            parts.append(table.with_keys(keys))
        return tables.merge(parts, UNPOOLED)

    def latest(self, field: str) -> Array:
        table, latest = self._table(LATEST, field), np.full(self.rows, np.nan)
        counted = table.rows[:, 1] > 0
        np.fmax.at(latest, table.keys.repeat(table.lengths)[counted], table.rows[counted, 0])
        return latest

    def _key_range(self, field: str) -> tuple[int, int]:
        low = self._fields.get(self._prefix + field, -1) << summaries.SLOT_SHIFT
        return low, low + self.rows

    def _table(self, form: str, field: str) -> Table:
        low, high = self._key_range(field)
        table = self._summary.get(form, _NOTHING).between(low, high)
        return table.with_keys(table.keys - low)

    def _read_sums(self) -> tuple[Array, Array, Array]:
        table = self._summary.get(SUMS, _NOTHING)
        keys = table.keys.repeat(table.lengths)
        cells, terms = sums.cells_and_terms(table.rows)
        first = np.ones(len(keys), np.bool_)
        first[1:] = (keys[1:] != keys[:-1]) | (cells[1:] != cells[:-1])
        # From the highest limb down, so that limbs of opposite signs cancel exactly.
        values = add_by((first.cumsum() - 1)[::-1], terms[::-1], 0)
        kept = np.flatnonzero(first)[values != 0]
        return keys[kept], cells[kept], values[values != 0]


def add_by(indexes: Array, values: Array, size: int) -> Array:
    return np.bincount(indexes, values, size).astype(np.float64, copy=False)
