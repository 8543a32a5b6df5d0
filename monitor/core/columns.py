"""Columns: a NumPy array, or one of the few shapes here that an array cannot hold alone.

Each has a length and can be indexed by an array of row numbers, a mask or a slice. A column is
never modified after it has been passed to another stage.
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
UNDECIDED = "undecided"  # a column: the rows that have a score, but no threshold for their version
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
        return Categories(take(self.codes, rows), self.names)

    def places(self, names: Sequence[str]) -> Array:
        """Where each row's name is in `names`, or -1."""
        index = {name: place for place, name in enumerate(names)}
        return np.array([index.get(name, -1) for name in self.names], np.int64)[self.codes]


@dataclass(frozen=True, slots=True)
class Lists:
    """A list in each row: row `i` is `values[offsets[i]:offsets[i + 1]]`, and offsets[0] is 0."""

    offsets: Array
    values: Array

    @classmethod
    def from_lengths(cls, lengths: Array, values: Array) -> "Lists":
        return cls(offsets_of(lengths), values)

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
        from monitor.native.spans import take_spans  # here, since Numba is slow to import

        starts = np.array(self.offsets[:-1][rows])
        lengths = self.offsets[1:][rows] - starts
        return Lists.from_lengths(lengths, take_spans(self.values, starts, lengths))


@dataclass(frozen=True, slots=True)
class Probabilities:
    """A float64 matrix with a column for each class in `names`. A row with none is all NaN."""

    matrix: Array
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Rows) -> "Probabilities":
        return Probabilities(take(self.matrix, rows), self.names)

    @property
    def known(self) -> Array:
        """Which rows have scores."""
        return ~np.isnan(self.matrix[:, 0]) if len(self.names) else np.zeros(len(self), np.bool_)

    def dense(self, fill: float = 0.0) -> Array:
        return self.matrix

    def of(self, codes: Array, fill: float = 0.0) -> Array:
        """Each row's score for a class, by its place in `names` or -1. NaN if it has none."""
        scores = self.matrix[np.arange(len(codes)), codes]
        return np.where((codes < 0) & self.known, fill, scores)

    def sparse(self) -> "SparseProbabilities":
        known, width = self.known, len(self.names)
        codes = np.tile(np.arange(width, dtype=np.int32), np.count_nonzero(known))
        classes = ClassLists(Lists.from_lengths(known * width, codes), self.names)
        return SparseProbabilities(classes, self.matrix[known].reshape(-1))


@dataclass(frozen=True, slots=True)
class ClassLists:
    """Some classes in each row, none twice, as codes into `names`."""

    codes: Lists
    names: Sequence[str]

    @property
    def flat(self) -> Categories:
        """All the rows' classes, end to end."""
        return Categories(self.codes.values, self.names)

    @property
    def owners(self) -> Array:
        """The row of each class in `flat`."""
        return np.arange(len(self)).repeat(self.codes.lengths)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "ClassLists":
        return ClassLists(self.codes[rows], self.names)


@dataclass(frozen=True, slots=True)
class SparseProbabilities:
    """Scores for only some classes in each row. It has the methods of `Probabilities`.

    There `fill` is the score of a class that a row leaves out. A row that names none has no scores.
    """

    classes: ClassLists
    scores: Array  # float64, one for each class in `classes.flat`

    @property
    def names(self) -> Sequence[str]:
        return self.classes.names

    @property
    def known(self) -> Array:
        return self.classes.codes.lengths > 0

    @property
    def matrix(self) -> Array:
        return self.dense()

    def dense(self, fill: float = 0.0) -> Array:
        """Takes rows times `names` of memory, so it is for few classes."""
        matrix = np.where(self.known, fill, np.nan)[:, None].repeat(len(self.names), axis=1)
        matrix[self.classes.owners, self.classes.codes.values] = self.scores
        return matrix

    def of(self, codes: Array, fill: float = 0.0) -> Array:
        scores, owners = np.where(self.known, fill, np.nan), self.classes.owners
        found = np.flatnonzero(self.classes.codes.values == codes[owners])
        scores[owners[found]] = self.scores[found]
        return scores

    def sparse(self) -> "SparseProbabilities":
        return self

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Rows) -> "SparseProbabilities":
        scores = Lists(self.classes.codes.offsets, self.scores)[rows]
        return SparseProbabilities(self.classes[rows], scores.values)


# A column's name fixes its shape: see `monitor.core.events`.
Columns: TypeAlias = Mapping[str, Any]
_CONTENTS = {
    Categories: "codes",
    Lists: "values",
    Probabilities: "matrix",
    ClassLists: "codes",
    SparseProbabilities: "scores",
}


def select(columns: Columns, rows: Rows) -> dict[str, Any]:
    return {name: take(column, rows) for name, column in columns.items()}


def take(column: Any, rows: Rows) -> Any:
    if isinstance(column, np.ndarray) and isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
        return column.take(rows, axis=0)  # several times faster than indexing
    return column[rows]


def concatenate(pieces: Sequence[Any]) -> Any:
    """Concatenate pieces of one column. Probabilities must all have the same classes."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if isinstance(first, Categories):
        codes: dict[str, int] = {}
        recoded = []
        for piece in pieces:
            places = [codes.setdefault(name, len(codes)) for name in piece.names]
            same = places == list(range(len(places)))
            recoded.append(piece.codes if same else np.array(places, np.int32).take(piece.codes))
        return Categories(np.concatenate(recoded), tuple(codes))
    if isinstance(first, Lists):
        lengths = np.concatenate([piece.lengths for piece in pieces])
        return Lists.from_lengths(lengths, np.concatenate([piece.values for piece in pieces]))
    if isinstance(first, Probabilities):
        return Probabilities(np.concatenate([piece.matrix for piece in pieces]), first.names)
    if isinstance(first, ClassLists):
        flat = concatenate([piece.flat for piece in pieces])
        lengths = np.concatenate([piece.codes.lengths for piece in pieces])
        return ClassLists(Lists.from_lengths(lengths, flat.codes), flat.names)
    if isinstance(first, SparseProbabilities):
        classes = concatenate([piece.classes for piece in pieces])
        return SparseProbabilities(classes, np.concatenate([piece.scores for piece in pieces]))
    return np.concatenate(pieces)


def stack(pieces: Sequence[Columns]) -> dict[str, Any]:
    """Concatenate the rows of several sets of columns. They must have the same `layout`."""
    return {name: concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def size_of(columns: Columns) -> int:
    """The bytes that the values take. Names and offsets are not counted."""
    return sum(map(_size, columns.values()))


def _size(column: Any) -> int:
    if isinstance(column, np.ndarray):
        return column.nbytes
    return _size(getattr(column, _CONTENTS[type(column)]))


def layout(columns: Columns) -> object:
    """Equal for sets of columns that `stack` can join."""
    return {
        n: list(c.names) if isinstance(c, Probabilities) else type(c) for n, c in columns.items()
    }


def narrowed(integers: Array) -> Array:
    """The same numbers in the smallest type that holds them, if none is negative."""
    if not len(integers) or integers.min() < 0 or (most := int(integers.max())) >> 32:
        return integers
    return integers.astype(np.min_scalar_type(most))


def rows_by_code(codes: Array, count: int) -> list[Array]:
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
    ends = np.cumsum(np.bincount(codes, minlength=count)).tolist()
    return list(map(order.__getitem__, map(slice, [0, *ends], ends)))


def factorize(values: Array, tight: bool = False) -> tuple[Array, Array]:
    """Return (codes, distinct) with `distinct[codes] == values`, for one or more integers.

    `distinct` is sorted. Unless `tight`, it may include integers that are not in `values`.
    """
    from monitor.native.numbering import number

    if not len(values):
        raise ValueError("there is nothing to factorize")
    return number(values.astype(np.int64, copy=False), tight)


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def run_offsets(keys: Array) -> Array:
    """Where each run of equal keys starts, and where the last ends."""
    changes = np.ones(len(keys) + 1, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=changes[1:-1])
    return changes.nonzero()[0]


def spans(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for each start and length."""
    offsets = offsets_of(lengths)
    positions: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return positions
