"""How bad each pair is, by each metric that is a mean over pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.config.base import unknown
from monitor.core.columns import Array, Columns
from monitor.core.errors import ConfigError
from monitor.core.events import EARLY, PAIRS
from monitor.core.losses import Amounts, Decisions, Errors, Loss
from monitor.explain.question import Question
from monitor.metrics.metric import EPSILON


class PairLoss(NamedTuple):
    metric: str  # the gauge's name without `model_`
    measure: Callable[[Columns], Array]  # higher is worse; NaN leaves a pair out
    sign: int = 1  # the metric is `origin` plus the mean loss times this
    origin: float = 0.0
    sized: bool = False  # the loss depends on the size of the output
    floating: bool = False  # the loss has no natural zero, as a rating has none
    labels: Mapping[str, str] = {}  # which of the gauge's series it is

    @property
    def name(self) -> str:
        return ".".join([self.metric, *self.labels.values()])

    def value(self, mean_loss: float) -> float:
        return self.origin + self.sign * mean_loss


class Output(NamedTuple):
    """The one number that a model answers with."""

    measure: Callable[[Columns], Array]
    is_score: bool  # a probability, for a label of 0 or 1


class Subject(NamedTuple):
    """What is to be explained."""

    kind: str  # of the changes that it is read from
    losses: Sequence[PairLoss]
    output: Output | None = None


def subject_of(model: ModelConfig, question: Question) -> Subject:
    """A metric that is no mean over pairs has the default losses."""
    metric, watched = question.metric, model.spec.watched().losses
    known = [own for loss in watched for own in _of(loss, model)]
    named = [loss for loss in known if loss.metric == metric]
    if not named and (outcome := _outcome(model, question)):
        losses = (own for loss in model.spec.outcome_losses(outcome) for own in _of(loss, model))
        return Subject(outcome, [loss._replace(labels={"outcome": outcome}) for loss in losses])
    if metric is not None and not named and f"model_{metric}" not in model.spec.gauges():
        choices = [*(loss.metric for loss in known), *model.outcome_names]
        raise ConfigError(f"--metric: {unknown('metric', metric, choices)}")
    if metric == "recall" and question.by_label_time and _alerts_early(model, watched):
        return Subject(EARLY, named)
    named = [loss for loss in named if loss.labels.items() <= question.series.items()] or named
    usual = [loss for loss in known if loss.metric != "precision"]
    return Subject(PAIRS, named or usual, next(_outputs(model, watched), None))


def _outcome(model: ModelConfig, question: Question) -> str | None:
    """The one that is asked about. With no labels to explain, the first one."""
    if question.metric in model.outcome_names:
        return question.metric
    for name in model.outcome_names:
        if any(loss.metric == question.metric for loss in model.spec.outcome_losses(name)):
            return name
    if question.metric is None and (name := question.series.get("outcome", "")):
        if name not in model.outcome_names:
            raise ConfigError(f"the incident is about {name!r}; give --outcome {name}=FILE")
        return name
    unasked = question.metric is None and model.unlabelled
    return next(iter(model.outcome_names), None) if unasked else None


def _alerts_early(model: ModelConfig, watched: Sequence[Loss]) -> bool:
    """Whether the alerts judge recall as positives come, long before their waits end."""
    decided = any(isinstance(loss, Decisions) for loss in watched)
    return decided and model.counts_silence and not model.default_value()


def _outputs(model: ModelConfig, watched: Sequence[Loss]) -> Iterator[Output]:
    for loss in watched:
        if isinstance(loss, Decisions) and model.score_type != "raw":
            yield Output(_scores, is_score=True)
        elif isinstance(loss, Errors):
            yield Output(partial(_error_part, loss, 1), is_score=False)


def _of(loss: Loss, model: ModelConfig) -> Iterator[PairLoss]:
    if isinstance(loss, Decisions):
        if model.score_type != "raw":
            yield PairLoss("log_loss", _log_loss, sized=True)
        yield PairLoss("accuracy", _wrong, -1, 1)
        yield PairLoss("recall", lambda c: np.where(c["label"], _wrong(c), np.nan), -1, 1)
        yield PairLoss("precision", lambda c: np.where(c["prediction"], _wrong(c), np.nan), -1, 1)
    elif isinstance(loss, Errors):
        errors = partial(_error_part, loss, 0)
        yield PairLoss(loss.metric, lambda c: abs(errors(c)), sized=True, labels=loss.labels)
    else:
        floating = isinstance(loss, Amounts)
        sign, origin = (-1, 1 - floating) if loss.higher_is_better else (1, 0)
        yield PairLoss(
            loss.metric,
            lambda columns: sign * (loss.measure(columns) - origin),
            sign,
            origin,
            floating=floating,
            labels=loss.labels,
        )


def _error_part(loss: Errors, part: int, columns: Columns) -> Array:
    return loss.measure(columns)[part]


def _wrong(columns: Columns) -> Array:
    return np.asarray(columns["prediction"] != columns["label"])


def _scores(columns: Columns) -> Array:
    return np.asarray(columns.get("score", np.full(len(columns["label"]), np.nan)))


def _log_loss(columns: Columns) -> Array:
    score = _scores(columns)
    of_label = np.where(columns["label"], score, 1 - score)
    return np.asarray(-np.log(of_label.clip(EPSILON, 1 - EPSILON)))
