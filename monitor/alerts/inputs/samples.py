"""A bounded sample of each step's rows, as counts, from which a regression's errors are estimated.

A row's rank is a hash of its id, time and version, so a prediction and its pair share it. A step
keeps the lowest ranks, which are the same however the rows were split between batches and shards.
A key is a rank and a column, and its count is the row's value in that column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Rows, StepCounts
from monitor.core.columns import Array, factorize
from monitor.core.events import DRAW, VERSION, Changes
from monitor.native.compiled import kernel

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
        starts, places = _rows(table)
        values = np.zeros((len(starts), columns + 2), np.int32)
        _spread(table.keys, table.counts, starts, values)
        steps = table.steps.repeat(np.diff(starts.searchsorted(table.offsets)))
        ranks = table.keys[starts] >> _COLUMN_BITS
        # A step that was cut has one row to spare, whose rank tells where.
        spare = places == _most(steps)
        chances = np.ones(len(table.steps))
        chances[table.steps.searchsorted(steps[spare])] = ranks[spare] / RANKS
        kept = (places < _most(steps)) & (values[:, 0] == 1)
        found = steps, ranks << _CODE_BITS | values[:, 1], chances[table.steps.searchsorted(steps)]
        steps, ids, chances = (column[kept] for column in found)
        return cls(steps, ids, chances, values[kept, 2:])

    @property
    def ranks(self) -> Array:
        """From 0 to 1."""
        return np.asarray((self.ids >> _CODE_BITS) / RANKS)


def choose(changes: Changes, steps: Array) -> tuple[Array, Array]:
    """The rows that `bounded` may keep, which are few of a busy step's, and their ids."""
    columns = changes.columns
    hashes = columns["predicted_at"].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes += columns[DRAW].astype(np.uint64) << np.uint64(16)
    hashes += keys.hashes(columns[VERSION]).astype(np.uint64).take(columns[VERSION].codes)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(factor)
    ids = (hashes >> np.uint64(11)).astype(np.int64)
    places, distinct = factorize(steps)
    shares = _SPARE * _most(distinct) / np.bincount(places, minlength=len(distinct)).clip(1)
    rows = np.flatnonzero(ids >> _CODE_BITS < (RANKS * shares).take(places))
    return rows, ids[rows]


def as_rows(steps: Array, ids: Array, signs: Array, codes: Sequence[Array]) -> Rows:
    values = np.column_stack([np.ones_like(ids), ids % (1 << _CODE_BITS), *codes]) * signs[:, None]
    found = (ids >> _CODE_BITS << _COLUMN_BITS)[:, None] | np.arange(values.shape[1])
    steps = steps.repeat(values.shape[1])
    return Rows(steps, np.zeros_like(steps), found.ravel(), values.ravel(), [""])


def bounded(table: StepCounts) -> StepCounts:
    if np.diff(table.offsets).max(initial=0) <= _MOST_ROWS:
        return table
    kept = np.zeros(len(table), np.bool_)
    _keep_lowest(table.keys, table.offsets, _most(table.steps), kept)
    return table.where(kept)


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


def _rows(table: StepCounts) -> tuple[Array, Array]:
    """Where each sampled row starts in the table, and how many of its step come before it."""
    starts, places = np.empty((2, len(table)), np.int64)
    count = _find_rows(table.keys, table.offsets, starts, places)
    return starts[:count], places[:count]


@kernel
def _begins_row(found: Array, at: int, first: int) -> bool:
    return bool(at == first or (found[at] ^ found[at - 1]) >> _COLUMN_BITS)


@kernel
def _find_rows(found: Array, offsets: Array, starts: Array, places: Array) -> int:
    count = 0
    for step in range(len(offsets) - 1):
        before = count
        for at in range(offsets[step], offsets[step + 1]):
            starts[count], places[count] = at, count - before
            count += _begins_row(found, at, offsets[step])
    return count


@kernel
def _keep_lowest(found: Array, offsets: Array, most: Array, kept: Array) -> None:
    for step in range(len(offsets) - 1):
        rows = 0
        for at in range(offsets[step], offsets[step + 1]):
            rows += _begins_row(found, at, offsets[step])
            if rows > most[step] + 1:
                break
            kept[at] = True


@kernel
def _spread(found: Array, counts: Array, starts: Array, values: Array) -> None:
    for row in range(len(starts)):
        for at in range(starts[row], starts[row + 1] if row + 1 < len(starts) else len(found)):
            column = found[at] & (1 << _COLUMN_BITS) - 1
            if column < values.shape[1]:  # a step from before a change of config may have more
                values[row, column] = counts[at]
