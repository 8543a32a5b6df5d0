"""A number.

Columns: `prediction` and `label` are float64. The label is NaN for `$elapsed`.
"""

from typing import Any

from monitor.core.columns import LARGEST, Array, Columns
from monitor.core.losses import Errors, Field, Watched
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.metrics import regression
from monitor.stats.totals import Totals
from monitor.tasks.base import TaskSpec


class Regression(TaskSpec):
    keys = ("default_label",)
    outputs = {"prediction": "number"}
    label_role = "number"
    allows_elapsed = True
    metric_sets = (regression.METRICS,)
    lead = "model_mae"
    shown = ("model_mae", "model_mape")
    by_magnitude = True

    def parse_label(self, text: str) -> float:
        if abs(number := float(text)) <= LARGEST:
            return number
        raise ValueError("default_label must be a finite number")

    def meaning(self) -> dict[str, Any]:
        return {"whether the label is $elapsed": self.model.measures_elapsed}

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        fields.require(prediction=(values := fields.get("prediction")))
        columns["prediction"] = fields.numbers("prediction", values)

    def watched(self) -> Watched:
        fields = Field.column("prediction"), Field.column("label", True)
        return Watched((Errors("mae", _errors),), fields)

    def views(self, totals: Totals) -> WindowViews:
        return WindowViews(residuals=regression.residuals(totals.of(regression.SPREAD)))


def _errors(columns: Columns) -> tuple[Array, Array]:
    return columns["prediction"] - columns["label"], columns["prediction"]


TASK = Regression
