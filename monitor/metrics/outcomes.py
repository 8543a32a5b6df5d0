"""Business outcomes, and how they move with the model's metrics."""

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import HOUR
from monitor.metrics import intervals
from monitor.metrics.values import Measured, Metric, where
from monitor.stats.totals import Totals, add_by

# Hours that must be left once the mean of each hour of the day is taken out: three days' worth.
_ENOUGH_HOURS = 48


def rate(totals: Totals) -> Measured:
    missed, hit = totals.dense("outcome.weight", 2).T
    return intervals.proportion(hit, hit + missed, totals.sum("outcome.weight_squared"))


def value(totals: Totals) -> Array:
    return totals.sum("outcome.value")


def value_per_prediction(totals: Totals) -> Measured:
    mean, signed = intervals.Mean.read(totals, "outcome.value"), totals.sum("outcome.negative") > 0
    ends = zip(intervals.symmetric(mean)[1:3], intervals.skewed(mean)[1:3], strict=True)
    lower, upper = (np.where(signed, np.asarray(a), np.asarray(b)) for a, b in ends)
    return Measured(mean.value, lower, upper)


def correlation(hours: Array, metric: Array, outcome: Array) -> float:
    """Pearson's, of two hourly series less their daily cycles. NaN if it cannot be told."""
    both = np.isfinite(metric) & np.isfinite(outcome)
    of_day = hours[both] // HOUR % 24
    days = np.bincount(of_day, minlength=24)
    if len(of_day) - np.count_nonzero(days) < _ENOUGH_HOURS:
        return np.nan
    residuals = []
    for series in (metric[both], outcome[both]):
        rest = series - add_by(of_day, series, 24)[of_day] / days[of_day]
        size = np.linalg.norm(rest)
        residuals.append(rest / where(size > 1e-12 * np.linalg.norm(series), np.asarray(size)))
    return float(np.clip(residuals[0] @ residuals[1], -1, 1))


METRICS: dict[str, Metric] = {
    "model_outcome_rate": rate,
    "model_outcome_value": value,
    "model_outcome_value_per_prediction": value_per_prediction,
}
