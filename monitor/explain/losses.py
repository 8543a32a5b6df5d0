"""How bad each pair is, by each metric that is a mean over pairs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.config.base import unknown
from monitor.core.columns import Array, Columns
from monitor.core.errors import ConfigError
from monitor.core.losses import Decisions, Errors, Loss
from monitor.metrics.metric import EPSILON


class PairLoss(NamedTuple):
    metric: str  # the gauge's name without `model_`
    measure: Callable[[Columns], Array]  # higher is worse; NaN leaves a pair out
    flipped: bool = False  # the metric is 1 less the mean loss
    size: Callable[[Columns], Array] | None = None  # of the output, which the loss may depend on

    def value(self, mean_loss: float) -> float:
        return 1 - mean_loss if self.flipped else mean_loss


def losses_for(model: ModelConfig, metric: str | None) -> list[PairLoss]:
    """The losses to search. A metric that is no mean over pairs has the default ones."""
    known = {own.metric: own for loss in model.spec.watched().losses for own in _of(loss, model)}
    if metric in known:
        return [known[metric]]
    if metric is not None and f"model_{metric}" not in model.spec.gauges():
        raise ConfigError(f"--metric: {unknown('metric', metric, known)}")
    return [loss for name, loss in known.items() if name != "precision"]


def _of(loss: Loss, model: ModelConfig) -> Iterator[PairLoss]:
    if isinstance(loss, Decisions):
        if model.score_type != "raw":
            yield PairLoss("log_loss", _log_loss, size=_scores)
        yield PairLoss("accuracy", _wrong, True)
        yield PairLoss("recall", lambda c: np.where(c["label"], _wrong(c), np.nan), True)
        yield PairLoss("precision", lambda c: np.where(c["prediction"], _wrong(c), np.nan), True)
    elif isinstance(loss, Errors):
        errors = loss.measure
        yield PairLoss(loss.metric, lambda c: abs(errors(c)[0]), size=lambda c: errors(c)[1])
    elif loss.higher_is_better:
        yield PairLoss(loss.metric, lambda columns: 1 - loss.measure(columns), True)
    else:
        yield PairLoss(loss.metric, loss.measure)


def _wrong(columns: Columns) -> Array:
    return np.asarray(columns["prediction"] != columns["label"])


def _scores(columns: Columns) -> Array:
    return np.asarray(columns.get("score", np.full(len(columns["label"]), np.nan)))


def _log_loss(columns: Columns) -> Array:
    score = _scores(columns)
    of_label = np.where(columns["label"], score, 1 - score)
    return np.asarray(-np.log(of_label.clip(EPSILON, 1 - EPSILON)))
