"""Ranking metrics: means of the scores that `monitor.stats.ranks` gives each list."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.intervals import Mean
from monitor.metrics.metric import Measured, MetricSet, shared
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.ranks import RANK_METRICS, score_lists
from monitor.stats.totals import Totals
from monitor.stats.updates import Sum, Update

METRICS = MetricSet()
_WITH_INTERVALS = {name for name in RANK_METRICS if CATALOGUE[f"model_{name}"].headline}


@shared
def _list_scores(batch: ChangeBatch) -> Array:
    return score_lists(batch.columns, [*batch.model.k, None])


def _ranks(index: int, batch: ChangeBatch) -> Iterator[Update]:
    yield from batch.weigh()
    for name, values in zip(RANK_METRICS, _list_scores(batch)[index], strict=True):
        if name in _WITH_INTERVALS:
            yield from batch.moments(name, values)
        else:
            yield Sum(name, batch.weights * values)


def _each_k(model: ModelConfig) -> list[Accumulator]:
    return [Accumulator(f"rank@{k}", partial(_ranks, i)) for i, k in enumerate([*model.k, "all"])]


def mean_at_each_k(name: str, *cutoffs: Totals) -> Measured:
    means = [Mean.read(cutoff, name) for cutoff in cutoffs]
    value, variance, size = (np.column_stack(part) for part in zip(*means, strict=True))
    found = intervals.bounded(value, variance, size) if name in _WITH_INTERVALS else Measured(value)
    return found._replace(labels=[{"k": str(k)} for k in (*cutoffs[0].model.k, "all")])


for _name in RANK_METRICS:
    METRICS.add(_name, columns=_each_k)(partial(mean_at_each_k, _name))
