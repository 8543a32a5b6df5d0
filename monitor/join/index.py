"""The hash index of one run: from an id to the rows that have it. It is part of the stored format.

Slots come in buckets of eight, filled in order; a full bucket overflows into the next. A bucket's
word in `tags` has a byte of each id, so that one comparison rules most ids out. `newest` has three
bytes for each slot: the newest row with that id. `earlier[row]` is the one before it, plus one.
"""

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.join.growing import zeros
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import prefetch, trailing_zeros

MOST_ROWS = 1 << 24
_AHEAD = 64  # lookups to start early, so that their cache misses overlap
_MOST_PROBES = 1 << 16  # buckets; far more than any real overflow
_BROKEN = -2
_EACH_BYTE = 0x0101010101010101
_LOW_BITS = 0x7F7F7F7F7F7F7F7F


class BrokenIndex(Exception):
    """The arrays are not an index of these ids. A mapped file can be damaged at any time."""


def buckets_for(rows: int) -> int:
    """A power of two that leaves a quarter of the slots empty."""
    return 1 << max(rows // 6, 31).bit_length()


def empty_index(buckets: int) -> tuple[Array, Array, Array]:
    """`tags`, `newest` and `earlier`. The last costs no memory until an id repeats."""
    slots = 8 * buckets
    return np.zeros(buckets, np.int64), np.zeros(3 * slots, np.uint8), zeros((slots,), np.uint32)


@kernel
def _tag(ids: Array, row: int) -> Any:
    return max(np.int64(ids[u64(row), 1]) & 255, 1)


@kernel
def _home(tags: Array, ids: Array, row: int) -> Any:
    return np.int64(ids[u64(min(row, len(ids) - 1)), 0]) & (len(tags) - 1)


@kernel
def _bytes_equal(word: int, tag: Any) -> Any:
    """The top bit of each byte of `word` that equals `tag`."""
    differing = word ^ tag * _EACH_BYTE
    return ~((differing & _LOW_BITS) + _LOW_BITS | differing | _LOW_BITS)


@kernel
def _first_slot(bucket: Any, matches: int) -> Any:
    return 8 * bucket + (trailing_zeros(matches) >> 3)


@kernel
def _row_at(newest: Array, slot: int) -> Any:
    low, middle, high = newest[3 * slot], newest[3 * slot + 1], newest[3 * slot + 2]
    return np.int64(low) | np.int64(middle) << 8 | np.int64(high) << 16


@kernel
def _probe(tags: Array, newest: Array, ids: Array, wanted: Array, query: int) -> tuple[Any, Any]:
    """The slot of an id and its row, or else the slot it would take and -1."""
    tag, bucket = _tag(wanted, query), _home(tags, wanted, query)
    for _ in range(min(len(tags), _MOST_PROBES)):
        matches = _bytes_equal(tags[bucket], tag)
        while matches:
            slot = _first_slot(bucket, matches)
            row = _row_at(newest, slot)
            if row >= len(ids):
                return slot, _BROKEN
            if ids[row, 0] == wanted[query, 0] and ids[row, 1] == wanted[query, 1]:
                return slot, row
            matches &= matches - 1
        if not tags[bucket] >> 56:
            return _first_slot(bucket, _bytes_equal(tags[bucket], 0)), -1
        bucket = (bucket + 1) & (len(tags) - 1)
    return 8 * bucket, _BROKEN


@kernel
def insert(tags: Array, newest: Array, earlier: Array, ids: Array, start: int) -> bool:
    """Index the rows from `start` on, and tell whether any of their ids was there before."""
    repeated = False
    for row in range(start, len(ids)):
        soon = _home(tags, ids, row + _AHEAD)
        prefetch(tags, soon)
        prefetch(newest, 24 * soon + 8)
        slot, before = _probe(tags, newest, ids, ids, row)
        if before >= 0:
            earlier[row] = before + 1
            repeated = True
        tags[slot >> 3] |= _tag(ids, row) << 8 * (slot & 7)
        for byte in range(3):
            newest[3 * slot + byte] = row >> 8 * byte & 255
    return repeated


def lookup(
    tags: Array, newest: Array, earlier: Array, ids: Array, wanted: Array
) -> tuple[Array, Array]:
    """Each match as (index into `wanted`, row). One id's rows come oldest first."""
    sized = len(tags).bit_count() == 1 and len(newest) == 24 * len(tags)
    if not sized or len(earlier) not in (0, len(ids)) or ids.shape[1:] != (2,):
        raise BrokenIndex
    likely = np.empty(len(wanted), np.bool_)
    _sift(tags, wanted.reshape(-1), likely)
    asked = np.flatnonzero(likely)
    places = np.empty_like(asked)
    found, total = _find_newest(tags, newest, earlier, ids, wanted, asked, places)
    if found == _BROKEN:
        raise BrokenIndex
    if total <= found:
        return asked[:found], places[:found]
    queries, rows = np.empty((2, total), np.int64)
    _follow_chains(earlier, asked[:found], places, queries, rows)
    return queries, rows


@kernel
def _sift(tags: Array, words: Array, likely: Array) -> None:
    """Rule out nearly all the ids that are absent, with no branch. `words` has two of each id."""
    mask, warm = u64(len(tags) - 1), 0
    for bucket in range(0, len(tags) if len(tags) < 32 * len(likely) else 0, 8):
        warm |= tags[bucket]  # reading them in order is far quicker than missing the cache on each
    prefetch(tags, warm & 1)
    for query in range(len(likely)):
        home, tag = words[u64(2 * query)], max(np.int64(words[u64(2 * query + 1)]) & 255, 1)
        own = tags[home & mask]
        overflow = tags[home + u64(1) & mask] & -np.int64(own >> 56 != 0)
        likely[query] = _bytes_equal(own, tag) | _bytes_equal(overflow, tag) | overflow >> 56 != 0


@kernel
def _find_newest(
    tags: Array, newest: Array, earlier: Array, ids: Array, wanted: Array,
    asked: Array, places: Array,
) -> tuple[int, int]:  # fmt: skip
    """Gives how many ids were found, and how many rows they have if any id repeats."""
    # Tags, then rows, then whole ids: each pass can prefetch what it is about to read. They try
    # the first slot with the id's tag, which is nearly always the right one.
    likely = len(asked)
    for i in range(likely):
        bucket, tag = _home(tags, wanted, asked[i]), _tag(wanted, asked[i])
        bucket += _bytes_equal(tags[u64(bucket)], tag) == 0
        bucket &= len(tags) - 1
        places[i] = _first_slot(bucket, _bytes_equal(tags[u64(bucket)], tag) | 1 << 62)
    for i in range(likely):
        prefetch(newest, 3 * places[min(i + _AHEAD, likely - 1)])
        places[i] = _row_at(newest, places[i])

    found = total = 0
    for i in range(likely):
        prefetch(ids, 2 * places[min(i + _AHEAD, likely - 1)])
        query, row = asked[i], places[i]
        if row >= len(ids) or ids[row, 0] != wanted[query, 0] or ids[row, 1] != wanted[query, 1]:
            row = _probe(tags, newest, ids, wanted, query)[1]
            if row == _BROKEN:
                return _BROKEN, 0
        if row >= 0:
            asked[found], places[found] = query, row
            found += 1
    for i in range(found if len(earlier) else 0):
        row = places[i]
        while row >= 0:
            if earlier[row] > row:
                return _BROKEN, 0
            total += 1
            row = np.int64(earlier[row]) - 1
    return found, total


@kernel
def _follow_chains(
    earlier: Array, asked: Array, places: Array, queries: Array, rows: Array
) -> None:
    total = len(rows)
    for i in range(len(asked) - 1, -1, -1):
        row = places[i]
        while row >= 0:
            total -= 1
            queries[total], rows[total] = asked[i], row
            row = np.int64(earlier[row]) - 1
