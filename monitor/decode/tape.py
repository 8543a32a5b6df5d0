"""JSON texts as columns, with no Python object for a value.

yyjson parses each text into a tape of 16-byte values, in the order written, and a kernel copies the
wanted ones. The functions and that layout are those of yyjson's C header. Its Python package is
used only for the compiled library inside it.
"""

import ctypes
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types

from monitor.core.columns import Array, offsets_of
from monitor.decode.values import (
    BOOL,
    FLOAT,
    INT,
    LIST,
    MAP,
    NESTED,
    NULL,
    STRING,
    TEXT,
    Heap,
    Values,
)
from monitor.native.compiled import kernel, read_only
from monitor.native.intrinsics import bytes_at, copy_bytes

_U = np.uint64
_FLAGS = 1 | 1 << 7  # parse in place, and leave huge numbers as text
_PADDING = 4  # zeros that must follow a text
_POOL_PER_BYTE, _POOL_SPARE = 12, 1024  # the most that parsing takes
_RAW, _TRUE, _UNSIGNED = 1, 3 | 1 << 3, 4
_TAG_BITS = 8  # the rest of a value's first word is its size
_KINDS = np.zeros(1 << _TAG_BITS, np.uint8)  # by tag: a type, and three bits up a subtype
_KINDS[[2, 3, _TRUE, _UNSIGNED, 4 | 1 << 3, 4 | 2 << 3]] = NULL, BOOL, BOOL, INT, INT, FLOAT
_KINDS[[5, 5 | 1 << 3, 6, 7]] = TEXT, TEXT, LIST, MAP
_SPARE = 1.25
_KEY_SLOTS = 1 << 11  # a map with half as many keys is left to the other parser


def _link(name: str, result: Any, arguments: int) -> Any:
    """One of yyjson's functions for kernels to call, with words for arguments."""
    if _LIBRARY:
        add_symbol(name, ctypes.cast(_LIBRARY[name], ctypes.c_void_p).value)
    return types.ExternalFunction(name, result(*[types.int64] * arguments))


_LIBRARY = ctypes.CDLL(_found.origin) if (_found := find_spec("cyyjson")) else None
_reset_pool = _link("yyjson_alc_pool_init", types.uint8, 3)
_parse = _link("yyjson_read_opts", types.int64, 5)


class TapeReader:
    """Gives the documents, and then each member in `names`. With names, maps are left empty."""

    def __init__(self, names: Sequence[str]) -> None:
        keys = [name.encode(errors="backslashreplace") for name in names]
        self._columns = 1 + len(keys)
        self._nodes_a_byte = 0.0  # inside lists and maps, in the last batch
        self._keys = (
            np.zeros((8 << self._columns.bit_length(), 2), np.int64),
            np.frombuffer(b"".join(keys), np.uint8),
            offsets_of(np.array([len(key) for key in keys], np.int64)),
        )
        if keys:
            _index_keys(*self._keys)

    def read(self, texts: Values) -> tuple[Values, Array]:
        """The columns end to end, and the rows that are left null for another parser to try.

        Those are not strict JSON, repeat a key in a map that is kept, or have a number too large.
        The data and the size of a null are not set.
        """
        lengths, fixed = texts.lengths(STRING), len(texts) * self._columns
        if not _LIBRARY:
            return Values.nulls(fixed), np.flatnonzero(lengths)
        text = np.empty(int(lengths.sum()) + 2 * _PADDING, np.uint8)
        pool = np.empty((_POOL_PER_BYTE * int(lengths.max(initial=0)) + _POOL_SPARE) // 8, np.int64)
        room = fixed + int(_SPARE * self._nodes_a_byte * len(text))
        kinds, data, sizes = (np.empty(room, dtype) for dtype in (np.uint8, np.int64, np.int64))
        kinds[:fixed] = NULL
        refused = np.zeros(len(texts), np.bool_)
        given = texts.heap.text, texts.data, lengths, *self._keys
        row, used, written = 0, fixed, 0
        while True:
            seen = np.zeros((_KEY_SLOTS, 2), np.int64)
            allocator, places = np.empty(4, np.int64), np.empty(self._columns, np.int64)
            scratch = allocator, pool, seen, places
            row, used, written, needed = _read(
                *given, *scratch, text, kinds, data, sizes, refused, row, used, written
            )
            if row == len(texts):
                break
            # Room for this text, and for the rest if they are like those so far.
            room = fixed + int(_SPARE * (needed - fixed) * len(text) / lengths[: row + 1].sum())
            kinds, data, sizes = (_grown(nodes[:used], room) for nodes in (kinds, data, sizes))
        self._nodes_a_byte = (used - fixed) / len(text)
        heap = Heap(kinds[:used], data[:used], sizes[:used], read_only(text[:written]))
        return Values(kinds[:fixed], data[:fixed], sizes[:fixed], heap), np.flatnonzero(refused)


def _grown(nodes: Array, room: int) -> Array:
    grown = np.empty(room, nodes.dtype)
    grown[: len(nodes)] = nodes
    return grown


@kernel
def _read(
    source: Array, starts: Array, lengths: Array,
    wanted: Array, key_text: Array, key_offsets: Array, allocator: Array, pool: Array, seen: Array,
    places: Array, text: Array, kinds: Array, data: Array, sizes: Array, refused: Array,
    first_row: int, used: int, written: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Go on until the nodes run out. Gives the row reached, the nodes and bytes used by then, and
    the nodes that it takes to get further."""
    count, columns = len(lengths), len(key_offsets)
    pool_at, text_at = np.int64(pool.ctypes.data), np.int64(text.ctypes.data)
    for row in range(first_row, count):
        start, length = starts[row], lengths[row]
        if not length:
            continue
        copy_bytes(text, written, source, start, length)
        for byte in range(_PADDING):
            text[_U(written + length + byte)] = 0
        _reset_pool(allocator.ctypes.data, pool_at, 8 * len(pool))
        document = _parse(text_at + written, length, _FLAGS, allocator.ctypes.data, 0)
        if not document:
            refused[row] = True
            continue

        # First each wanted node gets its place on the tape, and then its value from there.
        places[:] = 0
        root = (pool[(document - pool_at) >> 3] - pool_at) >> 3
        if columns > 1 and _KINDS[pool[root] & 255] == MAP:
            kinds[row], data[row], sizes[row], key = MAP, 0, 0, root + 2
            for _ in range(pool[root] >> _TAG_BITS):
                at, size = pool[_U(key + 1)] - text_at, pool[_U(key)] >> _TAG_BITS
                column = _column_of(text, at, size, wanted, key_text, key_offsets)
                if column:
                    places[column] = key + 2
                key = _after(pool, key + 2)
        else:
            places[0] = root
        fresh, end, text_end, turn = used, used, written, 0
        while turn < columns + end - fresh:
            node = _U(turn * count + row if turn < columns else fresh + turn - columns)
            place, turn = places[turn] if turn < columns else data[node], turn + 1
            if not place:
                continue
            tag, word = pool[_U(place)], pool[_U(place + 1)]
            kind, size, tag = _KINDS[tag & 255], tag >> _TAG_BITS, tag & 255
            if kind == TEXT:
                kind, word = TEXT if size else NULL, word - text_at
                text_end = max(text_end, word + size)
            elif kind & NESTED:
                word, end = end, end + (2 * size if kind == MAP else size)
                if end > len(kinds):
                    return row, used, written, end
                place += 2
                for child in range(word, end):
                    data[_U(child)], place = place, _after(pool, place)
                if kind == MAP and _may_repeat(pool, text, text_at, data, word, end, seen):
                    refused[row] = True
            elif kind & (INT | FLOAT):
                size = np.int64(tag == _UNSIGNED and word < 0)
            elif tag == _RAW:
                refused[row] = True
            else:
                word = np.int64(tag == _TRUE)
            kinds[node], data[node], sizes[node] = kind, word, size
        if refused[row]:
            for column in range(columns):
                kinds[column * count + row] = NULL
        used, written = end, text_end  # the next text takes the place of what no node needs
    return count, used, written, used


@kernel
def _after(tape: Array, place: int) -> Any:
    """Where the next value is, past any contents of this one."""
    nested = tape[_U(place)] & 6 == 6
    return place + (tape[_U(place + 1)] >> 3 if nested else 2)


@kernel
def _digest(text: Array, at: int, size: int) -> Any:
    """Texts of one size that differ only in their first 8 bytes never share one."""
    digest = _U(size)
    for done in range(0, size, 8):
        digest = (digest ^ bytes_at(text, at + done, size - done)) * _U(0x9E3779B97F4A7C15)
        digest ^= digest >> _U(32)
    return np.int64(digest)


@kernel
def _index_keys(table: Array, key_text: Array, key_offsets: Array) -> None:
    """Fill a hash table with each key's digest and column."""
    for column in range(1, len(key_offsets)):
        start = key_offsets[column - 1]
        digest = _digest(key_text, start, key_offsets[column] - start)
        slot = digest & (len(table) - 1)
        while table[slot, 1]:
            slot = (slot + 1) & (len(table) - 1)
        table[slot, 0], table[slot, 1] = digest, column


@kernel
def _column_of(
    text: Array, at: int, size: int, table: Array, key_text: Array, key_offsets: Array
) -> Any:
    """0 for a key that has none."""
    digest = _digest(text, at, size)
    for probe in range(len(table)):
        slot = _U((digest + probe) & (len(table) - 1))
        column = table[slot, 1]
        if not column:
            break
        start = key_offsets[_U(column - 1)]
        same = (table[slot, 0] == digest) & (key_offsets[_U(column)] - start == size)
        for done in range(8, size if same else 0, 8):
            own = bytes_at(text, at + done, size - done)
            same &= own == bytes_at(key_text, start + done, size - done)
        if same:
            return column
    return 0


@kernel
def _may_repeat(
    tape: Array, text: Array, text_at: Any, places: Array, first: int, end: int, seen: Array
) -> bool:
    """Whether two keys of a map have one digest. A slot of `seen` is taken if it has `first`."""
    if end - first > _KEY_SLOTS:
        return True
    for node in range(first, end, 2):
        key = places[_U(node)]
        digest = _digest(text, tape[_U(key + 1)] - text_at, tape[_U(key)] >> _TAG_BITS)
        slot = digest & (_KEY_SLOTS - 1)
        while seen[slot, 1] == first:
            if seen[slot, 0] == digest:
                return True
            slot = (slot + 1) & (_KEY_SLOTS - 1)
        seen[slot, 0], seen[slot, 1] = digest, first
    return False
