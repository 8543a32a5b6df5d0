"""Sorts a field's values by how they compare with its normal ones."""

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.alerts.inputs.keys import ABSENT, TEXT, ZERO
from monitor.alerts.inputs.sketch import dropped_bits, is_mark
from monitor.core.columns import Array
from monitor.native.compiled import kernel, read_only, u64

# The bins: numbers by percentile, then these.
NUMBERS = 204
MISSING, UNSEEN, COMMON = range(NUMBERS, NUMBERS + 3)
_COMMON, _RARE = 30, 16  # categories with a bin each, and bins that the rest share
BINS = COMMON + _COMMON + _RARE

# What a value can be, as bits.
IS_MISSING, IS_SIZED, IS_OUTSIDE, IS_UNSEEN, IS_MARK, IS_SMALL = (1 << bit for bit in range(6))

_PSI_BINS = 20
COARSE_BINS = _PSI_BINS + BINS - NUMBERS
_OTHERS_COARSE = np.arange(_PSI_BINS, COARSE_BINS)
_IDS = 20_000  # categories, beyond which they are taken for ids
_FEW = 256  # distinct numbers that are still like categories
_NOISE = 1e-9  # of the largest values, under which a number is a rounded zero
_NEAR = 1 << 10  # keys within which two numbers are one, as in single and double precision
_PERCENTS = np.arange(101)
_SEARCHES_AT_ONCE = 512
_NO_KEYS = np.zeros(0, np.int64)


class Bins:
    """Cuts the keys into stretches. Each stretch has one bin and one set of flags.

    A field that moves in spells, as the weather does, gives the `extremes` that it has reached.
    """

    def __init__(self, normal: Histogram, extremes: tuple[float, float] | None) -> None:
        self.dropped, kept = dropped_bits(normal.keys), ~is_mark(normal.keys)
        found, counts = normal.keys[kept], normal.counts[kept]
        self.size = float(counts.sum())
        self.keys, self.shares = found, counts / self.size
        numbers_end, text_start = found.searchsorted((ABSENT, TEXT)).tolist()
        numbers, known = Histogram(found[:numbers_end], counts[:numbers_end]), found[text_start:]
        zero, snapped, sized = _around_zero(numbers)
        self.distinct = len(snapped.keys) + len(known)
        cuts, limits = _percentiles(snapped, self.dropped), _limits(sized, extremes)
        discrete = not self.dropped and not extremes and len(snapped.keys) <= _FEW
        levels = snapped.keys if discrete else _NO_KEYS
        common = np.sort(known[np.argsort(-counts[text_start:], kind="stable")[:_COMMON]])
        fixed = 0, ZERO - zero, ZERO + zero + 1, ABSENT, ABSENT + 1, TEXT
        around = known, known + 1, levels - _NEAR, levels + _NEAR + 1
        self._starts = np.sort(np.concatenate([fixed, cuts, limits, *around]))
        self.bins, self.flags = np.empty((2, len(self._starts)), np.int64)
        _sort(self._starts, zero, cuts, limits, levels, known, common, self.bins, self.flags)

        self.normal, self.ranks = np.zeros((2, BINS))
        # Good and Turing: new categories come about as often as the known ones that came once.
        once = (found >= TEXT) & (counts <= 1)
        self.normal[UNSEEN] = self.shares[once].sum()
        given = self.places(found), self.shares, once, self.bins, self.flags
        outside = _weigh(*given, self.normal, self.ranks)
        self.of_ids = bool(self.normal[UNSEEN] > 0.5 or len(known) > _IDS)
        self.usual = np.array([self.normal[MISSING], outside, self.normal[UNSEEN]])
        shares = self.normal[:NUMBERS] / max(self.normal[:NUMBERS].sum(), 1e-300)
        middles = ((shares.cumsum() - shares / 2) * _PSI_BINS).astype(np.int64)
        # For each bin, a wider one: the numbers are in the twenty that PSI is usually taken over.
        self.coarse = np.concatenate([np.minimum(middles, _PSI_BINS - 1), _OTHERS_COARSE])

    @staticmethod
    def sizes(values: Histogram) -> list[float]:
        """The least and the greatest size of the numbers that are not zero, if there are any."""
        sizes = np.abs(keys.numbers(values.keys[: values.keys.searchsorted(ABSENT)]))
        greatest = float(sizes.max(initial=0))
        return [float(sizes[sizes > _NOISE * greatest].min()), greatest] if greatest else []

    def places(self, found: Array) -> Array:
        """The stretch of each key."""
        places = np.zeros(len(found), np.uint32)
        _search(self._starts, read_only(found), places)
        return places

    def flags_of(self, found: Array) -> Array:
        return self.flags.take(self.places(found))


def _around_zero(numbers: Histogram) -> tuple[int, Histogram, Histogram]:
    """How far from `ZERO` a key is still zero; the numbers with those as one; and without them."""
    found, counts = numbers
    [largest] = _quantiles(np.abs(keys.numbers(found)), counts, 0.99)
    zero = int(keys.of_numbers(np.array([_NOISE * largest or 1e-12]))[0]) - ZERO
    low, high = found.searchsorted((ZERO - zero, ZERO + zero + 1)).tolist()
    if low == high:
        return zero, numbers, numbers
    zeros = [ZERO], [counts[low:high].sum()]
    snapped = (
        np.concatenate([own[:low], one, own[high:]])
        for own, one in zip(numbers, zeros, strict=True)
    )
    sized = (np.concatenate([own[:low], own[high:]]) for own in numbers)
    return zero, Histogram(*snapped), Histogram(*sized)


def _percentiles(numbers: Histogram, dropped: int) -> Array:
    """A value that holds a percentile is cut off on both sides, so a heavy one sits alone."""
    found, counts = numbers
    if not len(found):
        return _NO_KEYS
    totals = counts.cumsum()
    held = totals[:-1].searchsorted(_PERCENTS * (totals[-1] / 100))
    between = found[1:] if dropped else (found[:-1] + found[1:] >> 1) + 1
    lowest = found[0] - (0 if dropped else _NEAR)
    edges = np.concatenate([[lowest], between, [found[-1] + max(1 << dropped, _NEAR)]])
    chosen = np.zeros(len(edges), np.bool_)
    chosen[held] = chosen[held + 1] = True
    cuts: Array = edges[chosen]
    return cuts


def _quantiles(values: Array, counts: Array, *shares: float) -> list[float]:
    if not len(values):
        return [0.0] * len(shares)
    order = values.argsort(kind="stable")
    totals = counts[order].cumsum()
    places = totals.searchsorted([share * int(totals[-1]) for share in shares])
    found: list[float] = values[order[places]].tolist()
    return found


def _limits(numbers: Histogram, extremes: tuple[float, float] | None) -> Array:
    """Keys that start and end the usual ranges, of which there is one on each side of zero.

    A value is outside them if it is a whole range beyond the normal ones, or ten times as large or
    as small as most.
    """
    if not len(numbers.keys):
        return _NO_KEYS
    values, counts = keys.numbers(numbers.keys), numbers.counts
    low, high = _quantiles(values, counts, 0.005, 0.995)
    tiny, small, large = _quantiles(np.abs(values), counts, 0.01, 0.25, 0.75)
    width = max(high - low, abs(high) / 2 if high == low else 0)
    small = min(small / 10, 0.9 * tiny)
    top, bottom = min(high + width, 10 * large), max(low - width, -10 * large)
    if extremes:
        small, top = min(small, extremes[0] / 2), max(top, 2 * extremes[1])
        bottom = min(low - 2 * width, -2 * extremes[1] if low < 0 else np.inf)
    ranges = [(bottom, min(top, -small)), (max(bottom, small), top)]
    ends = [end for start, stop in ranges if start < stop for end in (start, stop)]
    return keys.of_numbers(np.array(ends, float))


@kernel
def below(rising: Array, key: int) -> int:
    """How many of the keys are less than this one."""
    low, high = 0, len(rising)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if rising[u64(middle)] < key else (low, middle)
    return low


@kernel
def _search(starts: Array, found: Array, places: Array) -> None:
    """Move each place on to the last start that its key has reached.

    Many binary searches take each step together, so that none waits for its last comparison.
    """
    for first in range(0, len(found), _SEARCHES_AT_ONCE):
        left = len(starts)
        while left > 1:
            half = left >> 1
            for row in range(first, min(first + _SEARCHES_AT_ONCE, len(found))):
                place = places[u64(row)]
                places[u64(row)] = place + half * (starts[u64(place + half)] <= found[u64(row)])
            left -= half


@kernel
def _sort(
    found: Array, zero: int, cuts: Array, limits: Array, levels: Array, known: Array,
    common: Array, bins: Array, flags: Array,
) -> None:  # fmt: skip
    """Give each key its bin and flags. `levels` are the known numbers, if they are few."""
    least = ABSENT
    for limit in limits:
        least = min(least, abs(limit - ZERO))
    for row, key in enumerate(found):
        if key < ABSENT:
            sized = abs(key - ZERO) > zero
            outside = sized and len(limits) > 0 and below(limits, key + 1) % 2 == 0
            small = outside and abs(key - ZERO) < least
            key = key if sized else ZERO
            alone = below(levels, key - _NEAR) == below(levels, key + _NEAR + 1)
            unseen = alone if len(levels) else not len(cuts)
            bins[row] = below(cuts, key + 1)
            flags[row] = IS_SIZED * sized | IS_OUTSIDE * outside | IS_SMALL * small
            flags[row] |= IS_UNSEEN * unseen
        elif key < TEXT:
            bins[row], flags[row] = MISSING, IS_MISSING if key == ABSENT else IS_MARK
        elif below(known, key) == below(known, key + 1):
            bins[row], flags[row] = UNSEEN, IS_UNSEEN
        else:
            place = below(common, key)
            rare = place == below(common, key + 1)
            bins[row], flags[row] = COMMON + (_COMMON + key % _RARE if rare else place), 0


@kernel
def _weigh(
    places: Array, shares: Array, once: Array, bins: Array, flags: Array,
    normal: Array, ranks: Array,
) -> float:  # fmt: skip
    """Fill in each bin's share and rank. Returns the share of sized numbers that are outside."""
    sized = outside = 0.0
    for row, place in enumerate(places):
        normal[bins[place]] += 0 if once[row] else shares[row]
        sized += shares[row] * (flags[place] & IS_SIZED > 0)
        outside += shares[row] * (flags[place] & IS_OUTSIDE > 0)
    before = variance = 0.0
    for each in range(BINS):
        share = 0.0 if each == MISSING else normal[each] / max(1 - normal[MISSING], 1e-9)
        before += share
        ranks[each] = before - share / 2 - 0.5
        variance += share * ranks[each] ** 2
    for each in range(BINS):  # to a mean of 0 and a variance of 1
        ranks[each] /= np.sqrt(variance + 1e-3)
    return outside / max(sized, 1e-300)
