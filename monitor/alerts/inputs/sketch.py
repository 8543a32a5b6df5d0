"""Bounds the distinct numbers that a step keeps of a field.

While they are few they are exact. Beyond that, all of the step's numbers lose as few of their last
bits as it takes. The result depends only on the values, so it is the same however they were split
between batches and shards.
"""

import numpy as np

from monitor.alerts.inputs.counts import Histogram, StepCounts, no_groups, shrink
from monitor.alerts.inputs.keys import ABSENT, COARSE, TEXT
from monitor.core.columns import Array
from monitor.native.compiled import kernel, read_only, u64
from monitor.native.numbering import slot_of

MOST_NUMBERS = 1024
_NEW_KEYS = 2 * MOST_NUMBERS  # that are pooled before the numbers are bounded again
_PLACE_BITS = 20  # a key leaves these free, and they number every text and number that is pooled


def is_mark(keys: Array) -> Array:
    """Which keys only say how many bits their step has lost."""
    marks: Array = (keys > ABSENT) & (keys < TEXT)
    return marks


def dropped_bits(keys: Array) -> int:
    """The most bits that any step has lost."""
    if keys.max(initial=0) <= ABSENT:
        return 0
    return int(keys[is_mark(keys)].max(initial=COARSE)) - COARSE


def bounded(table: StepCounts) -> StepCounts:
    offsets, keys, counts = table.offsets, table.keys, table.counts
    if not _is_exact(offsets, keys):
        offsets, keys, counts = _coarsened(offsets, keys, counts)
    return StepCounts(table.steps, offsets, no_groups(len(keys)), keys, counts, table.names)


def pooled(known: Histogram, more: Histogram) -> Histogram:
    """The values of both as those of one step. The keys of `more` may repeat, in any order."""
    found, amounts = (read_only(np.asarray(column, np.int64)) for column in more)
    done = 0
    while done < len(found):  # once it is known what bits the numbers lose, few of them are new
        size = len(known.keys)
        keys, counts = np.empty((2, size + min(len(found) - done, size + _NEW_KEYS)), np.int64)
        keys[:size], counts[:size] = known
        slots = np.zeros(4 << len(keys).bit_length(), np.int32)
        done, size = _pool(found, amounts, done, slots, keys, counts, size)
        # Sorting words is several times as quick as finding an order.
        order = np.sort(keys[:size] << _PLACE_BITS | np.arange(size)) & (1 << _PLACE_BITS) - 1
        known = Histogram(*_coarsened(np.array([0, size]), keys[order], counts[order])[1:])
    return known


def _coarsened(offsets: Array, keys: Array, counts: Array) -> tuple[Array, Array, Array]:
    room = len(keys) + len(offsets)  # each step may gain a mark
    new = np.zeros(len(offsets), np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    _coarsen(offsets, keys, counts, *new, np.empty(64, np.int64))
    shrink(new[0][-1], *new[1:])
    return new


@kernel
def _is_exact(offsets: Array, keys: Array) -> bool:
    """Whether every step is small and has lost no bits."""
    for step in range(len(offsets) - 1):
        start, end = offsets[step], offsets[step + 1]
        if end - start > MOST_NUMBERS or _marks(keys, start, end)[1]:
            return False
    return True


@kernel
def _marks(keys: Array, start: int, end: int) -> tuple[int, int]:
    """Where the numbers end among these rising keys, and how many bits they have lost."""
    dropped = 0
    while end > start and keys[end - 1] >= ABSENT:
        end -= 1
        if ABSENT < keys[end] < TEXT:
            dropped = max(dropped, keys[end] - COARSE)
    return end, dropped


@kernel
def _pool(
    found: Array, amounts: Array, first: int, slots: Array, keys: Array, counts: Array, size: int
) -> tuple[int, int]:
    """Add rows to the `size` keys so far, until there is no room. Returns the next row and size."""
    dropped = _marks(keys, 0, size)[1]
    for place in range(size):
        slots[slot_of(keys[place], slots, keys)] = place + 1
    for row in range(first, len(found)):
        key, amount = found[u64(row)], amounts[u64(row)]
        key = key >> dropped << dropped if key < ABSENT else key
        slot = slot_of(key, slots, keys)
        if slots[slot]:
            counts[u64(slots[slot] - 1)] += amount
        elif size == len(keys):
            return row, size
        elif amount:
            keys[size], counts[size] = key, amount
            slots[slot] = size = size + 1
    return len(found), size


@kernel
def _bits_to_drop(keys: Array, start: int, end: int, lengths: Array) -> int:
    """Two neighbours stay apart for as long as the highest bit in which they differ is kept."""
    for bits in range(len(lengths)):
        lengths[bits] = 0
    for row in range(start + 1, end):
        lengths[(np.float64(keys[row] ^ keys[row - 1]).view(np.int64) >> 52) - 1022] += 1
    dropped, distinct = 0, end - start
    while distinct > MOST_NUMBERS:
        dropped += 1
        distinct -= lengths[dropped]
    return dropped


@kernel
def _coarsen(
    offsets: Array, keys: Array, counts: Array,
    new_offsets: Array, new_keys: Array, new_counts: Array, lengths: Array,
) -> None:  # fmt: skip
    size = 0
    for step in range(len(offsets) - 1):
        start, end = offsets[step], offsets[step + 1]
        numbers_end, dropped = _marks(keys, start, end)
        if numbers_end - start > MOST_NUMBERS:
            dropped = max(dropped, _bits_to_drop(keys, start, numbers_end, lengths))
        marked = dropped == 0
        for row in range(start, end + 1):
            if not marked and (row == end or keys[row] > ABSENT):
                new_keys[size], new_counts[size], marked = COARSE + dropped, 1, True
                size += 1
            if row == end or ABSENT < keys[row] < TEXT:
                continue
            key = keys[row] >> dropped << dropped if row < numbers_end else keys[row]
            if size > new_offsets[step] and new_keys[size - 1] == key:
                new_counts[size - 1] += counts[row]
            else:
                new_keys[size], new_counts[size] = key, counts[row]
                size += 1
        new_offsets[step + 1] = size
