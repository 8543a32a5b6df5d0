"""What loss to expect of a pair, given its stratum and the age of its label."""

import numpy as np

from monitor.alerts.degradation.fit import PRIOR, Fit
from monitor.alerts.degradation.views import View
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.core.columns import Array

_YOUNGEST = 0.05  # of the labels, which count as fully recent


class Normal:
    """Fitted to the normal pairs. No label among them, or `held`, could be older than `reach`."""

    def __init__(self, view: View, pairs: Histogram, held: Histogram, reach: float) -> None:
        self.pairs = pairs
        self._last = np.full(1, -1), np.zeros(0)
        self._read = view.losses(pairs)
        self._least = float(view.least)
        ages, strata, results = keys.parts(pairs.keys)
        self._fit = fit = Fit(ages, self._read(strata, results), pairs.counts)
        self.sizes, self.weights, self.totals = fit.sizes, fit.weights, fit.totals
        by_age = np.bincount(ages, pairs.counts, keys.AGES)
        lengths = keys.AGE_LENGTHS
        # Slow labels may be worse than quick ones, so an age is not judged before it could be met.
        unusual = np.bincount(keys.parts(held.keys)[0], held.counts, keys.AGES) < 2 * PRIOR
        self._judged = (by_age >= 2 * PRIOR) | (lengths <= reach / np.where(unusual, 2, 6))
        self.youngest = float(lengths[np.argmax(by_age.cumsum() >= _YOUNGEST * by_age.sum())])

    def judges_most(self, pairs: Histogram) -> bool:
        """Whether labels of these ages have been met before, or could have been."""
        unjudged = pairs.counts @ ~self._judged[keys.parts(pairs.keys)[0]]
        return bool(unjudged <= max(pairs.counts.sum() / 2, 2 * PRIOR))

    def terms(self, found: Array) -> Array:
        """What one pair with each key adds to the sums: [key, loss, field of `spans.SUMS`]."""
        if not np.array_equal(found, self._last[0]):  # each segment has the model's keys
            ages, strata, results = keys.parts(found)
            losses = self._read(strata, results)
            self._last = found, self._fit.terms(ages, losses, self._judged, self._least)
        return self._last[1]

    def sums(self, pairs: Histogram) -> Array:
        """By loss and field of `spans.SUMS`."""
        return np.asarray(pairs.counts @ self.terms(pairs.keys).transpose(1, 0, 2))

    def floored(self, totals: Array) -> Array:
        """Totals of the losses that are at least half of one pair's worst, so that none is 0."""
        return np.asarray(np.maximum(totals, self.weights / (2 * self.sizes.clip(1)) + 1e-300))
