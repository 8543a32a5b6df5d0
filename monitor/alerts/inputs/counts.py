"""Counts of keys by step and group. They merge exactly, in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, concatenate, factorize, offsets_of, run_offsets
from monitor.native.compiled import kernel, read_only

_FEW_KEYS = 1 << 14
_index = np.uint64  # spares a kernel the test for a negative index


class Rows(NamedTuple):
    """Rows in any order. A group is a place in `names`."""

    steps: Array
    groups: Array
    keys: Array
    counts: Array
    names: Sequence[str]


@dataclass(frozen=True, slots=True)
class StepCounts:
    """Step `steps[i]` has the rows from `offsets[i]` up to `offsets[i + 1]`.

    The rows of a group are together, with distinct and rising keys.
    """

    steps: Array
    offsets: Array
    groups: Array
    keys: Array
    counts: Array
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.keys)

    def between(self, first: int = -(2**62), end: int = 2**62) -> "StepCounts":
        """The steps from `first` up to `end`, sharing this one's memory."""
        low, high = self.steps.searchsorted((first, end)).tolist()
        if high - low == len(self.steps):
            return self
        rows = slice(self.offsets[low], self.offsets[high])
        offsets = self.offsets[low : high + 1] - rows.start
        columns = self.groups[rows], self.keys[rows], self.counts[rows]
        return StepCounts(self.steps[low:high], offsets, *columns, self.names)

    def where(self, kept: Array) -> "StepCounts":
        """The rows that a mask chooses."""
        if kept.all():
            return self
        lengths = np.add.reduceat(kept, self.offsets[:-1], dtype=np.int64)
        columns = self.groups[kept], self.keys[kept], self.counts[kept]
        steps, offsets = self.steps[lengths > 0], offsets_of(lengths[lengths > 0])
        return StepCounts(steps, offsets, *columns, self.names)

    def row_steps(self) -> Array:
        return np.repeat(self.steps, np.diff(self.offsets))

    def rows(self) -> Rows:
        return Rows(self.row_steps(), self.groups, self.keys, self.counts, self.names)

    def totals(self) -> Array:
        """The sum of each step's counts."""
        return np.add.reduceat(self.counts, self.offsets[:-1])

    def used_groups(self) -> list[int]:
        used: list[int] = np.flatnonzero(np.bincount(self.groups)).tolist()
        return used


class Histogram(NamedTuple):
    """Counts of distinct and rising keys, with no time."""

    keys: Array = np.zeros(0, np.int64)
    counts: Array = np.zeros(0)

    def plus(self, other: "Histogram", fade: float = 1.0) -> "Histogram":
        """This one's counts times `fade`, and the other's, whose keys may repeat."""
        keys = np.concatenate([self.keys, other.keys])
        # Keys come in sorted runs, and the stable sort is the quicker one while those are few.
        order = keys.argsort(kind="stable" if len(keys) < _FEW_KEYS else "quicksort")
        runs = run_offsets(keys := keys[order])
        counts = np.concatenate([self.counts * fade, other.counts])[order]
        keys, counts = keys[runs[:-1]], np.add.reduceat(counts, runs[:-1])
        kept = counts > 0.01
        return Histogram(keys[kept], counts[kept])


_NONE = np.zeros(0, np.int64)
EMPTY = StepCounts(_NONE, np.zeros(1, np.int64), _NONE, _NONE, _NONE, ())


def count(batches: Sequence[Rows]) -> StepCounts:
    """Add up equal rows, leaving out those that come to nothing."""
    names, renamed = _unify(batches)
    filled = [b._replace(groups=own) for b, own in zip(batches, renamed, strict=True) if len(own)]
    if not filled:
        return EMPTY
    columns = [tuple(read_only(np.asarray(c, np.int64)) for c in batch[:4]) for batch in filled]
    firsts, lasts, tops, leasts, mosts = zip(*(_extremes(*own) for own in columns), strict=True)
    first, last, top, least, most = min(firsts), max(lasts), max(tops), min(leasts), max(mosts)
    # A row is sorted as one word, which is many times quicker than finding an order.
    bits, amounts = [own.bit_length() for own in (len(names) - 1, top, most - least)], _NONE
    if (last - first).bit_length() + sum(bits) > 63:
        steps, groups, keys, counts = map(np.concatenate, zip(*columns, strict=True))
        # A count's rank takes fewer bits. Where counts are all different, its row does as well.
        scattered = first < last and most - least > 4 * len(counts)
        codes, amounts = (np.arange(len(counts)), counts) if scattered else factorize(counts)
        bits[2], least = (len(amounts) - 1).bit_length(), 0
        columns = [tuple(map(read_only, (steps, groups, keys, codes)))]
        if (last - first).bit_length() + sum(bits) > 63:
            early = steps <= (first + last) // 2
            halves = [
                count([Rows(steps[own], groups[own], keys[own], counts[own], names)])
                for own in (early, ~early)
            ]
            return _chain(halves, names)
    packed, widths, done = (
        np.empty(sum(len(own[0]) for own in columns), np.int64),
        np.array(bits),
        0,
    )
    for steps, groups, keys, codes in columns:
        _pack(steps, groups, keys, codes, first, least, widths, packed[done:])
        done += len(steps)
    packed.sort()
    groups, counts = np.empty_like(packed), np.empty_like(packed)
    found, offsets = np.empty((2, min(len(packed), last - first + 1) + 1), np.int64)
    size = _add_up(packed, amounts, least, widths, groups, counts, found, offsets)
    shrink(offsets[size], groups, packed, counts)
    return StepCounts(found[:size] + first, offsets[: size + 1], groups, packed, counts, names)


def shrink(size: int, *columns: Array) -> None:
    """Cut new arrays short. A slice would keep the rest of their memory."""
    for column in columns:
        column.resize(size, refcheck=False)


def extend(table: StepCounts, batches: Sequence[Rows]) -> StepCounts:
    """The table with more rows. Only the steps that they may touch are sorted again."""
    if not (batches := [batch for batch in batches if len(batch.steps)]):
        return table
    if not len(table):
        return count(batches)
    first = min(batch.steps.min() for batch in batches)
    end = max(batch.steps.max() for batch in batches) + 1
    touched = count([table.between(first, end).rows(), *batches])
    return _chain([table.between(end=first), touched, table.between(end)], table.names)


def _chain(pieces: Sequence[StepCounts], names: Sequence[str]) -> StepCounts:
    """Tables of successive steps as one. Groups in terms of `names` need no renaming."""
    pieces = [piece for piece in pieces if len(piece)] or [EMPTY]
    if len(pieces) == 1:
        return pieces[0]
    names, (_, *groups) = _unify([replace(EMPTY, names=names), *pieces])
    return StepCounts(
        concatenate([piece.steps for piece in pieces]),
        offsets_of(concatenate([np.diff(piece.offsets) for piece in pieces])),
        concatenate(groups),
        concatenate([piece.keys for piece in pieces]),
        concatenate([piece.counts for piece in pieces]),
        names,
    )


def _unify(batches: Sequence[Rows | StepCounts]) -> tuple[Sequence[str], list[Array]]:
    """One list of names, and each batch's groups in terms of it."""
    if all(batch.names == batches[0].names for batch in batches):
        return batches[0].names, [batch.groups for batch in batches]
    index: dict[str, int] = {}
    renamed = []
    for batch in batches:
        places = [index.setdefault(name, len(index)) for name in batch.names]
        same = places == list(range(len(places)))
        renamed.append(batch.groups if same else np.array(places).take(batch.groups))
    return list(index), renamed


@kernel
def _extremes(steps: Array, _: Array, keys: Array, counts: Array) -> tuple[int, int, int, int, int]:
    first, last, top, least, most = steps[0], steps[0], keys[0], counts[0], counts[0]
    for row in range(len(steps)):
        first, last, top = min(first, steps[row]), max(last, steps[row]), max(top, keys[row])
        least, most = min(least, counts[row]), max(most, counts[row])
    return first, last, top, least, most


@kernel
def _pack(
    steps: Array, groups: Array, keys: Array, codes: Array,
    first: int, least: int, bits: Array, packed: Array,
) -> None:  # fmt: skip
    group_bits, key_bits, code_bits = bits[0], bits[1], bits[2]
    for row in range(len(steps)):
        word = (steps[row] - first << group_bits | groups[row]) << key_bits | keys[row]
        packed[row] = word << code_bits | codes[row] - least


@kernel
def _add_up(
    packed: Array, amounts: Array, least: int, bits: Array,
    groups: Array, counts: Array, steps: Array, offsets: Array,
) -> int:  # fmt: skip
    """Turn sorted words into distinct keys in place, and return the number of steps.

    A word ends in the place of its count among `amounts` or, with none, in its excess over `least`.
    """
    group_bits, key_bits, code_bits = bits[0], bits[1], bits[2]
    step_count = rows = total = 0
    current = -1
    for row in range(len(packed)):
        code = packed[row] & ((1 << code_bits) - 1)
        total += amounts[_index(code)] if len(amounts) else code + least
        value = packed[row] >> code_bits
        # Ties cannot be predicted, so every row is written, and the next may overwrite it.
        tied = row + 1 < len(packed) and packed[_index(row + 1)] >> code_bits == value
        kept, step = (total != 0) & (not tied), value >> key_bits >> group_bits
        if (step != current) & kept:
            steps[step_count], offsets[step_count], current = step, rows, step
            step_count += 1
        packed[_index(rows)] = value & ((1 << key_bits) - 1)
        groups[_index(rows)] = value >> key_bits & ((1 << group_bits) - 1)
        counts[_index(rows)] = total
        rows, total = rows + kept, total * tied
    offsets[step_count] = rows
    return step_count
