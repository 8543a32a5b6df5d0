"""Columns: a NumPy array, or one of three shapes that an array cannot hold alone.

Each has a length and is indexed by an array of row numbers, a mask or a slice. None is changed
once it has been handed on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Array | slice

MISSING = "__missing__"
OTHER = "__other__"
LARGEST = 1e30  # no number in a column is further from zero


@dataclass(frozen=True, slots=True)
class Categories:
    """Text as codes into `names`, which are distinct and need not all be used."""

    codes: Array
    names: Sequence[str]

    @classmethod
    def constant(cls, name: str, rows: int) -> "Categories":
        return cls(np.zeros(rows, np.int32), (name,))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Categories":
        return Categories(self.codes[rows], self.names)


@dataclass(frozen=True, slots=True)
class Lists:
    """A list in each row: row `i` is `values[offsets[i]:offsets[i + 1]]`, and offsets[0] is 0."""

    offsets: Array
    values: Array

    @classmethod
    def from_lengths(cls, lengths: Array, values: Array) -> "Lists":
        return cls(offsets_of(lengths), values)

    @classmethod
    def concatenate(cls, pieces: Sequence["Lists"]) -> "Lists":
        lengths = np.concatenate([piece.lengths for piece in pieces])
        return cls.from_lengths(lengths, np.concatenate([piece.values for piece in pieces]))

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Rows) -> "Lists":
        if isinstance(rows, slice) and rows.step is None:  # a view, as for an array
            first, end, _ = rows.indices(len(self))
            offsets = self.offsets[first : max(first, end) + 1]
            return Lists(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])
        starts = self.offsets[:-1][rows]
        lengths = self.offsets[1:][rows] - starts
        return Lists.from_lengths(lengths, self.values[spans(starts, lengths)])


@dataclass(frozen=True, slots=True)
class Probabilities:
    """A float64 matrix with a column for each class in `names`. A row with none is all NaN."""

    matrix: Array
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Rows) -> "Probabilities":
        return Probabilities(self.matrix[rows], self.names)


# A column's name fixes its shape: see `monitor.core.events`.
Columns: TypeAlias = Mapping[str, Any]


def select(columns: Columns, rows: Rows) -> dict[str, Any]:
    return {name: take(column, rows) for name, column in columns.items()}


def take(column: Any, rows: Rows) -> Any:
    if isinstance(column, np.ndarray) and isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
        return column.take(rows, axis=0)  # several times faster than indexing
    return column[rows]


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, end to end."""
    offsets = offsets_of(lengths)
    positions: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return positions
