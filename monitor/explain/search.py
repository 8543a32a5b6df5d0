"""Finds the groups of one or two conditions whose counts stand out most.

All pairs of fields are scanned with coarse ranges, and the best groups then get their exact ranges.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.bins import CODES, Binned, Condition
from monitor.explain.evidence import KINDS, Contrast, Kind, Scale, Sums, shrunk
from monitor.native.compiled import kernel

_COARSE_RANGES = 12
EDGES = 2 * _COARSE_RANGES  # ends of a range that are far enough apart to count as a choice
_COARSE_CATEGORIES = 100
_SCANNED_NORMAL = 1_000_000  # normal rows that are enough to pick pairs of fields
SAME_ROWS = 0.7  # two groups are alike if they share this much of their rows
_DUST = 1e-6  # of weight, as rounding leaves in an empty group
_WORTH_REFINING = 4.0  # of evidence, less the cost


class Sample(NamedTuple):
    """Rows in order of time. The first `normal` of them are the normal period."""

    fields: Sequence[Binned]
    times: Array
    losses: Array
    scale: Scale
    normal: int
    weights: Array | None = None  # of `losses`; the scale has its own

    def keep(self, mask: Array) -> "Sample":
        rows = np.flatnonzero(mask)
        fields, normal = [field[rows] for field in self.fields], int(rows.searchsorted(self.normal))
        weights = None if self.weights is None else self.weights[rows]
        times, losses = self.times[rows], self.losses[rows]
        return Sample(fields, times, losses, self.scale.keep(rows), normal, weights)

    def thinned(self, normal: int) -> "Sample":
        """With about that many normal rows, picked at random, if it has far more."""
        if self.normal < 2 * normal:
            return self
        mask = np.ones(len(self.times), np.bool_)
        dice = np.random.default_rng(0).random(self.normal, np.float32)
        mask[: self.normal] = dice < normal / self.normal
        return self.keep(mask)

    def sums(self, mask: Array | None = None) -> Sums:
        """On the scale that is searched."""
        return self._sums(mask, self.scale.values, self.scale.weights)

    def real_sums(self, mask: Array | None = None) -> Sums:
        """Of the losses and weights that the metric has."""
        return self._sums(mask, self.losses, self.weights)

    def _sums(self, mask: Array | None, values: Array, weights: Array | None) -> Sums:
        found: list[Any] = []
        for period in (slice(self.normal), slice(self.normal, None)):
            rows: Any = (
                period if mask is None else np.flatnonzero(mask[period]) + (period.start or 0)
            )
            own = values[rows]
            if weights is None:
                found += [len(own), own.sum(dtype=np.float64)]
            else:
                found += [weights[rows].sum(dtype=np.float64), weights[rows].astype(float) @ own]
        return Sums(*(np.asarray(total, np.float64) for total in found))

    def tabulate(self, one: int, cells: Array, other: int, other_cells: Array) -> Array:
        """The four `Sums` for each pair of cells. `cells` gives the cell of each code."""
        table = np.zeros((2, int(cells.max()) + 1, int(other_cells.max()) + 1, 2))
        for period, rows in enumerate((slice(self.normal), slice(self.normal, None))):
            codes, others = self.fields[one].codes[rows], self.fields[other].codes[rows]
            values, weights = self.scale.values[rows], self.scale.weights
            weights = values[:0] if weights is None else weights[rows]
            _count(codes, cells, others, other_cells, values, weights, table[period])
        return table.transpose(0, 3, 1, 2).reshape(4, *table.shape[1:3])


class Candidate(NamedTuple):
    kind: Kind
    conditions: tuple[Condition, ...]
    evidence: float
    cost: float  # the log of the number of such groups, among which chance could have picked it
    prior: float = 0.0  # the higher of its conditions' normal losses

    @property
    def score(self) -> float:
        return self.evidence - self.cost


def members(fields: Sequence[Binned], conditions: Sequence[Condition]) -> Array:
    mask: Array = np.logical_and.reduce([fields[c.field].matches(c) for c in conditions])
    return mask


def overlap(fields: Sequence[Binned], one: Candidate, other: Candidate) -> float:
    """The rows in both groups as a share of those in either."""
    masks = [members(fields, candidate.conditions) for candidate in (one, other)]
    return np.count_nonzero(masks[0] & masks[1]) / np.count_nonzero(masks[0] | masks[1])


class _Choices:
    """The conditions to try on one field, with ranges that start at `cuts`."""

    def __init__(self, sample: Sample, number: int, coarse: bool) -> None:
        field = sample.fields[number]
        self.number, ranges = number, field.missing
        cuts = np.arange(ranges + 1)
        if coarse and ranges > _COARSE_RANGES:
            reached = np.cumsum(field.counts[:ranges])
            levels = np.array([0.02, *np.arange(1, _COARSE_RANGES) / _COARSE_RANGES, 0.98])
            cuts = np.unique([0, ranges, *reached.searchsorted(levels * reached[-1]) + 1])
        singles = np.arange(
            ranges, min(field.used, ranges + _COARSE_CATEGORIES if coarse else CODES)
        )
        # Cells are the runs of codes between `bounds`. A condition is a run of cells.
        self.bounds = np.concatenate([cuts, singles + 1])
        self.cells = (self.bounds.searchsorted(np.arange(CODES), "right") - 1).astype(np.uint8)
        starts, ends = np.triu_indices(len(cuts), 1)
        own = len(cuts) - 1 + np.arange(len(singles))
        self.starts, self.ends = np.concatenate([starts, own]), np.concatenate([ends, own + 1])
        first, end = self.bounds[self.starts], self.bounds[self.ends]
        free_edges = np.where(first < ranges, (first > 0) * 1 + (end < ranges), 1)
        values = np.where(first < ranges, min(ranges, EDGES), field.used - ranges)
        self.costs = math.log(len(sample.fields)) + np.log(values) * free_edges
        table = sample.tabulate(number, self.cells, number, np.zeros(CODES, np.uint8))
        rows, loss = self.add_up(table[:2, :, 0])
        self.priors = shrunk(rows, loss, table[1].sum() / table[0].sum())

    def add_up(self, table: Array) -> Array:
        """From sums for each cell along the last axis, to sums for each condition."""
        running = np.cumsum(table, axis=-1) - table
        return np.asarray(running[..., self.ends] - running[..., self.starts])

    def condition(self, choice: int) -> Condition:
        first, end = self.bounds[self.starts[choice]], self.bounds[self.ends[choice]]
        return Condition(self.number, int(first), int(end) - 1)

    def choice(self, condition: Condition) -> int:
        first, end = self.bounds[self.starts], self.bounds[self.ends]
        return int(((first == condition.first) & (end == condition.last + 1)).argmax())


class Search:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._total = sample, sample.sums()
        self._scanned = sample.thinned(max(_SCANNED_NORMAL, len(sample.times) - sample.normal))
        self._scanned_total = self._scanned.sums()
        self._coarse, self._fine = (
            [_Choices(self._scanned, number, coarse) for number in range(len(sample.fields))]
            for coarse in (True, False)
        )

    def candidates(self, most: int) -> list[Candidate]:
        """Up to `most` of each kind, and at most one of a kind for each set of fields."""
        found = [c for fine in self._fine for c in self._best_condition(fine, KINDS, None)]
        for one, other in itertools.combinations(self._coarse, 2):
            found += self._best_pair(one, other)
        found.sort(key=lambda candidate: -candidate.score)
        best = [
            [c for c in found if c.kind == kind and c.score > _WORTH_REFINING][:most]
            for kind in KINDS
        ]
        return [self._refine(candidate) for candidate in itertools.chain(*best)]

    def _best_pair(self, one: _Choices, other: _Choices) -> Iterator[Candidate]:
        table = self._scanned.tabulate(other.number, other.cells, one.number, one.cells)
        sums = other.add_up(one.add_up(table).swapaxes(1, 2))
        costs, priors = (
            np.add.outer(one.costs, other.costs),
            np.maximum.outer(one.priors, other.priors),
        )
        for place, found in self._best(sums, self._scanned_total, costs, priors, KINDS):
            own, others = divmod(place, len(other.costs))
            yield found._replace(conditions=(one.condition(own), other.condition(others)))

    def _best_condition(
        self, choices: _Choices, kinds: Sequence[Kind], given: Condition | None, sharp: bool = False
    ) -> Iterator[Candidate]:
        """The best condition on one field, among the rows that meet `given`."""
        outside, costs, priors = np.zeros(CODES, np.uint8), choices.costs, choices.priors
        if given:
            outside[: given.first] = outside[given.last + 1 :] = 1
            own = self._fine[given.field]
            choice = own.choice(given)
            costs, priors = costs + own.costs[choice], np.maximum(priors, own.priors[choice])
        other = given.field if given else choices.number
        table = self._sample.tabulate(other, outside, choices.number, choices.cells)
        for place, found in self._best(
            choices.add_up(table[:, 0]), self._total, costs, priors, kinds, sharp
        ):
            yield found._replace(conditions=(*filter(None, [given]), choices.condition(place)))

    def _best(
        self,
        sums: Array,
        total: Sums,
        costs: Array,
        priors: Array,
        kinds: Sequence[Kind],
        sharp: bool = False,
    ) -> Iterator[tuple[int, Candidate]]:
        """For each kind, the place of the best group in the flattened arrays."""
        present = np.flatnonzero(sums[2].ravel() > _DUST)
        costs, priors = costs.ravel()[present], priors.ravel()[present]
        group = Sums(*sums.reshape(4, -1)[:, present])
        contrast = Contrast(group, total, self._sample.scale.binary, priors)
        for kind in kinds if len(present) else ():
            evidence = contrast.evidence(kind, sharp)
            best = int((evidence - costs).argmax())
            yield present[best], Candidate(kind, (), evidence[best], costs[best], priors[best])

    def _refine(self, candidate: Candidate) -> Candidate:
        for _ in range(3 if len(candidate.conditions) == 2 else 1):
            free, *given = candidate.conditions
            choices, fixed = self._fine[free.field], given[0] if given else None
            [candidate] = self._best_condition(choices, [candidate.kind], fixed, sharp=True)
        return candidate._replace(conditions=tuple(sorted(candidate.conditions)))


@kernel
def _count(
    first: Array,
    first_cells: Array,
    second: Array,
    second_cells: Array,
    values: Array,
    weights: Array,
    table: Array,
) -> None:
    for row in range(len(values)):
        one, other = first_cells[first[row]], second_cells[second[row]]
        weight = weights[row] if len(weights) else 1.0
        table[one, other, 0] += weight
        table[one, other, 1] += weight * values[row]
