"""Parses JSON in one pass, straight into columns. What is not wanted is only checked.

Each text is first copied to a `line` that ends in a zero. No rule of JSON takes that byte, so no
loop needs another bound, and the room after it lets many bytes be read at once.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.decode.json_keys import (
    KEY_SLOTS,
    Keys,
    Memory,
    Route,
    column_of,
    index_keys,
    may_repeat,
    new_memory,
    next_turn,
    recall,
    remember,
)
from monitor.decode.json_numbers import DECLINED, read_number
from monitor.decode.json_strings import read_string
from monitor.decode.values import BOOL, FLOAT, LIST, MAP, NULL, TEXT, Heap
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.intrinsics import STRIDE, copy_bytes, prefetch, word_at

_QUOTE, _COMMA, _COLON, _MINUS, _NINE, _OPEN_MAP, _CLOSE_MAP = b'",:-9{}'
_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"
_TO_BRACE = 0x20  # this bit turns a square bracket into a brace
_TO_LOWER = 0x2020202020202020
_TRUE, _FALSE, _NULL, _NAN, _INF, _INFINITY = (
    int.from_bytes(word, "little")
    for word in (b"true", b"false", b"null", b"nan", b"inf", b"infinity")
)
_NAN_BITS, _INF_BITS = np.array([np.nan, np.inf]).view(np.int64).tolist()
# Where a value goes, if not to a column: into the list or map that is being built, or nowhere.
_PILE, _NOWHERE = -1, -2
_SPARE = 1.25
_CACHE_LINE = 64
_ROWS_AHEAD = 16  # the CPU cannot itself foresee writes to dozens of columns


class _Nodes(NamedTuple):
    kinds: Array
    data: Array
    sizes: Array


class _Scratch(NamedTuple):
    line: Array
    levels: Array  # the state of each list or map around the one that is being read
    pile: _Nodes  # their contents so far, which go to the heap side by side when they close
    seen: Array  # for `may_repeat`
    memory: Memory


def _room_for(count: int) -> _Nodes:
    return _Nodes(*(np.empty(count, dtype) for dtype in (np.uint8, np.int64, np.int64)))


class JsonReader:
    """Reads each document, and then the member at each of `routes`.

    A route comes after the one that it extends. A map that a route goes into is read as empty.
    """

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._nodes_a_byte = 0.0  # inside lists and maps, in the last batch

    @functools.cached_property
    def _keys(self) -> Keys:
        return index_keys(self._routes)

    def read(self, source: Array, starts: Array, lengths: Array) -> tuple[Heap, Array]:
        """Returns the nodes, and the rows that were declined.

        The first nodes are the columns, end to end; a null's data and size are not set. A declined
        row is null: it is not JSON, repeats a key, or has a number that is too large or too hard.
        """
        count, fixed = len(lengths), len(lengths) * (1 + len(self._routes))
        text = np.empty(int(lengths.sum()) + STRIDE, np.uint8)
        longest = int(lengths.max(initial=0))
        line, levels = np.zeros(longest + STRIDE, np.uint8), np.empty((longest, 4), np.int64)
        nodes = _room_for(fixed + int(_SPARE * self._nodes_a_byte * len(text)))
        nodes.kinds[:fixed] = NULL
        declined = np.zeros(count, np.bool_)
        row, used, written = 0, fixed, 0
        while True:
            seen = np.zeros((KEY_SLOTS, 2), np.int64)
            scratch = _Scratch(line, levels, _room_for(longest), seen, new_memory())
            given = source, starts, lengths, self._keys, scratch, text, nodes, declined
            row, used, written, needed = _read(*given, row, used, written)
            if row == count:
                break
            # Room for this text, and for the rest if they are like those so far.
            room = fixed + int(_SPARE * (needed - fixed) * len(text) / lengths[: row + 1].sum())
            nodes = _Nodes(*(np.pad(part[:used], (0, room - used), "empty") for part in nodes))
        self._nodes_a_byte = (used - fixed) / len(text)
        kinds, data, sizes = (part[:used] for part in nodes)
        return Heap(kinds, data, sizes, read_only(text[:written])), np.flatnonzero(declined)


@kernel
def _read(
    source: Array, starts: Array, lengths: Array, keys: Keys, scratch: _Scratch,
    text: Array, nodes: _Nodes, declined: Array, first_row: int, used: int, written: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Stops when `nodes` is full. Returns the row, nodes and bytes reached, and nodes needed."""
    count = len(lengths)
    for row in range(first_row, count):
        length = lengths[row]
        if not length:
            continue
        copy_bytes(scratch.line, 0, source, starts[row], length)
        scratch.line[length] = 0
        for ahead in range(0, lengths[row + 1] if row + 1 < count else 0, _CACHE_LINE):
            prefetch(source, starts[row + 1] + ahead)
        at, end, text_end = _parse(keys, scratch, text, nodes, row, count, used, written)
        for column in range(len(keys.opened) if at != length or end > len(nodes.kinds) else 0):
            nodes.kinds[column * count + row] = NULL
        if end > len(nodes.kinds):
            return row, used, written, end
        declined[row], used, written = at != length, end, text_end
    return count, used, written, used


@kernel
def _parse(
    keys: Keys, scratch: _Scratch, text: Array, nodes: _Nodes,
    row: int, count: int, used: int, written: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Returns where the document ends, or -1, and where nodes and text now end."""
    line, levels, pile, seen, memory = scratch
    at = depth = piled = turn = target = 0  # `target` is where the next value goes
    # Of the innermost list or map: its last byte, where its contents go, and their first on the
    # pile. Contents that go to a column are looked up among that column's wanted keys.
    closer, inner, first = 0, _NOWHERE, 0
    while True:
        at, byte = _token(line, at)
        kind = data = size = 0
        opening = byte | _TO_BRACE == _OPEN_MAP
        if opening:
            level, depth = levels[u64(depth)], depth + 1
            level[0], level[1], level[2], level[3] = closer, inner, first, target
            opened = target >= 0 and byte == _OPEN_MAP and keys.opened[u64(target)]
            closer, inner, first = byte + 2, target if opened else min(target, _PILE), piled
            at, byte = _token(line, at + 1)
        elif byte == _QUOTE:
            at, end = read_string(line, at, text, written)
            if end < 0:
                return -1, used, written
            kind, data, size = TEXT if end > written else NULL, written, end - written
            written = written if target == _NOWHERE else end
        else:
            kind, data, size, at = _literal(line, at, target != _NOWHERE)
            if kind == DECLINED:
                return -1, used, written

        while not opening or byte == closer:  # a value has ended, and it may be the last of several
            if not kind:  # it is the list or map that closes here
                kind, data, size = MAP if closer == _CLOSE_MAP else LIST, used, piled - first
                used, piled, at, depth = used + size, first, at + 1, depth - 1
                if used <= len(nodes.kinds):
                    for node in range(size):
                        _put(nodes, data + node, *_get(pile, first + node))
                    if kind == MAP and may_repeat(text, nodes.data, nodes.sizes, data, used, seen):
                        return -1, used, written
                size >>= kind == MAP
                level = levels[u64(depth)]
                closer, inner, first, target = level[0], level[1], level[2], level[3]
            if target >= 0:
                node = target * count + row
                prefetch(nodes.data, node + _ROWS_AHEAD)
                prefetch(nodes.sizes, node + _ROWS_AHEAD)
                if nodes.kinds[u64(node)] != NULL and keys.opened[u64(target)]:  # it is repeated
                    return -1, used, written
                _put(nodes, node, kind, data, size)
            elif target == _PILE:
                _put(pile, piled, kind, data, size)
                piled += 1
            at, byte = _token(line, at)
            if not depth:
                return at, used, written
            if byte == _COMMA:
                at += 1
                break
            if byte != closer:
                return -1, used, written
            kind = 0

        target = inner
        if closer == _CLOSE_MAP:
            after, column = recall(memory, turn, line, at, inner) if inner >= 0 else (0, 0)
            if not after:
                after, end = _key(line, at, text, written)
                if end < 0:
                    return -1, used, written
                if inner >= 0:
                    column = column_of(text, written, end - written, inner, keys)
                    remember(memory, turn, line, at, after, inner, column)
                elif inner == _PILE:
                    _put(pile, piled, TEXT if end > written else NULL, written, end - written)
                    piled, written = piled + 1, end
            if inner >= 0:
                target, turn = column if column else _NOWHERE, next_turn(turn, column)
            at = after


@kernel
def _key(line: Array, at: int, text: Array, written: int) -> tuple[int, int]:
    """As `read_string`, for a key and its colon."""
    at, byte = _token(line, at)
    if byte != _QUOTE:
        return at, -1
    at, end = read_string(line, at, text, written)
    at, byte = _token(line, at)
    return at + 1, end if byte == _COLON else -1


@kernel
def _token(line: Array, at: int) -> tuple[int, Any]:
    """The next byte that is not white space, and its place."""
    while True:
        byte = np.int64(line[u64(at)])
        if byte > _SPACE or byte not in (_SPACE, _TAB, _NEWLINE, _RETURN):
            return at, byte
        at += 1


@kernel
def _literal(line: Array, at: int, wanted: bool) -> tuple[int, Any, Any, int]:
    """As `read_number`, for words too. NaN and Infinity are not JSON, but loggers write them."""
    negative = line[u64(at)] == _MINUS
    if line[u64(at + negative)] <= _NINE:
        return read_number(line, at, wanted)
    word = np.int64(word_at(line, at))
    if word & 0xFFFFFFFF == _NULL:
        return NULL, 0, 0, at + 4
    if word & 0xFFFFFFFF == _TRUE:
        return BOOL, 1, 0, at + 4
    if word & 0xFFFFFFFFFF == _FALSE:
        return BOOL, 0, 0, at + 5
    at, sign = at + negative, np.int64(negative) << 63
    word = np.int64(word_at(line, at)) | _TO_LOWER
    if word & 0xFFFFFF == _INF:
        return FLOAT, sign | _INF_BITS, 0, at + (8 if word == _INFINITY else 3)
    return FLOAT if word & 0xFFFFFF == _NAN else DECLINED, sign | _NAN_BITS, 0, at + 3


@kernel
def _get(nodes: _Nodes, node: int) -> tuple[int, int, int]:
    return nodes.kinds[u64(node)], nodes.data[u64(node)], nodes.sizes[u64(node)]


@kernel
def _put(nodes: _Nodes, node: int, kind: int, data: int, size: int) -> None:
    nodes.kinds[u64(node)], nodes.data[u64(node)], nodes.sizes[u64(node)] = kind, data, size
