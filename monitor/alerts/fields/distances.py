"""How far windows of a field's values are from its normal ones."""

import math

import numpy as np

from monitor.alerts.fields.bins import BINS, COARSE_BINS, MISSING, NUMBERS, UNSEEN, Bins
from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64

_GAUGES = "psi", "js_distance", "missing_rate", "ks", "unseen_rate"
_FLOOR = 1e-4  # added to each share, so that an empty bin gives a finite index
_SURPRISE = 14.0  # minus the log of the chance that noise alone passes for drift


def psi(counts: Array, bins: Bins) -> list[list[float]]:
    """Four lists by window: its PSI, and its likely, clear and least distance.

    A distance is the square root of PSI, which adds up like a length. From the likely one what
    chance adds on average is taken off, and from the least one the most that it adds.
    """
    found = np.empty((4, len(counts)))
    _measure(counts, bins.normal, bins.coarse, bins.size, np.empty((2, COARSE_BINS)), found)
    lists: list[list[float]] = found.tolist()
    return lists


def gauges(counts: Array, bins: Bins) -> dict[str, float]:
    """One window's gauges, by their names without `model_`."""
    found = _gauges(counts, bins.normal, bins.coarse, np.empty((2, COARSE_BINS)))
    return {name: own for name, own in zip(_GAUGES, found, strict=True) if not math.isnan(own)}


@kernel
def _widen(counts: Array, coarse: Array, wide: Array) -> float:
    """Add up the counts by coarse bin, and return their total."""
    for each in range(COARSE_BINS):
        wide[each] = 0
    total = part = 0.0
    for each in range(BINS):  # a coarse bin's own are side by side
        part = (part if each and coarse[each] == coarse[each - 1] else 0.0) + counts[each]
        wide[u64(coarse[each])] = part
    for each in range(COARSE_BINS):
        total += wide[each]
    return total


@kernel
def _psi(counts: Array, size: float, normal: Array) -> tuple[float, int]:
    """The index over coarse bins, and its degrees of freedom."""
    index, freedom = 0.0, -1
    for each in range(COARSE_BINS):
        if counts[each] or normal[each]:
            share = counts[each] / size
            index += (share - normal[each]) * math.log((share + _FLOOR) / (normal[each] + _FLOOR))
            freedom += 1
    return index, freedom


@kernel
def _measure(
    counts: Array, normal: Array, coarse: Array, normal_size: float, wide: Array, found: Array
) -> None:
    _widen(normal, coarse, wide[1])
    for window in range(len(counts)):
        size = _widen(counts[window], coarse, wide[0])
        index, freedom = _psi(wide[0], size, wide[1])
        unit = 1 / size + 1 / normal_size
        noise = freedom * unit
        most = (freedom + 2 * math.sqrt(freedom * _SURPRISE) + 2 * _SURPRISE) * unit
        found[0, window] = index
        for row, less in enumerate((noise, (noise + most) / 2, most), 1):
            found[row, window] = math.sqrt(max(index - less, 0.0))


@kernel
def _gauges(counts: Array, normal: Array, coarse: Array, wide: Array) -> tuple[float, ...]:
    """In the order of `_GAUGES`. One that does not apply is NaN."""
    size, divergence = _widen(counts, coarse, wide[0]), 0.0
    _widen(normal, coarse, wide[1])
    for each in range(COARSE_BINS):
        ours, theirs = wide[0, each] / size, wide[1, each]
        for share in (ours, theirs):
            divergence += share * math.log2(2 * share / (ours + theirs)) if share > 0 else 0.0
    has_text = False
    for each in range(UNSEEN, BINS):
        has_text |= counts[each] + normal[each] > 0
    return (
        _psi(wide[0], size, wide[1])[0],
        math.sqrt(max(divergence / 2, 0.0)),
        counts[MISSING] / size,
        _ks(counts, normal),
        counts[UNSEEN] / size if has_text else math.nan,
    )


@kernel
def _ks(counts: Array, normal: Array) -> float:
    """The widest gap between the two distributions of numbers, or NaN if one has none."""
    our_total = their_total = ours = theirs = widest = 0.0
    for each in range(NUMBERS):
        our_total, their_total = our_total + counts[each], their_total + normal[each]
    for each in range(NUMBERS):
        ours, theirs = ours + counts[each], theirs + normal[each]
        widest = max(widest, abs(ours / our_total - theirs / their_total))
    return widest if our_total and their_total else math.nan
