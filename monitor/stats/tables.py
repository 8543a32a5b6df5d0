"""The one shape that every summary has, and the one operation that merges them.

A table maps integer keys to segments. A segment is rows of a position and some amounts, sorted
by position. Merging adds the amounts at equal positions and drops the rows that come to zero.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, offsets_of, run_offsets, spans
from monitor.native.compiled import kernel, u64

# Float weights that cancel to within this share of their size were a retraction.
ROUNDING = 1e-13
# Bins narrow towards both ends: none holds more than this many bins' worth of the negatives
# beyond it. Average precision turns on the top few, and drifting scores move into the tails.
_TAIL = 64.0
# An unsigned index spares a kernel the test for a negative one.


@dataclass(slots=True)  # never changed; a frozen one takes three times as long to make
class Table:
    keys: Array  # int64; a negative one marks a segment to leave out
    offsets: Array  # int64
    rows: Array  # float64: the position, then the amounts

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def with_keys(self, keys: Array) -> "Table":
        return Table(keys, self.offsets, self.rows)

    def take(self, segments: Array) -> "Table":
        lengths = self.lengths[segments]
        rows = self.rows.take(spans(self.offsets[segments], lengths), axis=0)
        return Table(self.keys[segments], offsets_of(lengths), rows)

    def between(self, low: int, high: int) -> "Table":
        """The segments with keys from `low` up to `high`, which must be sorted. Shares memory."""
        first, end = self.keys.searchsorted((low, high)).tolist()
        offsets = self.offsets[first : end + 1]
        return Table(
            self.keys[first:end], offsets - offsets[0], self.rows[offsets[0] : offsets[-1]]
        )


class Resolution(NamedTuple):
    """How finely histograms, whose amounts are the weights of two classes, are kept.

    A segment is exact up to twice `bins` positions. Past that, it keeps a position for about
    every 1/`bins` of either class's weight, whatever the scale or shape of the values.
    """

    bins: int
    by_magnitude: bool = False  # never pool across a power of two


UNPOOLED = Resolution(2**40)


def from_rows(keys: Array, rows: Array) -> Table:
    """A table from rows in any order, each with its key. Merge it before reading it."""
    order = np.lexsort((rows[:, 0], keys))
    keys = keys[order]
    offsets = run_offsets(keys)
    return Table(keys[offsets[:-1]], offsets, rows[order])


def concatenate(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    offsets, used = [tables[0].offsets], len(tables[0].rows)
    for table in tables[1:]:
        offsets.append(table.offsets[1:] + used)
        used += len(table.rows)
    keys, rows = [table.keys for table in tables], [table.rows for table in tables]
    return Table(np.concatenate(keys), np.concatenate(offsets), np.concatenate(rows))


def merge(tables: Sequence[Table], resolution: Resolution | None = None) -> Table:
    """One segment for each key, in key order. Without a resolution, amounts add exactly."""
    table = concatenate(tables)
    order, plan = table.keys.argsort(kind="stable"), np.empty((4, len(table.offsets)), np.int64)
    count, size, longest = _plan_runs(table.keys, table.offsets, order, plan)
    keys, offsets = np.empty(count, np.int64), np.empty(count + 1, np.int64)
    width = table.rows.shape[1]
    rows, scratch = np.empty((size, width)), np.empty((2, longest, width))
    rounding, (bins, by_magnitude) = ROUNDING if resolution else 0.0, resolution or UNPOOLED
    kept = _merge_runs(table.rows, plan, scratch, keys, offsets, rows, rounding, bins, by_magnitude)
    rows.resize((offsets[kept], width), refcheck=False)
    return Table(keys[:kept], offsets[: kept + 1], rows)


@kernel
def _plan_runs(keys: Array, offsets: Array, order: Array, plan: Array) -> tuple[int, int, int]:
    """Put the segments in runs of one key. Gives how many runs, their rows, and the most in one.

    Segment i starts at `starts[i]`. Laid end to end, it ends at `ends[i + 1]`.
    """
    starts, ends, runs, run_keys = plan[0], plan[1], plan[2], plan[3]
    used = count = longest = ends[0] = 0
    for segment in order:
        if keys[segment] < 0:
            continue
        if count == 0 or keys[segment] != run_keys[count - 1]:
            runs[count], run_keys[count] = used, keys[segment]
            count += 1
        starts[used] = offsets[segment]
        ends[used + 1] = ends[used] + offsets[segment + 1] - offsets[segment]
        used += 1
        longest = max(longest, ends[used] - ends[runs[count - 1]])
    runs[count] = used
    return count, ends[used], longest


@kernel
def _merge_runs(
    source: Array, plan: Array, scratch: Array, keys: Array, offsets: Array, out: Array,
    rounding: float, bins: int, by_magnitude: bool,
) -> int:  # fmt: skip
    """Merge each run of segments into one of `out`. Gives how many of those are not empty."""
    starts, ends, runs, run_keys = plan[0], plan[1], plan[2], plan[3]
    used = kept = offsets[0] = 0
    for run in range(len(keys)):
        first, last = runs[run], runs[run + 1]
        base = ends[first]
        rows, start = source, starts[first]
        stride, side = 1, 0
        while stride < last - first:  # a merge sort that starts from the segments
            for left in range(first, last, 2 * stride):
                middle, right = min(left + stride, last), min(left + 2 * stride, last)
                a, b = ends[left] - base, ends[middle] - base
                if stride == 1:
                    a, b = starts[left], starts[min(middle, last - 1)]
                a_end, b_end = a + ends[middle] - ends[left], b + ends[right] - ends[middle]
                _interleave(rows, a, a_end, b, b_end, scratch[side], ends[left] - base)
            rows, start = scratch[side], 0
            stride, side = 2 * stride, 1 - side
        end = start + ends[last] - base
        end = condense(rows, start, end, out, used, rounding, bins, by_magnitude)
        keys[kept], offsets[kept + 1] = run_keys[run], end
        kept += end > used
        used = end
    return kept


@kernel
def condense(
    rows: Array, start: int, end: int, out: Array, used: int,
    rounding: float, bins: int, by_magnitude: bool,
) -> int:  # fmt: skip
    """Make a segment of some sorted rows, from `out[used]` on. Returns where it ends."""
    end = _add_ties(rows, start, end, out, used, rounding)
    return used + _pool(out[used:end], bins, by_magnitude) if end - used > 2 * bins else end


@kernel
def _interleave(rows: Array, a: int, a_end: int, b: int, b_end: int, out: Array, at: int) -> None:
    """Merge two sorted spans.

    A branch here cannot be predicted, so rows are chosen by a mask made from a sign bit. Working
    from both ends lets the processor overlap two such choices.
    """
    top = at + a_end - a + b_end - b - 1
    while a_end - a > 1 and b_end - b > 1:
        low_gap = rows[u64(b), 0] - rows[u64(a), 0]
        high_gap = rows[u64(b_end - 1), 0] - rows[u64(a_end - 1), 0]
        low_is_b = int(np.float64(low_gap).view(np.int64) >> 63)
        high_is_a = int(np.float64(high_gap).view(np.int64) >> 63)
        low = u64(a + ((b - a) & low_is_b))
        high = u64(b_end - 1 + ((a_end - b_end) & high_is_a))
        for column in (0, 1, -1):
            out[u64(at), column], out[u64(top), column] = (
                rows[low, column],
                rows[high, column],
            )
        a, b, at = a + 1 + low_is_b, b - low_is_b, at + 1
        a_end, b_end, top = a_end + high_is_a, b_end - 1 - high_is_a, top - 1
    for to in range(at, top + 1):
        if b == b_end or (a < a_end and rows[a, 0] <= rows[b, 0]):
            row, a = a, a + 1
        else:
            row, b = b, b + 1
        out[to, 0], out[to, 1], out[to, -1] = rows[row, 0], rows[row, 1], rows[row, -1]


@kernel
def _add_ties(rows: Array, row: int, end: int, out: Array, used: int, rounding: float) -> int:
    """Rows have one amount or two, so the first and the last are all of them."""
    while row < end:
        position, first, last = rows[row, 0], rows[row, 1], rows[row, -1]
        row += 1
        while row < end and rows[row, 0] == position:
            first += rows[row, 1]
            last += rows[row, -1]
            first = first if abs(first) > rounding * abs(rows[row, 1]) else 0.0
            last = last if abs(last) > rounding * abs(rows[row, -1]) else 0.0
            row += 1
        out[used, 0], out[used, 1], out[used, -1] = position, first, last
        used += (first != 0) | (last != 0)
    return used


@kernel
def _pool(rows: Array, bins: int, by_magnitude: bool) -> int:
    """Keep some rows, in place, and share the others' weight between the two kept beside them.

    The nearer gets more, so each class keeps its mean. That is linear, so it treats a retraction
    as it did the change. Returns how many rows are left.
    """
    negatives = positives = 1e-300
    for row in range(len(rows)):
        negatives += abs(rows[row, 1])
        positives += abs(rows[row, 2])
    above, bin_share, positive_bin = negatives, 1 / bins, positives / bins
    last, row = 0, 1
    while row < len(rows):
        above -= abs(rows[last, 1])
        outside = max(min(above, negatives - above), 1e-9 * negatives)
        negative_bin = bin_share * min(negatives, _TAIL * outside)
        low, negative_room, positive_room = rows[last, 0], negative_bin, positive_bin
        # A heavy tie takes nothing from its neighbours, and no weight crosses a magnitude.
        apart = abs(rows[row - 1, 1]) > 2 * negative_bin or abs(rows[row - 1, 2]) > 2 * positive_bin
        exponent = math.frexp(low)[1] if by_magnitude else 0
        negative = positive = negative_moment = positive_moment = 0.0
        while row + 1 < len(rows) and not apart:
            this, ahead = u64(row), u64(row + 1)
            negative_room -= abs(rows[this, 1])
            positive_room -= abs(rows[this, 2])
            if (
                (min(negative_room, positive_room) <= 0)
                | (abs(rows[ahead, 1]) > 2 * negative_bin)
                | (abs(rows[ahead, 2]) > 2 * positive_bin)
            ) or (by_magnitude and _either_differs(rows[this, 0], rows[ahead, 0], exponent)):
                break
            negative += rows[this, 1]
            positive += rows[this, 2]
            negative_moment += rows[this, 1] * (rows[this, 0] - low)
            positive_moment += rows[this, 2] * (rows[this, 0] - low)
            row += 1
        span = rows[row, 0] - low
        negative_up, positive_up = negative_moment / span, positive_moment / span
        above -= abs(negative - negative_up)
        rows[last, 1] += negative - negative_up
        rows[last, 2] += positive - positive_up
        last += 1
        rows[last, 0] = rows[row, 0]
        rows[last, 1], rows[last, 2] = rows[row, 1] + negative_up, rows[row, 2] + positive_up
        row += 1
    return last + 1


@kernel
def _either_differs(one: float, other: float, exponent: int) -> bool:
    return math.frexp(one)[1] != exponent or math.frexp(other)[1] != exponent
