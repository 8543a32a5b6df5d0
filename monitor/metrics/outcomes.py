"""Business outcomes, and how they move with the model's metrics."""

from collections.abc import Iterator

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import HOUR
from monitor.metrics import intervals
from monitor.metrics.metric import Measured, MetricSet, where
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals, add_by
from monitor.stats.updates import Cells, Sum, Update

# Hours that must be left once the mean of each hour of the day is taken out: three days' worth.
_ENOUGH_HOURS = 48

# For every outcome, and for those that are not ratings.
METRICS, OF_EVENTS = MetricSet("outcome"), MetricSet("outcome")
CORRELATION = "model_outcome_correlation"


def _outcome(batch: ChangeBatch) -> Iterator[Update]:
    yield from batch.weigh(Cells(batch.columns["count"] > 0, np.arange(2)))
    yield from batch.moments("value", batch.columns["value"])
    yield Sum("negative", batch.signs * (batch.columns["value"] < 0))


OUTCOME = Accumulator("outcome", _outcome)


@METRICS.add("outcome_rate", OUTCOME)
def rate(outcome: Totals) -> Measured:
    missed, hit = outcome.dense("weight", 2).T
    return intervals.proportion(hit, hit + missed, outcome.sum("weight_squared"))


@METRICS.add("outcome_value", OUTCOME)
def value(outcome: Totals) -> Array:
    return outcome.sum("value")


@OF_EVENTS.add("outcome_value_per_prediction", OUTCOME)
def value_per_prediction(outcome: Totals) -> Measured:
    mean, signed = intervals.Mean.read(outcome, "value"), outcome.sum("negative") > 0
    ends = zip(intervals.symmetric(mean)[1:3], intervals.skewed(mean)[1:3], strict=True)
    lower, upper = (np.where(signed, np.asarray(a), np.asarray(b)) for a, b in ends)
    return Measured(mean.value, lower, upper)


def correlation(hours: Array, metric: Array, outcome: Array) -> float:
    """Pearson's correlation of two hourly series without their daily cycles, or NaN."""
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
