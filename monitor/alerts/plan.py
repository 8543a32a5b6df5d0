"""What is watched for one model: its task's losses and fields, its features and its outcomes."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.alerts.degradation.views import (
    DecisionView,
    EarlyPositivesView,
    ErrorView,
    ScoreView,
    View,
)
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.keys import ABSENT
from monitor.alerts.inputs.steps import LOSS
from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns
from monitor.core.events import EARLY, NUMBER, PAIRS, PREDICTIONS, TEXT
from monitor.core.losses import Decisions, Errors, Field, Loss

_BUILT_IN = ("score", "prediction", "label")


class PlannedView(NamedTuple):
    name: str
    kind: str  # of the changes that it reads
    view: View
    labels: Mapping[str, str]


class PlannedField(NamedTuple):
    name: str  # the `field` label
    kind: str
    role: str
    keys: Callable[[Columns], Array | None]  # None where no row has a value


def views(model: ModelConfig) -> Iterator[PlannedView]:
    for loss in model.spec.watched().losses:
        for weighted in (False, True):
            name = loss.metric + ".weighted" * weighted
            yield PlannedView(name, PAIRS, _view(model, loss, weighted), {})
        if isinstance(loss, Decisions) and model.counts_silence and not model.default_value():
            yield PlannedView("early", EARLY, EarlyPositivesView(model.score_type), {})
    for name in model.outcome_names:
        for loss in model.spec.outcome_losses(name):
            view = _view(model, loss, False)
            yield PlannedView(f"outcome.{name}.{loss.metric}", name, view, {"outcome": name})


def fields(model: ModelConfig) -> Iterator[PlannedField]:
    for field in model.spec.watched().fields:
        kind, role = (PAIRS, "label") if field.of_pairs else (PREDICTIONS, "output")
        yield PlannedField(field.name, kind, role, partial(_field_keys, field))
    for feature in model.features:
        name = f"feature.{feature}" if feature in _BUILT_IN else feature
        yield PlannedField(name, PREDICTIONS, "feature", partial(_feature_keys, feature))


def _view(model: ModelConfig, loss: Loss, weighted: bool) -> View:
    if isinstance(loss, Decisions):
        return DecisionView(model.score_type, weighted)
    return ErrorView(loss, weighted) if isinstance(loss, Errors) else ScoreView(loss, weighted)


def _field_keys(field: Field, columns: Columns) -> Array | None:
    return None if (values := field.values(columns)) is None else keys.of_values(values)


def _feature_keys(name: str, columns: Columns) -> Array | None:
    found = [keys.of_values(columns[k + name]) for k in (NUMBER, TEXT) if k + name in columns]
    if len(found) == 2:
        return np.where(found[0] == ABSENT, found[1], found[0])
    return found[0] if found else None


def scored_pairs(model: ModelConfig) -> str:
    """The table from which the estimates learn. A binary model's losses have the same keys."""
    decided = (loss for loss in model.spec.watched().losses if isinstance(loss, Decisions))
    return next((LOSS + loss.metric for loss in decided), PAIRS)
