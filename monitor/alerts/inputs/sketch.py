"""Bounds the distinct numbers that a step keeps of a field.

While they are few they are exact. Beyond that, all of the step's numbers lose as few of their last
bits as it takes. The result depends only on the values, so it is the same however they were split
between batches and shards.
"""

import numpy as np

from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.inputs.keys import ABSENT, COARSE, TEXT
from monitor.core.columns import Array
from monitor.native.compiled import kernel

MOST_NUMBERS = 1024


def is_mark(keys: Array) -> Array:
    """Which keys only say how many bits their step has lost."""
    marks: Array = (keys > ABSENT) & (keys < TEXT)
    return marks


def bounded(table: StepCounts) -> StepCounts:
    if np.diff(table.offsets).max(initial=0) <= MOST_NUMBERS and not is_mark(table.keys).any():
        return table
    keys, counts = np.empty((2, len(table) + len(table.steps)), np.int64)
    offsets, lengths = np.zeros_like(table.offsets), np.empty(64, np.int64)
    _coarsen(table.offsets, table.keys, table.counts, offsets, keys, counts, lengths)
    size = offsets[-1]
    groups = np.zeros(size, np.int64)
    return StepCounts(table.steps, offsets, groups, keys[:size], counts[:size], table.names)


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
