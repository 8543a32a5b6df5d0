"""Reads the names of classes, and a score for each of several."""

import numpy as np

from monitor.core.columns import (
    Array,
    Categories,
    ClassLists,
    Lists,
    Probabilities,
    SparseProbabilities,
    offsets_of,
    spans,
)
from monitor.decode.fields import Fields
from monitor.decode.names import shorten, spell
from monitor.decode.values import LIST, MAP, NESTED, NULL, Values
from monitor.tasks.base.classifier import read_scores

_NAME = "probabilities"


def read_class(
    fields: Fields, name: str, values: Values, offsets: Array | None = None
) -> Categories:
    """With declared classes the codes are places in them. Absent values have some valid code."""
    if offsets is not None and values.seen & NESTED:  # `names` would take each item for an event
        nested = values.are(NESTED)
        fields.reject(nested, name, "wrong_type", "has an item that is a list or a map", offsets)
        values = values.keep(~nested)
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


def class_lists(
    fields: Fields, name: str, owners: Array, found: Categories
) -> tuple[ClassLists, Array]:
    """Each valid event's classes in order, and the item that each came from: of repeats, the last.

    The order is that of `classes`, or else of the names, so ties fall alike in every batch.
    """
    rows, most = len(fields.view), fields.model.limits.classes
    rule = f"goes past {most:,} classes; raise `limits.classes`"
    fields.reject(np.bincount(owners, minlength=rows) > most, name, "too_many_classes", rule)
    items = np.flatnonzero(fields.screen.kept[owners])
    owners, codes, names = owners[items], found.codes[items], found.names
    if not fields.model.classes:
        used = sorted(np.flatnonzero(np.bincount(codes)).tolist(), key=names.__getitem__)
        places = np.zeros(len(names), np.int32)
        places[used] = np.arange(len(used))
        codes, names = places[codes], [names[code] for code in used]
    keys = owners * len(names) + codes
    if not (keys[1:] > keys[:-1]).all():
        order = keys.argsort(kind="stable")
        order = order[np.append(np.diff(keys[order]) > 0, True)]
        owners, codes, items = owners[order], codes[order], items[order]
    return ClassLists(Lists.from_lengths(np.bincount(owners, minlength=rows), codes), names), items


def read_probabilities(fields: Fields) -> tuple[Values, Probabilities | SparseProbabilities | None]:
    """The field as it came, and its scores: a matrix if every event scores the same classes."""
    if len(fields.mapping.fields[_NAME].parts) > 1:
        return _from_columns(fields)
    given, classes = fields.collection(_NAME), fields.model.classes
    if given.seen == NULL:
        return given, None
    fields.reject(~given.are(NESTED | NULL), _NAME, "wrong_type", "is not a map or a list")
    rule = "is a list, so it needs one number for each of `classes`, in their order"
    misfit = given.are(LIST) & (given.lengths(LIST) != (len(classes) if classes else -1))
    fields.reject(misfit, _NAME, "wrong_type", rule)
    values = given.keep(fields.screen.kept)
    listed = values.lengths(LIST)
    in_lists = read_scores(fields, _NAME, values.items(), offsets_of(listed))
    if classes and values.seen == LIST:
        return given, Probabilities(in_lists.reshape(-1, len(classes)), classes)

    mapped, (keys, contents) = values.lengths(MAP), values.entries()
    in_maps = read_scores(fields, _NAME, contents, offsets_of(mapped))
    found = read_class(fields, _NAME, keys, offsets_of(mapped))
    owners = np.concatenate([np.arange(len(values)).repeat(own) for own in (mapped, listed)])
    codes = np.concatenate([found.codes, spans(np.zeros_like(listed), listed)], dtype=np.int32)
    named, items = class_lists(fields, _NAME, owners, Categories(codes, found.names))
    scores = np.concatenate([in_maps, in_lists])[items]
    if len(scores) and len(scores) == len(values) * len(named.names):
        return given, Probabilities(scores.reshape(len(values), -1), named.names)
    return given, SparseProbabilities(named, scores)


def _from_columns(fields: Fields) -> tuple[Values, Probabilities | None]:
    parts = fields.parts(_NAME)
    if all(part.seen == NULL for part in parts):
        return parts[0], None
    matrix = np.empty((len(parts), len(fields.view)))
    for place, part in enumerate(parts):
        matrix[place] = read_scores(fields, _NAME, part)
    if any(part.seen & NULL for part in parts):
        lacking = np.isnan(matrix)
        partial = np.count_nonzero(lacking, axis=0) % len(parts) > 0
        fields.reject(partial, _NAME, "missing_field", "lacks the column of a class")
    return parts[0], Probabilities(np.ascontiguousarray(matrix.T), fields.model.classes or ())
