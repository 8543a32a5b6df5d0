"""The mean of each band, where some bands have too few pairs to go by."""

import numpy as np

from monitor.core.columns import Array
from monitor.native.compiled import kernel

_PRIOR = 20  # pairs' worth of trust in a broader average


def smoothed(bands: Array, values: Array, counts: Array, size: int) -> Array:
    """The mean value in each band. One with few pairs leans on the nearest that have enough."""
    means = np.empty(size)
    smooth(np.bincount(bands, counts, size), np.bincount(bands, counts * values, size), means)
    return means


@kernel
def smooth(sizes: Array, totals: Array, means: Array) -> float:
    """Fill in `means` from each band's pairs and their total. Returns the mean of all."""
    pairs = total = 0.0
    for band in range(len(sizes)):  # with `sum`, loading the kernel would import much of Numba
        pairs, total = pairs + sizes[band], total + totals[band]
    # The broader average joins the bands that have enough, and is level beyond the outer ones.
    last, level = -1, total / pairs
    for band in range(len(sizes)):
        if sizes[band] >= _PRIOR:
            before, level = level, totals[band] / sizes[band]
            slope = (level - before) / (band - last)
            for between in range(last + 1, band):
                means[between] = before + slope * (between - last) if last >= 0 else level
            means[band], last = level, band
    for band in range(len(sizes)):
        broad = means[band] if band <= last else level
        means[band] = (totals[band] + _PRIOR / 4 * broad) / (sizes[band] + _PRIOR / 4)
    return total / pairs
