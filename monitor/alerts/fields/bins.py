"""Sorts a field's values by how they compare with its normal ones."""

from typing import Any

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.alerts.inputs.keys import ABSENT, COARSE, TEXT, ZERO
from monitor.alerts.inputs.sketch import is_mark
from monitor.core.columns import Array

# The bins: numbers by percentile, then these.
NUMBERS = 204
MISSING, UNSEEN, COMMON = range(NUMBERS, NUMBERS + 3)
_COMMON, _RARE = 30, 16  # categories with a bin each, and bins that the rest share
BINS = COMMON + _COMMON + _RARE

# What a value can be, as bits.
IS_MISSING, IS_SIZED, IS_OUTSIDE, IS_UNSEEN, IS_MARK, IS_SMALL = (1 << bit for bit in range(6))

_PSI_BINS = 20
_IDS = 20_000  # categories, beyond which they are taken for ids
_FEW = 256  # distinct numbers that are still like categories
_NOISE = 1e-9  # of the largest values, under which a number is a rounded zero
_NEAR = 1 << 10  # keys within which two numbers are one, as in single and double precision


class Bins:
    """`edges` cut the keys into stretches. Each stretch has one bin and one set of flags.

    A field that moves in spells, as the weather does, gives the `extremes` that it has reached.
    """

    def __init__(self, normal: Histogram, extremes: tuple[float, float] | None) -> None:
        marks = is_mark(normal.keys)
        self.dropped = int((normal.keys[marks] - COARSE).max(initial=0))
        found, counts = normal.keys[~marks], normal.counts[~marks]
        self.keys, self.shares, self.size = found, counts / counts.sum(), float(counts.sum())
        numeric, text = found < ABSENT, found >= TEXT
        values = keys.numbers(found[numeric])
        [largest] = _quantiles(np.abs(values), counts[numeric], 0.99)
        self._zero = int(keys.of_numbers(np.array([_NOISE * largest or 1e-12]))[0]) - ZERO
        sized = np.abs(found[numeric] - ZERO) > self._zero
        snapped = Histogram().plus(
            Histogram(np.where(sized, found[numeric], ZERO), counts[numeric])
        )
        self.distinct = len(snapped.keys) + int(text.sum())
        self._cuts = self._percentiles(snapped)
        self._limits = _limits(values[sized], counts[numeric][sized], extremes)
        discrete = not self.dropped and not extremes and 0 < len(snapped.keys) <= _FEW
        self._numbers = snapped.keys if discrete else None
        self._known = found[text]
        self._common = np.sort(self._known[np.argsort(-counts[text], kind="stable")[:_COMMON]])
        around: list[Any] = [self._known, self._known + 1, [ABSENT, ABSENT + 1, TEXT]]
        around += [[ZERO - self._zero, ZERO + self._zero + 1], self._cuts, self._limits]
        around += [snapped.keys - _NEAR, snapped.keys + _NEAR + 1] if discrete else []
        self.edges = np.unique(np.concatenate(around))
        self.bins, self.flags = self._sort(np.append(0, self.edges))

        bins, flags = self.bins[self.edges.searchsorted(found, "right")], self.flags_of(found)
        self.normal = np.bincount(bins, self.shares, BINS)
        # Good and Turing: new categories come about as often as the known ones that came once.
        once = text & (counts <= 1)
        self.normal -= np.bincount(bins[once], self.shares[once], BINS)
        self.normal[UNSEEN] += self.shares[once].sum()
        self.normal = self.normal.clip(0)
        self.of_ids = bool(self.normal[UNSEEN] > 0.5 or text.sum() > _IDS)
        outside = self.shares[flags & IS_OUTSIDE > 0].sum() / max(
            self.shares[flags & IS_SIZED > 0].sum(), 1e-300
        )
        self.usual = np.array([self.normal[MISSING], outside, self.normal[UNSEEN]])
        given = np.where(np.arange(BINS) == MISSING, 0, self.normal) / max(
            1 - self.normal[MISSING], 1e-9
        )
        ranks = given.cumsum() - given / 2 - 0.5
        self.ranks = ranks / np.sqrt(given @ ranks**2 + 1e-3)  # with mean 0 and variance 1
        numbers = self.normal[:NUMBERS] / max(self.normal[:NUMBERS].sum(), 1e-300)
        middles = ((numbers.cumsum() - numbers / 2) * _PSI_BINS).astype(int).clip(max=_PSI_BINS - 1)
        self._starts = np.append(
            np.flatnonzero(np.diff(middles, prepend=-1)), np.arange(NUMBERS, BINS)
        )

    @staticmethod
    def sizes(values: Histogram) -> list[float]:
        """The least and the greatest size of the numbers that are not zero, if there are any."""
        sizes = np.abs(keys.numbers(values.keys[values.keys < ABSENT]))
        sizes = sizes[sizes > _NOISE * sizes.max(initial=0)]
        return [float(sizes.min()), float(sizes.max())] if len(sizes) else []

    def flags_of(self, found: Array) -> Array:
        flags: Array = self.flags[self.edges.searchsorted(found, "right")]
        return flags

    def coarse(self, counts: Array) -> Array:
        """Counts by bin, with the numbers in the twenty bins that PSI is usually taken over."""
        return np.add.reduceat(counts, self._starts, axis=-1)

    def _percentiles(self, numbers: Histogram) -> Array:
        """A value that holds a percentile is cut off on both sides, so a heavy one sits alone."""
        found, counts = numbers
        if not len(found):
            return found
        wanted = np.linspace(0, counts.sum(), 101)
        held = counts.cumsum().searchsorted(wanted).clip(max=len(found) - 1)
        between = found[1:] if self.dropped else (found[:-1] + found[1:]) // 2 + 1
        lowest = found[0] - (0 if self.dropped else _NEAR)
        edges = np.concatenate([[lowest], between, [found[-1] + max(1 << self.dropped, _NEAR)]])
        return np.unique(edges[np.append(held, held + 1)])

    def _sort(self, found: Array) -> tuple[Array, Array]:
        numeric, text = found < ABSENT, found >= TEXT
        sized = numeric & (np.abs(found - ZERO) > self._zero)
        snapped = np.where(sized, found, ZERO)
        unseen = text & ~np.isin(found, self._known)
        place = self._common.searchsorted(found)
        rare = _COMMON + found % _RARE
        bins = np.select(
            [numeric, unseen, text],
            [
                self._cuts.searchsorted(snapped, "right"),
                UNSEEN,
                COMMON + np.where(np.isin(found, self._common), place, rare),
            ],
            MISSING,
        )
        if self._numbers is not None:
            low, high = (self._numbers.searchsorted(snapped + by) for by in (-_NEAR, _NEAR + 1))
            unseen |= numeric & (low == high)
        elif not len(self._cuts):
            unseen |= numeric
        outside = (
            sized & (self._limits.searchsorted(found, "right") % 2 == 0) & bool(len(self._limits))
        )
        small = outside & (np.abs(found - ZERO) < np.abs(self._limits - ZERO).min(initial=ABSENT))
        flags = (found == ABSENT, sized, outside, unseen, is_mark(found), small)
        return bins, np.sum(
            [flag.astype(np.int64) << bit for bit, flag in enumerate(flags)], axis=0
        )


def _quantiles(values: Array, counts: Array, *shares: float) -> list[float]:
    if not len(values):
        return [0.0] * len(shares)
    order = values.argsort(kind="stable")
    places = counts[order].cumsum().searchsorted(np.multiply(shares, counts.sum()))
    return list(map(float, values[order[places]]))


def _limits(values: Array, counts: Array, extremes: tuple[float, float] | None) -> Array:
    """Keys that start and end the usual ranges, of which there is one on each side of zero.

    A value is outside them if it is a whole range beyond the normal ones, or ten times as large or
    as small as most.
    """
    if not len(values):
        return np.zeros(0, np.int64)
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
