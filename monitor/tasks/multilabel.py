"""Any number of tags for each item, from a score for each or from a served list.

Columns: `prediction` and `label` are ClassLists. [probabilities] is Probabilities or
SparseProbabilities, and [has_scores] is a bool.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import UNDECIDED, Array, Categories, Columns, concatenate, offsets_of
from monitor.core.losses import Field, Scores, Watched
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.numbers import numbers
from monitor.decode.objects import from_objects
from monitor.decode.values import BOOL, LIST, NULL, NUMERIC, Values
from monitor.metrics import tags, unlabelled
from monitor.stats.totals import Totals
from monitor.tasks.base import TaskSpec
from monitor.tasks.base.classes import class_lists, read_class, read_probabilities
from monitor.tasks.base.classifier import thresholds


class Multilabel(TaskSpec):
    keys = ("classes", "threshold", "score_type")
    outputs = {"probabilities": "number", "prediction": "text"}
    list_fields = ("probabilities", "prediction", "label")
    derived_columns = (tags.HAS_SCORES, UNDECIDED)
    class_columns = ("prediction", "label")
    label_is_optional = True
    metric_sets = (tags.METRICS, unlabelled.NUMBERS, unlabelled.CLASSES, unlabelled.CUTS)
    lead = "model_f1"
    shown = ("model_f1", "model_exact_match")

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        served = fields.collection("prediction")
        given, probabilities = read_probabilities(fields)
        fields.require(probabilities=given, prediction=served)
        owners, found = _listed(fields, "prediction", served)
        if given.seen != NULL:
            columns[tags.HAS_SCORES] = ~given.are(NULL)
        if probabilities is not None and probabilities.names:
            columns["probabilities"], scored = probabilities, probabilities.sparse()
            cuts = np.where(served.are(NULL), thresholds(fields, columns, served.are(NULL)), np.inf)
            chosen = np.flatnonzero(scored.scores >= cuts.repeat(scored.classes.codes.lengths))
            owners = np.concatenate([owners, scored.classes.owners[chosen]])
            found = concatenate([found, scored.classes.flat[chosen]])
        columns["prediction"], _ = class_lists(fields, "prediction", owners, found)

    def read_feedback(self, fields: Fields, columns: ColumnDraft) -> Array:
        values = fields.collection("label")
        if fields.mapping.needs_label:
            fields.require(label=values)
        columns["label"], _ = class_lists(fields, "label", *_listed(fields, "label", values))
        return ~values.are(NULL)

    def output(self, columns: Columns) -> Array:
        return np.where(columns.get(UNDECIDED, False), np.nan, columns["prediction"].codes.lengths)

    def watched(self) -> Watched:
        f1 = Scores("item_f1", lambda columns: tags.item_f1(tags.item_counts(columns)))
        fields = Field("score", _top_score, own_scale=True), Field("prediction", self.output)
        return Watched((f1,), fields)

    def views(self, totals: Totals) -> WindowViews:
        return tags.views(totals)

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        """A map from each tag to a decision or a score, as river's multi-output metrics take."""
        label, predicted, scores = pair["label"], pair["prediction"], pair.get("probabilities")
        names = self.classes or sorted({*label, *predicted, *(scores or ())})
        truth = {name: name in label for name in names}
        if wants_labels and pair.get(UNDECIDED):
            return truth, None
        return truth, {name: name in predicted for name in names} if wants_labels else scores


def _listed(fields: Fields, name: str, values: Values) -> tuple[Array, Categories]:
    """The tags in each event's list, end to end, and the event that each belongs to."""
    rule = 'is not a list of tags; write it as JSON, such as ["a", "b"], or [] for none'
    fields.reject(~values.are(LIST | NULL), name, "wrong_type", rule)
    lengths, items = values.lengths(LIST), values.items()
    owners = np.arange(len(values)).repeat(lengths)
    classes = fields.model.classes
    if classes and items.seen & (NUMERIC | BOOL):
        owners, items = _from_indicators(classes, lengths, owners, items)
    offsets = offsets_of(np.bincount(owners, minlength=len(values)))
    fields.reject(items.are(NULL), name, "wrong_type", "has an empty item", offsets)
    return owners, read_class(fields, name, items, offsets)


def _from_indicators(
    classes: list[str], lengths: Array, owners: Array, items: Values
) -> tuple[Array, Values]:
    """A list with a 0 or a 1 for each of `classes` becomes the tags that have a 1."""
    floats = np.where(items.are(BOOL), items.data, numbers(items.keep(items.are(NUMERIC)))[0])
    flags = np.bincount(owners, (floats == 0) | (floats == 1), len(lengths))
    indicators = (lengths == len(classes)) & (flags == lengths)
    if len(classes) == 2 and {*classes} == {"0", "1"}:  # [0, 1] then names both
        indicators[:] = False
    inside = indicators[owners]
    places = np.flatnonzero(inside)
    items = items.put(places, from_objects(classes)[np.arange(len(places)) % len(classes)])
    kept = ~inside | (floats == 1)
    return owners[kept], items[kept]


def _top_score(columns: Columns) -> Array | None:
    if (given := columns.get("probabilities")) is None:
        return None
    scored, tops = given.sparse(), np.full(len(given), np.nan)
    known = scored.known
    if known.any():
        tops[known] = np.maximum.reduceat(scored.scores, scored.classes.codes.offsets[:-1][known])
    return tops


TASK = Multilabel
