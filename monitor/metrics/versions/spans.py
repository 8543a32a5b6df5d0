"""Weights that give two versions the same mix of prediction times.

Labels of predictions made at the same time are equally old, so this evens out label age too.
Arrays have a row for each of the two versions, and a column for each pane of prediction time.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array

# The likelihood-ratio statistic past which the split of traffic has changed. A steady split passes
# it in under 1% of comparisons, and that costs only a little precision.
_CHANGED = 16.0
_MEDIAN_CHI_SQUARED = 0.455
_PANES_FOR_DISPERSION = 12
# Two versions' mean times within a pane may differ by this share of it, plus chance.
_SKEW_ALLOWED = 0.02
_CHANCE, _CHANCE_AT_A_CHANGE = 4.0, 1.0  # standard errors


class Span(NamedTuple):
    weights: Array  # 0 in panes that are left out
    steady_from: int  # the split has not changed since this pane


def common_span(counts: Array, skew: Array) -> Span:
    """`skew` is the gap between the versions' mean times in each pane, as a share of its length.

    Time is cut into stretches with a steady split of traffic. Within each, a version is weighted by
    the other's share, which leaves both with the same weight there.
    """
    dispersion = _dispersion(counts)
    cuts = _changes(counts, _CHANGED * dispersion)
    # A version that starts, stops or ramps within a pane covers other times than its rival does.
    chance = np.full(counts.shape[1], _CHANCE)
    chance[[pane for cut in cuts for pane in (cut - 1, cut)]] = _CHANCE_AT_A_CHANGE
    error = np.sqrt(dispersion * (1 / counts.clip(1)).sum(axis=0) / 12)
    uneven = counts.all(axis=0) & (np.abs(skew) > _SKEW_ALLOWED + chance * error)
    weights = np.zeros(counts.shape)
    for first, end in pairwise([0, *cuts, counts.shape[1]]):
        kept = first + np.flatnonzero(~uneven[first:end])
        if (totals := counts[:, kept].sum(axis=1)).all():
            weights[:, kept] = totals[::-1, None] / totals.sum()
    return Span(weights, max([0, *cuts, *(np.flatnonzero(uneven) + 1).tolist()]))


def _changes(counts: Array, threshold: float) -> list[int]:
    """The panes at which the split changes, by binary segmentation."""
    if counts.shape[1] < 2:
        return []
    before, whole = counts.cumsum(axis=1)[:, :-1], counts.sum(axis=1, keepdims=True)
    gains = _likelihood_ratio(before, whole - before)
    cut = int(gains.argmax()) + 1
    if gains[cut - 1] <= threshold:
        return []
    later = [cut + pane for pane in _changes(counts[:, cut:], threshold)]
    return [*_changes(counts[:, :cut], threshold), cut, *later]


def _dispersion(counts: Array) -> float:
    """How much more than chance the split varies between panes. Users act in bursts."""
    both = counts[:, :-1] + counts[:, 1:]
    telling = both.all(axis=0)
    if telling.sum() < _PANES_FOR_DISPERSION:
        return 1.0
    gains = np.sort(_likelihood_ratio(counts[:, :-1], counts[:, 1:])[telling])
    median = (gains[len(gains) // 2] + gains[(len(gains) - 1) // 2]) / 2  # `np.median` is slow
    return max(float(median) / _MEDIAN_CHI_SQUARED, 1.0)


def _likelihood_ratio(one: Array, other: Array) -> Array:
    """The G statistic for two sets of counts having the same split."""
    counts = np.array((one, other, one + other))
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    fits = (counts * np.log(shares)).sum(axis=1)
    return np.asarray(2 * (fits[0] + fits[1] - fits[2]))
