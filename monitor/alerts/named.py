"""State that kernels update, with a name for each quantity."""

from functools import cache
from typing import Any

import numpy as np

from monitor.core.columns import Array


@cache
def floats(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in names])


def plain(table: Array) -> Array:
    """A view with the quantities along a last axis, which NumPy copies and adds much faster."""
    return table[..., None].view(np.float64)


def copied(table: Array) -> Array:
    """NumPy would copy one quantity at a time."""
    return np.ndarray(table.shape, table.dtype, table.view(f"V{table.itemsize}").copy())


@cache
def in_lanes(record: np.dtype[Any], count: int) -> np.dtype[Any]:
    """In place of a last axis of `count` records, one in which each quantity has that axis."""
    return np.dtype([(name, np.float64, (count,)) for name in record.names or ()])


def to_lanes(table: Array) -> Array:
    """A copy, with the last axis in lanes."""
    turned = np.array(plain(table).swapaxes(-1, -2), order="C")
    return np.ndarray(table.shape[:-1], in_lanes(table.dtype, table.shape[-1]), turned)


def from_lanes(table: Array) -> Array:
    """A copy, with the lanes as a last axis."""
    names = table.dtype.names or ()
    records = np.empty(table[names[0]].shape, floats(*names))
    for name in names:
        records[name] = table[name]
    return records
