"""Converts between Python objects and columns, by way of MessagePack.

msgspec writes or reads a whole list in one call, and its bytes are simple enough for a kernel to
walk. That costs less than touching each object from Python, and keeps every value's type.
"""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from monitor.core.columns import Array
from monitor.decode.values import BOOL, CELL, FLOAT, INT, LIST, MAP, NULL, TEXT, Heap, Values
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.intrinsics import copy_bytes

_Convert = Callable[[Any], Any]
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode
_BIN32, _ARRAY32, _UINT64 = 0xC6, 0xDD, 0xCF
_UNPACKABLE = (OverflowError, UnicodeEncodeError, RecursionError)
_DEEPEST = 20_000  # past what msgspec will write
_NEWLINE = ord("\n")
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


def map_or(
    function: _Convert, items: Sequence[Any], errors: tuple[type[Exception], ...], instead: _Convert
) -> list[Any]:
    """`function` of each item, or `instead` where it fails, with no Python loop over the rest."""
    results: list[Any] = []
    pending = map(function, items)
    while len(results) < len(items):
        try:
            results.extend(pending)  # keeps what came before a failure
        except errors:
            results.append(instead(items[len(results)]))
    return results


def from_objects(documents: Sequence[Any]) -> Values:
    return from_object_chunks([documents])


def from_object_chunks(chunks: Iterable[Sequence[Any]]) -> Values:
    """The documents as one column. They hold JSON's types, and bytes for text of no type."""
    written, count = bytearray(), 0
    for documents in chunks:
        try:
            encoded = memoryview(_encode(documents))
            written += encoded[1 + _TAGS[encoded[0], 2] :]  # without the list's head
        except _UNPACKABLE:
            written += b"".join(map_or(_encode, documents, _UNPACKABLE, _encode_awkward))
        count += len(documents)
    packed = read_only(np.frombuffer(written, np.uint8))
    stack = np.empty((min(len(packed), _DEEPEST) + 1, 2), np.uint64)
    # A value takes at least a byte, and most take more. Huge arrays cost a page fault to touch.
    for most in (count + len(packed) // 4, count + len(packed)):
        kinds, data, sizes = (np.empty(most, dtype) for dtype in (np.uint8, np.int64, np.int64))
        if (used := _unpack(packed, count, kinds, data, sizes, stack)) <= most:
            break
    if used < 0:
        raise TypeError("a document is too deep, or holds a type that JSON does not have")
    heap = Heap(kinds[:used], data[:used], sizes[:used], packed)
    return Values(kinds[:count], data[:count], sizes[:count], heap)


def _encode_awkward(document: Any) -> bytes:
    try:
        return _encode(_packable(document))
    except RecursionError:
        return _encode(None)


def _packable(node: Any) -> Any:
    """Write as text what MessagePack cannot hold: integers past 64 bits, and lone surrogates."""
    if isinstance(node, str):
        return node if node.isascii() else node.encode(errors="backslashreplace").decode()
    if isinstance(node, int):
        return node if -(2**63) <= node < 2**64 else b"%d" % node
    if isinstance(node, msgspec.Struct):
        node = msgspec.to_builtins(node)
    if isinstance(node, dict):
        return {_packable(key): _packable(value) for key, value in node.items()}
    return [_packable(item) for item in node] if isinstance(node, list) else node


def to_objects(values: Values) -> list[Any]:
    """The column as Python objects. All text becomes `str`."""
    found: list[Any] = [None] * len(values)
    for kind in (BOOL, INT, FLOAT, TEXT, CELL, LIST, MAP):
        if values.seen & kind:
            rows = np.flatnonzero(values.are(kind))
            for row, each in zip(rows.tolist(), _objects_of_kind(values[rows]), strict=True):
                found[row] = each
    return found


def _objects_of_kind(values: Values) -> list[Any]:
    kind, sizes = values.seen, values.sizes.tolist()
    if kind == INT:
        pairs = zip(values.data.tolist(), sizes, strict=True)
        return [number + 2**64 * unsigned for number, unsigned in pairs]
    if kind == LIST:
        items = iter(to_objects(values.items()))
        return [list(islice(items, size)) for size in sizes]
    if kind == MAP:
        entries = zip(*map(to_objects, values.entries()), strict=True)
        return [{"" if k is None else k: v for k, v in islice(entries, size)} for size in sizes]
    if kind & (TEXT | CELL):
        return [text.decode(errors="backslashreplace") for text in to_bytes(values)]
    return list((values.data != 0 if kind == BOOL else values.data.view(np.float64)).tolist())


def csv_cells(text: bytes) -> list[list[bytes]]:
    """The lines of a small CSV text. Raises `ValueError` or `csv.Error`."""
    lines = csv.reader(io.StringIO(text.decode(), newline=""), skipinitialspace=True, strict=True)
    return [[cell.strip().encode() for cell in line] for line in lines if line]


def to_bytes(values: Values) -> list[bytes]:
    """The text of each value; empty for those that are not text."""
    sizes = values.lengths(TEXT | CELL)
    framed = np.empty(int(sizes.sum()) + _HEAD * (len(sizes) + 1), np.uint8)
    _frame(values.heap.text, values.data, sizes, True, framed)
    pieces: list[bytes] = _decode(framed.data)
    return pieces


def to_lines(values: Values) -> Array:
    """The text of each value and a newline, end to end."""
    sizes = values.lengths(TEXT | CELL)
    lines = np.empty(int(sizes.sum()) + len(sizes), np.uint8)
    _frame(values.heap.text, values.data, sizes, False, lines)
    return lines


@kernel
def _unpack(
    packed: Array, count: int, kinds: Array, data: Array, sizes: Array, stack: Array
) -> Any:
    """Fill in the nodes: `count` documents, and then the contents of each list and map in a row.

    Returns the number of nodes, and stops early if that is more than there is room for.
    """
    one = u64(1)
    at = node = depth = u64(0)  # the next byte, and the nodes that are being filled
    end = used = u64(count)
    while True:
        while node == end and depth:
            depth -= one
            node, end = stack[depth, 0], stack[depth, 1]
        if node == end:
            return np.int64(used)

        tag = packed[at]
        at += one
        kind, number, width = _TAGS[tag, 0], _TAGS[tag, 1], _TAGS[tag, 2]
        for _ in range(width):
            number = number << 8 | np.int64(packed[at])
            at += one

        here, node = node, node + one
        if kind & (TEXT | CELL):
            kinds[here], data[here], sizes[here] = kind if number else NULL, at, number
            at += u64(number)
        elif kind & (LIST | MAP) and depth < len(stack):
            kinds[here], data[here], sizes[here] = kind, used, number
            stack[depth, 0], stack[depth, 1] = node, end
            depth, node = depth + one, used
            end = used = used + u64(2 * number if kind == MAP else number)
            if used > len(kinds):
                return np.int64(used)
        elif kind & (NULL | BOOL | INT | FLOAT):
            kinds[here], data[here], sizes[here] = kind, number, tag == _UINT64 and number < 0
        else:
            return -1


@kernel
def _frame(text: Array, starts: Array, sizes: Array, as_list: bool, framed: Array) -> None:
    at = 0
    for row in range(-1 if as_list else 0, len(sizes)):  # a list's own head comes first
        size = len(sizes) if row < 0 else sizes[row]
        if as_list:
            framed[at] = _ARRAY32 if row < 0 else _BIN32
            for byte in range(1, _HEAD):
                framed[u64(at + byte)] = size >> 8 * (4 - byte) & 0xFF
            at += _HEAD
        if row >= 0:
            copy_bytes(framed, at, text, starts[row], size)
            at += size
        if not as_list:
            framed[at] = _NEWLINE
            at += 1
