"""Gathers spans of an array, one `memcpy` each."""

import numpy as np

from monitor.native.compiled import Array, kernel, read_only
from monitor.native.intrinsics import copy_bytes


def take_spans(values: Array, starts: Array, lengths: Array) -> Array:
    """Each `values[start : start + length]`, end to end. Bounds are not checked."""
    taken, source = np.empty(lengths.sum(), values.dtype), read_only(values).view(np.uint8)
    _copy_spans(source, starts, lengths, values.itemsize, taken.view(np.uint8))
    return taken


@kernel
def _copy_spans(source: Array, starts: Array, lengths: Array, width: int, target: Array) -> None:
    at = 0
    for row in range(len(starts)):
        copy_bytes(target, at, source, starts[row] * width, lengths[row] * width)
        at += lengths[row] * width
