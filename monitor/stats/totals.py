"""Summaries as numbers, for many windows and groups at once: each is one row."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, run_offsets
from monitor.core.times import NEVER
from monitor.stats import summary as summaries
from monitor.stats import sums, tables
from monitor.stats.accumulators import Accumulator
from monitor.stats.summary import HISTOGRAMS, LATEST, SLOT_SHIFT, SUMS, Summary, unpack
from monitor.stats.tables import UNPOOLED, Table
from monitor.stats.vocabulary import Vocabulary

_NOTHING = Table(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty((0, 3)))
_NONE = slice(0)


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
        self._periods, self._members, self._width = periods, members, width
        self._summary = summaries.merge([self._small(SUMS), self._small(LATEST)], UNPOOLED)
        self._read_sums()

    def of(self, accumulator: Accumulator) -> "Totals":
        if accumulator.name not in self.memo:
            view = self.memo[accumulator.name] = object.__new__(Totals)  # a quick shallow copy
            vars(view).update(vars(self), _prefix=accumulator.field(""), memo={})
        found: Totals = self.memo[accumulator.name]
        return found

    def covered_by(self, accumulators: Sequence[Accumulator]) -> Array | None:
        """By row and accumulator, whether it was running for the whole period. None if all were."""
        if not (began := self._periods.began):
            return None
        since = [began.get(accumulator.name, NEVER) for accumulator in accumulators]
        return np.repeat(self._periods.starts, self._width)[:, None] >= since

    def cells(self, field: str) -> Sparse:
        own = self._spans.get(self._fields.get(self._prefix + field, -1), _NONE)
        rows, cells, values = self._cells
        return Sparse(rows[own], cells[own], values[own])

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
        places = np.full(max(self._fields.values(), default=0) + 2, -1)  # the last is for no field
        places[[self._fields.get(self._prefix + field, -1) for field in fields]] = np.arange(
            len(fields)
        )
        table, numbers, rows = self._by_row(HISTOGRAMS)
        own = places.take(numbers)
        keys = np.where((own < 0) | (rows < 0), -1, rows * len(fields) + own)
        return tables.merge([table.with_keys(keys)], UNPOOLED)

    def latest(self, field: str) -> Array:
        table, latest = self._table(LATEST, field), np.full(self.rows, np.nan)
        counted = table.rows[:, 1] > 0
        np.fmax.at(latest, table.keys.repeat(table.lengths)[counted], table.rows[counted, 0])
        return latest

    def _by_row(self, form: str) -> tuple[Table, Array, Array]:
        """A form's segments, once for each of `members`, with their fields and rows, or -1."""
        found = {j: own[form] for j, own in enumerate(self._periods.summaries) if form in own}
        parts = list(found.values()) or [_NOTHING]
        keys = np.concatenate([part.keys for part in parts])
        slots, groups, fields = unpack(keys)
        slots += np.array([*found] or [0]).repeat([len(part.keys) for part in parts])
        members = np.array([member.take(groups) for member in self._members])
        rows = np.where(members < 0, -1, slots * self._width + members).ravel()
        copies = len(self._members)
        return tables.concatenate(parts * copies), np.concatenate([fields] * copies), rows

    def _small(self, form: str) -> Summary:
        """Keyed by field and row. Histograms can be large, so they are merged only when read."""
        if not any(form in own for own in self._periods.summaries):
            return {}
        table, fields, rows = self._by_row(form)
        return {form: table.with_keys(fields << SLOT_SHIFT | rows)}

    def _table(self, form: str, field: str) -> Table:
        low = self._fields.get(self._prefix + field, -1) << SLOT_SHIFT
        table = self._summary.get(form, _NOTHING).between(low, low + self.rows)
        return table.with_keys(table.keys - low)

    def _read_sums(self) -> None:
        table = self._summary.get(SUMS, _NOTHING)
        keys = table.keys.repeat(table.lengths)
        cells, terms = sums.cells_and_terms(table.rows)
        first = np.ones(len(keys), np.bool_)
        first[1:] = (keys[1:] != keys[:-1]) | (cells[1:] != cells[:-1])
        # From the highest limb down, so that limbs of opposite signs cancel exactly.
        values = add_by((first.cumsum() - 1)[::-1], terms[::-1], 0)
        kept = first.nonzero()[0][values != 0]
        fields, rows = np.divmod(keys[kept], 1 << SLOT_SHIFT)
        self._cells = Sparse(rows, cells[kept], values[values != 0])
        bounds = run_offsets(fields)
        spans = starmap(slice, pairwise(bounds.tolist()))
        self._spans = dict(zip(fields[bounds[:-1]].tolist(), spans, strict=True))


def add_by(indexes: Array, values: Array, size: int) -> Array:
    return np.bincount(indexes, values, size).astype(np.float64, copy=False)
