"""Which events belong together. These functions see only ids and times, never a payload."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Lists
from monitor.core.compiled import kernel
from monitor.core.times import NEVER

_NO_TIME = NEVER - 1


class Groups(NamedTuple):
    owners: Array  # the group of each row
    ranks: Array  # how many rows of its group come before it
    distinct: Array  # the key of each group


class Meeting(NamedTuple):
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
def _group(keys: Array, slots: Array, shift: np.uint64, owners: Array, ranks: Array) -> int:
    count = 0
    for row in range(len(keys)):
        mixed = keys[row, 0] * np.uint64(0x9E3779B97F4A7C15) + keys[row, 1]
        at = np.int64(mixed * np.uint64(0xC2B2AE3D27D4EB4F) >> shift)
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


def meet(
    owners: Array,
    times: Array,
    answer_owners: Array,
    answer_times: Array,
    wait: int,
    values: Array | None = None,
) -> Meeting:
    return _meeting(owners, times, answer_owners, answer_times, wait, values, 0)[0]


def answers_of(
    owners: Array, times: Array, answer_owners: Array, answer_times: Array, wait: int
) -> Lists:
    """Every answer that each prediction meets."""
    counts = meet(owners, times, answer_owners, answer_times, wait).counts
    _, met = _meeting(owners, times, answer_owners, answer_times, wait, None, int(counts.sum()))
    return Lists.from_lengths(counts, met)


def _meeting(
    owners: Array,
    times: Array,
    answer_owners: Array,
    answer_times: Array,
    wait: int,
    values: Array | None,
    listed: int,
) -> tuple[Meeting, Array]:
    rows = len(owners)
    meeting = Meeting(
        counts=np.zeros(rows, np.int64),
        first_times=np.empty(rows, np.int64),
        latest=np.full(rows, -1),
        totals=np.zeros(0 if values is None else rows),
        partner_times=np.full(len(answer_owners), _NO_TIME),
    )
    met = np.empty(listed, np.int64)
    if rows and len(answer_owners):
        heads = np.full(max(owners.max(), answer_owners.max()) + 1, -1)
        values = np.empty(0) if values is None else values
        _meet(owners, times, answer_owners, answer_times, values, wait, heads, met, *meeting)
    return meeting, met


@kernel
def _meet(
    owners: Array,
    times: Array,
    answer_owners: Array,
    answer_times: Array,
    values: Array,
    wait: int,
    heads: Array,
    met: Array,
    counts: Array,
    first_times: Array,
    latest: Array,
    totals: Array,
    partner_times: Array,
) -> None:
    following = np.empty(len(answer_owners), np.int64)
    for answer in range(len(answer_owners) - 1, -1, -1):
        following[answer] = heads[answer_owners[answer]]
        heads[answer_owners[answer]] = answer
    listed = 0
    for row in range(len(owners)):
        answer = heads[owners[row]]
        while answer >= 0:
            time = answer_times[answer]
            if abs(time - times[row]) <= wait:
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
            answer = following[answer]
