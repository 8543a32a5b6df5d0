"""Bounds the distinct numbers that a step keeps of a field.

While they are few they are exact. Beyond that, all of the step's numbers lose as few of their last
bits as it takes. The result depends only on the values, so it is the same however they were split
between batches and shards.
"""

import numpy as np

from monitor.alerts.inputs.counts import Histogram, Rows, StepCounts, count, no_groups, shrink
from monitor.alerts.inputs.keys import ABSENT, COARSE, TEXT
from monitor.core.columns import Array
from monitor.native.compiled import kernel, read_only, u64

MOST_NUMBERS = 1024
_SLOT_BITS = 14


def is_mark(keys: Array) -> Array:
    """Which keys only say how many bits their step has lost."""
    marks: Array = (keys > ABSENT) & (keys < TEXT)
    return marks


def bounded(table: StepCounts) -> StepCounts:
    keys, counts, offsets = table.keys, table.counts, table.offsets
    if np.diff(offsets).max(initial=0) > MOST_NUMBERS or _dropped(keys):
        keys, counts = (np.empty(len(table) + len(table.steps), np.int64) for _ in range(2))
        offsets, lengths = np.zeros_like(offsets), np.empty(64, np.int64)
        _coarsen(table.offsets, table.keys, table.counts, offsets, keys, counts, lengths)
        shrink(offsets[-1], keys, counts)
    return StepCounts(table.steps, offsets, no_groups(len(keys)), keys, counts, table.names)


def pooled(known: Histogram, more: Histogram) -> Histogram:
    """The values of both as those of one step. The keys of `more` may repeat, in any order."""
    found, counts = (read_only(np.asarray(column, np.int64)) for column in more)
    parts = [known]
    if len(found) > 2 << _SLOT_BITS:  # few are left to sort, once it is known what bits they lose
        first = 4 * MOST_NUMBERS
        parts = [pooled(known, Histogram(found[:first], counts[:first]))]
        slots = np.zeros((1 << _SLOT_BITS, 2), np.int64)
        rest = np.empty((2, len(found)), np.int64)
        size = _combine(found[first:], counts[first:], _dropped(parts[0].keys), slots, *rest)
        found, counts = np.concatenate([rest[:, :size], slots[slots[:, 1] != 0].T], axis=1)
    found, counts = map(np.concatenate, zip(*parts, (found, counts), strict=True))
    zeros = np.zeros(len(found), np.int64)
    table = bounded(count([Rows(zeros, zeros, found, counts, [""])]))
    return Histogram(table.keys, table.counts)


def _dropped(keys: Array) -> int:
    """The most bits that any step has lost."""
    if keys.max(initial=0) <= ABSENT:
        return 0
    return int(keys[is_mark(keys)].max(initial=COARSE)) - COARSE


@kernel
def _combine(
    keys: Array, counts: Array, dropped: int, slots: Array, out_keys: Array, out_counts: Array
) -> int:
    """Add up most equal keys in hashed slots. Returns how many were put out to free a slot."""
    size = 0
    for row in range(len(keys)):
        key = keys[row] >> dropped << dropped if keys[row] < ABSENT else keys[row]
        slot = u64(key) * u64(0x9E3779B97F4A7C15) >> u64(64 - _SLOT_BITS)
        if slots[slot, 0] != key:
            out_keys[size], out_counts[size] = slots[slot, 0], slots[slot, 1]
            size += slots[slot, 1] != 0
            slots[slot, 0], slots[slot, 1] = key, 0
        slots[slot, 1] += counts[row]
    return size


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
        numbers_end, dropped = end, 0
        while numbers_end > start and keys[numbers_end - 1] >= ABSENT:
            numbers_end -= 1
            if ABSENT < keys[numbers_end] < TEXT:
                dropped = max(dropped, keys[numbers_end] - COARSE)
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
