"""Each field of an event as it was sent, for the archive, `explain` and `replay --pairs`.

The other columns are made for counting: ids and items are hashed, and scores are thresholded. These
lose nothing, and need no knowledge of the task. A field has one column for each piece that it uses,
named `original.PIECE.FIELD`:

    number                      float64, NaN for none
    text                        Categories, "" for none
    part0, part1, ...           an id's parts, as Lists of bytes; each text ends in a zero byte
    list                        int32: the length of a list, -1 for none
    list_numbers or list_texts  its items, as Lists of float64 or of bytes
    map, map_keys, map_numbers  the same for a map
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.core.columns import MISSING, Array, Categories, Lists, offsets_of
from monitor.core.events import NUMBER, ORIGINAL, TEXT, VECTOR, Events
from monitor.decode.fields import Fields
from monitor.decode.names import categories, spelled
from monitor.decode.numbers import numbers
from monitor.decode.values import INT, LIST, MAP, NESTED, NULL, STRING, Values
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import copy_bytes

DEFAULTABLE = "defaultable"
_IDS = ("id", "event_id")
_DIGITS = 20  # of the longest integer, with its sign
_ZERO, _MINUS, _SUBSTITUTE = b"0-\x1a"


def read_originals(fields: Fields, columns: dict[str, Any]) -> None:
    """Add the originals to the other `columns`."""
    for name, field in fields.mapping.fields.items():
        parts = fields.parts(name) if name != "timestamp" else []
        if all(part.seen == NULL for part in parts):
            continue
        pieces: dict[str, Any]
        if name in _IDS:
            pieces = {f"part{place}": _texts(part) for place, part in enumerate(parts)}
        elif len(parts) > 1:
            pieces = _numbers_as_list(parts)
        elif (VECTOR + name in columns and parts[0].seen & STRING) or (  # as in "[0.1, 0.2]"
            field.role == "any" and name in fields.model.features and not parts[0].seen & NESTED
        ):
            pieces = _feature(name, columns)
        else:
            as_text = field.role == "text" and fields.model.features.get(name) != "vector"
            pieces = dict(_pieces(parts[0], as_text))
        columns |= {f"{ORIGINAL}{piece}.{name}": column for piece, column in pieces.items()}
    if DEFAULTABLE in columns:  # the fields that decide it need not be mapped
        columns[f"{ORIGINAL}number.{DEFAULTABLE}"] = columns[DEFAULTABLE].astype(np.float64)


def split_originals(events: Events) -> tuple[Events, dict[str, Any]]:
    """The events without their originals, and those."""
    originals = {n: column for n, column in events.columns.items() if n.startswith(ORIGINAL)}
    rest = {name: column for name, column in events.columns.items() if name not in originals}
    return replace(events, columns=rest) if originals else events, originals


def _pieces(values: Values, as_text: bool) -> Iterator[tuple[str, Any]]:
    scalars = values.keep(~values.are(NESTED)) if values.seen & NESTED else values
    if not as_text and scalars.seen != NULL:
        floats, readable = numbers(scalars)
        if readable.any():
            yield "number", floats
            scalars = Values.nulls(1) if readable.all() else scalars.keep(~readable)
    if scalars.seen != NULL:
        yield "text", categories(scalars, trim=False)
    if values.seen & LIST:
        offsets, items = offsets_of(values.lengths(LIST)), values.items()
        yield "list", _lengths(values, LIST)
        if as_text:
            yield "list_texts", _texts(items, offsets)
        else:
            yield "list_numbers", Lists(offsets, numbers(items)[0])
    if values.seen & MAP:
        offsets, (keys, contents) = offsets_of(values.lengths(MAP)), values.entries()
        yield "map", _lengths(values, MAP)
        yield "map_keys", _texts(keys, offsets)
        yield "map_numbers", Lists(offsets, numbers(contents)[0])


def _feature(name: str, columns: dict[str, Any]) -> dict[str, Any]:
    """A feature as the monitor took it: a number, text or a vector."""
    pieces = {"number": columns.get(NUMBER + name)}
    if (texts := columns.get(TEXT + name)) is not None:
        pieces["text"] = Categories(texts.codes, ["" if n == MISSING else n for n in texts.names])
    if (vectors := columns.get(VECTOR + name)) is not None:
        pieces["list"] = np.where(vectors.lengths > 0, vectors.lengths, -1).astype(np.int32)
        pieces["list_numbers"] = Lists(vectors.offsets, vectors.values.astype(np.float64))
    return {piece: column for piece, column in pieces.items() if column is not None}


def _lengths(values: Values, kind: int) -> Array:
    return np.where(values.are(kind), values.sizes, -1).astype(np.int32)


def _numbers_as_list(parts: list[Values]) -> dict[str, Any]:
    """A field with a path for each class."""
    matrix = np.column_stack([numbers(part)[0] for part in parts])
    given = ~parts[0].are(NULL)
    return {
        "list": np.where(given, len(parts), -1).astype(np.int32),
        "list_numbers": Lists.from_lengths(given * len(parts), matrix[given].ravel()),
    }


def _texts(values: Values, offsets: Array | None = None) -> Lists:
    """The spelling of each value and a zero byte. With `offsets`, a row holds several values."""
    values = spelled(values)
    room = int(values.lengths(STRING).sum()) + len(values) * (1 + _DIGITS * bool(values.seen & INT))
    text, ends = np.empty(room, np.uint8), np.zeros(len(values) + 1, np.int64)
    _spell(values.kinds, values.data, values.sizes, values.heap.text, text, ends)
    text = text[: ends[-1]]
    if len(text) - np.count_nonzero(text) > len(values):  # a value has a zero byte of its own
        text[text == 0] = _SUBSTITUTE
        text[ends[1:] - 1] = 0
    return Lists(ends if offsets is None else ends[offsets], text)


@kernel
def _spell(kinds: Array, data: Array, sizes: Array, heap: Array, text: Array, ends: Array) -> None:
    at = 0
    for row in range(len(kinds)):
        if kinds[row] & STRING:
            copy_bytes(text, at, heap, data[row], sizes[row])
            at += sizes[row]
        elif kinds[row] == INT:
            rest = u64(data[row])
            if data[row] < 0 and sizes[row] == 0:
                text[at], rest = _MINUS, u64(0) - rest
                at += 1
            width, leading = 1, rest
            while leading >= u64(10):
                width, leading = width + 1, leading // u64(10)
            for place in range(at + width - 1, at - 1, -1):
                text[place], rest = u64(_ZERO) + rest % u64(10), rest // u64(10)
            at += width
        text[at] = 0
        at += 1
        ends[row + 1] = at
