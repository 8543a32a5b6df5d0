"""Finds the column of a map's key, and notices a key that a map repeats.

Messages mostly have their keys in one order. So the bytes that followed each key last time are
remembered, and while they come again there is nothing to parse or to look up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import STRIDE, bytes_at, copy_bytes, same_bytes

Route: TypeAlias = tuple[str, ...]  # the keys that lead to a member

_TURNS = 1 << 10  # that are remembered after wanted keys, and as many after the others
KEY_SLOTS = 1 << 11  # a map with half as many keys is taken to repeat one
# A slot in the table of wanted keys. The first and last 8 bytes are all of most keys.
_HEAD, _TAIL, _SIZE, _PARENT, _START, _COLUMN = range(6)


class Keys(NamedTuple):
    """Column 0 is the whole document, and the routes follow."""

    table: Array
    text: Array
    opened: Array  # by column: whether a route goes into it


class Memory(NamedTuple):
    """By turn: the bytes up to a colon, and the key that they were."""

    text: Array
    parents: Array
    lengths: Array
    columns: Array


def new_memory() -> Memory:
    parents, lengths, columns = np.empty((3, 2 * _TURNS), np.int32)
    parents[:] = -1
    return Memory(np.empty(2 * _TURNS * STRIDE, np.uint8), parents, lengths, columns)


def index_keys(routes: Sequence[Route]) -> Keys:
    columns = {route: column for column, route in enumerate([(), *routes])}
    parents = {route[:-1] for route in routes}
    names = [route[-1].encode(errors="backslashreplace") for route in routes]
    rows, start = np.zeros((len(names), _COLUMN + 1), np.int64), 0
    for row, name, route in zip(rows, names, routes, strict=True):
        row[_SIZE:] = len(name), columns[route[:-1]], start, columns[route]
        start += len(name)
    table = np.zeros((4 << len(columns).bit_length(), rows.shape[1]), np.int64)
    _index(table, text := np.frombuffer(b"".join(names), np.uint8), rows)
    return Keys(table, text, np.array([route in parents for route in columns]))


@kernel
def column_of(text: Array, at: int, size: int, parent: int, keys: Keys) -> Any:
    """The column of the key at `text[at : at + size]` in its parent's, or 0 if it is not wanted."""
    return keys.table[_slot_of(text, at, size, parent, keys.table, keys.text), _COLUMN]


@kernel
def recall(memory: Memory, turn: int, line: Array, at: int, parent: int) -> tuple[int, Any]:
    """If the line goes on as it last did at this turn, the end of that and its column. Else 0."""
    length = memory.lengths[u64(turn)]
    same = memory.parents[u64(turn)] == parent
    if same and same_bytes(line, at, memory.text, turn * STRIDE) >= length:
        return at + length, np.int64(memory.columns[u64(turn)])
    return 0, 0


@kernel
def remember(
    memory: Memory, turn: int, line: Array, at: int, end: int, parent: int, column: int
) -> None:
    copy_bytes(memory.text, turn * STRIDE, line, at, STRIDE)
    memory.parents[u64(turn)], memory.columns[u64(turn)] = parent, column
    memory.lengths[u64(turn)] = min(end - at, STRIDE + 1)


@kernel
def next_turn(turn: int, column: int) -> int:
    """It follows from the last wanted key, so one that is left out does not upset the rest."""
    return column & _TURNS - 1 if column else _TURNS | 5 * turn + 1 & _TURNS - 1


@kernel
def may_repeat(text: Array, data: Array, sizes: Array, first: int, end: int, seen: Array) -> bool:
    """Whether two keys of a map have one digest. A slot of `seen` is taken if it has `first`."""
    if end - first > KEY_SLOTS:
        return True
    for node in range(first, end, 2):
        digest = _digest(text, data[u64(node)], sizes[u64(node)])
        slot = digest & (KEY_SLOTS - 1)
        while seen[slot, 1] == first:
            if seen[slot, 0] == digest:
                return True
            slot = (slot + 1) & (KEY_SLOTS - 1)
        seen[slot, 0], seen[slot, 1] = digest, first
    return False


@kernel
def _digest(text: Array, at: int, size: int) -> Any:
    """A hash that tells apart any texts of one size that differ only in their first 8 bytes."""
    digest = u64(size)
    for done in range(0, size, 8):
        digest = (digest ^ bytes_at(text, at + done, size - done)) * u64(0x9E3779B97F4A7C15)
        digest ^= digest >> u64(32)
    return np.int64(digest)


@kernel
def _ends(text: Array, at: int, size: int) -> tuple[Any, Any]:
    tail = bytes_at(text, at + max(size - 8, 0), size)
    return np.int64(bytes_at(text, at, size)), np.int64(tail)


@kernel
def _index(table: Array, key_text: Array, keys: Array) -> None:
    for key in keys:
        key[_HEAD], key[_TAIL] = _ends(key_text, key[_START], key[_SIZE])
        slot = _slot_of(key_text, key[_START], key[_SIZE], key[_PARENT], table, key_text)
        for part in range(len(key)):
            table[slot, part] = key[part]


@kernel
def _slot_of(text: Array, at: int, size: int, parent: int, table: Array, key_text: Array) -> Any:
    """The slot of the key at `text[at : at + size]`, which is an empty one if it is not wanted."""
    (head, tail), mask = _ends(text, at, size), u64(len(table) - 1)
    mixed = (u64(head) + u64(parent)) * u64(0x9E3779B97F4A7C15) ^ u64(tail)
    slot = (mixed ^ mixed >> u64(32)) * u64(0xFF51AFD7ED558CCD) >> u64(40) & mask
    while table[slot, _COLUMN]:
        same = (table[slot, _HEAD] == head) & (table[slot, _TAIL] == tail)
        same &= (table[slot, _SIZE] == size) & (table[slot, _PARENT] == parent)
        if size > 16:
            for done in range(8, size - 8 if same else 0, 8):
                own = bytes_at(key_text, table[slot, _START] + done, 8)
                same &= own == bytes_at(text, at + done, 8)
        if same:
            break
        slot = slot + u64(1) & mask
    return slot
