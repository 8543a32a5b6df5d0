"""Ranking metrics: means of the scores that `monitor.stats.ranks` gives each list."""

from functools import cache, partial
from itertools import chain, compress, starmap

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
from monitor.stats.updates import Sum

METRICS = MetricSet()
_WITH_INTERVALS = {name for name in RANK_METRICS if CATALOGUE[f"model_{name}"].headline}
_GLANCE = 64  # pairs that are compared first


@shared
def _sums(batch: ChangeBatch) -> list[list[Sum]]:
    """For each cut-off. Scores that are equal throughout the batch are added up only once.

    Many are: with one click, MAP is MRR, and a cut-off that no list passes changes nothing.
    """
    scores = score_lists(batch.columns, [*batch.model.k, None])
    columns = [*chain.from_iterable(scores)]
    firsts = [
        next((i for i in range(n) if _equal(columns[i], own)), n) for n, own in enumerate(columns)
    ]

    @cache
    def sums_of(column: int, names: tuple[str, ...]) -> list[Sum]:
        terms = batch.weights * columns[column]
        squared = [f"{name}_squared" for name in names if name in _WITH_INTERVALS]
        return [Sum(names, terms), *([Sum(squared, terms * columns[column])] if squared else [])]

    weights, found = batch.weigh(), []
    for own in np.reshape(firsts, (len(scores), -1)):
        alike = {first: tuple(compress(RANK_METRICS, own == first)) for first in own.tolist()}
        found.append([*weights, *chain.from_iterable(starmap(sums_of, alike.items()))])
    return found


def _equal(one: Array, other: Array) -> bool:
    alike = one[:_GLANCE].tobytes() == other[:_GLANCE].tobytes()
    return alike and (one is other or np.array_equal(one, other))


def _ranks(index: int, batch: ChangeBatch) -> list[Sum]:
    return _sums(batch)[index]


def _each_k(model: ModelConfig) -> list[Accumulator]:
    return [Accumulator(f"rank@{k}", partial(_ranks, i)) for i, k in enumerate([*model.k, "all"])]


def mean_at_each_k(name: str, *cutoffs: Totals) -> Measured:
    means = [Mean.read(cutoff, name) for cutoff in cutoffs]
    value, variance, size = (np.column_stack(part) for part in zip(*means, strict=True))
    found = intervals.bounded(value, variance, size) if name in _WITH_INTERVALS else Measured(value)
    return found._replace(labels=[{"k": str(k)} for k in (*cutoffs[0].model.k, "all")])


for _name in RANK_METRICS:
    METRICS.add(_name, columns=_each_k)(partial(mean_at_each_k, _name))
