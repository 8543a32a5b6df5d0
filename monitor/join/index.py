"""The hash index of one run: from an id to the rows that have it.

A slot holds 8 bits of the id and, in 24 bits, the newest row with that id. `earlier[row]` is the
row before it with the same id, plus one. This layout is part of the stored format.
"""

import numpy as np

from monitor.core.columns import Array
from monitor.core.compiled import kernel, prefetch

MOST_ROWS = 1 << 24
_ROW = MOST_ROWS - 1
_AHEAD = 24  # lookups to start early, so that their cache misses overlap


def slots_for(rows: int) -> int:
    """A power of two that leaves a quarter of the slots empty."""
    return 1 << max(rows * 4 // 3, 255).bit_length()


@kernel
def _tag(ids: Array, row: int) -> int:
    return max(np.int64(ids[row, 1]) & 255, 1)  # type: ignore[return-value]


@kernel
def _home(ids: Array, row: int, mask: int) -> int:
    return np.int64(ids[row, 0]) & mask  # type: ignore[return-value]


@kernel
def insert(slots: Array, earlier: Array, ids: Array, start: int, end: int) -> bool:
    """Index a range of rows, and tell whether any of their ids was there before."""
    mask = len(slots) - 1
    repeated = False
    for row in range(start, end):
        prefetch(slots, _home(ids, min(row + _AHEAD, end - 1), mask))
        tag = _tag(ids, row)
        at = _home(ids, row, mask)
        while slots[at]:
            other = slots[at] & _ROW
            if slots[at] >> 24 == tag and ids[other, 0] == ids[row, 0]:  # noqa: SIM102
                if ids[other, 1] == ids[row, 1]:
                    earlier[row] = other + 1
                    repeated = True
                    break
            at = (at + 1) & mask
        slots[at] = tag << 24 | row
    return repeated


@kernel
def lookup(slots: Array, earlier: Array, ids: Array, wanted: Array) -> tuple[Array, Array]:
    """Each match as (index into `wanted`, row). One id's rows come oldest first."""
    mask = len(slots) - 1
    asked = np.empty(len(wanted), np.int64)
    places = np.empty(len(wanted), np.int64)
    # First find slots whose tag fits, then compare whole ids: each pass prefetches its own memory.
    likely = 0
    for query in range(len(wanted)):
        prefetch(slots, _home(wanted, min(query + _AHEAD, len(wanted) - 1), mask))
        tag = _tag(wanted, query)
        at = _home(wanted, query, mask)
        while slots[at] and slots[at] >> 24 != tag:
            at = (at + 1) & mask
        asked[likely] = query
        places[likely] = at << 24 | slots[at] & _ROW
        likely += slots[at] != 0

    found = total = 0
    for i in range(likely):
        prefetch(ids, 2 * (places[min(i + _AHEAD, likely - 1)] & _ROW))
        query, at, row = asked[i], places[i] >> 24, places[i] & _ROW
        while row >= 0 and (ids[row, 0] != wanted[query, 0] or ids[row, 1] != wanted[query, 1]):
            at = (at + 1) & mask
            row = slots[at] & _ROW if slots[at] else -1
        if row >= 0:
            asked[found], places[found] = query, row
            found += 1
            while len(earlier) and row >= 0:
                total += 1
                row = np.int64(earlier[row]) - 1
    if total <= found:
        return asked[:found], places[:found]

    queries = np.empty(total, np.int64)
    rows = np.empty(total, np.int64)
    for i in range(found - 1, -1, -1):
        row = places[i]
        while row >= 0:
            total -= 1
            queries[total], rows[total] = asked[i], row
            row = np.int64(earlier[row]) - 1
    return queries, rows
