"""Tests of how sampled columns relate. Numbers are NaN, and texts "", where a row has no value."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array

SURE = 3.0  # standard errors: chance gets this far once in 370 tries


class Separation(NamedTuple):
    auc: float
    z: float  # standard errors above an AUC of 0.5


def separation(scores: Array, flags: Array) -> Separation:
    """How much higher the scores are where `flags` is true: the Mann-Whitney test.

    >>> separation(np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True])).auc
    0.75
    """
    known = np.isfinite(scores)
    scores, flags = scores[known], flags[known]
    high, low = int(flags.sum()), int((~flags).sum())
    if not high or not low:
        return Separation(0.5, 0.0)
    auc = (float(_ranks(scores)[flags].mean()) - (high + 1) / 2) / low
    return Separation(auc, (auc - 0.5) / math.sqrt((high + low + 1) / (12 * high * low)))


def _ranks(values: Array) -> Array:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[codes])


def correlation(first: Array, second: Array) -> float:
    """Spearman's, over the rows that have both. 0 where it is undefined."""
    known = np.isfinite(first) & np.isfinite(second)
    first, second = first[known], second[known]
    if len(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return 0.0
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def correlated(first: Array, second: Array) -> bool:
    """Whether they rise together by more than chance would have them."""
    rows = np.count_nonzero(np.isfinite(first) & np.isfinite(second))
    return correlation(first, second) * math.sqrt(rows) >= SURE


def agreement(first: Array, second: Array) -> float:
    """By how many standard errors two columns of classes agree more often than by chance."""
    known = (first != "") & (second != "")
    if not (rows := int(known.sum())):
        return 0.0
    counts = [Counter(column[known].tolist()) for column in (first, second)]
    shared = sorted(counts[0].keys() & counts[1].keys())  # the other classes add nothing
    ours, theirs = (np.array([own[name] for name in shared]) / rows for own in counts)
    chance = float(ours @ theirs)
    variance = (chance + chance**2 - float(ours * theirs @ (ours + theirs))) / rows  # Cohen's
    observed = float(np.mean(first[known] == second[known]))
    return (observed - chance) / math.sqrt(variance) if variance > 1e-12 else 0.0


def determines(cause: Array, effect: Array) -> bool:
    """Whether rows that agree on `cause` always agree on `effect`."""
    known = (cause != "") & (effect != "")
    pairs = set(zip(cause[known].tolist(), effect[known].tolist(), strict=True))
    return bool(pairs) and len(pairs) == len({first for first, _ in pairs})


def is_banding(scores: Array, classes: Array, groups: Array) -> bool:
    """Whether the classes are ranges of the score, with thresholds of its own for each group."""
    known = np.isfinite(scores) & (classes != "")
    split = False
    for group in np.unique(groups[known]):
        rows = known & (groups == group)
        ours, theirs = scores[rows], classes[rows]
        bands = sorted((s.min(), s.max()) for s in (ours[theirs == c] for c in np.unique(theirs)))
        # Bands may touch, since a score is often rounded after it was compared.
        if any(low < high for (_, high), (low, _) in pairwise(bands)):
            return False
        split |= len(bands) > 1 and bands[0] != bands[-1]
    return split


def is_confidence(scores: Array, classes: Array, groups: Array) -> bool:
    """Whether a score is the probability of whichever class was chosen, and so not of one class."""
    scores_seen = scores[np.isfinite(scores)]
    if not len(scores_seen) or is_banding(scores, classes, groups):
        return False
    whole = 1 if scores_seen.max() <= 1 else 100
    return bool(whole / 2 <= scores_seen.min() <= scores_seen.max() <= whole)


def is_calibrated(chances: Array, flags: Array) -> bool:
    """Whether `flags` is true as often as `chances` says, in each quarter of them."""
    order = np.argsort(chances)[: np.count_nonzero(np.isfinite(chances))]
    return all(
        abs(np.sum(flags[rows] - chances[rows]))
        <= SURE * math.sqrt(np.sum(np.abs(chances[rows] * (1 - chances[rows]))) + 0.25)
        for rows in np.array_split(order, 4)
    )


def is_rightness(chances: Array, flags: Array) -> bool:
    """Whether the score fits better if `flags` mean "the model was right" than as a class."""
    as_class, as_verdict = (
        separation(chances, flags),
        separation(chances, flags == (chances >= 0.5)),
    )
    return abs(as_verdict.auc - 0.5) > abs(as_class.auc - 0.5) and abs(as_verdict.z) >= SURE


def is_error_of(column: Array, label: Array, prediction: Array) -> bool:
    """Whether a column is the difference of the others, or that absolute, squared or relative."""
    with np.errstate(all="ignore"):
        error = label - prediction
        forms = [error, error / label, error / prediction, error / (abs(label) + abs(prediction))]
        return any(abs(correlation(column, form)) > 0.995 for form in (*forms, *map(np.abs, forms)))
