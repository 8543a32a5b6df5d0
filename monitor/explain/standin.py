"""Judges each output against a stand-in: what the model used to answer for such fields.

A storm changes the labels, and hurts the model and its stand-in alike. A fault changes the outputs,
and then the labels side with the stand-in. That shows in far fewer pairs than a rise in loss does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.bins import BEFORE, DURING, Binned, bin_field
from monitor.explain.trees import boosted

_FOLDS = 3
_SPANS = 64  # of time in the period to explain, each with its own level
_SIZES = 10  # ranges of the output, each with its own usual error
_UNHARMED = 0.15  # the share of a broken group's pairs that may look sound
_DOUBT = 0.3  # taken from each pair's evidence, since the stand-in is rough
_SURE = 0.998  # no score is believed further
_TINY = 1e-6


class Judged(NamedTuple):
    """Log-likelihood ratios for the pairs of the period to explain."""

    evidence: Array  # that the output is broken
    harm: Array  # the part of that which the label gives
    before: Array  # the evidence for the normal pairs, which shows where the stand-in is wrong


def judge(
    fields: Sequence[Binned], times: Array, outputs: Array, labels: Array, normal: int, scores: bool
) -> Judged:
    """The first `normal` rows are the normal period. With `scores`, outputs are probabilities."""
    if scores:
        outputs = np.log(outputs.clip(_TINY) / (1 - outputs).clip(_TINY))
    else:  # large amounts err in proportion
        unit = np.median(abs(outputs[:normal])) or 1.0
        outputs, labels = np.arcsinh(outputs / unit), np.arcsinh(labels / unit)
    usual, spread = _stand_in(fields, outputs, normal)
    before, now = slice(normal), slice(normal, None)
    whole = outputs[before].std()
    least = _TINY * (whole or 1.0)
    noises = None if scores else _usual_errors(abs(labels - outputs), usual, normal) + least

    def weigh(rows: slice, repeated: Array | float) -> tuple[Array, Array]:
        given, label = outputs[rows], labels[rows]
        expected, near = _levelled(given, usual[rows], spread[rows], times[rows], least)
        gaps = given - expected
        strange = _density(gaps, np.maximum(whole, 3 * near)) - _density(gaps, near) + repeated
        if noises is None:
            signs = np.where(label, 1, -1)
            harm = _chance(signs * expected, 0.99) - _chance(signs * given, _SURE)
        else:
            label = label - np.median(label - given)
            noise = noises[rows] * _scale((label - given) / noises[rows])
            harm = _density(label - expected, np.hypot(noise, near)) - _density(
                label - given, noise
            )
        evidence = np.logaddexp(np.log(_UNHARMED), np.log(1 - _UNHARMED) + strange + harm)
        return evidence - _DOUBT, harm

    return Judged(*weigh(now, _repeated(outputs, normal)), weigh(before, 0.0)[0])


def _stand_in(fields: Sequence[Binned], outputs: Array, normal: int) -> tuple[Array, Array]:
    """Each row's usual output, and how far from it a sound one is likely to be.

    A normal row is predicted from other stretches of time, as the later rows must be.
    """
    rows = np.arange(len(outputs))
    before, folds = rows < normal, rows * 2 * _FOLDS // normal % _FOLDS
    each = np.array(
        [boosted(fields, outputs, before & (folds != n), 60, 0.2) for n in range(_FOLDS)]
    )
    usual = np.where(before, each[folds, rows], each.mean(axis=0))
    misses = abs(outputs - usual)
    misses += np.median(misses[before]) / 2 + _TINY**2
    sized = [*fields, bin_field("", usual, None, np.where(before, BEFORE, DURING))]
    spread = np.exp(boosted(sized, np.log(misses), before, 15, 0.1))
    return usual, np.hypot(spread, each.std(axis=0))


def _levelled(
    outputs: Array, usual: Array, spread: Array, times: Array, least: float
) -> tuple[Array, Array]:
    """The stand-in, moved by what moved all the outputs of the period or of an hour."""
    usual, spread = usual + np.median(outputs - usual), spread + least
    spread *= _scale((outputs - usual) / spread)
    spans = (times - times[0]) // ((times[-1] - times[0]) // _SPANS + 1)
    gaps = (outputs - usual).clip(-2 * spread, 2 * spread) / spread
    usual += spread * (np.bincount(spans, gaps)[spans] - gaps) / (np.bincount(spans)[spans] + 5)
    return usual, spread * _scale((outputs - usual) / spread) + least


def _usual_errors(errors: Array, usual: Array, normal: int) -> Array:
    """For each row, the median error of normal rows whose output was as large."""
    edges = np.unique(np.quantile(usual[:normal], np.arange(_SIZES) / _SIZES, method="lower"))
    ranges = edges[1:].searchsorted(usual, "right")
    medians = [np.median(errors[:normal][ranges[:normal] == n]) for n in range(len(edges))]
    return np.asarray(np.maximum(medians, errors[:normal].mean() / 10)[ranges])


def _repeated(outputs: Array, normal: int) -> Array:
    """Evidence from one exact value that has become common, as a fallback's does."""
    _, values = np.unique(outputs, return_inverse=True)
    now = values[normal:]
    before, others = np.bincount(values[:normal], minlength=len(values)), np.bincount(now) - 1
    return np.asarray(
        np.log(np.maximum(others[now] / (before[now] + 3) * normal / len(now) / 2, 1))
    )


def _scale(gaps: Array) -> float:
    """That of the `_density` which fits most of the gaps."""
    return max(float(np.median(abs(gaps))) / 0.75, 0.1)


def _density(gaps: Array, scale: Array) -> Array:
    """The log of Student's with three degrees of freedom, less a constant."""
    return np.asarray(-np.log(scale) - 2 * np.log1p((gaps / scale) ** 2 / 3))


def _chance(log_odds: Array, most: float) -> Array:
    return np.asarray(np.log(1 - most + (2 * most - 1) / (1 + np.exp(-log_odds))))
