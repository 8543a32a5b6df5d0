"""Claimed against observed chances, in bins.

A binary model also has bins that follow its scores, since those of a rare event all lie near zero.
"""

import numpy as np

from monitor.core.columns import Array
from monitor.core.views import Curve
from monitor.metrics.decisions import BINARY, CLASSIFIER
from monitor.metrics.metric import where
from monitor.metrics.probabilities import CALIBRATION, CALIBRATION_BINS, SCORES, are_probabilities
from monitor.metrics.scores import ORDER, histograms, sides
from monitor.native.compiled import kernel
from monitor.stats.totals import Totals

_FIELDS = ("weight", "claimed", "right")
_WIDE = 0.25  # a bin of the curve that spans more than this is cut at each tenth of probability


@CLASSIFIER.add("calibration_error", CALIBRATION, when=are_probabilities)
def calibration_error(totals: Totals) -> Array:
    return _error(*_equal_width(totals))


@BINARY.add("adaptive_calibration_error", ORDER, SCORES, when=are_probabilities)
def adaptive_calibration_error(order: Totals, scores: Totals) -> Array:
    table, side = histograms(order, scores), sides(scores)
    sums = np.zeros((len(_FIELDS), scores.rows, CALIBRATION_BINS))
    _add_tenths(table.keys, table.offsets, table.rows, np.empty(len(table.rows), np.int64), sums)
    return where((side.positives + side.negatives)[:, 0] > 0, _error(*sums))


def calibration_curve(totals: Totals) -> Curve | None:
    """Of the first row."""
    if not are_probabilities(totals.model):
        return None
    if totals.model.spec.has_positive_class:
        weight, claimed, right = _curve_bins(totals.of(ORDER), totals.of(SCORES))
    else:
        weight, claimed, right = (sums[0] for sums in _equal_width(totals.of(CALIBRATION)))
    used = weight > 1e-9 * weight.sum()  # retractions leave rounding in a histogram
    if not used.any():
        return None
    return Curve(*((sums[used] / weight[used]).clip(0, 1).tolist() for sums in (claimed, right)))


def _equal_width(totals: Totals) -> list[Array]:
    return [totals.dense(field, CALIBRATION_BINS) for field in _FIELDS]


def _error(weight: Array, claimed: Array, right: Array) -> Array:
    return np.asarray(np.abs(claimed - right).sum(axis=1) / weight.sum(axis=1))


def _curve_bins(order: Totals, scores: Totals) -> list[Array]:
    """The top tenth of a rare event's scores can hold every decision that matters."""
    table = histograms(order, scores).between(0, 1)
    (values, negatives, positives), tenths = table.rows.T, np.empty(len(table.rows), np.int64)
    sums = np.zeros((len(_FIELDS), 1, CALIBRATION_BINS))
    _add_tenths(table.keys, table.offsets, table.rows, tenths, sums)
    spans = values[tenths.searchsorted(tenths, "right") - 1] - values[tenths.searchsorted(tenths)]
    parts = (values * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1).astype(np.int64)
    bins, weights = tenths * CALIBRATION_BINS + parts * (spans > _WIDE), negatives + positives
    return [np.bincount(bins, terms) for terms in (weights, weights * values, positives)]


@kernel
def _add_tenths(keys: Array, offsets: Array, rows: Array, bins: Array, sums: Array) -> None:
    """Put each score in a bin by the share of the weight below it, so ties stay together."""
    for index, key in enumerate(keys):
        whole = below = 0.0
        for row in range(offsets[index], offsets[index + 1]):
            whole += rows[row, 1] + rows[row, 2]
        at, last = 0, sums.shape[2] - 1
        for row in range(offsets[index], offsets[index + 1]):
            while at < last and below * (last + 1) >= (at + 1) * whole * (1 - 1e-12):
                at += 1
            weight = rows[row, 1] + rows[row, 2]
            below += weight
            bins[row] = at
            sums[0, key, at] += weight
            sums[1, key, at] += weight * rows[row, 0]
            sums[2, key, at] += rows[row, 2]
