"""Counts of keys by step and group. Tallies merge exactly, in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.keys import FLAG_BITS, KEY_BITS
from monitor.core.columns import Array, concatenate, factorize, offsets_of, spans
from monitor.native.compiled import kernel

KEY_MASK = (1 << KEY_BITS) - 1


class Loose(NamedTuple):
    """Rows in any order. A cell is `group << KEY_BITS | key`, and a group indexes `names`."""

    steps: Array
    cells: Array
    counts: Array
    names: Sequence[str]


@dataclass(frozen=True, slots=True)
class StepTally:
    """Step `steps[i]` has `cells[offsets[i]:offsets[i + 1]]`, distinct and sorted in each group."""

    steps: Array
    offsets: Array
    cells: Array
    counts: Array
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def codes(self) -> Array:
        codes: Array = (self.cells & KEY_MASK) >> FLAG_BITS
        return codes

    def between(self, first: int, end: int) -> "StepTally":
        """The steps from `first` up to `end`, sharing this one's memory."""
        low, high = self.steps.searchsorted((first, end)).tolist()
        rows = slice(self.offsets[low], self.offsets[high])
        offsets = self.offsets[low : high + 1] - rows.start
        return StepTally(
            self.steps[low:high], offsets, self.cells[rows], self.counts[rows], self.names
        )

    def without(self, steps: Array) -> "StepTally":
        kept = ~np.isin(self.steps, steps)
        lengths = np.diff(self.offsets)[kept]
        rows = spans(self.offsets[:-1][kept], lengths)
        offsets = offsets_of(lengths)
        return StepTally(self.steps[kept], offsets, self.cells[rows], self.counts[rows], self.names)

    def positive(self) -> "StepTally":
        if self.counts.min(initial=0) == 0:
            return self
        return count([self.loose()._replace(counts=self.counts.clip(0))])

    def loose(self) -> Loose:
        steps = np.repeat(self.steps, np.diff(self.offsets))
        return Loose(steps, self.cells, self.counts, self.names)

    def runs(self) -> tuple[Array, Array, Array]:
        """The rows of each step and group: their bounds, the step's index and the group."""
        groups = self.cells >> KEY_BITS
        begins = np.ones(len(self) + 1, bool)
        np.not_equal(groups[1:], groups[:-1], out=begins[1:-1])
        begins[self.offsets] = True
        bounds = np.flatnonzero(begins)
        return bounds, np.searchsorted(self.offsets, bounds[:-1], "right") - 1, groups[bounds[:-1]]

    def histogram(self, rows: Array, cuts: Array, flags: int = 1) -> Array:
        """Counts by [step, row, bin, lowest flag]. `rows` places each group, or is -1 to skip it.

        Bin `i` holds the codes from `cuts[i - 1]` up to `cuts[i]`.
        """
        out = np.zeros((len(self.steps), rows.max(initial=0) + 1, len(cuts) + 1, flags))
        _histogram(self.offsets, self.cells, self.counts, rows, cuts.astype(np.int64), out)
        return out


_NONE = np.zeros(0, np.int64)
EMPTY = StepTally(_NONE, np.zeros(1, np.int64), _NONE, _NONE, ())
_FIRST, _END = -(2**62), 2**62


def count(batches: Sequence[Loose]) -> StepTally:
    """Add up equal rows, leaving out those that come to nothing."""
    names, renamed = _unify(batches)
    if not len(cells := concatenate(renamed)):
        return EMPTY
    steps = concatenate([batch.steps for batch in batches])
    counts = concatenate([batch.counts for batch in batches])
    first, last = int(steps.min()), int(steps.max())
    # A row is sorted as one word, which is many times quicker than finding an order.
    codes, amounts = factorize(counts)
    amounts = amounts.astype(np.int64)
    width, code_bits = KEY_BITS + len(names).bit_length(), (len(amounts) - 1).bit_length()
    if (last - first).bit_length() + width + code_bits > 63:
        early = steps <= (first + last) // 2
        halves = [Loose(steps[own], cells[own], counts[own], names) for own in (early, ~early)]
        return _chain([count([half]) for half in halves], names)
    packed = steps - first
    packed <<= width
    packed |= cells
    if code_bits:
        packed <<= code_bits
        packed |= codes
    packed.sort()
    counts = np.empty(len(packed), np.int64)
    found, offsets = np.empty((2, min(len(packed), last - first + 1) + 1), np.int64)
    step_count = _collapse(packed, amounts, code_bits, width, counts, found, offsets)
    rows = offsets[step_count]
    return StepTally(
        found[:step_count] + first, offsets[: step_count + 1], packed[:rows], counts[:rows], names
    )


def extend(tally: StepTally, batches: Sequence[Loose]) -> StepTally:
    """The tally with more rows. Only the steps that they may touch are sorted again."""
    if not (batches := [batch for batch in batches if len(batch.steps)]):
        return tally
    if not len(tally):
        return count(batches)
    first = min(batch.steps.min() for batch in batches)
    end = max(batch.steps.max() for batch in batches) + 1
    touched = count([tally.between(first, end).loose(), *batches])
    return _chain([tally.between(_FIRST, first), touched, tally.between(end, _END)], tally.names)


def split(tally: StepTally, end: int) -> tuple[StepTally, StepTally]:
    return tally.between(_FIRST, end), tally.between(end, _END)


def _chain(pieces: Sequence[StepTally], names: Sequence[str]) -> StepTally:
    """Tallies of successive steps as one. Cells in terms of `names` need no renaming."""
    pieces = [piece for piece in pieces if len(piece)] or [EMPTY]
    names, (_, *cells) = _unify([replace(EMPTY, names=names), *pieces])
    return StepTally(
        concatenate([piece.steps for piece in pieces]),
        offsets_of(concatenate([np.diff(piece.offsets) for piece in pieces])),
        concatenate(cells),
        concatenate([piece.counts for piece in pieces]),
        names,
    )


def _unify(batches: Sequence[Loose | StepTally]) -> tuple[Sequence[str], list[Array]]:
    """One list of names, and each batch's cells in terms of it."""
    if all(batch.names == batches[0].names for batch in batches):
        return batches[0].names, [batch.cells for batch in batches]
    index: dict[str, int] = {}
    renamed = []
    for batch in batches:
        moves = [index.setdefault(name, len(index)) - old for old, name in enumerate(batch.names)]
        cells = batch.cells
        if any(moves):
            cells = cells + (np.array(moves) << KEY_BITS)[cells >> KEY_BITS]
        renamed.append(cells)
    return list(index), renamed


@kernel
def _collapse(
    packed: Array, amounts: Array, code_bits: int, width: int,
    counts: Array, steps: Array, offsets: Array,
) -> int:  # fmt: skip
    """Turn sorted rows into distinct cells in place, and return the number of steps."""
    step_count = rows = total = 0
    for row in range(len(packed)):
        total += amounts[np.uint64(packed[row] & ((1 << code_bits) - 1))]
        value = packed[row] >> code_bits
        if row + 1 < len(packed) and packed[row + 1] >> code_bits == value:
            continue
        if total != 0:
            if step_count == 0 or steps[step_count - 1] != value >> width:
                steps[step_count] = value >> width
                offsets[step_count] = rows
                step_count += 1
            packed[rows] = value & ((1 << width) - 1)
            counts[rows] = total
            rows += 1
        total = 0
    offsets[step_count] = rows
    return step_count


@kernel
def _histogram(
    offsets: Array, cells: Array, counts: Array, rows: Array, cuts: Array, out: Array
) -> None:
    for step in range(len(offsets) - 1):
        group, place = -1, 0
        for index in range(offsets[step], offsets[step + 1]):
            cell = cells[index]
            if cell >> KEY_BITS != group:
                group, place = cell >> KEY_BITS, 0
            while place < len(cuts) and (cell & KEY_MASK) >> FLAG_BITS >= cuts[place]:
                place += 1
            if rows[group] >= 0:
                out[step, rows[group], place, cell & (out.shape[3] - 1)] += counts[index]
