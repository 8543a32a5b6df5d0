"""Means and percentiles of a number that each row has, such as an output or a rating."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.common import at_levels
from monitor.metrics.metric import Measured
from monitor.stats.accumulators import ChangeBatch
from monitor.stats.totals import Totals, add_by
from monitor.stats.updates import BUCKET_ZERO, Sum, Update, bucket_numbers, buckets_of

_ZERO, _ONE = bucket_numbers(np.array([0.0, 1.0]))


def summarise(batch: ChangeBatch, values: Array) -> Iterator[Update]:
    """What `mean` and `percentiles` read. A value of NaN leaves its row out."""
    known = ~np.isnan(values)
    values, weights = np.where(known, values, 0.0), batch.weights * known
    buckets = buckets_of(values)
    yield from batch.weigh(where=known)
    yield Sum("bucket_weight", weights, buckets)
    yield Sum("value", weights * values, buckets)
    yield Sum("value_squared", weights * values * values)


def moments(batch: ChangeBatch, values: Array) -> list[Sum]:
    """Only what `mean` reads."""
    if not (unknown := np.isnan(values)).any():
        return [*batch.weigh(), *batch.moments("value", values)]
    return [*batch.weigh(where=~unknown), *batch.moments("value", np.where(unknown, 0.0, values))]


def mean(totals: Totals, any_sign: bool = False) -> Measured:
    """The interval is Wilson's for ones and zeros, and on the log scale if no value is negative."""
    found, (rows, cells, _) = intervals.Mean.read(totals, "value"), totals.cells("bucket_weight")
    signed = any_sign | (add_by(rows, cells < BUCKET_ZERO, totals.rows) > 0)
    graded = add_by(rows, (cells != _ZERO) & (cells != _ONE), totals.rows) > 0
    graded |= totals.sum("value") != totals.sum("value_squared")
    wilson = intervals.wilson(found.value, found.size)
    choices = intervals.symmetric(found), intervals.skewed(found), wilson
    chosen = np.where(signed, 0, np.where(graded, 1, 2))
    lower, upper = (np.choose(chosen, [np.asarray(own[end]) for own in choices]) for end in (1, 2))
    return Measured(found.value, lower, upper)


def percentiles(totals: Totals, levels: Sequence[int]) -> Measured:
    """For each level, the smallest value with that share of the weight at or below it.

    That is the mean of its bucket, so it is exact where values are few, as grades are.
    """
    rows, cells, weights = totals.cells("bucket_weight")
    sums = totals.cells("value")
    keys, values = rows << 32 | cells, np.zeros(len(rows))
    _, mine, theirs = np.intersect1d(keys, sums.rows << 32 | sums.cells, True, return_indices=True)
    values[mine] = sums.values[theirs] / weights[mine]
    return at_levels(totals, rows, values, weights, levels)
