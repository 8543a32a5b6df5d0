"""How much wider intervals must be because one unit makes many of the predictions."""

from collections.abc import Mapping, Sequence

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.config.kinds import Kind
from monitor.core.buckets import BUCKETS
from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.versions.jackknife import (
    RESOLUTION,
    bucket_members,
    replicates,
    standard_error,
)
from monitor.metrics.windows import Windows
from monitor.stats import ModelStats
from monitor.stats.cohorts import Cohorts, newest_holding
from monitor.stats.plan import UNITS
from monitor.stats.totals import Periods
from monitor.stats.units import Bucket


def allow_for_units(
    stats: ModelStats,
    kind: Kind,
    windows: Windows,
    metrics: Sequence[Metric],
    values: Mapping[str, Measured],
) -> dict[str, Measured]:
    """These metrics, with wider intervals.

    Units are not kept by slice, so a slice takes the factor of all the pairs that are served.
    """
    model, names, counts = stats.model, windows.names, windows.counts
    sliced = "segment" in names[0]
    cohorts = Cohorts(stats, kind.name, UNITS)
    if sliced:
        by_name = [_widening(model, cohorts, "", windows.served, metrics)] * len(names)
    else:
        by_name = [
            _widening(model, cohorts, name.get("version", ""), sizes, metrics)
            for name, sizes in zip(names, counts.T, strict=True)
        ]
    found = {}
    for name in (metric.name for metric in metrics):
        factors = np.stack(np.broadcast_arrays(*(own[name] for own in by_name)), axis=1)
        found[name] = _widened(name, values[name], factors.reshape(counts.size, -1))
    return found


@np.errstate(all="ignore")
def _widening(
    model: ModelConfig, cohorts: Cohorts, version: str, sizes: Array, metrics: Sequence[Metric]
) -> Mapping[str, Array]:
    """By metric, the factor for windows of these sizes and each of its columns. NaN is unknown.

    A window's factor is measured on the newest predictions that make as many pairs as it holds.
    With no `version`, it is for the versions that are served.
    """

    def side_of(own: Bucket) -> int:
        chosen = own.version == version if version else own.version not in model.shadow
        return 0 if chosen and not own.rival else -1

    members = bucket_members(cohorts.vocabulary, side_of)
    counts = cohorts.counts(members // BUCKETS, 1)
    if not counts.any():
        return {metric.name: np.full((len(sizes), 1), np.nan) for metric in metrics}
    firsts = [newest_holding(counts[0], size) for size in sizes.tolist()]
    factors = {}
    merged = cohorts.weighted(members, np.ones((len(members), counts.size)), firsts, RESOLUTION)
    periods = Periods(merged, cohorts.starts[firsts], cohorts.began)
    found = replicates(model, cohorts.vocabulary, periods, 1, metrics)
    for metric, (whole, left_out, filled, freedom) in zip(metrics, found, strict=True):
        (_, lower, upper), error = intervals.ends(whole), standard_error(left_out[:, 0], filled)
        plain = ((upper - lower) / 2).clip(1e-300)
        factors[metric.name] = np.maximum(intervals.student(freedom) * error / plain, 1)
    return factors


def _widened(name: str, values: Measured, factors: Array) -> Measured:
    """Each end further from the value. A ratio or a loss stops at 0, and a share at 1."""
    (value, lower, upper), entry = intervals.ends(values), CATALOGUE[name]
    low, high = value - factors * (value - lower), value + factors * (upper - value)
    ratio, loss = entry.unit == "ratio", entry.better == "lower"
    floor = np.where((ratio or loss) & (lower >= 0), 0, -np.inf)
    ceiling = np.where((ratio and not loss) & (upper <= 1), 1, np.inf)
    return Measured(value, np.maximum(low, floor), np.minimum(high, ceiling), values.labels)
