"""Parses JSON texts into columns. A bad text never affects the others in its batch."""

import json
import re
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, TypeAlias, Union

import msgspec
import numpy as np

from monitor.core.columns import Array
from monitor.decode.objects import from_object_chunks, map_or, to_bytes
from monitor.decode.paths import Projection
from monitor.decode.values import MAP, NULL, STRING, Heap, Values, concat
from monitor.native import yyjson
from monitor.native.compiled import kernel

Route: TypeAlias = tuple[str, ...]  # the keys that lead to a member

_QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _OPEN_MAP, _CLOSE_MAP = b'"\\,[{}'
_REFUSALS = (ValueError, RecursionError)
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
MOST_NESTED = 500_000  # lists and maps in one text; millions would take seconds and gigabytes
_TO_BRACE = 0x20  # this bit turns a square bracket into a brace


class JsonParser:
    """Parses the members in `projection` with yyjson, and with msgspec where yyjson cannot."""

    def __init__(self, projection: Projection = None) -> None:
        self._projection, self._routes = projection, list(_routes(projection))
        self._tape = yyjson.TapeReader(self._routes)
        self._strict = msgspec.json.Decoder(_shape(projection))

    def members(self, texts: Values) -> dict[Route, Values]:
        """The value in each text, under (), and those of the projection's members that are clear.

        A member of what is text, and so perhaps JSON again, is left to the caller.
        """
        found = dict(zip([(), *self._routes], self._columns(texts), strict=True))
        for route in self._routes:
            if (parent := found.get(route[:-1])) is None or (route[1:] and parent.seen & STRING):
                if parent is not None and parent.seen & MAP:  # whose contents were not kept
                    return self._outermost.members(texts)
                del found[route]
        return found

    @cached_property
    def _outermost(self) -> "JsonParser":
        return JsonParser(dict.fromkeys(self._projection or ()))

    def _columns(self, texts: Values) -> list[Values]:
        count, places = len(texts), np.arange(1 + len(self._routes))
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
                members = concat([reduce(Values.member, r, others) for r in [(), *self._routes]])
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
        return map_or(self._strict.decode, to_bytes(texts), _REFUSALS, _parse_loosely)


def _routes(projection: Projection, before: Route = ()) -> Iterator[Route]:
    for name, inner in (projection or {}).items():
        yield (*before, name)
        yield from _routes(inner, (*before, name))


def parse_text(text: bytes) -> Any:
    """One text as Python objects, or None."""
    return _parse_loosely(text) if text.count(b"[") + text.count(b"{") <= MOST_NESTED else None


def _parse_loosely(text: bytes) -> Any:
    """NaN and lone surrogates spoil only their own field."""
    try:
        return json.loads(text.decode("utf-8-sig"))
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


def extents_of(texts: Values, depth: int, items: int) -> Array:
    """Each text's deepest nesting, longest list, and count of lists and maps.

    They may be 0 where all are within the limits.
    """
    extents = np.zeros((3, len(texts)), np.int64)
    sizes = texts.lengths(STRING)
    if (longest := int(sizes.max(initial=0))) > 2 * min(depth, items, MOST_NESTED):
        counts = np.empty(longest + 1, np.int32)
        _measure(texts.heap.text, texts.data, sizes, depth, items, counts, extents)
    return extents


@kernel
def _measure(
    text: Array, starts: Array, sizes: Array, depth: int, items: int, counts: Array, extents: Array
) -> None:
    for row in range(len(sizes)):
        start, size = starts[row], sizes[row]
        if size <= min(2 * items, 2**16 - 1):  # it has no long list, so a count may clear it
            opened = np.uint16(0)  # a narrow sum lets the CPU take many bytes at once
            for at in range(size if size > 2 * depth else 0):
                opened = np.uint16(opened + (text[np.uint64(start + at)] | _TO_BRACE == _OPEN_MAP))
            if opened <= depth:
                continue
        level = deepest = longest = nested = 0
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
                level, nested = level + 1, nested + 1
                counts[level] = byte == _OPEN_LIST
                deepest = max(deepest, level)
            elif byte | _TO_BRACE == _CLOSE_MAP:
                level = max(level - 1, 0)
            elif byte == _COMMA and counts[level]:
                counts[level] += 1
                longest = max(longest, counts[level])
        extents[0, row], extents[1, row], extents[2, row] = deepest, longest, nested
