"""Two classes, from a score and a threshold or from a served decision.

Columns: `prediction` and `label` are int8, 0 or 1. [score] is float64, NaN for none.
[undecided] marks the rows whose version has no threshold; their `prediction` means nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitor.config import ModelConfig
from monitor.config.alerts import FixedLimit
from monitor.config.model import BINARY_WORDS, USUAL_CLASSES
from monitor.core.columns import UNDECIDED, Array, Columns
from monitor.core.losses import Decisions, Field, Watched
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.mapping import Condition
from monitor.decode.names import spell
from monitor.decode.values import NULL, Values
from monitor.metrics import decisions, unlabelled
from monitor.tasks.base.classifier import Classifier, read_scores, thresholds

# A part of some gauges' names, the key that turns them on, and the label that it fills.
_OPTIONAL = (
    ("_at_fpr", "false_positive_rates", "fpr"),
    ("_at_top", "top_shares", "share"),
    ("_ratio", "fairness", "segment"),
)


class Binary(Classifier):
    keys = (
        *("classes", "threshold", "score_type", "costs", "default_label", "decisions"),
        *("false_positive_rates", "top_shares", "fairness"),
    )
    derived_columns = (UNDECIDED,)
    outputs = {"score": "number", "prediction": "text"}
    metric_sets = (decisions.CLASSIFIER, decisions.BINARY, *unlabelled.OF_BINARY)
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
        for decision, meant in model.decisions.items():
            if self._class_of(meant) is None:
                known = ", ".join(self.spellings)
                raise ValueError(f"`decisions` must map {decision!r} to one of {known}")
        if len(self._served) < len(model.decisions):
            raise ValueError("`decisions` lists a value twice; upper and lower case are alike")
        for segment in model.fairness:
            if segment not in model.segments:
                raise ValueError(f"`fairness` names {segment!r}, so list it under `segments` too")
        for limit in model.alerts.limits:
            _require_measured(model, limit)

    def parse_label(self, text: str) -> int:
        if (label := self._class_of(text)) is None:
            raise ValueError(f"default_label must be one of {', '.join(self.spellings)}")
        return label

    def _class_of(self, text: str) -> int | None:
        return self.spellings.get(text if self.model.classes else text.lower())

    def meaning(self) -> dict[str, Any]:
        usual = [name.lower() for name in self.classes] in USUAL_CLASSES
        return {"classes": None if usual else self.model.classes}

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        score, served = fields.get("score"), fields.get("prediction")
        fields.require(score=score, prediction=served)
        predicted = np.zeros(len(score), np.int8)
        if score.seen != NULL:
            columns["score"] = read_scores(fields, "score", score)
            cuts = thresholds(fields, columns, served.are(NULL))
            predicted = (columns["score"] >= cuts).view(np.int8)
        if served.seen != NULL:
            given = self.read_label(fields, "prediction", served)
            predicted = np.where(served.are(NULL), predicted, given)
        columns["prediction"] = predicted

    def read_label(self, fields: Fields, name: str, values: Values) -> Array:
        model, found = fields.model, fields.names(name, values)
        known = {spell(spelling): label for spelling, label in self.spellings.items()}
        served = self._served if name == "prediction" else {}
        table = [
            served.get(text.lower(), known.get(text if model.classes else text.lower(), -1))
            for text in found.names
        ]
        labels: Array = np.array(table, np.int8)[found.codes]
        if -1 in table:
            rule = (
                "is not one of `classes`"
                if model.classes
                else "is not 0/1, true/false or yes/no; name the two classes under `classes`"
            )
            if name == "prediction":
                rule = "is not in `decisions`" if served else f"{rule}, or map it under `decisions`"
            fields.reject((labels < 0) & ~values.are(NULL), name, "unknown_class", rule)
        return np.maximum(labels, 0)

    @property
    def _served(self) -> dict[str, int]:
        """The class of each served decision, in lower case."""
        mapped = self.model.decisions.items()
        return {spell(decision).lower(): self.parse_label(meant) for decision, meant in mapped}

    def predicts(self, columns: Columns, condition: Condition) -> Array | None:
        if any(text.lower() in self._served for text in condition.spellings):
            return None  # two decisions may share a class
        wanted = [i for name, i in self.spellings.items() if spell(name) in condition.spellings]
        met: Array = np.isin(columns["prediction"], wanted) & ~columns.get(UNDECIDED, np.False_)
        return met

    def output(self, columns: Columns) -> Array | None:
        return columns.get("score")

    def watched(self) -> Watched:
        score = Field.column("score", own_scale=True)
        fields = score, Field.column("prediction"), Field.column("label", True)
        return Watched((Decisions(),), fields, _as_binary)

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        if wants_labels:
            return bool(pair["label"]), None if pair.get(UNDECIDED) else bool(pair["prediction"])
        score = pair.get("score")
        return bool(pair["label"]), None if score is None else {False: 1 - score, True: score}


def _require_measured(model: ModelConfig, limit: FixedLimit) -> None:
    """Refuse a limit on an operating point or a ratio that the model does not ask for."""
    for part, key, label in _OPTIONAL:
        if part in limit.metric:
            known, named = list(map(str, getattr(model, key))), limit.labels.get(label)
            if not known or named not in (None, *known):
                what = f"{named} in `{key}`" if named else f"`{key}`"
                raise ValueError(f"alerts.limits: {limit.metric} needs {what}")
            if label == "segment" and not named:
                raise ValueError(f"alerts.limits: {limit.metric} needs a `segment` label")


def _as_binary(columns: Columns) -> tuple[Array | None, Array, Array | None]:
    return columns.get("score"), columns["prediction"], columns.get("label")


TASK = Binary
