"""One class of several, from their probabilities or from a served decision.

Columns: `prediction` and `label` are Categories. [probabilities] is Probabilities.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import LARGEST, Array, Categories, Columns, Probabilities, offsets_of
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.mapping import Condition
from monitor.decode.names import rename, shorten, spell
from monitor.decode.selection import matches
from monitor.decode.values import LIST, MAP, NESTED, NULL, Values
from monitor.metrics import decisions
from monitor.tasks.base.classifier import Classifier, read_scores


class Multiclass(Classifier):
    keys = ("classes", "score_type", "default_label")
    outputs = {"probabilities": "number", "prediction": "text"}
    class_columns = ("prediction", "label")
    metric_sets = (decisions.CLASSIFIER, decisions.MULTICLASS)
    lead = "model_accuracy"
    shown = ("model_accuracy", "model_f1")

    def parse_label(self, text: str) -> str:
        if self.classes and text not in self.classes:
            raise ValueError("default_label must be one of `classes`")
        return text

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        served = fields.get("prediction")
        predicted = _class(fields, "prediction", served)
        if len(fields.mapping.fields["probabilities"].parts) > 1:
            given, probabilities = _probability_columns(fields)
        else:
            given = fields.collection("probabilities")
            probabilities = _probabilities(fields, given)
        fields.require(probabilities=given, prediction=served)
        if probabilities is not None:
            columns["probabilities"] = probabilities
            matrix, unserved = probabilities.matrix, served.are(NULL)
            likeliest = matrix.argmax(axis=1).astype(np.int32)
            undecided = matrix[np.arange(len(matrix)), likeliest] == _left_out(fields)
            rule = "gives no class a chance"
            fields.reject(undecided & unserved, "probabilities", "out_of_range", rule)
            codes = np.where(unserved, likeliest, predicted.codes + len(probabilities.names))
            predicted = rename(codes, [*probabilities.names, *predicted.names])
        columns["prediction"] = predicted

    def read_label(self, fields: Fields, name: str, values: Values) -> Categories:
        return _class(fields, name, values)

    def predicts(self, columns: Columns, condition: Condition) -> Array:
        return matches(columns["prediction"], condition)

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        return pair["label"], pair["prediction"] if wants_labels else pair.get("probabilities")


def _class(fields: Fields, name: str, values: Values, offsets: Array | None = None) -> Categories:
    """With declared classes the codes are places in them. Absent values have some valid code."""
    found, classes = fields.names(name, values), fields.model.classes
    if classes is None:
        table = [place if text else -1 for place, text in enumerate(found.names)]
        names, rule = [shorten(text) for text in found.names], "has a class that is empty or NaN"
    else:
        known = {spell(spelling): place for place, spelling in enumerate(classes)}
        table = [known.get(text, -1) for text in found.names]
        names, rule = classes, "names a class that is not in `classes`"
    if -1 in table:
        stray = np.less(table, 0)[found.codes]
        stray = stray if offsets is not None else stray & ~values.are(NULL)
        fields.reject(stray, name, "unknown_class", rule, offsets)
    return Categories(
        np.array(table, np.int32).clip(0)[found.codes] if classes else found.codes, names
    )


def _left_out(fields: Fields) -> float:
    """The score of a class that a map does not name."""
    return -LARGEST if fields.model.score_type == "raw" else 0.0


def _probability_columns(fields: Fields) -> tuple[Values, Probabilities | None]:
    parts = fields.parts("probabilities")
    if all(part.seen == NULL for part in parts):
        return parts[0], None
    matrix = np.empty((len(parts), len(fields.view)))
    for place, part in enumerate(parts):
        matrix[place] = read_scores(fields, "probabilities", part)
    if any(part.seen & NULL for part in parts):
        lacking = np.isnan(matrix)
        partial = np.count_nonzero(lacking, axis=0) % len(parts) > 0
        fields.reject(partial, "probabilities", "missing_field", "lacks the column of a class")
    return parts[0], Probabilities(np.ascontiguousarray(matrix.T), fields.model.classes or ())


def _probabilities(fields: Fields, values: Values) -> Probabilities | None:
    name, classes = "probabilities", fields.model.classes
    if values.seen == NULL:
        return None
    fields.reject(~values.are(NESTED | NULL), name, "wrong_type", "is not a map or a list")
    lengths = values.lengths(LIST)
    rule = "is a list, so it needs one number for each of `classes`, in their order"
    misfit = values.are(LIST) & (lengths != (len(classes) if classes else -1))
    fields.reject(misfit, name, "wrong_type", rule)
    fields.reject(values.are(MAP) & (values.sizes == 0), name, "wrong_type", "is an empty map")
    values = values.keep(fields.screen.kept)
    lists = values.are(LIST)
    listed = read_scores(fields, name, values.items(), offsets_of(values.lengths(LIST)))
    if classes and values.seen == LIST:
        return Probabilities(listed.reshape(-1, len(classes)), classes)

    lengths = values.lengths(MAP)
    (keys, contents), offsets = values.entries(), offsets_of(lengths)
    scores = read_scores(fields, name, contents, offsets)
    found = _class(fields, name, keys, offsets)
    owners = np.repeat(np.arange(len(values)), lengths)
    codes, names = (found.codes, classes) if classes else _known_classes(fields, found, owners)
    if not names:
        return None
    matrix = np.full((len(values), len(names)), _left_out(fields))
    matrix[owners, codes] = scores
    matrix[lists] = listed.reshape(-1, len(names))
    matrix[~values.are(NESTED)] = np.nan
    return Probabilities(matrix, names)


def _known_classes(fields: Fields, found: Categories, owners: Array) -> tuple[Array, list[str]]:
    """The classes of the valid maps in name order, which settles ties alike in every batch."""
    most = fields.model.limits.classes
    rule = f"goes past {most:,} classes; raise `limits.classes`"
    too_wide = np.bincount(owners, minlength=len(fields.view)) > most
    fields.reject(too_wide, "probabilities", "too_many_classes", rule)
    valid = fields.screen.kept[owners]
    counts = np.bincount(found.codes[valid], minlength=len(found.names))
    commonest = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    order = sorted(commonest.tolist(), key=found.names.__getitem__)
    places = np.full(len(found.names), -1)
    places[order] = np.arange(len(order))
    codes = places[found.codes]
    beyond = np.bincount(owners[codes < 0], minlength=len(fields.view)) > 0
    fields.reject(beyond, "probabilities", "too_many_classes", rule)
    return codes, [found.names[code] for code in order]


TASK = Multiclass
