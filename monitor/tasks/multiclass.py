"""One class of several, from their probabilities or from a served decision.

Columns: `prediction` and `label` are Categories. [probabilities] is Probabilities or
SparseProbabilities.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import (
    Array,
    Categories,
    Columns,
    Probabilities,
    SparseProbabilities,
)
from monitor.core.losses import Field, Scores, Watched
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.mapping import Condition
from monitor.decode.names import rename
from monitor.decode.selection import matches
from monitor.decode.values import MAP, NULL, Values
from monitor.metrics import decisions, unlabelled
from monitor.tasks.base.classes import read_class, read_probabilities
from monitor.tasks.base.classifier import Classifier


class Multiclass(Classifier):
    keys = ("classes", "score_type", "default_label")
    outputs = {"probabilities": "number", "prediction": "text"}
    list_fields = ("probabilities",)
    class_columns = ("prediction", "label")
    metric_sets = (
        decisions.CLASSIFIER,
        decisions.MULTICLASS,
        unlabelled.NUMBERS,
        unlabelled.CLASSES,
    )
    lead = "model_accuracy"
    shown = ("model_accuracy", "model_f1")

    def parse_label(self, text: str) -> str:
        if self.classes and text not in self.classes:
            raise ValueError("default_label must be one of `classes`")
        return text

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        served = fields.get("prediction")
        predicted = read_class(fields, "prediction", served)
        given, probabilities = read_probabilities(fields)
        fields.reject(
            given.are(MAP) & (given.sizes == 0), "probabilities", "wrong_type", "is an empty map"
        )
        fields.require(probabilities=given, prediction=served)
        if probabilities is not None and probabilities.names:
            columns["probabilities"] = probabilities
            likeliest, unserved = _likeliest(probabilities), served.are(NULL)
            undecided = probabilities.of(likeliest) == self.model.lowest_score
            rule = "gives no class a chance"
            fields.reject(undecided & unserved, "probabilities", "out_of_range", rule)
            codes = np.where(unserved, likeliest, predicted.codes + len(probabilities.names))
            predicted = rename(codes, [*probabilities.names, *predicted.names])
        columns["prediction"] = predicted

    def read_label(self, fields: Fields, name: str, values: Values) -> Categories:
        return read_class(fields, name, values)

    def predicts(self, columns: Columns, condition: Condition) -> Array:
        return matches(columns["prediction"], condition)

    def watched(self) -> Watched:
        accuracy = Scores("accuracy", _right, 0.1, of_errors=True, classes="label")
        score = Field("score", self.output, own_scale=True)
        fields = score, Field.column("prediction"), Field.column("label", True)
        return Watched((accuracy,), fields, self._as_binary)

    def output(self, columns: Columns) -> Array | None:
        """The score of the class that was predicted."""
        if (given := columns.get("probabilities")) is None or not given.names:
            return None
        scores: Array = given.of(columns["prediction"].places(given.names), np.nan)
        return scores

    def _as_binary(self, columns: Columns) -> tuple[Array | None, Array, Array | None]:
        """Every prediction claims to be right."""
        right = _right(columns).astype(np.int8) if "label" in columns else None
        return self.output(columns), np.ones(len(columns["prediction"]), np.int8), right

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        return pair["label"], pair["prediction"] if wants_labels else pair.get("probabilities")


def _right(columns: Columns) -> Array:
    predicted = columns["prediction"]
    right: Array = (columns["label"].places(predicted.names) == predicted.codes) * 1.0
    return right


def _likeliest(given: Probabilities | SparseProbabilities) -> Array:
    """The code of each row's first class with the highest score. Any code where it has none."""
    if isinstance(given, Probabilities):
        return np.asarray(given.matrix.argmax(axis=1), np.int32)
    lists, known, codes = given.classes.codes, given.known, np.zeros(len(given), np.int32)
    starts = lists.offsets[:-1][known]
    highest = np.maximum.reduceat(given.scores, starts).repeat(lists.lengths[known])
    tops = np.flatnonzero(given.scores == highest)
    codes[known] = lists.values[tops[tops.searchsorted(starts)]]
    return codes


TASK = Multiclass
