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
        text = np.empty(_measure(words, starts, sizes) + _INLINE, np.uint8)
        _gather(views, words, np.array(others, np.int64) - views.ctypes.data, starts, text)
        return text, starts, sizes
    finally:
        for held in (schema, array):
            if held.release:
                held.release(ctypes.byref(held))


@kernel
def _measure(words: Array, starts: Array, sizes: Array) -> int:
    end = 0
    for row in range(len(words)):
        starts[row], sizes[row] = end, words[row, 0]
        end += words[row, 0]
    return end


@kernel
def _gather(views: Array, words: Array, buffers: Array, starts: Array, text: Array) -> None:
    """`buffers` has how far each is in memory from `views`."""
    for row in range(len(words)):
        if words[row, 0] <= _INLINE:  # a copy of fixed size is quicker, and the next overwrites it
            copy_bytes(text, starts[row], views, 16 * row + 4, _INLINE)
        else:
            copy_bytes(
                text, starts[row], views, buffers[words[row, 2]] + words[row, 3], words[row, 0]
            )
