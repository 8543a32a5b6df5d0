"""Metrics of every task."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.core.events import PREDICTIONS, WAITS
from monitor.core.times import NEVER, SECOND
from monitor.metrics.metric import Measured, MetricSet
from monitor.stats.accumulators import COUNT, Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Cells, Latest, Sum, Update, bucket_middles, buckets_of

OF_PAIRS, OF_PREDICTIONS, OF_WAITS = SETS = MetricSet(), MetricSet(PREDICTIONS), MetricSet(WAITS)


def _times(batch: ChangeBatch) -> Iterator[Update]:
    times, predicted_at = batch.changes.times, batch.columns["predicted_at"]
    if predicted_at.max() <= NEVER:
        return
    signs = batch.signs * (predicted_at > NEVER)
    yield Latest("predicted_at", predicted_at, signs)
    # Half a microsecond keeps a delay of zero from stretching the range of buckets.
    yield Sum("delay", signs, buckets_of(np.maximum(times - predicted_at, 0.5) / SECOND))


TIMES = Accumulator("times", _times)
COVERAGE = Accumulator("coverage", lambda b: b.weigh(Cells(b.columns["labelled"], np.arange(2))))


@OF_PAIRS.add("samples", COUNT)
@OF_PREDICTIONS.add("predictions", COUNT)
def count(counts: Totals) -> Array:
    return counts.sum("rows")


@OF_WAITS.add("label_coverage", COVERAGE)
def label_coverage(coverage: Totals) -> Array:
    unlabelled, labelled = coverage.dense("weight", 2).T
    return np.asarray(labelled / (labelled + unlabelled))


@OF_PAIRS.add("as_of_timestamp_seconds", TIMES)
def as_of(times: Totals) -> Array:
    return times.latest("predicted_at") / SECOND


@OF_PAIRS.add("monitor_label_delay_seconds", TIMES)
def label_delay(times: Totals) -> Measured:
    delays = percentiles(times, "delay", (50, 90, 99))
    return delays._replace(value=delays.value.round(9) * (delays.value > 0.9 / SECOND))


def percentiles(totals: Totals, field: str, levels: Sequence[int]) -> Measured:
    """For each level, the smallest absolute value with that share of the weight at or below it."""
    rows, cells, weights = totals.cells(field)
    sizes = np.abs(bucket_middles(cells))
    order = np.lexsort((sizes, rows))
    return at_levels(totals, rows, sizes[order], weights[order], levels)


def at_levels(
    totals: Totals, rows: Array, values: Array, weights: Array, levels: Sequence[int]
) -> Measured:
    """The percentiles of weighted values, which are in order by row and then by value."""
    bounds = rows.searchsorted(np.arange(totals.rows + 1))
    shares = np.array(levels) / 100 * (1 - 1e-12)
    found = np.full((totals.rows, len(levels)), np.nan)
    for row in np.flatnonzero(np.diff(bounds)).tolist():
        below = weights[bounds[row] : bounds[row + 1]].cumsum()
        if below[-1] > 0:
            found[row] = values[bounds[row] + (below >= shares[:, None] * below[-1]).argmax(axis=1)]
    return Measured(found, labels=[{"percentile": str(level)} for level in levels])
