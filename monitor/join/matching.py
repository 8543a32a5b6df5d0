"""Which events belong together. These functions see only ids and times, never a payload.

An answer is an event of the feedback or of an outcome. An owner is the number of an id in a batch.
"""

from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns import Array, Lists, offsets_of
from monitor.core.times import NEVER
from monitor.native.compiled import kernel
from monitor.native.intrinsics import prefetch

_NO_TIME = NEVER - 1
_NO_VALUES, _NO_ROWS = np.empty(0), np.empty(0, np.int64)
_AHEAD = 16  # rows
_FEW = 32  # answers of one id that are quicker to try than to sort


class Groups(NamedTuple):
    owners: Array  # the group of each row
    ranks: Array  # how many rows of its group come before it
    distinct: Array  # the key of each group


class Matches(NamedTuple):
    """How predictions meet the answers that have their id and are at most `wait` away."""

    counts: Array  # for each prediction, how many answers it meets
    first_times: Array  # the earliest of their times
    latest: Array  # the answer with the latest time, and among equals the last; -1 for none
    totals: Array  # the sum of their values
    partner_times: Array  # for each answer, the latest time of a prediction that it meets

    @property
    def answered(self) -> Array:
        return self.counts > 0

    @property
    def used(self) -> Array:
        return self.partner_times > _NO_TIME


def group(keys: Array) -> Groups:
    """Group the equal rows of an (n, 2) uint64 array."""
    keys = np.require(keys, np.uint64, ["C", "W"])
    owners, ranks = np.empty(len(keys), np.int64), np.zeros(len(keys), np.int64)
    bits = len(keys).bit_length() + 2
    count = _group(keys, np.zeros(1 << bits, np.int32), np.uint64(64 - bits), owners, ranks)
    return Groups(owners, ranks, keys if count == len(keys) else keys[ranks == 0])


@kernel
def _slot_of(keys: Array, row: int, shift: np.uint64) -> Any:
    mixed = keys[np.uint64(row), 0] * np.uint64(0x9E3779B97F4A7C15) + keys[np.uint64(row), 1]
    return np.int64(mixed * np.uint64(0xC2B2AE3D27D4EB4F) >> shift)


@kernel
def _group(keys: Array, slots: Array, shift: np.uint64, owners: Array, ranks: Array) -> int:
    count = 0
    for row in range(len(keys)):
        prefetch(slots, _slot_of(keys, min(row + _AHEAD, len(keys) - 1), shift))
        at = _slot_of(keys, row, shift)
        while slots[at]:
            last = slots[at] - 1
            if keys[last, 0] == keys[row, 0] and keys[last, 1] == keys[row, 1]:
                owners[row], ranks[row] = owners[last], ranks[last] + 1
                break
            at = (at + 1) & (len(slots) - 1)
        else:
            owners[row] = count
            count += 1
        slots[at] = row + 1
    return count


def repeats(owners: Array, variants: Array, times: Array, span: int) -> Array:
    """Which rows come at most `span` after another with the same owner and variant.

    Among equal times the first row is the original, so the order of arrival decides nothing else.
    """
    same = group(np.stack([owners.astype(np.uint64), variants], axis=1))
    rows = np.flatnonzero(np.bincount(same.owners)[same.owners] > 1)
    rows = rows[np.lexsort((times[rows], same.owners[rows]))]
    repeated = np.zeros(len(owners), np.bool_)
    repeated[rows[1:]] = (np.diff(same.owners[rows]) == 0) & (np.diff(times[rows]) <= span)
    return repeated


def crowds(owners: Array, times: Array, limit: int, span: int) -> Array:
    """Which rows have `limit` others of their owner before them, within `span`."""
    order = np.lexsort((times, owners))
    owners, times = owners[order], times[order]
    crowded = np.zeros(len(order), np.bool_)
    close = times[limit:] - times[:-limit] <= span
    crowded[order[limit:]] = close & (owners[limit:] == owners[:-limit])
    return crowded


def answers_of(
    owners: Array, times: Array, answer_owners: Array, answer_times: Array, wait: int
) -> Lists:
    """Every answer that each prediction meets."""
    counts = meet(owners, times, answer_owners, answer_times, wait).counts
    met = np.empty(counts.sum(), np.int64)
    meet(owners, times, answer_owners, answer_times, wait, met=met)
    return Lists.from_lengths(counts, met)


def meet(
    owners: Array,
    times: Array,
    answer_owners: Array,
    answer_times: Array,
    wait: int,
    values: Array = _NO_VALUES,
    met: Array = _NO_ROWS,
) -> Matches:
    """`met`, if given, is filled with the answers of each prediction in turn."""
    rows = len(owners)
    matches = Matches(
        counts=np.zeros(rows, np.int64),
        first_times=np.empty(rows, np.int64),
        latest=np.full(rows, -1),
        totals=np.zeros(0 if values is _NO_VALUES else rows),
        partner_times=np.full(len(answer_owners), _NO_TIME),
    )
    if rows and len(answer_owners):
        sizes = np.bincount(answer_owners, minlength=owners.max() + 1)
        by_time = sizes.max() > _FEW
        order = (
            np.lexsort((answer_times, answer_owners))
            if by_time
            else np.empty(len(answer_owners), np.int64)
        )
        answers = answer_owners, answer_times, values, offsets_of(sizes), order, by_time
        _meet(owners, times, *answers, wait, met, *matches)
    return matches


@kernel
def _meet(
    owners: Array,
    times: Array,
    answer_owners: Array,
    answer_times: Array,
    values: Array,
    starts: Array,
    order: Array,
    by_time: bool,
    wait: int,
    met: Array,
    counts: Array,
    first_times: Array,
    latest: Array,
    totals: Array,
    partner_times: Array,
) -> None:
    """`order` has the answers by owner and then `by_time`, or else is filled here, by owner."""
    if not by_time:
        for answer in range(len(answer_owners)):
            order[starts[answer_owners[answer]]] = answer
            starts[answer_owners[answer]] += 1
        for owner in range(len(starts) - 1, -1, -1):  # each had moved on to where the next starts
            starts[owner] = starts[owner - 1] if owner else 0
    listed = 0
    for row in range(len(owners)):
        first, end = starts[owners[row]], starts[owners[row] + 1]
        last = end if by_time else first
        while first < last:
            middle = (first + last) // 2
            if times[row] - answer_times[order[middle]] > wait:
                first = middle + 1
            else:
                last = middle
        for place in range(first, end):
            answer = order[place]
            time = answer_times[answer]
            if abs(time - times[row]) > wait:
                if by_time:
                    break
                continue
            if counts[row] == 0 or time < first_times[row]:
                first_times[row] = time
            if counts[row] == 0 or time >= answer_times[latest[row]]:
                latest[row] = answer
            counts[row] += 1
            partner_times[answer] = max(partner_times[answer], times[row])
            if len(values):
                totals[row] += values[answer]
            if len(met):
                met[listed] = answer
                listed += 1
