"""What is watched for one model: its task's losses and fields, its features and its outcomes."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from monitor.alerts.degradation.amounts import AmountView
from monitor.alerts.degradation.views import (
    DecisionView,
    EarlyPositivesView,
    ErrorView,
    ScoreView,
    View,
)
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.keys import ABSENT
from monitor.alerts.inputs.samples import MOST_COLUMNS
from monitor.alerts.inputs.steps import LOSS
from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns
from monitor.core.events import EARLY, NUMBER, PAIRS, PREDICTIONS, SEGMENT, TEXT, VECTOR, VERSION
from monitor.core.losses import Amounts, Decisions, Errors, Field, Loss

_BUILT_IN = ("score", "prediction", "label")
Found = Array | keys.Coded | None  # a field's keys; None where no row has a value


class PlannedView(NamedTuple):
    name: str
    kind: str  # of the changes that it reads
    view: View
    labels: Mapping[str, str]


class PlannedField(NamedTuple):
    name: str  # the `field` label
    kind: str
    role: str
    keys: Callable[[Columns], Found]


def views(model: ModelConfig) -> Iterator[PlannedView]:
    for loss in model.spec.watched().losses:
        for weighted in (False, True):
            name = ".".join([loss.metric, *loss.labels.values(), *["weighted"] * weighted])
            yield PlannedView(name, PAIRS, _view(model, loss, weighted), loss.labels)
        if isinstance(loss, Decisions) and model.counts_silence and not model.default_value():
            yield PlannedView("early", EARLY, EarlyPositivesView(model.score_type), {})
    for name in model.outcome_names:
        for loss in model.spec.outcome_losses(name):
            view = _view(model, loss, False)
            yield PlannedView(f"outcome.{name}.{loss.metric}", name, view, {"outcome": name})


def fields(model: ModelConfig) -> Iterator[PlannedField]:
    for field in model.spec.watched().fields:
        output = "score" if field.own_scale else "output"
        kind, role = (PAIRS, "label") if field.of_pairs else (PREDICTIONS, output)
        yield PlannedField(field.name, kind, role, partial(_field_keys, field))
    for feature in model.features:
        read = partial(_feature_keys, feature)
        yield PlannedField(_field_name(model, feature), PREDICTIONS, "feature", read)


def vectors(model: ModelConfig) -> dict[str, str]:
    """The column of each feature that may be a vector, by its `field` label."""
    features = (name for name, kind in model.features.items() if kind in ("auto", "vector"))
    return {_field_name(model, feature): VECTOR + feature for feature in features}


def sampled(model: ModelConfig) -> dict[str, Callable[[Columns], Found]]:
    """What an estimate of errors learns from, as keys. The version comes first."""
    columns = (VERSION, *(SEGMENT + name for name in model.segments))
    found: dict[str, Callable[[Columns], Found]] = {
        name: partial(_field_keys, Field.column(name)) for name in columns
    }
    found |= {field.name: field.keys for field in fields(model) if field.kind == PREDICTIONS}
    return dict(islice(found.items(), MOST_COLUMNS - 1))


def _field_name(model: ModelConfig, feature: str) -> str:
    taken = (*_BUILT_IN, *(field.name for field in model.spec.watched().fields))
    return f"feature.{feature}" if feature in taken else feature


def _view(model: ModelConfig, loss: Loss, weighted: bool) -> View:
    if isinstance(loss, Decisions):
        return DecisionView(model.score_type, weighted)
    if isinstance(loss, Amounts):
        return AmountView(loss)
    return ErrorView(loss, weighted) if isinstance(loss, Errors) else ScoreView(loss, weighted)


def _field_keys(field: Field, columns: Columns) -> Found:
    return None if (values := field.values(columns)) is None else keys.of_column(values)


def _feature_keys(name: str, columns: Columns) -> Found:
    found = [keys.of_column(columns[k + name]) for k in (NUMBER, TEXT) if k + name in columns]
    if VECTOR + name in columns:  # here it is only present or missing
        found.append(np.where(columns[VECTOR + name].lengths > 0, keys.ZERO, ABSENT))
    if len(found) > 1:
        return reduce(lambda a, b: np.where(a == ABSENT, b, a), map(keys.by_row, found))
    return found[0] if found else None


def scored_pairs(model: ModelConfig) -> str:
    """The table from which the estimates learn. A binary model's losses have the same keys."""
    decided = (loss for loss in model.spec.watched().losses if isinstance(loss, Decisions))
    return next((LOSS + loss.metric for loss in decided), PAIRS)
