"""Numbers the distinct values of an array of int64. `monitor.core.columns.factorize` uses it."""

import numpy as np

from monitor.native.compiled import Array, kernel, read_only, u64
from monitor.native.intrinsics import leading_zeros

_SLOT_BITS = 16  # the most that a hash table has, so that it stays in the cache


def number(values: Array, tight: bool) -> tuple[Array, Array]:
    values, codes = read_only(values), np.empty(len(values), np.int64)
    low, high = _extremes(values)
    if high - low <= len(values) // 16 and not tight:
        return np.subtract(values, low, out=codes), np.arange(low, high + 1)
    if high - low <= 4 * len(values):
        places, distinct = np.zeros(high - low + 1, np.int32), np.empty(len(values), np.int64)
        return codes, distinct[: _number_by_place(values, low, places, codes, distinct)].copy()
    bits = min(len(values).bit_length() + 1, _SLOT_BITS)
    slots, distinct = np.zeros(1 << bits, np.int32), np.empty(1 << bits - 1, np.int64)
    if (count := _number_by_hash(values, slots, codes, distinct)) < 0:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    order, ranks = distinct[:count].argsort(), np.empty(count, np.int64)
    ranks[order] = np.arange(count)
    _rename(codes, ranks)
    return codes, distinct.take(order)


def occurring(codes: Array, size: int) -> Array:
    """Which of the numbers below `size` are among the codes."""
    seen = np.zeros(size, np.bool_)
    _mark(read_only(codes), seen)
    return seen


@kernel
def slot_of(value: int, slots: Array, known: Array) -> np.uint64:
    """The slot that holds the value's place in `known` plus one, or else a free one.

    The slots are a power of two in number, and are never all taken.
    """
    mask, mixed = u64(len(slots) - 1), u64(value) * u64(0x9E3779B97F4A7C15)
    slot = (mixed ^ mixed >> u64(32)) * u64(0xC2B2AE3D27D4EB4F) >> leading_zeros(mask)
    while slots[slot] and known[u64(slots[slot] - 1)] != value:
        slot = slot + u64(1) & mask
    return u64(slot)


@kernel
def _extremes(values: Array) -> tuple[int, int]:
    low = high = values[0]
    for row in range(len(values)):
        low, high = min(low, values[row]), max(high, values[row])
    return low, high


@kernel
def _mark(codes: Array, seen: Array) -> None:
    for row in range(len(codes)):
        seen[u64(codes[row])] = True


@kernel
def _rename(codes: Array, ranks: Array) -> None:
    for row in range(len(codes)):
        codes[row] = ranks[u64(codes[row])]


@kernel
def _number_by_place(values: Array, low: int, places: Array, codes: Array, distinct: Array) -> int:
    for row in range(len(values)):
        places[u64(values[row] - low)] = 1
    count = 0
    for place in range(len(places)):
        if places[place]:
            places[place], distinct[count] = count, low + place
            count += 1
    for row in range(len(values)):
        codes[row] = places[u64(values[row] - low)]
    return count


@kernel
def _number_by_hash(values: Array, slots: Array, codes: Array, distinct: Array) -> int:
    """In order of appearance. A slot has a code plus one. Gives -1 if there are too many."""
    count = 0
    for row in range(len(values)):
        slot = slot_of(values[row], slots, distinct)
        if not slots[slot]:
            if count == len(distinct):
                return -1
            distinct[count] = values[row]
            slots[slot] = count = count + 1
        codes[row] = slots[slot] - 1
    return count
