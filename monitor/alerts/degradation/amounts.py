"""The view of a rating, which has any unit and either direction."""

from collections.abc import Callable

import numpy as np

from monitor.alerts.degradation.views import Losses, Signal, View
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.core.columns import Array, Columns
from monitor.core.losses import Amounts

_BITS = 4
_NEGATIVE = 1 << keys.RESULT_BITS - 1
_CAP = 2.0  # usual ranges from the best usual value, beyond which a rating counts no more
_WILD = 1000.0  # and beyond which it is not even shown in full


class AmountView(View):
    """A rating's loss is how far it falls short of the best usual one."""

    fixed_scale = False

    def __init__(self, loss: Amounts) -> None:
        self._measure, self._sign = loss.measure, -1 if loss.higher_is_better else 1
        self.signals = (Signal(loss.metric, (1,), 0, loss.tolerance),)

    def keys(self, columns: Columns) -> tuple[Array | int, Array]:
        values = self._measure(columns)
        nearest = keys.of_sizes(values, _BITS + 1) + 1 >> 1  # which keeps grades exact
        return 0, np.where(np.isnan(values), -1, nearest | (values < 0) * _NEGATIVE)

    def losses(self, normal: Histogram) -> Callable[[Array, Array], Losses]:
        best, spread = self._scale(normal)

        def read(strata: Array, results: Array) -> Losses:
            short = (self._badness(results) - best) / spread
            return Losses([(short / cap).clip(0, 1) for cap in (_WILD, _CAP)], [1.0, 1.0], [0, 0])

        return read

    def value(self, signal: Signal, totals: Array, weights: Array, normal: Histogram) -> float:
        best, spread = self._scale(normal)
        return float(self._sign * (best + totals[0] / weights[0] * _WILD * spread))

    def _badness(self, results: Array) -> Array:
        sizes = keys.sizes(results & _NEGATIVE - 1, _BITS, middle=False)
        return np.asarray(self._sign * np.where(results >= _NEGATIVE, -sizes, sizes))

    def _scale(self, normal: Histogram) -> tuple[float, float]:
        """The best usual badness, and the way from there to the worst."""
        found = self._badness(keys.parts(normal.keys)[2])
        ends = np.quantile(found, [0.01, 0.99], weights=normal.counts, method="inverted_cdf")
        return float(ends[0]), float(np.ptp(ends) or np.ptp(found) or abs(ends[0]) or 1)
