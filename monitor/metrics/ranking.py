"""Ranking metrics: means of the scores that `monitor.stats.ranks` gives each list."""

from functools import partial

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.metrics import intervals
from monitor.metrics.intervals import Mean
from monitor.metrics.values import Measured, Metric
from monitor.stats.ranks import RANK_METRICS
from monitor.stats.totals import Totals


def mean_at_each_k(name: str, totals: Totals) -> Measured:
    cutoffs = [*map(str, totals.model.k), "all"]
    means = [Mean.read(totals, f"rank@{k}.{name}") for k in cutoffs]
    value, variance, size = (np.column_stack(part) for part in zip(*means, strict=True))
    headline = CATALOGUE[f"model_{name}"].headline
    result = intervals.bounded(value, variance, size) if headline else Measured(value)
    return result._replace(labels=[{"k": k} for k in cutoffs])


METRICS: dict[str, Metric] = {f"model_{n}": partial(mean_at_each_k, n) for n in RANK_METRICS}
