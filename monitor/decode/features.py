"""Features and segments as columns. A value's text decides what it is, since CSV has no types."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import LARGEST, MISSING, Array, Categories
from monitor.core.events import NUMBER, TEXT, VECTOR
from monitor.core.notation import NO_VALUE
from monitor.decode.marks import byte_set
from monitor.decode.names import categories, distinct, rename, shorten
from monitor.decode.numbers import numbers
from monitor.decode.values import NESTED, NULL, NUMERIC, STRING, Values
from monitor.decode.vectors import read_vectors

_BOOLEANS = {form: word for word in ("true", "false") for form in (word.title(), word.upper())}
_FEATURE_NAMES = _BOOLEANS | dict.fromkeys(["", "inf", "Inf", "Infinity", *NO_VALUE], MISSING)
# A slice keeps the two marks that are also names: North America, and a level called "None".
_SLICE_NAMES = _BOOLEANS | dict.fromkeys(["", *(NO_VALUE - {"NA", "None"})], MISSING)

_DIGITS = byte_set(b"0123456789")
_NUMBER_STARTS = _DIGITS | byte_set("+-.,($€£¥\u2212".encode())


def segment_column(found: Categories) -> Categories:
    return _renamed(found, _SLICE_NAMES)


def feature_columns(values: Values, name: str, kind: str, depth: int) -> dict[str, Any]:
    """A feature's vectors, numbers and text. What is not usable is missing, and rejects nothing."""
    if values.seen & STRING and not values.seen & (NUMERIC | NESTED):  # texts mostly repeat
        codes, firsts = distinct(values)
        return {key: own[codes] for key, own in _columns(values[firsts], name, kind, depth).items()}
    return _columns(values, name, kind, depth)


def _columns(values: Values, name: str, kind: str, depth: int) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if kind in ("auto", "vector"):
        vectors, values = read_vectors(values, depth)
        if vectors is not None:
            columns[VECTOR + name] = vectors
        if kind == "vector":
            return columns
    if kind != "categorical":
        may_be_codes = kind == "auto" and values.seen & STRING
        floats, readable = numbers(values.keep(_amounts(values)) if may_be_codes else values)
        usable = np.abs(floats) <= LARGEST
        count = np.count_nonzero(usable)
        if count:
            every = count == len(floats)
            columns[NUMBER + name] = floats if every else np.where(usable, floats, np.nan)
        if kind == "numeric" or count == len(floats):
            return columns
        values = values.keep(~readable) if readable.any() else values
    if values.seen & ~(NULL | NESTED):
        texts = _renamed(categories(values), _FEATURE_NAMES)
        if texts.names != [MISSING]:
            columns[TEXT + name] = texts
    return columns


def _amounts(values: Values) -> Array:
    """A mask without the texts that cannot be numbers, or are codes with a leading zero."""
    mask = ~values.are(STRING)
    rows, text = np.flatnonzero(~mask), values.heap.text
    first = text[values.data[rows]]
    mask[rows] = _NUMBER_STARTS[first]
    padded = rows[(first == ord("0")) & (values.sizes[rows] > 1)]
    mask[padded] = ~_DIGITS[text[values.data[padded] + 1]]
    return mask


def _renamed(found: Categories, names: Mapping[str, str]) -> Categories:
    return rename(found.codes, [names.get(name) or shorten(name) for name in found.names])
