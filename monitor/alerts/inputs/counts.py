"""Counts of keys by step and group. They merge exactly, in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, concatenate, factorize, offsets_of, run_offsets
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.numbering import occurring

_FEW_KEYS = 1 << 14
_ROWS_A_BUNCH = 128
_TYPES = np.int64, np.int32, np.int64, np.int64  # of the columns of `Rows`, as kernels take them
_ZERO = bytes(8)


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

    def copy(self) -> "StepCounts":
        """One that keeps no larger table's memory in use."""
        groups = self.groups.copy() if len(self.names) > 1 else no_groups(len(self))
        columns = groups, self.keys.copy(), self.counts.copy()
        return StepCounts(self.steps, self.offsets, *columns, self.names)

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
        used: list[int] = np.flatnonzero(occurring(self.groups, len(self.names))).tolist()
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
    columns = [
        tuple(map(_for_kernels, (batch.steps, groups, batch.keys, batch.counts), _TYPES))
        for batch, groups in zip(batches, renamed, strict=True)
        if len(groups)
    ]
    if not columns:
        return EMPTY
    firsts, lasts, tops, leasts, mosts = zip(*(_extremes(*own) for own in columns), strict=True)
    first, last, top, least, most = min(firsts), max(lasts), max(tops), min(leasts), max(mosts)
    size = sum(len(own[0]) for own in columns)
    # Sorting each step apart is twice as quick, where steps are large enough to pay for a call.
    bunches = last - first + 1 if size >= _ROWS_A_BUNCH * (last - first + 1) else 1
    step_bits = 0 if bunches > 1 else (last - first).bit_length()
    # A row is sorted as one word, which is many times quicker than finding an order.
    bits, amounts = [own.bit_length() for own in (len(names) - 1, top, most - least)], _NONE
    if step_bits + sum(bits) > 63:
        steps, groups, keys, counts = map(np.concatenate, zip(*columns, strict=True))
        # A count's rank takes fewer bits. Where counts are all different, its row does as well.
        scattered = first < last and most - least > 4 * len(counts)
        codes, amounts = (np.arange(len(counts)), counts) if scattered else factorize(counts)
        bits[2], least = (len(amounts) - 1).bit_length(), 0
        columns = [tuple(map(read_only, (steps, groups, keys, codes)))]
        if step_bits + sum(bits) > 63:
            early = steps <= (first + last) // 2
            halves = [
                count([Rows(steps[own], groups[own], keys[own], counts[own], names)])
                for own in (early, ~early)
            ]
            return _chain(halves, names)
    packed, widths, ends = np.empty(size, np.int64), np.array(bits), np.zeros(bunches + 2, np.int64)
    for own in columns if bunches > 1 else ():
        _count_steps(own[0], first, ends[2:])
    ends.cumsum(out=ends)
    for steps, groups, keys, codes in columns:  # each bunch's start moves on to its end
        _pack(steps, groups, keys, codes, first, least, widths, ends[1:-1], packed)
    for start, end in pairwise(ends[:-1].tolist()):
        packed[start:end].sort()
    groups, counts = np.empty(len(packed) if bits[0] else 0, np.int64), np.empty_like(packed)
    found, offsets = np.empty((2, min(len(packed), last - first + 1) + 1), np.int64)
    size = _add_up(packed, ends[:-1], amounts, least, widths, groups, counts, found, offsets)
    shrink(offsets[size], packed, counts, *[groups] * bool(bits[0]))
    groups = groups if bits[0] else no_groups(len(packed))
    return StepCounts(found[:size] + first, offsets[: size + 1], groups, packed, counts, names)


def tally(places: Array, steps: Array, codes: Array, keys: Array, counts: Array) -> Rows:
    """The total of the rows that have `steps[places[i]]` and `keys[codes[i]]`, with no group."""
    totals = np.zeros((len(steps), len(keys)), np.int64)
    _tally(read_only(places), read_only(codes), read_only(counts), totals)
    places, codes = totals.nonzero()
    return Rows(steps[places], no_groups(len(codes)), keys[codes], totals[places, codes], [""])


def no_groups(rows: int) -> Array:
    """Zeros that take no memory, for a table with one group."""
    return np.ndarray(rows, np.int64, _ZERO, strides=(0,))


def shrink(size: int, *columns: Array) -> None:
    """Cut new arrays short. A slice would keep the rest of their memory."""
    for column in columns:
        column.resize(size, refcheck=False)


def extend(table: StepCounts, batches: Sequence[Rows]) -> StepCounts:
    """The table with more rows. Only the steps that they may touch are sorted again."""
    if not (batches := [batch for batch in batches if len(batch.steps)]):
        return table
    if len(table) * 8 <= sum(len(batch.steps) for batch in batches):  # spares a copy of the result
        return count([table.rows(), *batches] if len(table) else batches)
    first = min(batch.steps.min() for batch in batches)
    end = max(batch.steps.max() for batch in batches) + 1
    touched = count([table.between(first, end).rows(), *batches])
    return _chain([table.between(end=first), touched, table.between(end)], table.names)


def _for_kernels(column: Array, kind: type) -> Array:
    """Many fields share most of their columns, which then come ready."""
    flags = (column := np.asarray(column, kind)).flags
    return read_only(column) if flags.writeable or not flags.c_contiguous else column


def _chain(pieces: Sequence[StepCounts], names: Sequence[str]) -> StepCounts:
    """Tables of successive steps as one. Groups in terms of `names` need no renaming."""
    pieces = [piece for piece in pieces if len(piece)] or [EMPTY]
    if len(pieces) == 1:
        return pieces[0]
    names, (_, *groups) = _unify([replace(EMPTY, names=names), *pieces])
    return StepCounts(
        concatenate([piece.steps for piece in pieces]),
        offsets_of(concatenate([np.diff(piece.offsets) for piece in pieces])),
        concatenate(groups) if len(names) > 1 else no_groups(sum(map(len, groups))),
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
def _tally(places: Array, codes: Array, counts: Array, totals: Array) -> None:
    for row in range(len(places)):
        totals[u64(places[row]), u64(codes[row])] += counts[row]


@kernel
def _count_steps(steps: Array, first: int, sizes: Array) -> None:
    for row in range(len(steps)):
        sizes[u64(steps[row] - first)] += 1


@kernel
def _pack(
    steps: Array, groups: Array, keys: Array, codes: Array,
    first: int, least: int, bits: Array, places: Array, packed: Array,
) -> None:  # fmt: skip
    """Put each row at its step's place. If there is only one place, its word has the step."""
    group_bits, key_bits, code_bits, done = bits[0], bits[1], bits[2], places[0]
    for row in range(len(steps)):
        word = (np.int64(groups[row]) << key_bits | keys[row]) << code_bits | codes[row] - least
        step = steps[row] - first
        if len(places) > 1:
            packed[u64(places[u64(step)])] = word
            places[u64(step)] += 1
        else:
            packed[u64(done + row)] = step << group_bits << key_bits << code_bits | word
    if len(places) == 1:
        places[0] += len(steps)


@kernel
def _add_up(
    packed: Array, bunches: Array, amounts: Array, least: int, bits: Array,
    groups: Array, counts: Array, steps: Array, offsets: Array,
) -> int:  # fmt: skip
    """Turn sorted words into distinct keys in place, and return the number of steps.

    A word ends in the place of its count among `amounts` or, with none, in its excess over `least`.
    """
    group_bits, key_bits, code_bits = bits[0], bits[1], bits[2]
    step_count = rows = total = 0
    for bunch in range(len(bunches) - 1):
        current, end = -1, bunches[bunch + 1]
        for row in range(bunches[bunch], end):
            word = packed[u64(row)]
            code, value = word & (1 << code_bits) - 1, word >> code_bits
            total += amounts[u64(code)] if len(amounts) else code + least
            # Ties cannot be predicted, so every row is written, and the next may overwrite it.
            tied = row + 1 < end and packed[u64(row + 1)] >> code_bits == value
            kept, step = (total != 0) & (not tied), value >> key_bits >> group_bits
            if (step != current) & kept:
                steps[step_count], offsets[step_count], current = bunch + step, rows, step
                step_count += 1
            packed[u64(rows)], counts[u64(rows)] = value & (1 << key_bits) - 1, total
            if group_bits:
                groups[u64(rows)] = value >> key_bits & (1 << group_bits) - 1
            rows, total = rows + kept, total * tied
    offsets[step_count] = rows
    return step_count
