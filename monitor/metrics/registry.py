"""Which function gives each metric of the catalogue."""

from collections.abc import Mapping, Sequence

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS, PREDICTIONS, WAITS
from monitor.metrics import common, decisions, outcomes, ranking, regression, scores
from monitor.metrics.values import Measured, Metric, compute
from monitor.stats.summary import Summary
from monitor.stats.totals import Totals
from monitor.stats.vocabulary import Vocabulary

_OF_TASK = {
    "binary": decisions.BINARY | scores.BINARY,
    "multiclass": decisions.MULTICLASS | scores.MULTICLASS,
    "regression": regression.METRICS,
    "ranking": ranking.METRICS,
}
_OF_KIND = {PREDICTIONS: common.OF_PREDICTIONS, WAITS: common.OF_WAITS}


def metrics_of(model: ModelConfig, kind: str) -> Mapping[str, Metric]:
    """The metrics of a kind of fact, by exported name."""
    if kind != PAIRS:
        return _OF_KIND.get(kind, outcomes.METRICS)
    metrics = common.OF_PAIRS | _OF_TASK[model.task]
    if model.task in ("binary", "multiclass") and model.score_type == "probability":
        metrics |= scores.OF_PROBABILITIES
    return metrics


def headlines(totals: Totals) -> dict[str, Measured]:
    """The headline metrics of some pairs, in the catalogue's order."""
    metrics = metrics_of(totals.model, PAIRS)
    names = (name for name, entry in CATALOGUE.items() if entry.headline and name in metrics)
    return {name: compute(metrics[name], totals) for name in names}


def pooled(
    model: ModelConfig, vocabulary: Vocabulary, periods: Sequence[Summary], count: int
) -> Totals:
    """One row for each period, over the versions that are served."""
    return Totals(model, vocabulary, periods, [pooled_row(model, vocabulary)], (count, 1))


def pooled_row(model: ModelConfig, vocabulary: Vocabulary) -> Array:
    return np.where(vocabulary.served(model.shadow), 0, -1)
