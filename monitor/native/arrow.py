"""Copies text out of a column through Arrow's C stream interface, whose layout is a standard.

Polars has no public way to its bytes, and joining them takes five times as long.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from monitor.native.compiled import Array, kernel, read_only
from monitor.native.intrinsics import copy_bytes

_VIEWS = (b"vu", b"vz")  # of text, and of bytes
_INLINE = 12  # a view holds this much itself, and otherwise names a buffer and a place in it
_RELEASE = CFUNCTYPE(None, c_void_p)
_GET = CFUNCTYPE(c_int, c_void_p, c_void_p)


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        *((name, c_void_p) for name in ("name", "metadata")),
        *((name, c_int64) for name in ("flags", "n_children")),
        *((name, c_void_p) for name in ("children", "dictionary")),
        ("release", _RELEASE),
        ("private_data", c_void_p),
    )


class _Array(ctypes.Structure):
    _fields_ = (
        *(
            (name, c_int64)
            for name in ("length", "null_count", "offset", "n_buffers", "n_children")
        ),
        ("buffers", POINTER(c_void_p)),
        *((name, c_void_p) for name in ("children", "dictionary")),
        ("release", _RELEASE),
        ("private_data", c_void_p),
    )


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _GET), ("get_next", _GET))


_pointer_in = ctypes.PYFUNCTYPE(POINTER(_Stream), ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def texts_of(column: Any) -> tuple[Array, Array, Array]:
    """The bytes, starts and sizes of a Polars text column that has one chunk and no nulls."""
    capsule, schema, array = column.__arrow_c_stream__(), _Schema(), _Array()
    stream = _pointer_in(capsule, b"arrow_array_stream")
    try:
        stream[0].get_schema(stream, ctypes.byref(schema))
        stream[0].get_next(stream, ctypes.byref(array))
        if schema.format not in _VIEWS or array.length != len(column):
            raise TypeError("expected one Arrow array of views")
        # The buffers are a mask, the views, those that views point into, and the sizes of these.
        first, *others = (address or 0 for address in array.buffers[1 : array.n_buffers - 1])
        memory = (ctypes.c_uint8 * (16 * array.length)).from_address(first + 16 * array.offset)
        views = read_only(np.frombuffer(memory, np.uint8))
        words = views.view(np.int32).reshape(-1, 4)
        starts, sizes = np.empty((2, len(words)), np.int64)
        buffers = np.array(others, np.int64) - views.ctypes.data
        # Room for short texts is only touched if it is used, and spares them a pass to measure.
        text = np.empty(_INLINE * (len(words) + 1), np.uint8)
        done, end = _gather(views, words, buffers, 0, 0, starts, sizes, text)
        if done < len(words):
            text.resize(end + words[done:, 0].sum(dtype=np.int64) + _INLINE, refcheck=False)
            _, end = _gather(views, words, buffers, done, end, starts, sizes, text)
        return text[: end + _INLINE], starts, sizes
    finally:
        for held in (schema, array):
            if held.release:
                held.release(ctypes.byref(held))


@kernel
def _gather(
    views: Array, words: Array, buffers: Array, first: int, end: int,
    starts: Array, sizes: Array, text: Array,
) -> tuple[int, int]:  # fmt: skip
    """Add rows to the text from `end` on, while they fit. Gives the next row, and the new end.

    `buffers` has how far each is in memory from `views`.
    """
    for row in range(first, len(words)):
        size = words[row, 0]
        if end + size + _INLINE > len(text):
            return row, end
        if size <= _INLINE:  # a copy of fixed size is quicker, and the next overwrites it
            copy_bytes(text, end, views, 16 * row + 4, _INLINE)
        else:
            copy_bytes(text, end, views, buffers[words[row, 2]] + words[row, 3], size)
        starts[row], sizes[row] = end, size
        end += size
    return len(words), end
