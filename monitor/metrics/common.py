"""Metrics of every task."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import SECOND
from monitor.metrics.values import Measured, Metric, shared
from monitor.stats.measures import bucket_middles
from monitor.stats.topics import COUNT
from monitor.stats.totals import Totals


@shared
def count(totals: Totals) -> Array:
    return totals.sum(COUNT)


def label_coverage(totals: Totals) -> Array:
    unlabelled, labelled = totals.dense("coverage.weight", 2).T
    return np.asarray(labelled / (labelled + unlabelled))


def as_of(totals: Totals) -> Array:
    return totals.latest("times.predicted_at") / SECOND


def label_delay(totals: Totals) -> Measured:
    delays = percentiles(totals, "times.delay", (50, 90, 99))
    return delays._replace(value=delays.value.round(9) * (delays.value > 0.9 / SECOND))


def percentiles(totals: Totals, field: str, levels: Sequence[int]) -> Measured:
    """For each level, the smallest absolute value with that share of the weight at or below it."""
    rows, cells, weights = totals.cells(field)
    sizes = np.abs(bucket_middles(cells))
    order = np.lexsort((sizes, rows))
    sizes, weights = sizes[order], weights[order]
    bounds = rows.searchsorted(np.arange(totals.rows + 1))
    shares = np.array(levels) / 100 * (1 - 1e-12)
    found = np.full((totals.rows, len(levels)), np.nan)
    for row in np.flatnonzero(np.diff(bounds)).tolist():
        below = weights[bounds[row] : bounds[row + 1]].cumsum()
        if below[-1] > 0:
            found[row] = sizes[bounds[row] + (below >= shares[:, None] * below[-1]).argmax(axis=1)]
    return Measured(found, labels=[{"percentile": str(level)} for level in levels])


OF_PAIRS: dict[str, Metric] = {
    "model_samples": count,
    "model_as_of_timestamp_seconds": as_of,
    "monitor_label_delay_seconds": label_delay,
}
OF_PREDICTIONS: dict[str, Metric] = {"model_predictions": count}
OF_WAITS: dict[str, Metric] = {"model_label_coverage": label_coverage}
