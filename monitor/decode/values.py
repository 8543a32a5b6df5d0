"""A column of JSON-like values in flat arrays: the one shape that every format is brought to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Rows, offsets_of, spans
from monitor.native import yyjson
from monitor.native.compiled import kernel, read_only

# Kinds are bits, so that a set of them is a mask. They give meaning to a value's two numbers:
#                       data                     size
NULL = yyjson.NULL  # absent, null or empty text
BOOL = yyjson.BOOL  # 0 or 1
INT = yyjson.INT  # the number                 1 when it is to be read as unsigned
FLOAT = yyjson.FLOAT  # its bits
TEXT = yyjson.TEXT  # start in the text        bytes
CELL = yyjson.CELL  # as TEXT, from a place that has no types: a CSV cell, a key or a header
LIST = yyjson.LIST  # first item in the heap   items
MAP = yyjson.MAP  # first key in the heap      entries, each a key and then its value

STRING = TEXT | CELL
NUMERIC = INT | FLOAT
NESTED = LIST | MAP

_CHUNK_BYTES = 2**18  # a chunk's objects are made and freed while they are in the CPU's cache


class Heap(NamedTuple):
    """What values point into: the contents of lists and maps, and all text."""

    kinds: Array
    data: Array
    sizes: Array
    text: Array


_NO_WORDS = np.empty(0, np.int64)
_NO_HEAP = Heap(np.empty(0, np.uint8), _NO_WORDS, _NO_WORDS, np.frombuffer(b"", np.uint8))


class Values:
    """One value a row, as a kind and two numbers. Methods return new columns and share the heap."""

    __slots__ = ("data", "heap", "kinds", "seen", "sizes")

    def __init__(self, kinds: Array, data: Array, sizes: Array, heap: Heap = _NO_HEAP) -> None:
        self.kinds, self.data, self.sizes, self.heap = kinds, data, sizes, heap
        self.seen = int(np.bitwise_or.reduce(kinds))  # the kinds that occur

    @classmethod
    def scalars(cls, kind: int, data: Array) -> "Values":
        return cls(np.full(len(data), kind, np.uint8), data, np.zeros(len(data), np.int64))

    @classmethod
    def nulls(cls, count: int) -> "Values":
        zeros = np.zeros(count, np.int64)
        return cls(np.full(count, NULL, np.uint8), zeros, zeros)

    @classmethod
    def strings(cls, kind: int, text: Array, starts: Array, sizes: Array) -> "Values":
        starts, sizes = (np.require(given, np.int64, ["C", "W"]) for given in (starts, sizes))
        kinds = np.full(len(sizes), kind, np.uint8)
        if sizes.min(initial=1) <= 0:
            kinds[sizes <= 0], sizes = NULL, np.maximum(sizes, 0)
        return cls(kinds, starts, sizes, _NO_HEAP._replace(text=read_only(text)))

    @classmethod
    def nested(cls, kind: int, sizes: Array, contents: "Values") -> "Values":
        """Lists or maps of these sizes, whose contents are given end to end."""
        heap = Heap(contents.kinds, contents.data, contents.sizes, contents.heap.text)
        if contents.seen & NESTED:  # what they point into keeps its place, and they follow it
            arrays = zip(contents.heap[:3], heap[:3], strict=True)
            heap = Heap._make([*map(np.concatenate, arrays), heap.text])
        first = len(heap.kinds) - len(contents)
        starts = offsets_of(sizes)[:-1] * (2 if kind == MAP else 1) + first
        return cls(np.full(len(sizes), kind, np.uint8), starts, sizes, heap)

    @classmethod
    def maps(cls, sizes: Array, keys: "Values", contents: "Values") -> "Values":
        """Maps of these sizes, from what `entries` gives."""
        in_turn = np.arange(2 * len(keys)).reshape(2, -1).T.ravel()
        return cls.nested(MAP, sizes, concat([keys, contents])[in_turn])

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Rows) -> "Values":
        return Values(self.kinds[rows], self.data[rows], self.sizes[rows], self.heap)

    def are(self, kinds: int) -> Array:
        mask: Array = (self.kinds & kinds).astype(np.bool_)
        return mask

    def keep(self, mask: Array) -> "Values":
        """Null where `mask` is false."""
        return Values(np.where(mask, self.kinds, np.uint8(NULL)), self.data, self.sizes, self.heap)

    def lengths(self, kind: int) -> Array:
        """The size of each value of that kind, and 0 for the others."""
        return self.sizes if not self.seen & ~kind else np.where(self.are(kind), self.sizes, 0)

    def items(self) -> "Values":
        """The items of the lists, end to end."""
        lengths = self.lengths(LIST)
        starts, ends = self.data[lengths > 0], (self.data + lengths)[lengths > 0]
        if len(starts) and (starts[1:] == ends[:-1]).all():  # as they most often lie already
            return self._from_heap(slice(starts[0], ends[-1]))
        return self._from_heap(spans(self.data, lengths))

    def entries(self) -> tuple["Values", "Values"]:
        """The keys and the values of the maps, end to end."""
        places = spans(self.data, 2 * self.lengths(MAP))
        return self._from_heap(places[::2]), self._from_heap(places[1::2])

    def item(self, index: int | Array) -> "Values":
        """One item of each list. A negative index counts from the end."""
        lengths = self.lengths(LIST)
        place = np.where(np.less(index, 0), lengths + index, index)
        found = (place >= 0) & (place < lengths)
        if not found.any():
            return Values.nulls(len(self))
        return self._from_heap(np.where(found, self.data + place, 0)).keep(found)

    def member(self, name: str) -> "Values":
        """The value under one key of each map."""
        count = len(self)
        if not self.seen & MAP:
            return Values.nulls(count)
        found = np.empty(count, np.uint8), np.empty(count, np.int64), np.empty(count, np.int64)
        key = np.frombuffer(name.encode(errors="backslashreplace"), np.uint8)
        _find_members(self.kinds, self.data, self.sizes, *self.heap, key, *found)
        return Values(*found, self.heap)

    def put(self, rows: Array, others: "Values") -> "Values":
        """A copy with `others` at `rows`, which are ascending row numbers."""
        if len(rows) == len(self):
            return others
        if not len(rows):
            return self
        places = np.arange(len(self))
        places[rows] = np.arange(len(self), len(self) + len(rows))
        return concat([self, others])[places]

    def chunks(self) -> Iterator["Values"]:
        """The column in pieces that hold about the same amount of text."""
        ends = np.cumsum(self.lengths(STRING))
        start = 0
        while start < len(self):
            end = int(ends.searchsorted(ends[start] + _CHUNK_BYTES, "right"))
            yield self if end - start == len(self) else self[start:end]
            start = end

    def _from_heap(self, places: Rows) -> "Values":
        heap = self.heap
        return Values(heap.kinds[places], heap.data[places], heap.sizes[places], heap)


def concat(columns: Sequence[Values]) -> Values:
    """The columns end to end, on one heap."""
    used = {id(c.heap): c.heap for c in columns if c.seen & (STRING | NESTED)}
    data = [column.data for column in columns]
    heap = next(iter(used.values()), _NO_HEAP)
    if len(used) > 1:
        nested = {id(column.heap) for column in columns if column.seen & NESTED}
        text_size = heap_size = 0
        moves, parts = {}, []
        for key, whole in used.items():
            part = whole if key in nested else _NO_HEAP._replace(text=whole.text)
            moves[key] = text_size, heap_size
            parts.append(part._replace(data=_moved(part.kinds, part.data, *moves[key])))
            text_size, heap_size = text_size + len(part.text), heap_size + len(part.kinds)
        data = [_moved(c.kinds, c.data, *moves.get(id(c.heap), (0, 0))) for c in columns]
        kinds, inner, sizes, text = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        heap = Heap(kinds, inner, sizes, read_only(text))
    return Values(
        np.concatenate([column.kinds for column in columns]),
        np.concatenate(data),
        np.concatenate([column.sizes for column in columns]),
        heap,
    )


def _moved(kinds: Array, data: Array, text_by: int, heap_by: int) -> Array:
    if text_by:
        data = data + (kinds & STRING != 0) * text_by
    return data + (kinds & NESTED != 0) * heap_by if heap_by else data


@kernel
def _find_members(
    kinds: Array, data: Array, sizes: Array,
    heap_kinds: Array, heap_data: Array, heap_sizes: Array, text: Array,
    key: Array, out_kinds: Array, out_data: Array, out_sizes: Array,
) -> None:  # fmt: skip
    entry = 0  # most maps have the key where the last one had it, so the search starts there
    for row in range(len(kinds)):
        out_kinds[row], out_data[row], out_sizes[row] = NULL, 0, 0
        for _ in range(sizes[row] if kinds[row] == MAP else 0):
            if entry >= sizes[row]:
                entry = 0
            place = np.uint64(data[row] + 2 * entry)
            if heap_sizes[place] == len(key) and heap_kinds[place] & STRING:
                start, same = heap_data[place], 0
                while same < len(key) and text[np.uint64(start + same)] == key[np.uint64(same)]:
                    same += 1
                if same == len(key):
                    place += np.uint64(1)
                    out_kinds[row] = heap_kinds[place]
                    out_data[row], out_sizes[row] = heap_data[place], heap_sizes[place]
                    break
            entry += 1
