"""The mean and variance of each loss, by a pair's stratum and the age of its label.

A cell with few pairs leans on its stratum's mean, scaled to its age. Moments are indexed by their
power: the pairs themselves, their losses, and the squares of those.
"""

import numpy as np

from monitor.alerts.degradation.smoothing import smooth
from monitor.alerts.degradation.views import Losses
from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64

PRIOR = 30  # pairs' worth of trust in what other ages suggest


class Fit:
    """`weights`, `totals` and `sizes` are by loss. A size is the effective number of pairs."""

    def __init__(self, ages: Array, losses: Losses, counts: Array) -> None:
        values, weights, strata = _stacked(losses, len(ages))
        mass = weights * counts
        self.weights, self.totals = mass.sum(axis=1), np.vecdot(mass, values)
        empty = self.weights == 0
        self.sizes = self.weights**2 / (np.vecdot(mass, weights) + empty)
        mass *= (self.sizes / (self.weights + empty))[:, None]
        # The last stratum and the last age have no pairs, and stand for all higher ones.
        width, depth = strata.max() + 2, ages.max() + 2
        moments = np.zeros((len(values), 3, width))
        _sum_strata(strata, values, mass, moments)
        # Only the strata that occur have cells. The rest share place 0, which stays empty.
        occurs = moments[:, 0] != 0
        places = occurs.cumsum().reshape(occurs.shape) * occurs
        cells = np.zeros((places.max() + 1, depth, 3))
        _sum_cells(ages, strata, values, mass, places, cells)
        by_stratum, by_age = np.ones_like(moments), np.ones((len(values), 3, depth))
        _find_priors(moments, places, cells, by_stratum, by_age)
        self._tables = places, cells, by_stratum, by_age

    def terms(self, ages: Array, losses: Losses, judged: Array, least: float) -> Array:
        """By [key, loss, field of `spans.SUMS`]. `judged` is by age. No mean is under `least`."""
        values, weights, strata = _stacked(losses, len(ages))
        terms = np.zeros((len(ages), len(values), 5))
        _predict(ages, strata, values, weights, judged, least, self.sizes, *self._tables, terms)
        return terms


def _stacked(losses: Losses, size: int) -> list[Array]:
    """The values, weights and strata by [loss, key]."""
    shape = len(losses.values), size
    tables = [np.empty(shape, kind) for kind in (np.float64, np.float64, np.int16)]
    for table, rows in zip(tables, losses, strict=True):
        for loss in range(len(table)):
            table[loss] = rows[loss]
    return tables


@kernel
def _sum_strata(strata: Array, values: Array, mass: Array, moments: Array) -> None:
    for key in range(values.shape[1]):
        for loss in range(len(values)):
            stratum, value, pairs = u64(strata[loss, key]), values[loss, key], mass[loss, key]
            moments[loss, 0, stratum] += pairs
            moments[loss, 1, stratum] += pairs * value
            moments[loss, 2, stratum] += pairs * value**2


@kernel
def _sum_cells(
    ages: Array, strata: Array, values: Array, mass: Array, places: Array, cells: Array
) -> None:
    for key in range(len(ages)):
        for loss in range(len(values)):
            cell = cells[u64(places[loss, u64(strata[loss, key])]), u64(ages[key])]
            cell[0] += mass[loss, key]
            cell[1] += mass[loss, key] * values[loss, key]
            cell[2] += mass[loss, key] * values[loss, key] ** 2


@kernel
def _find_priors(
    moments: Array, places: Array, cells: Array, by_stratum: Array, by_age: Array
) -> None:
    """Each stratum's mean, and how many times that the pairs of each age have."""
    for loss in range(len(moments)):
        sizes = moments[loss, 0]
        for power in range(1, 3):
            totals, means = moments[loss, power], by_stratum[loss, power]
            prior = PRIOR * smooth(sizes, totals, means) + 1e-300
            for age in range(cells.shape[1]):
                seen = usual = 0.0
                for stratum in range(len(means)):
                    place = places[loss, stratum]
                    if place:
                        seen += cells[place, age, power]
                        usual += cells[place, age, 0] * means[stratum]
                by_age[loss, power, age] = (seen + prior) / (usual + prior)


@kernel
def _predict(
    ages: Array, strata: Array, values: Array, weights: Array, judged: Array, least: float,
    sizes: Array, places: Array, cells: Array, by_stratum: Array, by_age: Array, terms: Array,
) -> None:  # fmt: skip
    for key in range(len(ages)):
        age = u64(min(ages[key], cells.shape[1] - 1))
        for loss in range(len(values)):
            if not sizes[loss]:
                continue
            stratum = u64(min(strata[loss, key], places.shape[1] - 1))
            cell = cells[u64(places[loss, stratum]), age]
            mean = cell[1] + PRIOR * by_stratum[loss, 1, stratum] * by_age[loss, 1, age]
            square = cell[2] + PRIOR * by_stratum[loss, 2, stratum] * by_age[loss, 2, age]
            mean, square = mean / (cell[0] + PRIOR), square / (cell[0] + PRIOR)
            variance = max(square - mean**2, 0.0)
            if mean < least:
                mean, variance = least, least * (1 - least)
            weight, own = weights[loss, key] * judged[u64(ages[key])], terms[key, loss]
            own[0], own[1], own[2] = weight, weight * values[loss, key], weight * mean
            own[3], own[4] = weight**2, weight**2 * variance
