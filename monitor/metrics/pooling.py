"""Metrics of all the versions that are served."""

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS
from monitor.metrics.metric import Measured
from monitor.stats.totals import Periods, Totals
from monitor.stats.vocabulary import Vocabulary


def headlines(totals: Totals, kind: str = PAIRS) -> dict[str, Measured]:
    """The headline metrics, in the catalogue's order."""
    metrics = {metric.name: metric for metric in totals.model.spec.metrics(kind)}
    names = (name for name, entry in CATALOGUE.items() if entry.headline and name in metrics)
    return {name: metrics[name].compute(totals) for name in names}


def pooled(model: ModelConfig, vocabulary: Vocabulary, periods: Periods) -> Totals:
    """One row for each period, over the versions that are served."""
    return Totals(model, vocabulary, periods, [pooled_row(model, vocabulary)], 1)


def pooled_row(model: ModelConfig, vocabulary: Vocabulary) -> Array:
    return np.where(vocabulary.served(model.shadow), 0, -1)
