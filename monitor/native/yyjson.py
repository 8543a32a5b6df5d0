"""Parses JSON with yyjson's C functions, straight into arrays.

yyjson writes each text as a tape of 16-byte values, and a kernel copies the wanted ones out. That
relies on the layout in yyjson's C header, so `is_usable` checks it before the kernel first runs.
The Python package is used only for the compiled library inside it.
"""

import ctypes
import functools
import logging
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from monitor.native.compiled import Array, Deferred, kernel, read_only
from monitor.native.intrinsics import bytes_at, copy_bytes

# The kinds of node that are written. `monitor.decode.values` says what each one holds.
NULL, BOOL, INT, FLOAT, TEXT, CELL, LIST, MAP = (1 << bit for bit in range(8))

_U = np.uint64
_FLAGS = 1 | 1 << 4 | 1 << 7  # parse in place, allow NaN, and leave huge numbers as text
_PADDING = 4  # zeros that must follow a text
_POOL_PER_BYTE, _POOL_SPARE = 12, 1024  # the most that parsing takes
_RAW, _TRUE, _UNSIGNED = 1, 3 | 1 << 3, 4
_TAG_BITS = 8  # the rest of a value's first word is its size
_KINDS = np.zeros(1 << _TAG_BITS, np.uint8)  # by tag: a type, and three bits up a subtype
_KINDS[[2, 3, _TRUE, _UNSIGNED, 4 | 1 << 3, 4 | 2 << 3]] = NULL, BOOL, BOOL, INT, INT, FLOAT
_KINDS[[5, 5 | 1 << 3, 6, 7]] = TEXT, TEXT, LIST, MAP
_SPARE = 1.25
_KEY_SLOTS = 1 << 11  # a map with half as many keys is left to the other parser
_FUNCTIONS = "yyjson_alc_pool_init", "yyjson_read_opts"
_ALLOCATOR_WORDS = 4


def _external(name: str, result: str, arguments: int) -> Any:
    from numba import types

    return types.ExternalFunction(name, getattr(types, result)(*[types.int64] * arguments))


_reset_pool = Deferred(lambda: _external(_FUNCTIONS[0], "uint8", 3))
_parse = Deferred(lambda: _external(_FUNCTIONS[1], "int64", 5))


@functools.cache
def is_usable() -> bool:
    """Whether yyjson is installed and works as the kernel expects. If so, links it for Numba."""
    from llvmlite.binding import add_symbol

    if not (found := find_spec("cyyjson")):
        return False
    try:
        library = ctypes.CDLL(found.origin)
        addresses = [ctypes.cast(library[name], ctypes.c_void_p).value for name in _FUNCTIONS]
        _check_layout(*addresses)
    except (OSError, AttributeError, ValueError) as error:
        logging.getLogger(__name__).warning("JSON is parsed more slowly, without yyjson: %s", error)
        return False
    for name, address in zip(_FUNCTIONS, addresses, strict=True):
        add_symbol(name, address)
    return True


def _check_layout(reset_pool: Any, parse: Any) -> None:
    """Parses a value of each type, and reads the tape with NumPy, which checks bounds."""
    sample, word = b'{"a":[-1,NaN,7,"\\n",1e999,null,true,false]}', ctypes.c_int64
    text = np.frombuffer(bytearray(sample + bytes(_PADDING)), np.uint8)
    allocator, pool = np.zeros((2, 256), np.int64)
    at, allocator_at, pool_at = (array.ctypes.data for array in (text, allocator, pool))
    ctypes.CFUNCTYPE(word, *[word] * 3)(reset_pool)(allocator_at, pool_at, pool.nbytes)
    document = ctypes.CFUNCTYPE(word, *[word] * 5)(parse)(at, len(sample), _FLAGS, allocator_at, 0)
    root = (pool.take((document - pool_at) >> 3, mode="clip") - pool_at) >> 3
    tags, words = pool.take(root + np.arange(22), mode="clip").reshape(-1, 2).T
    if (
        _KINDS[tags & 255].tolist() != [MAP, TEXT, LIST, INT, FLOAT, INT, TEXT, 0, NULL, BOOL, BOOL]
        or (tags >> _TAG_BITS).tolist() != [1, 1, 8, 0, 0, 0, 1, 5, 0, 0, 0]
        or (tags[[5, 7, 9]] & 255).tolist() != [_UNSIGNED, _RAW, _TRUE]
        or words[[0, 1, 2, 3, 5, 6]].tolist() != [11 * 16, at + 2, 9 * 16, -1, 7, at + 16]
        or not np.isnan(words.view(np.float64)[4])
        or allocator[_ALLOCATOR_WORDS:].any()
    ):
        raise ValueError("its values are not laid out as expected")


class TapeReader:
    """Reads each document and then its members in `names`. With names, the document is empty."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [name.encode(errors="backslashreplace") for name in names]
        self._columns = 1 + len(names)
        self._nodes_a_byte = 0.0  # inside lists and maps, in the last batch

    @functools.cached_property
    def _keys(self) -> tuple[Array, Array, Array]:
        table = np.zeros((8 << self._columns.bit_length(), 2), np.int64)
        offsets = np.cumsum([0, *map(len, self._names)], dtype=np.int64)
        _index_keys(table, text := np.frombuffer(b"".join(self._names), np.uint8), offsets)
        return table, text, offsets

    def read(self, source: Array, starts: Array, lengths: Array) -> tuple[Array, ...]:
        """Returns the nodes' kinds, data and sizes, their text, and the rows that were refused.

        The first nodes are the columns, end to end; a null's data and size are not set. A refused
        row is null: it is not JSON, repeats a key, or has a number that is too large.
        """
        count, fixed = len(lengths), len(lengths) * self._columns
        text = np.empty(int(lengths.sum()) + 2 * _PADDING, np.uint8)
        pool = np.empty((_POOL_PER_BYTE * int(lengths.max(initial=0)) + _POOL_SPARE) // 8, np.int64)
        room = fixed + int(_SPARE * self._nodes_a_byte * len(text))
        nodes = [np.empty(room, dtype) for dtype in (np.uint8, np.int64, np.int64)]
        nodes[0][:fixed] = NULL
        refused = np.zeros(count, np.bool_)
        allocator, places = np.empty(_ALLOCATOR_WORDS, np.int64), np.empty(self._columns, np.int64)
        row, used, written = 0, fixed, 0
        while True:
            seen = np.zeros((_KEY_SLOTS, 2), np.int64)
            given = source, starts, lengths, *self._keys, allocator, pool, seen, places, text
            row, used, written, needed = _read(*given, (*nodes,), refused, row, used, written)
            if row == count:
                break
            # Room for this text, and for the rest if they are like those so far.
            room = fixed + int(_SPARE * (needed - fixed) * len(text) / lengths[: row + 1].sum())
            nodes = [np.pad(part[:used], (0, room - used), "empty") for part in nodes]
        self._nodes_a_byte = (used - fixed) / len(text)
        return *(part[:used] for part in nodes), read_only(text[:written]), np.flatnonzero(refused)


@kernel
def _read(
    source: Array, starts: Array, lengths: Array,
    wanted: Array, key_text: Array, key_offsets: Array, allocator: Array, pool: Array, seen: Array,
    places: Array, text: Array, nodes: tuple[Array, ...], refused: Array,
    first_row: int, used: int, written: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Stops when `nodes` is full. Returns the row, nodes and bytes reached, and nodes needed."""
    count, columns, (kinds, data, sizes) = len(lengths), len(key_offsets), nodes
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
            elif kind & (LIST | MAP):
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
    """A hash that tells apart any texts of one size that differ only in their first 8 bytes."""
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
    """The column of the key at `text[at : at + size]`, or 0 if it is not wanted."""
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
