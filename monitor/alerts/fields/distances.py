"""How far windows of a field's values are from its normal ones."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.fields.bins import MISSING, NUMBERS, UNSEEN, Bins
from monitor.core.columns import Array

_FLOOR = 1e-4  # added to each share, so that an empty bin gives a finite index
_SURPRISE = 14.0  # minus the log of the chance that noise alone passes for drift


def psi(counts: Array, bins: Bins) -> tuple[Array, Array, Array]:
    """For each window: its PSI, what chance adds to that on average, and the most that it adds."""
    normal, coarse = bins.coarse(bins.normal), bins.coarse(counts)
    # Most bins are for a kind of value that the field never has.
    used = np.flatnonzero(normal + np.atleast_2d(coarse).sum(axis=0))
    sizes = coarse.sum(axis=-1)
    shares, normal = coarse[..., used] / sizes[..., None], normal[used]
    index = ((shares - normal) * np.log((shares + _FLOOR) / (normal + _FLOOR))).sum(axis=-1)
    freedom = ((shares > 0) | (normal > 0)).sum(axis=-1) - 1
    unit = 1 / sizes + 1 / bins.size
    return (
        index,
        freedom * unit,
        (freedom + 2 * np.sqrt(freedom * _SURPRISE) + 2 * _SURPRISE) * unit,
    )


def gauges(counts: Array, bins: Bins) -> Iterator[tuple[str, float]]:
    """One window's gauges, by their names without `model_`."""
    shares = counts / counts.sum()
    yield "psi", float(psi(counts, bins)[0])
    ours, theirs = bins.coarse(shares), bins.coarse(bins.normal)
    middle = (ours + theirs) / 2
    divergence = sum((s[s > 0] * np.log2(s[s > 0] / middle[s > 0])).sum() for s in (ours, theirs))
    yield "js_distance", float(np.sqrt(max(divergence / 2, 0)))
    yield "missing_rate", float(shares[MISSING])
    ours, theirs = shares[:NUMBERS].cumsum(), bins.normal[:NUMBERS].cumsum()
    if ours[-1] and theirs[-1]:
        yield "ks", float(np.abs(ours / ours[-1] - theirs / theirs[-1]).max())
    if shares[UNSEEN:].any() or bins.normal[UNSEEN:].any():
        yield "unseen_rate", float(shares[UNSEEN])
