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

from monitor.native.compiled import Array, Deferred, kernel, read_only, u64
from monitor.native.intrinsics import bytes_at, copy_bytes, prefetch

# The kinds of node that are written. `monitor.decode.values` says what each one holds.
NULL, BOOL, INT, FLOAT, TEXT, CELL, LIST, MAP = (1 << bit for bit in range(8))

_FLAGS = 1 | 1 << 4 | 1 << 7  # parse in place, allow NaN, and leave huge numbers as text
_PADDING = 4  # zeros that must follow a text
_POOL_PER_BYTE, _POOL_SPARE = 12, 1024  # the most that parsing takes
_RAW, _TRUE, _UNSIGNED, _REAL = 1, 3 | 1 << 3, 4, 4 | 2 << 3
_TAG_BITS = 8  # the rest of a value's first word is its size
_KINDS = np.zeros(1 << _TAG_BITS, np.uint8)  # by tag: a type, and three bits up a subtype
_KINDS[[2, 3, _TRUE, _UNSIGNED, 4 | 1 << 3, _REAL]] = NULL, BOOL, BOOL, INT, INT, FLOAT
_KINDS[[5, 5 | 1 << 3, 6, 7]] = TEXT, TEXT, LIST, MAP
_SPARE = 1.25
_KEY_SLOTS = 1 << 11  # a map with half as many keys is left to the other parser
_FUNCTIONS = "yyjson_alc_pool_init", "yyjson_read_opts"
_ALLOCATOR_WORDS = 4
_CACHE_LINE = 64
_ROWS_AHEAD = 16  # the CPU cannot itself foresee writes to dozens of columns
# A slot in the table of wanted keys. The first and last 8 bytes are all of most keys.
_HEAD, _TAIL, _SIZE, _PARENT, _START, _COLUMN, _OPENED = range(7)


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
    """Reads each document, and then the member at each of `routes`.

    A route comes after the one that it extends. A map that a route goes into is read as empty.
    """

    def __init__(self, routes: Sequence[tuple[str, ...]]) -> None:
        self._routes = routes
        self._columns = 1 + len(routes)
        self._nodes_a_byte = 0.0  # inside lists and maps, in the last batch

    @functools.cached_property
    def _keys(self) -> tuple[Array, Array]:
        """A hash table of the wanted keys, and their text."""
        columns = {route: column for column, route in enumerate([(), *self._routes])}
        opened = {route[:-1] for route in self._routes}
        names = [route[-1].encode(errors="backslashreplace") for route in self._routes]
        keys, start = np.zeros((len(names), _OPENED + 1), np.int64), 0
        for key, name, route in zip(keys, names, self._routes, strict=True):
            key[_SIZE:] = len(name), columns[route[:-1]], start, columns[route], route in opened
            start += len(name)
        table = np.zeros((4 << self._columns.bit_length(), keys.shape[1]), np.int64)
        _index_keys(table, text := np.frombuffer(b"".join(names), np.uint8), keys)
        return table, text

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
        allocator = np.empty(_ALLOCATOR_WORDS, np.int64)
        maps = np.empty((self._columns, 2), np.int64)
        row, used, written = 0, fixed, 0
        while True:
            seen = np.zeros((_KEY_SLOTS, 2), np.int64)
            given = source, starts, lengths, *self._keys, allocator, pool, seen, maps, text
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
    wanted: Array, key_text: Array, allocator: Array, pool: Array, seen: Array,
    maps: Array, text: Array, nodes: tuple[Array, ...], refused: Array,
    first_row: int, used: int, written: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Stops when `nodes` is full. Returns the row, nodes and bytes reached, and nodes needed.

    `maps` is room for the place on the tape, and the column, of the maps still to look into.
    """
    count, columns, (kinds, data, sizes) = len(lengths), len(maps), nodes
    pool_at, text_at = np.int64(pool.ctypes.data), np.int64(text.ctypes.data)
    for row in range(first_row, count):
        start, length = starts[row], lengths[row]
        if not length:
            continue
        copy_bytes(text, written, source, start, length)
        for byte in range(_PADDING):
            text[u64(written + length + byte)] = 0
        for ahead in range(0, lengths[row + 1] if row + 1 < count else 0, _CACHE_LINE):
            prefetch(source, starts[row + 1] + ahead)
        _reset_pool(allocator.ctypes.data, pool_at, 8 * len(pool))
        document = _parse(text_at + written, length, _FLAGS, allocator.ctypes.data, 0)
        if not document:
            refused[row] = True
            continue

        root = (pool[(document - pool_at) >> 3] - pool_at) >> 3
        end, text_end, bad, waiting = used, written, False, 0
        if columns > 1 and _KINDS[pool[root] & 255] == MAP:
            kinds[row], data[row], sizes[row] = MAP, 0, 0
            maps[0, 0], maps[0, 1], waiting = root, 0, 1
        else:
            end, text_end, bad = _copy(pool, root, text, nodes, row, end, text_end, seen)
        while waiting:
            waiting -= 1
            place, parent = maps[waiting, 0], maps[waiting, 1]
            key = place + 2
            for _ in range(pool[u64(place)] >> _TAG_BITS):
                at, size = pool[u64(key + 1)] - text_at, pool[u64(key)] >> _TAG_BITS
                slot = _slot_of(text, at, size, parent, wanted, key_text)
                value, key, column = key + 2, _after(pool, key + 2), wanted[slot, _COLUMN]
                if not column:
                    continue
                node = column * count + row
                prefetch(data, node + _ROWS_AHEAD)
                prefetch(sizes, node + _ROWS_AHEAD)
                if wanted[slot, _OPENED] and kinds[node] != NULL:  # its key came before
                    bad = True
                elif wanted[slot, _OPENED] and _KINDS[pool[value] & 255] == MAP:
                    kinds[node], data[node], sizes[node] = MAP, 0, 0
                    maps[waiting, 0], maps[waiting, 1], waiting = value, column, waiting + 1
                else:
                    end, text_end, odd = _copy(pool, value, text, nodes, node, end, text_end, seen)
                    bad |= odd
        node = used  # until it is copied, the content of a list or a map has its place as data
        while node < end <= len(kinds):
            node = _copy_floats(pool, nodes, node, end)
            if node < end:
                value = data[u64(node)]
                end, text_end, odd = _copy(pool, value, text, nodes, node, end, text_end, seen)
                bad, node = bad | odd, node + 1

        for column in range(columns if bad or end > len(kinds) else 0):
            kinds[column * count + row] = NULL
        if end > len(kinds):
            return row, used, written, end
        refused[row] = bad
        used, written = end, text_end  # the next text takes the place of what no node needs
    return count, used, written, used


@kernel
def _copy(
    tape: Array, place: int, text: Array, nodes: tuple[Array, ...], node: int,
    end: int, text_end: int, seen: Array,
) -> tuple[int, int, bool]:  # fmt: skip
    """Makes a node of one value. Returns where nodes and text now end, and whether to refuse it."""
    kinds, data, sizes = nodes
    tag, word, text_at = tape[u64(place)], tape[u64(place + 1)], np.int64(text.ctypes.data)
    kind, size, tag, odd = _KINDS[tag & 255], tag >> _TAG_BITS, tag & 255, False
    if kind & (INT | FLOAT):
        size = np.int64(tag == _UNSIGNED and word < 0)
    elif kind == TEXT:
        kind, word = TEXT if size else NULL, word - text_at
        text_end = max(text_end, word + size)
    elif kind & (LIST | MAP):
        children = 2 * size if kind == MAP else size
        flat, word, end = word == 16 * (children + 1), end, end + children
        if end <= len(kinds):
            if flat:
                for child in range(children):
                    data[u64(word + child)] = place + 2 + 2 * child
            else:
                place += 2
                for child in range(word, end):
                    data[u64(child)], place = place, _after(tape, place)
            odd = kind == MAP and _may_repeat(tape, text, text_at, data, word, end, seen)
    else:
        word, odd = np.int64(tag == _TRUE), tag == _RAW
    kinds[u64(node)], data[u64(node)], sizes[u64(node)] = kind, word, size
    return end, text_end, odd


@kernel
def _copy_floats(tape: Array, nodes: tuple[Array, ...], first: int, end: int) -> int:
    """As `_copy`, for as long as the nodes are floats, which a vector's are. Returns the next."""
    kinds, data, sizes = nodes
    for node in range(first, end):
        place = data[u64(node)]
        if tape[u64(place)] != _REAL:
            return node
        kinds[u64(node)], data[u64(node)], sizes[u64(node)] = FLOAT, tape[u64(place + 1)], 0
    return end


@kernel
def _after(tape: Array, place: int) -> Any:
    """Where the next value is, past any contents of this one."""
    nested = tape[u64(place)] & 6 == 6
    return place + (tape[u64(place + 1)] >> 3 if nested else 2)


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
def _index_keys(table: Array, key_text: Array, keys: Array) -> None:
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


@kernel
def _may_repeat(
    tape: Array, text: Array, text_at: Any, places: Array, first: int, end: int, seen: Array
) -> bool:
    """Whether two keys of a map have one digest. A slot of `seen` is taken if it has `first`."""
    if end - first > _KEY_SLOTS:
        return True
    for node in range(first, end, 2):
        key = places[u64(node)]
        digest = _digest(text, tape[u64(key + 1)] - text_at, tape[u64(key)] >> _TAG_BITS)
        slot = digest & (_KEY_SLOTS - 1)
        while seen[slot, 1] == first:
            if seen[slot, 0] == digest:
                return True
            slot = (slot + 1) & (_KEY_SLOTS - 1)
        seen[slot, 0], seen[slot, 1] = digest, first
    return False
