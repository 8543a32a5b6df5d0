"""Between Python objects and columns, by way of MessagePack.

msgspec writes or reads a whole list in one call, and its bytes are simple enough for a kernel to
walk. That costs less than touching each object from Python, and keeps every value's type.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.core.columns import Array
from monitor.core.compiled import kernel
from monitor.decode.values import (
    BOOL,
    CELL,
    FLOAT,
    INT,
    LIST,
    MAP,
    NULL,
    STRING,
    TEXT,
    Heap,
    Values,
)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode
_BIN32, _ARRAY32, _UINT64 = 0xC6, 0xDD, 0xCF
_HEAD = 5  # bytes before the contents of a bin32 or an array32


def _tag_table() -> Array:
    """For each tag: the kind, the bits of its number so far, and how many bytes of it follow."""
    table = np.zeros((256, 3), np.int64)
    for first, count, kind in ((0, 128, INT), (0x80, 16, MAP), (0x90, 16, LIST), (0xA0, 32, TEXT)):
        table[first : first + count] = [(kind, number, 0) for number in range(count)]
    table[0xE0:] = [(INT, number, 0) for number in range(-32, 0)]
    table[[0xC0, 0xC2, 0xC3, 0xCB]] = (NULL, 0, 0), (BOOL, 0, 0), (BOOL, 1, 0), (FLOAT, 0, 8)
    for first, kind, fill, widths in (
        (0xC4, CELL, 0, (1, 2, 4)),
        (0xCC, INT, 0, (1, 2, 4, 8)),
        (0xD0, INT, -1, (1, 2, 4, 8)),  # written for negative numbers only
        (0xD9, TEXT, 0, (1, 2, 4)),
        (0xDC, LIST, 0, (2, 4)),
        (0xDE, MAP, 0, (2, 4)),
    ):
        table[first : first + len(widths)] = [(kind, fill, width) for width in widths]
    return table


_TAGS = _tag_table()


def pack(documents: Sequence[Any]) -> Values:
    return pack_chunks([documents])


def pack_chunks(chunks: Iterable[Sequence[Any]]) -> Values:
    """The documents as one column. They hold JSON's types, and bytes for text of no type."""
    pieces: list[bytes | memoryview] = []
    count = 0
    for documents in chunks:
        try:
            encoded = _encode(documents)
            pieces.append(
                memoryview(encoded)[1 + _TAGS[encoded[0], 2] :]
            )  # without the list's head
        except (OverflowError, UnicodeEncodeError):
            pieces.extend(map(_encode_awkward, documents))
        count += len(documents)
    packed = np.frombuffer(b"".join(pieces), np.uint8)
    most = len(packed)  # a value takes at least a byte; pages that stay unused cost nothing
    nodes = np.empty(most, np.uint8), np.empty(most, np.int64), np.empty(most, np.int64)
    used = _unpack(packed, count, *nodes, np.empty((most, 2), np.int64))
    if used < 0:
        raise TypeError("a document holds a type that JSON does not have")
    kinds, data, sizes = (array[:used] for array in nodes)
    return Values(kinds[:count], data[:count], sizes[:count], Heap(kinds, data, sizes, packed))


def _encode_awkward(document: Any) -> bytes:
    try:
        return _encode(document)
    except (OverflowError, UnicodeEncodeError):
        return _encode(_packable(document))


def _packable(node: Any) -> Any:
    """Spell out what MessagePack cannot hold: integers past 64 bits, and lone surrogates."""
    if isinstance(node, str):
        return node if node.isascii() else node.encode(errors="backslashreplace").decode()
    if isinstance(node, int):
        return node if -(2**63) <= node < 2**64 else b"%d" % node
    if isinstance(node, msgspec.Struct):
        node = msgspec.to_builtins(node)
    if isinstance(node, dict):
        return {_packable(key): _packable(value) for key, value in node.items()}
    return [_packable(item) for item in node] if isinstance(node, list) else node


def to_bytes(values: Values) -> list[bytes]:
    """The text of each value; empty for those that are not text."""
    sizes = values.lengths(STRING)
    framed = np.empty(int(sizes.sum()) + _HEAD * (len(sizes) + 1), np.uint8)
    _frame(values.heap.text, values.data, sizes, framed)
    pieces: list[bytes] = _decode(framed.data)
    return pieces


@kernel
def _unpack(
    packed: Array, count: int, kinds: Array, data: Array, sizes: Array, stack: Array
) -> Any:
    """Fill the first `count` nodes, and after them the contents of each list and map in a row."""
    one = np.uint64(1)
    at = node = np.uint64(0)
    end = used = np.uint64(count)
    depth = 0
    while True:
        while node == end:
            if depth == 0:
                return np.int64(used)
            depth -= 1
            node, end = np.uint64(stack[depth, 0]), np.uint64(stack[depth, 1])
        tag = packed[at]
        at += one
        kind, number, width = _TAGS[tag, 0], _TAGS[tag, 1], _TAGS[tag, 2]
        for _ in range(width):
            number = number << 8 | np.int64(packed[at])
            at += one
        if kind & STRING:
            kinds[node], data[node], sizes[node] = kind if number else NULL, at, number
            at += np.uint64(number)
            node += one
        elif kind & (LIST | MAP):
            kinds[node], data[node], sizes[node] = kind, used, number
            stack[depth, 0], stack[depth, 1] = node + one, end
            depth += 1
            node = used
            end = used = used + np.uint64(2 * number if kind == MAP else number)
        elif kind:
            kinds[node], data[node], sizes[node] = kind, number, tag == _UINT64 and number < 0
            node += one
        else:
            return -1


@kernel
def _frame(text: Array, starts: Array, sizes: Array, framed: Array) -> None:
    at = 0
    for row in range(-1, len(sizes)):  # the list's own head comes first
        size = len(sizes) if row < 0 else sizes[row]
        framed[at] = _ARRAY32 if row < 0 else _BIN32
        for byte in range(1, _HEAD):
            framed[np.uint64(at + byte)] = size >> 8 * (4 - byte) & 0xFF
        at += _HEAD
        if row >= 0:
            start = starts[row]
            for byte in range(size):
                framed[np.uint64(at + byte)] = text[np.uint64(start + byte)]
            at += size
