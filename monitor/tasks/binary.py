"""Two classes, from a score and a threshold or from a served decision.

Columns: `prediction` and `label` are int8, 0 or 1. [score] is float64, NaN for none.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitor.config.model import BINARY_WORDS, USUAL_CLASSES
from monitor.core.columns import Array, Columns
from monitor.core.losses import Decisions, Field, Watched
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.mapping import Condition
from monitor.decode.names import spell
from monitor.decode.values import NULL, Values
from monitor.metrics import decisions, unlabelled
from monitor.tasks.base.classifier import Classifier, read_scores, thresholds


class Binary(Classifier):
    keys = ("classes", "threshold", "score_type", "costs", "default_label")
    outputs = {"score": "number", "prediction": "text"}
    metric_sets = (decisions.CLASSIFIER, decisions.BINARY, unlabelled.NUMBERS, unlabelled.FLAGS)
    lead = "model_roc_auc"  # not accuracy, which a rare class fools
    shown = ("model_accuracy", "model_roc_auc")
    has_positive_class = True

    @property
    def classes(self) -> Sequence[str]:
        return self.model.classes or ("0", "1")

    @property
    def spellings(self) -> dict[str, int]:
        """Each spelling of a class. The default ones are matched in lower case."""
        classes = self.model.classes
        return {name: i for i, name in enumerate(classes)} if classes else BINARY_WORDS

    def check(self) -> None:
        model = self.model
        if model.classes is not None and len(model.classes) != 2:
            raise ValueError("`classes` of a binary model are [negative, positive]")

    def parse_label(self, text: str) -> int:
        if (label := self.spellings.get(text if self.model.classes else text.lower())) is None:
            raise ValueError(f"default_label must be one of {', '.join(self.spellings)}")
        return label

    def meaning(self) -> dict[str, Any]:
        usual = [name.lower() for name in self.classes] in USUAL_CLASSES
        return {"classes": None if usual else self.model.classes}

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        score, served = fields.get("score"), fields.get("prediction")
        fields.require(score=score, prediction=served)
        predicted = np.zeros(len(score), np.int8)
        if score.seen != NULL:
            columns["score"] = read_scores(fields, "score", score)
            predicted = (columns["score"] >= thresholds(fields, columns)).view(np.int8)
        if served.seen != NULL:
            given = self.read_label(fields, "prediction", served)
            predicted = np.where(served.are(NULL), predicted, given)
        columns["prediction"] = predicted

    def read_label(self, fields: Fields, name: str, values: Values) -> Array:
        model, found = fields.model, fields.names(name, values)
        known = {spell(spelling): label for spelling, label in self.spellings.items()}
        table = [known.get(text if model.classes else text.lower(), -1) for text in found.names]
        labels: Array = np.array(table, np.int8)[found.codes]
        if -1 in table:
            rule = (
                "is not one of `classes`"
                if model.classes
                else "is not 0/1, true/false or yes/no; name the two classes under `classes`"
            )
            fields.reject((labels < 0) & ~values.are(NULL), name, "unknown_class", rule)
        return np.maximum(labels, 0)

    def predicts(self, columns: Columns, condition: Condition) -> Array:
        wanted = [i for name, i in self.spellings.items() if spell(name) in condition.spellings]
        return np.isin(columns["prediction"], wanted)

    def output(self, columns: Columns) -> Array | None:
        return columns.get("score")

    def watched(self) -> Watched:
        fields = Field.column("score"), Field.column("prediction"), Field.column("label", True)
        return Watched((Decisions(),), fields, _as_binary)

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        if wants_labels:
            return bool(pair["label"]), bool(pair["prediction"])
        score = pair.get("score")
        return bool(pair["label"]), None if score is None else {False: 1 - score, True: score}


def _as_binary(columns: Columns) -> tuple[Array | None, Array, Array | None]:
    return columns.get("score"), columns["prediction"], columns.get("label")


TASK = Binary
