"""What each step of a path does to a column. Where a step does not apply, the result is null."""

import binascii
import csv
from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.core.columns import Array, offsets_of
from monitor.decode.connect import unwrap
from monitor.decode.json_text import MOST_NESTED, WHOLE_JSON, extents_of
from monitor.decode.literals import parse_literal
from monitor.decode.marks import byte_set
from monitor.decode.names import categories, spell
from monitor.decode.numbers import ascii_series, numbers
from monitor.decode.objects import csv_cells, from_objects, to_bytes, to_objects
from monitor.decode.paths import Step
from monitor.decode.sagemaker import split_responses
from monitor.decode.values import CELL, FLOAT, INT, LIST, NESTED, NULL, STRING, Values

_JSON_OPENERS, _JSON_CLOSERS = byte_set(b"{[ \t\r\n"), byte_set(b"}] \t\r\n")
_LITERAL_OPENERS, _LITERAL_CLOSERS = byte_set(b"{[(at"), byte_set(b"}])")  # array( and tensor(
_DECIMAL = r"^[-+]?(\d*\.\d+|\d+\.\d*|\d+(\.\d*)?[eE][-+]?\d+|\.\d+[eE][-+]?\d+)$"


def take_step(values: Values, step: Step, depth: int) -> Values:
    """`values` has been through `parse_embedded` unless the step is one of `READ_TEXT`."""
    action, argument = step
    if values.seen == NULL:
        return values
    if action == "member":
        return values.member(argument)
    if action == "item":
        return values.item(int(argument))
    if action == "find":
        return _find(values, *argument.split("=", 1))
    return _parse_json(values, depth) if argument == "json" else _FUNCTIONS[argument](values)


READ_TEXT = {Step("call", name) for name in ("json", "base64", "class", "score")}


def parse_embedded(values: Values, depth: int) -> Values:
    """Text that holds a list or a map, in JSON or as Python prints it, becomes that list or map."""
    for parse, openers, closers in (
        (_parse_json, _JSON_OPENERS, _JSON_CLOSERS),
        (_parse_literals, _LITERAL_OPENERS, _LITERAL_CLOSERS),
    ):
        if not values.seen & STRING:
            break
        rows, text = np.flatnonzero(values.are(STRING)), values.heap.text
        rows = rows[openers[text[values.data[rows]]]]
        rows = rows[closers[text[values.data[rows] + values.sizes[rows] - 1]]]
        if len(rows):
            parsed = parse(values[rows], depth)
            nested = np.flatnonzero(parsed.are(NESTED))
            values = values.put(rows[nested], parsed[nested])
    return values


def _parse_literals(values: Values, depth: int) -> Values:
    texts = to_objects(_within_depth(values, depth))
    return from_objects([text and parse_literal(text) for text in texts])


def _parse_json(values: Values, depth: int) -> Values:
    return WHOLE_JSON.members(_within_depth(values, depth))[()]


def _within_depth(texts: Values, depth: int) -> Values:
    deepest, _, nested = extents_of(texts, depth, 2**40)  # lengths are checked where lists are read
    return texts.keep((deepest <= depth) & (nested <= MOST_NESTED))


def _find(values: Values, key: str, wanted: str) -> Values:
    """Each map whose `key` is `wanted`, and the first such map of each list."""

    def match(maps: Values) -> Array:
        names = categories(maps.member(key))
        equal = np.array([name == spell(wanted) for name in names.names], np.bool_)
        return equal.take(names.codes)

    lengths, items = values.lengths(LIST), values.items()
    found = np.flatnonzero(match(items))
    owners, first = np.unique(np.searchsorted(offsets_of(lengths), found, "right") - 1, True)
    return values.keep(match(values)).put(owners, items[found[first]])


def _only(values: Values) -> Values:
    """A list of one item becomes that item. All else stays."""
    rows = np.flatnonzero(values.lengths(LIST) == 1)
    return values.put(rows, values[rows].item(0))


def _positive(values: Values) -> Values:
    """The second of two probabilities that add up to 1."""
    first, second = values.item(0), values.item(1)
    with np.errstate(over="ignore", invalid="ignore"):
        total = numbers(first)[0] + numbers(second)[0]
    return second.keep((values.lengths(LIST) == 2) & (np.abs(total - 1) <= 0.011))


def _on_text(convert: Callable[[bytes], Any]) -> Callable[[Values], Values]:
    def convert_or_null(text: bytes) -> Any:
        try:
            return convert(text) if text else None
        except (ValueError, csv.Error):
            return None

    return lambda values: from_objects([convert_or_null(text) for text in to_bytes(values)])


def _base64(text: bytes) -> bytes:
    return binascii.a2b_base64(text, strict_mode=True)


def _tensor(values: Values) -> Values:
    """A map of `shape` and flat `data` (or `values`) as a list of rows along the first axis."""
    flat = values.member("data")
    flat = flat.put(rest := np.flatnonzero(flat.are(NULL)), values.member("values")[rest])
    shape, sizes = values.member("shape"), flat.lengths(LIST)
    axes = shape.items()
    lengths = shape.lengths(LIST)
    product = np.ones(len(values))
    owners = np.repeat(np.arange(len(values)), lengths)
    with np.errstate(over="ignore", invalid="ignore"):
        factors = np.where(axes.are(INT) & (axes.data >= 0), axes.data, np.nan)
        np.multiply.at(product, owners, factors)
    heights = shape.item(0).data
    nested = flat.item(0).are(LIST)
    fits = (lengths > 0) & np.where(nested, sizes == heights, sizes == product)
    rows = np.flatnonzero(fits & ~nested & (sizes > heights))
    widths = np.repeat(sizes[rows] // heights[rows], heights[rows])
    lines = Values.nested(LIST, widths, flat[rows].items())
    return flat.put(rows, Values.nested(LIST, heights[rows], lines)).keep(fits)


def _decimals(values: Values) -> Array:
    """Which values are numbers written with a decimal point or an exponent."""
    mask = values.are(FLOAT)
    if values.seen & CELL:
        rows = np.flatnonzero(values.are(CELL))
        mask[rows] = ascii_series(values[rows]).str.contains(_DECIMAL).to_numpy()
    return mask


_FUNCTIONS: dict[str, Callable[[Values], Values]] = {
    "csv": _on_text(csv_cells),
    "base64": _on_text(_base64),
    "tensor": _tensor,
    "only": _only,
    "positive": _positive,
    "connect": unwrap,
    "sagemaker": split_responses,
    "score": lambda values: values.keep(_decimals(values)),
    "class": lambda values: values.keep(~_decimals(values) & ~values.are(NESTED)),
}
