"""What each task reads from a prediction, and from its feedback."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from monitor.config.model import DEFAULT_THRESHOLD
from monitor.core.columns import LARGEST, Array, Categories, Lists, Probabilities, offsets_of, spans
from monitor.decode.fields import Fields
from monitor.decode.names import rename, shorten, spell
from monitor.decode.values import LIST, MAP, NESTED, NULL, Values

ColumnDraft: TypeAlias = dict[str, Any]


def _scores(fields: Fields, name: str, values: Values, offsets: Array | None = None) -> Array:
    if fields.model.score_type == "raw":
        return fields.numbers(name, values, offsets=offsets)
    fix = "; for margins or logits set `score_type: raw`"
    return fields.numbers(name, values, 0, 1, offsets, fix)


def _binary_class(fields: Fields, name: str, values: Values) -> Array:
    model, found = fields.model, fields.names(name, values)
    known = {spell(spelling): label for spelling, label in model.binary_labels.items()}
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


def binary_prediction(fields: Fields, columns: ColumnDraft) -> None:
    score, served = fields.get("score"), fields.get("prediction")
    fields.require(score=score, prediction=served)
    predicted = np.zeros(len(score), np.int8)
    if score.seen != NULL:
        columns["score"] = _scores(fields, "score", score)
        predicted = (columns["score"] >= _thresholds(fields, columns)).view(np.int8)
    if served.seen != NULL:
        given = _binary_class(fields, "prediction", served)
        predicted = np.where(served.are(NULL), predicted, given)
    columns["prediction"] = predicted


def _thresholds(fields: Fields, columns: ColumnDraft) -> Array | float:
    threshold = fields.model.threshold
    if not isinstance(threshold, dict):
        return threshold
    by_version = {spell(version): cut for version, cut in threshold.items()}
    versions = columns.get("version", Categories.constant("", len(fields.view)))
    cuts = [by_version.get(spell(name), DEFAULT_THRESHOLD) for name in versions.names]
    each: Array = np.array(cuts)[versions.codes]
    return each


def multiclass_prediction(fields: Fields, columns: ColumnDraft) -> None:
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


def _left_out(fields: Fields) -> float:
    """The score of a class that a map does not name."""
    return -LARGEST if fields.model.score_type == "raw" else 0.0


def _probability_columns(fields: Fields) -> tuple[Values, Probabilities | None]:
    parts = fields.parts("probabilities")
    if all(part.seen == NULL for part in parts):
        return parts[0], None
    matrix = np.empty((len(parts), len(fields.view)))
    for place, part in enumerate(parts):
        matrix[place] = _scores(fields, "probabilities", part)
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
    listed = _scores(fields, name, values.items(), offsets_of(values.lengths(LIST)))
    if classes and values.seen == LIST:
        return Probabilities(listed.reshape(-1, len(classes)), classes)

    lengths = values.lengths(MAP)
    (keys, contents), offsets = values.entries(), offsets_of(lengths)
    scores = _scores(fields, name, contents, offsets)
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


def regression_prediction(fields: Fields, columns: ColumnDraft) -> None:
    fields.require(prediction=(values := fields.get("prediction")))
    columns["prediction"] = fields.numbers("prediction", values)


def ranking_prediction(fields: Fields, columns: ColumnDraft) -> None:
    fields.require(items=(values := fields.collection("items")))
    fields.reject(~values.are(LIST), "items", "wrong_type", "is not a list")
    offsets = offsets_of(values.lengths(LIST))
    columns["items"] = Lists(offsets, _item_hashes(fields, "items", values.items(), offsets))


def _item_hashes(fields: Fields, name: str, items: Values, offsets: Array | None = None) -> Array:
    return np.ascontiguousarray(fields.hashes(name, items, offsets)[:, 0])


def read_labels(fields: Fields, columns: ColumnDraft) -> Array:
    """Add the feedback's columns, and say which events have a label."""
    if fields.mapping.elapsed:
        columns["label"] = np.full(len(fields.view), np.nan)
        return np.ones(len(fields.view), np.bool_)
    if fields.model.task == "ranking":
        return _judgements(fields, columns)
    values = fields.get("label")
    if fields.mapping.needs_label:
        fields.require(label=values)
    columns["label"] = _READ_LABEL[fields.model.task](fields, "label", values)
    return ~values.are(NULL)


def _judgements(fields: Fields, columns: ColumnDraft) -> Array:
    name = fields.mapping.judged
    one, many = fields.get("item"), fields.collection(name)
    if fields.mapping.needs_label:
        fields.require(**{"item": one, name: many})
    if name == "label":  # a prediction's own label may be one item
        scalars = np.flatnonzero(~many.are(NESTED | NULL) & one.are(NULL))
        one = one.put(scalars, many[scalars])
    else:
        fields.reject(~many.are(NESTED | NULL), name, "wrong_type", "is not a list or a map")
    single = ~one.are(NULL)
    lengths = many.lengths(NESTED) + single
    offsets = offsets_of(lengths)
    given = fields.get("relevance")
    relevance = np.repeat(
        np.where(given.are(NULL), 1, fields.numbers("relevance", given, 0)), lengths
    )
    judged = np.empty(offsets[-1], np.uint64)
    judged[offsets[1:][single] - 1] = _item_hashes(fields, "item", one)[single]
    if many.seen & LIST:
        sizes = many.lengths(LIST)
        judged[spans(offsets[:-1], sizes)] = _item_hashes(
            fields, name, many.items(), offsets_of(sizes)
        )
    if many.seen & MAP:
        sizes, (items, grades) = many.lengths(MAP), many.entries()
        places, inner = spans(offsets[:-1], sizes), offsets_of(sizes)
        judged[places] = _item_hashes(fields, name, items, inner)
        relevance[places] = fields.numbers(name, grades, 0, offsets=inner)
    columns["judged"], columns["relevance"] = Lists(offsets, judged), Lists(offsets, relevance)
    labelled: Array = single | many.are(NESTED)
    return labelled


_READ_LABEL: dict[str, Callable[[Fields, str, Values], Any]] = {
    "binary": _binary_class,
    "multiclass": _class,
    "regression": Fields.numbers,
}
READ_PREDICTION: dict[str, Callable[[Fields, ColumnDraft], None]] = {
    "binary": binary_prediction,
    "multiclass": multiclass_prediction,
    "regression": regression_prediction,
    "ranking": ranking_prediction,
}
