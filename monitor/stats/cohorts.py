"""Reads a track whose panes hold the predictions made in them, whenever their labels came."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import FOREVER, MINUTE
from monitor.stats import summary as summaries
from monitor.stats import tables
from monitor.stats.accumulators import COUNT, Accumulator
from monitor.stats.circumstances import PREDICTED_AT
from monitor.stats.model import ModelStats
from monitor.stats.plan import BY_COHORT, VERSIONS
from monitor.stats.summary import HISTOGRAMS, LATEST, SLOT_SHIFT, SUMS, Summary, pack, unpack
from monitor.stats.sums import cells_and_terms
from monitor.stats.tables import Resolution, Table
from monitor.stats.totals import add_by
from monitor.stats.vocabulary import Vocabulary

# Factors are whole multiples of this, so that weighted counts still add and subtract exactly.
_FACTOR_STEP = 2.0**-16
_EMPTY = Table(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty((0, 2)))


class Cohorts:
    """The panes as they are now. It never changes, so any thread may read it.

    `members` arguments give each of the vocabulary's groups a row, or -1 to leave it out.
    """

    def __init__(
        self, stats: ModelStats, kind: str, groups: str = VERSIONS, scale: str = BY_COHORT
    ) -> None:
        kept, now = stats.of_kind(kind), stats.now
        self.blocks = kept.blocks(scale, now, groups)
        self.began = kept.began(f"{scale}.{groups}")
        self.vocabulary = stats.vocabulary.copy()
        self._grid = kept.grid(scale, now)
        self._terms: dict[str, tuple[Array, ...]] = {}  # by field, once it has been read

    @cached_property
    def starts(self) -> Array:
        return np.concatenate([np.empty(0, np.int64), *(block.starts for block in self.blocks)])

    @cached_property
    def lengths(self) -> Array:
        tiers = np.searchsorted(self._grid.edges, self.starts, "right")
        return np.array([FOREVER, *self._grid.sizes]).take(tiers)

    def counts(self, members: Array, rows: int) -> Array:
        """The unweighted count in each row and pane."""
        return self._sums(COUNT, "rows", members, rows)

    def mean_times(self, members: Array, rows: int) -> Array:
        """The mean prediction time in each row and pane, or 0."""
        totals = self._sums(PREDICTED_AT, "total", members, rows)
        return np.asarray(totals / self.counts(members, rows).clip(1))

    def firsts(self, members: Array, rows: int) -> list[Array]:
        """For each row, the first few minutes in which it predicted, each with its count."""
        table = self._table(LATEST) or _EMPTY
        own = members[unpack(table.keys.repeat(table.lengths))[1]]
        own = np.where(table.rows[:, 1] > 0, own, -1)
        return [table.rows[own == row] * (-MINUTE, 1) for row in range(rows)]

    def cells(
        self, accumulator: Accumulator, field: str, members: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The row, pane, cell and amount of each term of a sum."""
        if (name := accumulator.field(field)) not in self._terms:
            table, number = self._sum_table or _EMPTY, self.vocabulary.fields.numbers.get(name, -1)
            table = table.take((unpack(table.keys)[2] == number).nonzero()[0])
            panes, groups, _ = unpack(table.keys.repeat(table.lengths))
            self._terms[name] = groups, panes, *cells_and_terms(table.rows)
        groups, panes, cells, terms = self._terms[name]
        rows = members.take(groups)
        kept = (rows >= 0).nonzero()[0]
        return rows.take(kept), panes.take(kept), cells.take(kept), terms.take(kept)

    def weighted(
        self, members: Array, weights: Array, firsts: Sequence[int], resolution: Resolution
    ) -> list[Summary]:
        """For each of `firsts`, the merge of the panes from it on, with rows for groups.

        `weights` has a factor for each group and pane.
        """
        wholes = {SUMS: self._sum_table, HISTOGRAMS: self._table(HISTOGRAMS)}
        merged: dict[int, Summary] = {}
        inner: Summary = {}
        end = len(self.starts)
        for first in sorted(set(firsts), reverse=True):
            bounds = first << SLOT_SHIFT, end << SLOT_SHIFT
            ring = {form: table.between(*bounds) for form, table in wholes.items() if table}
            ring = reweighted(ring, self.vocabulary, members, weights)
            inner = merged[first] = summaries.merge([inner, ring], resolution)
            end = first
        return [merged[first] for first in firsts]

    def _sums(self, accumulator: Accumulator, field: str, members: Array, rows: int) -> Array:
        own, panes, _, terms = self.cells(accumulator, field, members)
        width = len(self.starts)
        return add_by(own * width + panes, terms, rows * width).reshape(rows, width)

    @cached_property
    def _sum_table(self) -> Table | None:
        return self._table(SUMS)

    def _table(self, form: str) -> Table | None:
        """All the blocks as one, with a slot for each pane."""
        parts, first = [], 0
        for block in self.blocks:
            if table := block.summary.get(form):
                parts.append(table.with_keys(table.keys + (first << SLOT_SHIFT)))
            first += len(block.starts)
        return tables.concatenate(parts) if parts else None


def reweighted(
    summary: Summary, vocabulary: Vocabulary, members: Array, weights: Array
) -> dict[str, Table]:
    """With `members` for groups and all in slot 0, yet to be merged.

    `weights` are by group and slot. They multiply each row's own weight, up to a common factor.
    """
    weights = weights * (members >= 0)[:, None]
    factors = np.ceil(weights / max(weights.max(initial=0), 1e-300) / _FACTOR_STEP) * _FACTOR_STEP
    powers = np.array([1 + name.endswith("weight_squared") for name in vocabulary.fields.names])
    found = {}
    for form in summary.keys() & {SUMS, HISTOGRAMS}:
        slots, groups, fields = unpack(summary[form].keys)
        scales = factors[groups, slots] ** powers[fields]
        kept = np.flatnonzero(scales)
        table = found[form] = summary[form].with_keys(pack(0, members[groups], fields)).take(kept)
        table.rows[:, 1:] *= scales[kept].repeat(table.lengths)[:, None]
    return found


def newest_holding(counts: Array, wanted: float) -> int:
    """The first of the fewest newest panes that hold this many."""
    return max(len(counts) - 1 - int(counts[::-1].cumsum().searchsorted(wanted)), 0)
