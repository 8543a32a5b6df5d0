"""A bounded sample of each step's rows, as counts, from which a regression's errors are estimated.

A row's rank is a hash of its id, time and version, so a prediction and its pair share it. A step
keeps the lowest ranks, which are the same however the rows were split between batches and shards.
A key is a rank and a column, and its count is the row's value in that column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import EMPTY, Rows, StepCounts, count, no_groups, shrink
from monitor.core.columns import Array, factorize
from monitor.core.events import DRAW, VERSION, Changes
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.numbering import slot_of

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


class Chosen(NamedTuple):
    """Rows on their way into a table."""

    steps: Array
    ranks: Array
    values: Array  # by row and column

    @classmethod
    def of(cls, steps: Array, ids: Array, signs: Array, codes: Sequence[Array]) -> "Chosen":
        values = np.empty((len(ids), len(codes) + 2), np.int32)
        for column, own in enumerate([1, ids & (1 << _CODE_BITS) - 1, *codes]):
            values[:, column] = own * signs
        return cls(steps, ids >> _CODE_BITS, values)


_NOTHING = Chosen(EMPTY.steps, EMPTY.keys, np.zeros((0, 0), np.int32))


def choose(changes: Changes, steps: Array) -> tuple[Array, Array]:
    """The rows that `extended` may keep, which are few of a busy step's, and their ids."""
    columns = changes.columns
    versions, ids = columns[VERSION], np.empty(len(steps), np.int64)
    times, draws, codes = map(read_only, (columns["predicted_at"], columns[DRAW], versions.codes))
    _identify(times, draws, codes, keys.hashes(versions), ids)
    places, distinct = factorize(steps)
    shares = _SPARE * _most(distinct) / np.bincount(places, minlength=len(distinct)).clip(1)
    rows = np.flatnonzero(ids >> _CODE_BITS < (RANKS * shares).take(places))
    return rows, ids[rows]


def meet(ids: Array, others: Array) -> tuple[Array, Array]:
    """Where each id that both have first comes in each, in the order of `others`."""
    slots, met = np.zeros(2 << len(ids).bit_length(), np.int32), np.zeros(len(ids), np.bool_)
    mine, theirs = np.empty((2, len(others)), np.int64)
    size = _meet(read_only(ids), read_only(others), slots, met, mine, theirs)
    return mine[:size], theirs[:size]


def extended(table: StepCounts, batches: Sequence[Chosen] = ()) -> StepCounts:
    """The table with these rows added, and each step cut to its lowest ranks.

    Rows are put in order whole, which is far less work than sorting a key for each column.
    """
    steps, ranks, values = map(np.concatenate, zip(*batches or [_NOTHING], strict=True))
    bits = len(ranks).bit_length()
    placed = ranks << bits | np.arange(len(ranks))
    order = count([Rows(steps, no_groups(len(steps)), placed, np.ones_like(placed), [""])])
    steps = np.union1d(table.steps, order.steps)
    olds, news = (np.append(t.offsets[t.steps.searchsorted(steps)], len(t)) for t in (table, order))
    most = _most(steps) + 1  # the row to spare tells where a step was cut
    room = len(table) + values.shape[1] * np.minimum(np.diff(news), most).sum()
    found, counts = (np.empty(room, np.int64) for _ in range(2))
    offsets, sums = np.zeros_like(olds), np.zeros(1 << _COLUMN_BITS, np.int64)
    _merge_rows(
        olds, read_only(table.keys), read_only(table.counts), news, read_only(order.keys), bits,
        values, most, sums, offsets, found, counts,
    )  # fmt: skip
    shrink(offsets[-1], found, counts)
    filled = np.diff(offsets) > 0
    offsets = offsets[np.append(True, filled)]
    return StepCounts(steps[filled], offsets, no_groups(len(found)), found, counts, [""])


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
def _merge_rows(
    olds: Array, old_keys: Array, old_counts: Array, news: Array, order: Array, bits: int,
    values: Array, most: Array, sums: Array, offsets: Array, found: Array, counts: Array,
) -> None:  # fmt: skip
    """`olds` and `news` are each step's offsets. `order` has a rank, and then `bits` of its row."""
    size = 0
    for step in range(len(most)):
        old, old_end, new, new_end = olds[step], olds[step + 1], news[step], news[step + 1]
        rows = 0
        while rows < most[step] and (old < old_end or new < new_end):
            rank = old_keys[u64(old)] >> _COLUMN_BITS if old < old_end else RANKS
            rank, width = min(rank, order[u64(new)] >> bits if new < new_end else RANKS), 0
            while old < old_end and old_keys[u64(old)] >> _COLUMN_BITS == rank:
                column = old_keys[u64(old)] & (1 << _COLUMN_BITS) - 1
                sums[u64(column)], width, old = old_counts[u64(old)], column + 1, old + 1
            while new < new_end and order[u64(new)] >> bits == rank:
                for column in range(values.shape[1]):
                    sums[column] += values[u64(order[u64(new)] & (1 << bits) - 1), column]
                width, new = max(width, values.shape[1]), new + 1
            before = size
            for column in range(width):
                if sums[column]:
                    found[u64(size)], counts[u64(size)] = (
                        rank << _COLUMN_BITS | column,
                        sums[column],
                    )
                    sums[column], size = 0, size + 1
            rows += size > before
        offsets[step + 1] = size


@kernel
def _meet(ids: Array, others: Array, slots: Array, met: Array, mine: Array, theirs: Array) -> int:
    for place in range(len(ids)):
        slot = slot_of(ids[place], slots, ids)
        slots[slot] = slots[slot] or place + 1
    size = 0
    for place in range(len(others)):
        own = slots[slot_of(others[place], slots, ids)] - 1
        if own >= 0 and not met[own]:
            mine[size], theirs[size] = own, place
            met[own], size = True, size + 1
    return size
