"""Columns that only grow. A row, once written, never changes, so views of it can be handed out."""

import math
import mmap
from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import Array, Columns, Lists, concatenate
from monitor.core.records import OFFSETS, flatten, unflatten

_GROWTH, _MOST_GROWTH = 4, 64
_OWN_PAGES_BYTES = 1 << 20
# What a row holds in a column that it came without. Otherwise NaN, zero or an empty list.
_WHEN_ABSENT = {"weight": 1.0, "value": 0.0, "defaultable": True, "labelled": True}


def filler(name: str, like: Any, rows: int) -> Any:
    if isinstance(like, Lists):
        return Lists(np.zeros(rows + 1, np.int64), like.values[:0])
    return np.full(
        rows, _WHEN_ABSENT.get(name, np.nan if like.dtype.kind == "f" else 0), like.dtype
    )


def stack_filled(pieces: list[tuple[int, Columns]]) -> dict[str, Any]:
    """Join (row count, columns) pieces end to end, though they may have different columns."""
    every = {name: column for _, columns in pieces for name, column in columns.items()}
    return {
        name: concatenate(
            [c[name] if name in c else filler(name, like, rows) for rows, c in pieces]
        )
        for name, like in every.items()
    }


def zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """They cost no memory until written, where the allocator would clear pages used before."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < _OWN_PAGES_BYTES:
        return np.zeros(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


class Growing:
    """An array with room after its end. Room that is never written costs no memory."""

    def __init__(self, first: Array) -> None:
        self._room = first[:0].copy()
        self.array = self._room
        self.extend(first)

    def extend(self, more: Array, growth: float = _GROWTH) -> None:
        start, end = len(self.array), len(self.array) + len(more)
        if end > len(self._room):
            self._room = zeros((int(growth * end), *more.shape[1:]), self._room.dtype)
            self._room[:start] = self.array
        self._room[start:end] = more
        self.array = self._room[:end]


class GrowingTable:
    def __init__(self, expected_rows: int) -> None:
        self._expected_rows = expected_rows
        self._arrays: dict[str, Growing] = {}
        self._rows = 0
        self.columns: Mapping[str, Any] = {}

    def extend(self, rows: int, columns: Columns) -> None:
        new = {n: filler(n, c, self._rows) for n, c in columns.items() if n not in self.columns}
        if not self._rows:
            new = {name: column[:0] for name, column in columns.items()}
        self._arrays |= {key: Growing(array) for key, array in flatten(new).items()}
        absent = {n: filler(n, c, rows) for n, c in self.columns.items() if n not in columns}
        growth = min(max(2 * self._expected_rows / (self._rows + rows), _GROWTH), _MOST_GROWTH)
        for key, array in flatten({**absent, **columns}).items():
            target = self._arrays[key]
            more = array[1:] + target.array[-1] if key.startswith(OFFSETS) else array
            target.extend(more, growth)
        self._rows += rows
        self.columns = unflatten({key: grown.array for key, grown in self._arrays.items()})
