"""A bounded sample of each step's rows, as counts, from which a regression's errors are estimated.

A row's rank is a hash of its id, time and version, so a prediction and its pair share it. A step
keeps the lowest ranks, which are the same however the rows were split between batches and shards.
A key is a rank and a column, and its count is the row's value in that column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Rows, StepCounts, no_groups
from monitor.core.columns import Array, factorize, offsets_of
from monitor.core.events import DRAW, VERSION, Changes
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.spans import take_spans

RANKS = 1 << 29
_COLUMN_BITS, _CODE_BITS = 6, 24
MOST_COLUMNS = (1 << _COLUMN_BITS) - 2  # the first two are the row's copies and more of its hash
_MOST_ROWS = 256
_SPARE = 1.5  # times as many are chosen, so that chance never leaves a step short
_MOST_TIMELESS = 8192  # a file without times is all one step


class Sampled(NamedTuple):
    steps: Array
    ids: Array  # the rank, and then more of the hash
    chances: Array  # that a row of its step was kept
    values: Array  # a row of codes for each

    @classmethod
    def of(cls, table: StepCounts, columns: int) -> "Sampled":
        most = _most(table.steps)
        size = min(len(table), int(most.sum())) + 1
        ids, values = np.empty(size, np.int64), np.empty((size, columns), np.int32)
        sizes, chances = np.zeros(len(most), np.int64), np.ones(len(most))
        found, counts, offsets = map(read_only, (table.keys, table.counts, table.offsets))
        size = _read_rows(found, counts, offsets, most, sizes, chances, ids, values)
        return cls(table.steps.repeat(sizes), ids[:size], chances.repeat(sizes), values[:size])

    @property
    def ranks(self) -> Array:
        """From 0 to 1."""
        return np.asarray((self.ids >> _CODE_BITS) / RANKS)


def choose(changes: Changes, steps: Array) -> tuple[Array, Array]:
    """The rows that `bounded` may keep, which are few of a busy step's, and their ids."""
    columns = changes.columns
    versions, ids = columns[VERSION], np.empty(len(steps), np.int64)
    times, draws, codes = map(read_only, (columns["predicted_at"], columns[DRAW], versions.codes))
    _identify(times, draws, codes, keys.hashes(versions), ids)
    places, distinct = factorize(steps)
    shares = _SPARE * _most(distinct) / np.bincount(places, minlength=len(distinct)).clip(1)
    rows = np.flatnonzero(ids >> _CODE_BITS < (RANKS * shares).take(places))
    return rows, ids[rows]


def as_rows(steps: Array, ids: Array, signs: Array, codes: Sequence[Array]) -> Rows:
    found, counts = np.empty((2, len(ids) * (len(codes) + 2)), np.int64)
    _write_rows(ids, signs.astype(np.int64), np.array(codes, np.int64), found, counts)
    return Rows(steps.repeat(len(codes) + 2), no_groups(len(found)), found, counts, [""])


def meet(ids: Array, others: Array) -> tuple[Array, Array]:
    """Where each id that both have first comes in each, in the order of `others`."""
    slots = np.zeros(2 << len(ids).bit_length(), np.int32)
    mine, theirs = np.empty((2, len(others)), np.int64)
    count = _meet(read_only(ids), read_only(others), slots, mine, theirs)
    return mine[:count], theirs[:count]


def bounded(table: StepCounts) -> StepCounts:
    if np.diff(table.offsets).max(initial=0) <= _MOST_ROWS:
        return table
    lengths = np.empty(len(table.steps), np.int64)
    _count_lowest(read_only(table.keys), read_only(table.offsets), _most(table.steps), lengths)
    if lengths.sum() == len(table):
        return table
    found, counts = (
        take_spans(column, table.offsets[:-1], lengths) for column in (table.keys, table.counts)
    )
    groups = no_groups(len(found))
    return StepCounts(table.steps, offsets_of(lengths), groups, found, counts, table.names)


def of_sizes(values: Array) -> Array:
    """Codes for numbers that are not negative, to one part in 65,000."""
    return keys.of_sizes(values, 16)


def sizes(codes: Array) -> Array:
    return keys.sizes(codes, 16)


def of_keys(found: Array) -> Array:
    """Shorter codes for a field's keys, in the same order."""
    return np.where(found < keys.ABSENT, found >> 18, (keys.ABSENT >> 18) + found - keys.ABSENT)


def _most(steps: Array) -> Array:
    return np.where(steps < 0, _MOST_TIMELESS, _MOST_ROWS)


@kernel
def _identify(times: Array, draws: Array, versions: Array, hashes: Array, ids: Array) -> None:
    for row in range(len(ids)):
        mixed = u64(times[row]) * u64(0x9E3779B97F4A7C15) + (u64(draws[row]) << u64(16))
        mixed += u64(hashes[u64(versions[row])])
        mixed = (mixed ^ mixed >> u64(31)) * u64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ mixed >> u64(31)) * u64(0x94D049BB133111EB)
        ids[row] = mixed >> u64(11)


@kernel
def _write_rows(ids: Array, signs: Array, codes: Array, found: Array, counts: Array) -> None:
    width = len(codes) + 2
    for row in range(len(ids)):
        at = row * width
        for column in range(width):
            found[at + column] = ids[row] >> _CODE_BITS << _COLUMN_BITS | column
        counts[at], counts[at + 1] = signs[row], signs[row] * (ids[row] & (1 << _CODE_BITS) - 1)
        for column in range(len(codes)):
            counts[at + 2 + column] = signs[row] * codes[column, row]


@kernel
def _row_end(found: Array, start: int, stop: int) -> int:
    """Where the keys that share the rank at `start` end."""
    end = start + 1
    while end < stop and not (found[u64(end)] ^ found[u64(start)]) >> _COLUMN_BITS:
        end += 1
    return end


@kernel
def _read_rows(
    found: Array, counts: Array, offsets: Array, most: Array,
    sizes: Array, chances: Array, ids: Array, values: Array,
) -> int:  # fmt: skip
    """The rows that have one copy. `sizes` and `chances` are by step. Returns their number."""
    row = 0
    for step in range(len(most)):
        start, stop = offsets[step], offsets[step + 1]
        for _ in range(most[step]):
            if start == stop:
                break
            end, copies = _row_end(found, start, stop), 0
            ids[row] = found[start] >> _COLUMN_BITS << _CODE_BITS
            for column in range(values.shape[1]):
                values[row, column] = 0
            for at in range(start, end):
                column = found[at] & (1 << _COLUMN_BITS) - 1
                if column == 0:
                    copies = counts[at]
                elif column == 1:
                    ids[row] |= counts[at]
                elif column - 2 < values.shape[1]:  # a step from an older config may have more
                    values[row, column - 2] = counts[at]
            sizes[step] += copies == 1
            row, start = row + (copies == 1), end
        if start < stop:  # a step that was cut has one row to spare, whose rank tells where
            chances[step] = (found[start] >> _COLUMN_BITS) / RANKS
    return row


@kernel
def _count_lowest(found: Array, offsets: Array, most: Array, lengths: Array) -> None:
    """The keys that each step has in its first `most` rows, and one row to spare."""
    for step in range(len(most)):
        end, stop = offsets[step], offsets[step + 1]
        for _ in range(most[step] + 1):
            if end == stop:
                break
            end = _row_end(found, end, stop)
        lengths[step] = end - offsets[step]


@kernel
def _slot(ids: Array, slots: Array, wanted: int) -> int:
    """The slot that has this id, or else an empty one. Ids are hashes already."""
    slot = wanted & len(slots) - 1
    while slots[slot] and ids[abs(slots[slot]) - 1] != wanted:
        slot = slot + 1 & len(slots) - 1
    return slot


@kernel
def _meet(ids: Array, others: Array, slots: Array, mine: Array, theirs: Array) -> int:
    """A slot has a place in `ids` plus one, which turns negative once it has been met."""
    for place in range(len(ids)):
        slot = _slot(ids, slots, ids[place])
        slots[slot] = slots[slot] or place + 1
    count = 0
    for place in range(len(others)):
        slot = _slot(ids, slots, others[place])
        if slots[slot] > 0:
            mine[count], theirs[count] = slots[slot] - 1, place
            slots[slot], count = -slots[slot], count + 1
    return count
