"""Parses JSON texts into columns. A bad text never affects the others in its batch."""

import json
import re
from typing import Any, Union

import msgspec
import numpy as np

from monitor.core.columns import Array
from monitor.decode.objects import from_object_chunks, map_or, to_bytes
from monitor.decode.paths import Projection
from monitor.decode.values import NULL, STRING, Heap, Values, concat
from monitor.native import yyjson
from monitor.native.compiled import kernel

_QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _OPEN_MAP, _CLOSE_MAP = b'"\\,[{}'
_REFUSALS = (ValueError, RecursionError)
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
_MOST_OBJECTS = 200_000  # lists and maps in a text that yyjson does not parse
_TO_BRACE = 0x20  # this bit turns a square bracket into a brace


class JsonParser:
    """Parses the members in `projection` with yyjson, and with msgspec where yyjson cannot."""

    def __init__(self, projection: Projection = None) -> None:
        self.names = list(projection or ())
        self._tape = yyjson.TapeReader(self.names)
        self._strict = msgspec.json.Decoder(_shape(projection))

    def columns(self, texts: Values) -> list[Values]:
        """The value in each text, and then its member under each of `names`."""
        count, places = len(texts), np.arange(1 + len(self.names))
        lengths, size = texts.lengths(STRING), count * len(places)
        if yyjson.is_usable():
            *arrays, refused = self._tape.read(texts.heap.text, texts.data, lengths)
            heap = Heap(*arrays)
            found = Values(heap.kinds[:size], heap.data[:size], heap.sizes[:size], heap)
        else:
            found, refused = Values.nulls(size), np.flatnonzero(lengths)
        if len(refused):
            others = from_object_chunks(map(self.documents, texts[refused].chunks()))
            if others.seen != NULL:
                members = concat([others, *map(others.member, self.names)])
                found = found.put((places[:, None] * count + refused).ravel(), members)
        columns = [found[place * count : (place + 1) * count] for place in places.tolist()]
        for column in columns:
            if column.seen & NULL and column.seen != NULL:
                unset = column.are(NULL)
                column.data[unset] = column.sizes[unset] = 0
        absent = Values.nulls(count)
        return [absent if column.seen == NULL else column for column in columns]

    def documents(self, texts: Values) -> list[Any]:
        """The same as Python objects: None where there is no text, or it is not JSON."""
        pieces = to_bytes(texts)
        if texts.lengths(STRING).max(initial=0) > _MOST_OBJECTS:
            pieces = [text if _affordable(text) else b"" for text in pieces]
        return map_or(self._strict.decode, pieces, _REFUSALS, parse_text)


def _affordable(text: bytes) -> bool:
    """As Python objects, millions of lists would take seconds and gigabytes."""
    return len(text) <= _MOST_OBJECTS or text.count(b"[") + text.count(b"{") <= _MOST_OBJECTS


def parse_text(text: bytes) -> Any:
    """One text as Python objects, or None. NaN and lone surrogates spoil only their own field."""
    try:
        return json.loads(text.decode("utf-8-sig")) if _affordable(text) else None
    except _REFUSALS:
        return None


def _shape(projection: Projection) -> Any:
    # msgspec cannot match a name that JSON would escape.
    if projection is None or any(_ESCAPED.search(name) for name in projection):
        return Any
    names = {f"field{place}": name for place, name in enumerate(projection)}
    fields = [(field, _shape(projection[name]), None) for field, name in names.items()]
    struct = msgspec.defstruct("Members", fields, rename=names, omit_defaults=True, gc=False)
    return Union[struct, list[Any], str, int, float, bool, None]  # noqa: UP007


WHOLE_JSON = JsonParser()


def depth_and_length(texts: Values, depth: int, items: int) -> Array:
    """The deepest nesting and the longest list of each text, or 0 where both are within these."""
    extents = np.zeros((2, len(texts)), np.int64)
    sizes = texts.lengths(STRING)
    if (longest := int(sizes.max(initial=0))) > 2 * min(depth, items):
        counts = np.empty(longest + 1, np.int32)
        _measure(texts.heap.text, texts.data, sizes, depth, items, counts, extents)
    return extents


@kernel
def _measure(
    text: Array, starts: Array, sizes: Array, depth: int, items: int, counts: Array, extents: Array
) -> None:
    for row in range(len(sizes)):
        start, size = starts[row], sizes[row]
        if size <= 2 * items:  # too short for a long list, so a count of brackets may clear it
            opened = 0
            for at in range(size if size > 2 * depth else 0):
                opened += text[np.uint64(start + at)] | _TO_BRACE == _OPEN_MAP
            if opened <= depth:
                continue
        level = deepest = longest = 0
        counts[0] = 0  # items so far in the list at each level; 0 in a map
        quoted = escaped = False
        for at in range(size):
            byte = text[np.uint64(start + at)]
            if quoted:
                quoted = escaped or byte != _QUOTE
                escaped = not escaped and byte == _BACKSLASH
            elif byte == _QUOTE:
                quoted = True
            elif byte | _TO_BRACE == _OPEN_MAP:
                level += 1
                counts[level] = byte == _OPEN_LIST
                deepest = max(deepest, level)
            elif byte | _TO_BRACE == _CLOSE_MAP:
                level = max(level - 1, 0)
            elif byte == _COMMA and counts[level]:
                counts[level] += 1
                longest = max(longest, counts[level])
        extents[0, row], extents[1, row] = deepest, longest
