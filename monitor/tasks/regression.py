"""A number, or quantiles of one.

Columns, all float64: `prediction`, `label`, [quantile.LEVEL] and [naive]. The label is NaN for
`$elapsed`, and the prediction for a forecast that has neither a point nor a median.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import LARGEST, Array, Columns
from monitor.core.events import DRAW
from monitor.core.losses import Errors, Field, Loss, Scores, Watched
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.metrics import forecasts, regression, unlabelled
from monitor.metrics.forecasts import NAIVE, quantile_column
from monitor.stats.totals import Totals
from monitor.tasks.base import TaskSpec

_TAKEN = ("id", "timestamp", "version", "weight", "label")


class Regression(TaskSpec):
    keys = ("default_label", "quantiles", "naive")
    label_role = "number"
    allows_elapsed = True
    metric_sets = (regression.METRICS, forecasts.METRICS, unlabelled.NUMBERS)
    lead = "model_mae"
    shown = ("model_mae", "model_mape")
    by_magnitude = True

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self.outputs = dict.fromkeys(["prediction", *model.quantiles.values()], "number")
        self.other_fields = {model.naive: "number"} if model.naive else {}
        self.derived_columns = [*map(quantile_column, model.quantiles), NAIVE]
        # A model whose predictions carry their labels has nothing to estimate.
        self._estimated = bool(model.feedback or model.reference)
        self.derived_columns += [DRAW] * (self._estimated and model.alerts.enabled)

    def check(self) -> None:
        named = [*self.model.quantiles.values(), *self.other_fields]
        for name in named:
            if name in _TAKEN or named.count(name) > 1:
                raise ValueError(f"{name!r} is another field, so it cannot hold this forecast too")

    def parse_label(self, text: str) -> float:
        if abs(number := float(text)) <= LARGEST:
            return number
        raise ValueError("default_label must be a finite number")

    def meaning(self) -> dict[str, Any]:
        return {"whether the label is $elapsed": self.model.measures_elapsed}

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        model, points = self.model, fields.get("prediction")
        if not model.quantiles:
            fields.require(prediction=points)
        predicted = fields.numbers("prediction", points)
        for level, name in model.quantiles.items():
            fields.require(**{name: (values := fields.get(name))})
            columns[quantile_column(level)] = quantiles = fields.numbers(name, values)
            if level == 0.5:
                predicted = np.where(np.isnan(predicted), quantiles, predicted)
        if model.naive:
            columns[NAIVE] = fields.numbers(model.naive, fields.get(model.naive))
        columns["prediction"] = predicted

    def output(self, columns: Columns) -> Array:
        predicted: Array = columns["prediction"]
        return predicted

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        return pair["label"], pair.get("prediction")

    def watched(self) -> Watched:
        fields = [Field.column("prediction"), Field.column("label", True)]
        levels = sorted(self.model.quantiles)
        losses: list[Loss] = [mae := Errors("mae", _errors)]
        for level in dict.fromkeys([*levels[:1], *levels[-1:]]):  # those between move with them
            labels, upper = {"quantile": forecasts.level_name(level)}, level >= 0.5
            covered = partial(forecasts.covered, level)
            losses += [
                Errors("pinball_loss", partial(_pinball, level), 0.6, labels),
                Scores(
                    "quantile_coverage", covered, 0.6, True, upper, None, labels, promised=level
                ),
            ]
        fields += [
            Field(name, partial(_column, quantile_column(level)))
            for level, name in self.model.quantiles.items()
            if name != "prediction"
        ]
        return Watched(tuple(losses), tuple(fields), estimated=mae if self._estimated else None)

    def views(self, totals: Totals) -> WindowViews:
        return WindowViews(residuals=regression.residuals(totals.of(regression.SPREAD)))


def _errors(columns: Columns) -> tuple[Array, Array]:
    return columns["prediction"] - columns["label"], columns["prediction"]


def _pinball(level: float, columns: Columns) -> tuple[Array, Array]:
    quantiles = forecasts.forecast(columns, quantile_column(level))
    return np.copysign(forecasts.pinball(level, columns), quantiles - columns["label"]), quantiles


def _column(name: str, columns: Columns) -> Array | None:
    return columns.get(name)


TASK = Regression
