"""The one shape that every summary has, and the one operation that merges them.

A table maps integer keys to segments. A segment is rows of a position and some amounts, sorted
by position. Merging adds the amounts at equal positions and drops the rows that come to zero.
"""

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


def merge(
    tables: Sequence[Table], resolution: Resolution | None = None, last: int = 2**40
) -> Table:
    """One segment for each key, in key order, with no more than its `last` rows.

    Without a resolution, amounts add exactly.
    """
    table = concatenate(tables)
    order, plan = table.keys.argsort(kind="stable"), np.empty((4, len(table.offsets)), np.int64)
    count, size, longest = _plan_runs(table.keys, table.offsets, order, plan)
    keys, offsets = np.empty(count, np.int64), np.empty(count + 1, np.int64)
    width = table.rows.shape[1]
    rows, scratch = np.empty((size, width)), np.empty((2, 2, longest), np.int64)
    limits = ROUNDING if resolution else 0.0, *(resolution or UNPOOLED), last
    kept = _merge_runs(table.rows, plan, scratch, keys, offsets, rows, *limits)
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
    rounding: float, bins: int, by_magnitude: bool, most: int,
) -> int:  # fmt: skip
    """Merge each run of segments into one of `out`. Gives how many of those are not empty."""
    starts, ends, runs, run_keys = plan[0], plan[1], plan[2], plan[3]
    used = kept = offsets[0] = 0
    for run in range(len(keys)):
        first, last = runs[run], runs[run + 1]
        size = ends[last] - ends[first]
        rows, start = source, starts[first]
        if last - first > 1:
            side = _sort_segments(source, starts[first:last], ends[first : last + 1], scratch)
            rows, start = out, used
            for rank in range(size):
                _copy_row(source, scratch[side, 1, rank], out, used + rank)
        end = condense(rows, start, start + size, out, used, rounding, bins, by_magnitude)
        if end - used > most:
            for rank in range(most):
                _copy_row(out, end - most + rank, out, used + rank)
            end = used + most
        keys[kept], offsets[kept + 1] = run_keys[run], end
        kept += end > used
        used = end
    return kept


@kernel
def _copy_row(rows: Array, row: int, out: Array, to: int) -> None:
    position, first, last = rows[u64(row), 0], rows[u64(row), 1], rows[u64(row), -1]
    out[u64(to), 0], out[u64(to), 1], out[u64(to), -1] = position, first, last


@kernel
def condense(
    rows: Array, start: int, end: int, out: Array, used: int,
    rounding: float, bins: int, by_magnitude: bool,
) -> int:  # fmt: skip
    """Make a segment of some sorted rows, from `out[used]` on. Returns where it ends."""
    end = _add_ties(rows, start, end, out, used, rounding)
    return used + _pool(out[used:end], bins, by_magnitude) if end - used > 2 * bins else end


@kernel
def sortable(value: float) -> int:
    """An integer that sorts as the value does."""
    bits = np.float64(value + 0.0).view(np.int64)  # adding makes the two zeros equal
    return int(bits ^ (bits >> 63 & (2**63 - 1)))


@kernel
def _sort_segments(rows: Array, starts: Array, ends: Array, scratch: Array) -> int:
    """A merge sort that starts from the segments, and moves only positions and rows' indexes.

    Each side of `scratch` has a row of positions and one of indexes. Gives the sorted side.
    """
    count, base = len(starts), ends[0]
    for segment in range(count):
        start, at = starts[segment], ends[segment] - base
        for row in range(ends[segment + 1] - ends[segment]):
            scratch[0, 0, u64(at + row)] = sortable(rows[u64(start + row), 0])
            scratch[0, 1, u64(at + row)] = start + row
    stride, side = 1, 0
    while stride < count:
        for left in range(0, count, 2 * stride):
            middle, right = ends[min(left + stride, count)], ends[min(left + 2 * stride, count)]
            _interleave(
                scratch[side], ends[left] - base, middle - base, right - base, scratch[1 - side]
            )
        stride, side = 2 * stride, 1 - side
    return side


@kernel
def _interleave(given: Array, a: int, b: int, end: int, out: Array) -> None:
    """Merge the sorted spans from `a` and from `b`, from one side of the scratch into the other.

    A branch here cannot be predicted, so the choice is made by arithmetic. Working from both ends
    lets the processor overlap two such choices.
    """
    positions, indexes = given[0], given[1]
    at, top, a_last, b_last = a, end - 1, b - 1, end - 1
    while a < a_last and b < b_last:
        low_a, low_b = positions[u64(a)], positions[u64(b)]
        high_a, high_b = positions[u64(a_last)], positions[u64(b_last)]
        low_is_b, high_is_a = int(low_b < low_a), int(high_b < high_a)
        out[0, u64(at)], out[0, u64(top)] = min(low_a, low_b), max(high_a, high_b)
        out[1, u64(at)] = indexes[u64(a + (b - a) * low_is_b)]
        out[1, u64(top)] = indexes[u64(b_last + (a_last - b_last) * high_is_a)]
        a, b, at = a + 1 - low_is_b, b + low_is_b, at + 1
        a_last, b_last, top = a_last - high_is_a, b_last - 1 + high_is_a, top - 1
    for to in range(at, top + 1):
        if b > b_last or (a <= a_last and positions[u64(a)] <= positions[u64(b)]):
            taken, a = u64(a), a + 1
        else:
            taken, b = u64(b), b + 1
        out[0, u64(to)], out[1, u64(to)] = positions[taken], indexes[taken]


@kernel
def _add_ties(rows: Array, start: int, end: int, out: Array, used: int, rounding: float) -> int:
    """Rows have one amount or two, so the first and the last are all of them.

    Ties cannot be predicted, so every row is written, and a tie writes over the row before it.
    """
    position, first, last, filled = np.nan, 0.0, 0.0, False
    for row in range(start, end):
        own, own_first, own_last = rows[u64(row), 0], rows[u64(row), 1], rows[u64(row), -1]
        tied = own == position
        used += filled & ~tied
        position, first, last = own, first * tied + own_first, last * tied + own_last
        if (abs(first) < rounding * abs(own_first)) | (abs(last) < rounding * abs(own_last)):
            first *= abs(first) >= rounding * abs(own_first)
            last *= abs(last) >= rounding * abs(own_last)
        out[u64(used), 0], out[u64(used), 1], out[u64(used), -1] = position, first, last
        filled = (first != 0) | (last != 0)
    return used + filled


@kernel
def _pool(rows: Array, bins: int, by_magnitude: bool) -> int:
    """Keep some rows, in place, and share the others' weight between the two kept beside them.

    The nearer gets more, so each class keeps its mean. That is linear, so it treats a retraction
    as it did the change. Returns how many rows are left.
    """
    size, flat = len(rows), rows.reshape(rows.size)  # a known width spares a multiplication
    negatives = positives = 1e-300
    for row in range(size):
        negatives += abs(flat[u64(3 * row + 1)])
        positives += abs(flat[u64(3 * row + 2)])
    above, bin_share, positive_bin = negatives, 1 / bins, positives / bins
    low, low_negative, low_positive = this = _row(flat, 0)
    kept, row = 0, 1
    while row < size:
        above -= abs(low_negative)
        outside = max(min(above, negatives - above), 1e-9 * negatives)
        negative_bin = bin_share * min(negatives, _TAIL * outside)
        negative_room, positive_room = negative_bin, positive_bin
        # A heavy tie takes nothing from its neighbours, and no weight crosses a magnitude.
        apart, this = _heavy(this, negative_bin, positive_bin), _row(flat, row)
        apart |= by_magnitude and _magnitude(this[0]) != _magnitude(low)
        negative = positive = negative_moment = positive_moment = 0.0
        while row + 1 < size and not apart:
            ahead = _row(flat, row + 1)
            negative_room -= abs(this[1])
            positive_room -= abs(this[2])
            full = negative_room <= 0 or positive_room <= 0
            if full or _heavy(ahead, negative_bin, positive_bin):
                break
            if by_magnitude and _magnitude(ahead[0]) != _magnitude(low):
                break
            negative += this[1]
            positive += this[2]
            negative_moment += this[1] * (this[0] - low)
            positive_moment += this[2] * (this[0] - low)
            row, this = row + 1, ahead
        span = this[0] - low
        negative_up, positive_up = negative_moment / span, positive_moment / span
        negative, positive = negative - negative_up, positive - positive_up
        above -= abs(negative)
        _put(flat, kept, low, low_negative + negative, low_positive + positive)
        low, low_negative, low_positive = this[0], this[1] + negative_up, this[2] + positive_up
        kept, row = kept + 1, row + 1
    _put(flat, kept, low, low_negative, low_positive)
    return kept + 1


@kernel
def _row(flat: Array, row: int) -> tuple[float, float, float]:
    return flat[u64(3 * row)], flat[u64(3 * row + 1)], flat[u64(3 * row + 2)]


@kernel
def _put(flat: Array, row: int, position: float, negative: float, positive: float) -> None:
    at = 3 * row
    flat[u64(at)], flat[u64(at + 1)], flat[u64(at + 2)] = position, negative, positive


@kernel
def _heavy(row: tuple[float, float, float], negative_bin: float, positive_bin: float) -> bool:
    return abs(row[1]) > 2 * negative_bin or abs(row[2]) > 2 * positive_bin


@kernel
def _magnitude(value: float) -> int:
    """The exponent's bits. Zero goes with a half, as in `math.frexp`, which is a slow call."""
    return int(np.float64(value if value else 0.5).view(np.int64) >> 52 & 2047)
