"""What loss to expect of a pair, given its stratum and the age of its label."""

import numpy as np

from monitor.alerts.degradation.views import View, smoothed
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.core.columns import Array, factorize

_STRATA = 1 << keys.STRATUM_BITS
_PRIOR = 30  # pairs' worth of trust in what other ages suggest
_YOUNGEST = 0.05  # of the labels, which count as fully recent


class Normal:
    """Fitted to the normal pairs. No label among them, or `held`, could be older than `reach`."""

    def __init__(self, view: View, pairs: Histogram, held: Histogram, reach: float) -> None:
        self.pairs = pairs
        self._last = np.full(1, -1), np.zeros(0)
        self._read = view.losses(pairs)
        self._least = view.least
        ages, strata, results = keys.parts(pairs.keys)
        losses = self._read(strata, results)
        self._fits = [
            _Fit(ages, stratum + 0 * ages, value, weight * np.ones(len(ages)), pairs.counts)
            for value, weight, stratum in zip(*losses, strict=True)
        ]
        self.sizes = np.array([fit.size for fit in self._fits])
        self.weights = np.array([fit.weight for fit in self._fits])
        self.totals = np.array([fit.total for fit in self._fits])
        by_age = np.bincount(ages, pairs.counts, keys.AGES)
        lengths = keys.ages(np.arange(keys.AGES))
        # Slow labels may be worse than quick ones, so an age is not judged before it could be met.
        unusual = np.bincount(keys.parts(held.keys)[0], held.counts, keys.AGES) < 2 * _PRIOR
        self._judged = (by_age >= 2 * _PRIOR) | (lengths <= reach / np.where(unusual, 2, 6))
        self.youngest = float(lengths[np.argmax(by_age.cumsum() >= _YOUNGEST * by_age.sum())])

    def judges_most(self, pairs: Histogram) -> bool:
        """Whether labels of these ages have been met before, or could have been."""
        unjudged = pairs.counts @ ~self._judged[keys.parts(pairs.keys)[0]]
        return bool(unjudged <= max(pairs.counts.sum() / 2, 2 * _PRIOR))

    def terms(self, found: Array) -> Array:
        """What one pair with each key adds to the sums: [key, loss, field of `spans.SUMS`]."""
        if not np.array_equal(found, self._last[0]):  # each segment has the model's keys
            self._last = found, self._terms(found)
        return self._last[1]

    def sums(self, pairs: Histogram) -> Array:
        """By loss and field of `spans.SUMS`."""
        return np.asarray(pairs.counts @ self.terms(pairs.keys).transpose(1, 0, 2))

    def floored(self, totals: Array) -> Array:
        """Totals of the losses that are at least half of one pair's worst, so that none is 0."""
        return np.asarray(np.maximum(totals, self.weights / (2 * self.sizes.clip(1)) + 1e-300))

    def _terms(self, found: Array) -> Array:
        ages, strata, results = keys.parts(found)
        terms = np.zeros((len(found), len(self._fits), 5))
        losses = zip(self._fits, *self._read(strata, results), strict=True)
        for loss, (fit, value, weight, stratum) in enumerate(losses):
            if fit.size:
                weight = weight * self._judged[ages]
                mean, variance = fit.predict(ages, stratum + 0 * ages)
                if least := self._least:
                    variance = np.where(mean < least, least * (1 - least), variance)
                    mean = mean.clip(least)
                sums = weight, weight * value, weight * mean, weight**2, weight**2 * variance
                for field, term in enumerate(sums):
                    terms[:, loss, field] = term
        return terms


class _Fit:
    """One loss. A cell with few pairs leans on its stratum's mean, scaled to its age."""

    def __init__(
        self, ages: Array, strata: Array, values: Array, weights: Array, counts: Array
    ) -> None:
        mass = weights * counts
        self.weight, self.total = float(mass.sum()), float(mass @ values)
        self.size = self.weight**2 / float(mass @ weights) if self.weight else 0.0
        if not self.size:
            return
        mass *= self.size / self.weight
        places, self._cells = factorize(ages * _STRATA + strata, tight=True)
        self._sizes = np.bincount(places, mass)
        self._moments = []
        for moment in (values, values**2):
            by_stratum = smoothed(strata, moment, mass, _STRATA)
            prior = _PRIOR * (mass @ moment) / self.size + 1e-300
            seen, usual = (
                np.bincount(ages, mass * x, keys.AGES) for x in (moment, by_stratum[strata])
            )
            by_age = (seen + prior) / (usual + prior)
            self._moments.append((by_stratum, by_age, np.bincount(places, mass * moment)))

    def predict(self, ages: Array, strata: Array) -> tuple[Array, Array]:
        """The mean and the variance."""
        cells = ages * _STRATA + strata
        places = self._cells.searchsorted(cells).clip(max=len(self._cells) - 1)
        known = self._cells[places] == cells
        mean, square = (
            (totals[places] * known + _PRIOR * by_stratum[strata] * by_age[ages])
            / (self._sizes[places] * known + _PRIOR)
            for by_stratum, by_age, totals in self._moments
        )
        return mean, (square - mean**2).clip(0)
