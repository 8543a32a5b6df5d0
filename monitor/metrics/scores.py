"""Classification metrics of the scores: their order, and their worth as probabilities."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.decisions import AVERAGES, read_matrix
from monitor.metrics.values import Measured, Metric, shared, where
from monitor.native.compiled import kernel
from monitor.stats import tables
from monitor.stats.tables import UNPOOLED, Table
from monitor.stats.topics import CALIBRATION_BINS
from monitor.stats.totals import Totals


class Sweep(NamedTuple):
    """By row of the totals and class. A binary model has its positive class only."""

    auc: Array
    positive_spread: Array  # the variance of the share of negatives that a positive beats
    negative_spread: Array
    average_precision: Array
    best_threshold: Array


class Sides(NamedTuple):
    """The scored pairs of each class and of the rest, laid out as a `Sweep` is."""

    positives: Array
    negatives: Array
    positive_size: Array
    negative_size: Array


@shared
def _by_label(totals: Totals) -> Array:
    return read_matrix(totals, "scores.weight").by_actual


@shared
def sides(totals: Totals) -> Sides:
    weights, squares = _by_label(totals), read_matrix(totals, "scores.weight_squared").by_actual
    rest, rest_squares = (own.sum(axis=1, keepdims=True) - own for own in (weights, squares))
    columns = (weights, rest, weights * (weights / squares), rest * (rest / rest_squares))
    return Sides(*(c[:, 1:] if totals.model.task == "binary" else c for c in columns))


@shared
def histograms(totals: Totals) -> Table:
    """Keyed by place in a `Sweep`'s arrays."""
    if totals.model.task == "binary":
        return totals.histograms(["order.score"])
    positives, negatives, _, _ = sides(totals)
    table = totals.histograms([f"order.{name}" for name in totals.classes or [""]])
    # Whatever weight a histogram lacks had a score of zero.
    weights = np.column_stack((negatives.ravel(), positives.ravel()))
    at_zero = weights.copy()
    at_zero[table.keys] -= np.add.reduceat(table.rows[:, 1:], table.offsets[:-1])
    at_zero[np.abs(at_zero) < 1e-12 * weights] = 0
    keys = np.flatnonzero(at_zero.any(axis=1))
    if not len(keys):
        return table
    rows = np.column_stack((np.zeros(len(keys)), at_zero[keys]))
    return tables.merge([table, Table(keys, np.arange(len(keys) + 1), rows)], UNPOOLED)


@shared
def _sweep(totals: Totals) -> Sweep:
    table, costs = histograms(totals), totals.model.costs
    positives, negatives, _, _ = sides(totals)
    found = np.full((positives.size, len(Sweep._fields)), np.nan)
    prices = (costs.false_positive, costs.false_negative) if costs else (np.nan, np.nan)
    _sweep_each(table.keys, table.offsets, table.rows, float(prices[0]), float(prices[1]), found)
    auc, *spreads, precision, threshold = found.T.reshape(-1, *positives.shape)
    # The exact sums say which classes are there: a histogram may hold the dust of retractions.
    both = (positives > 0) & (negatives > 0)
    auc, precision = where(both, auc.clip(0, 1)), where(positives > 0, precision.clip(0, 1))
    return Sweep(auc, spreads[0].clip(0), spreads[1].clip(0), precision, where(both, threshold))


def _variances(totals: Totals) -> tuple[Array, Array]:
    """DeLong's two terms."""
    sweep, side = _sweep(totals), sides(totals)
    return (
        sweep.positive_spread / (side.positive_size - 1),
        sweep.negative_spread / (side.negative_size - 1),
    )


def roc_auc(totals: Totals) -> Measured:
    (positive, negative), (_, _, positives, negatives) = _variances(totals), sides(totals)
    variance = positive + negative
    freedom = variance**2 / (positive**2 / (positives - 1) + negative**2 / (negatives - 1))
    return intervals.area(_sweep(totals).auc, variance, freedom, np.minimum(positives, negatives))


def averaged_roc_auc(totals: Totals) -> Measured:
    auc, side = _sweep(totals).auc, sides(totals)
    defined = np.isfinite(auc)
    parts = np.stack((defined, defined * side.positives), axis=1)
    parts = parts / parts.sum(axis=2, keepdims=True)

    def over_classes(shares: Array, values: Array) -> Array:
        return np.asarray((shares * np.where(np.isfinite(values), values, 0)[:, None]).sum(axis=2))

    # A pair is a positive of one class and a negative of the others. Histograms do not tell how
    # those two parts vary together, so they are taken to vary as one, as they do for two classes.
    positive, negative = (over_classes(parts**2, term) for term in _variances(totals))
    variance = (np.sqrt(positive) + np.sqrt(negative)) ** 2
    size = 1 / over_classes(parts**2, 1 / side.positive_size)
    value = over_classes(parts, auc).clip(0, 1)
    return intervals.area(value, variance, size - 1, size / 2)._replace(labels=AVERAGES)


def average_precision(totals: Totals) -> Array:
    by_class = _sweep(totals).average_precision
    return np.asarray(np.nansum(by_class, axis=1) / np.isfinite(by_class).sum(axis=1))


def best_threshold(totals: Totals) -> Array:
    return _sweep(totals).best_threshold


def log_loss(totals: Totals) -> Measured:
    return intervals.skewed(intervals.Mean.read(totals, "scores.loss"))


def baseline_log_loss(totals: Totals) -> Array:
    total = _by_label(totals).sum(axis=1)
    shares = _by_label(totals) / total[:, None]
    return where(total > 0, np.abs(np.nansum(shares * np.log(shares), axis=1)))


def brier(totals: Totals) -> Array:
    return np.asarray(totals.sum("calibration.squared_error") / totals.sum("calibration.weight"))


def calibration_bins(totals: Totals) -> list[Array]:
    """The weight in each bin, and its sums of claimed and of observed chances."""
    fields = ("weight", "claimed", "right")
    return [totals.dense(f"calibration.{field}", CALIBRATION_BINS) for field in fields]


def calibration_error(totals: Totals) -> Array:
    weight, claimed, right = calibration_bins(totals)
    return np.asarray(np.abs(claimed - right).sum(axis=1) / weight.sum(axis=1))


def mean_score(totals: Totals) -> Array:
    return np.asarray(totals.sum("calibration.claimed") / totals.sum("calibration.weight"))


@kernel
def _sweep_each(
    keys: Array, offsets: Array, rows: Array, false_alarm: float, miss: float, out: Array
) -> None:
    """Lower the threshold through each histogram. Without prices, each class costs 1 in all."""
    for index in range(len(keys)):
        first, last = offsets[index], offsets[index + 1] - 1
        negatives = positives = 0.0
        for row in range(last, first - 1, -1):
            negatives += rows[row, 1]
            positives += rows[row, 2]
        priced = not np.isnan(miss)
        per_negative = 1 / negatives if negatives > 0 else 0.0
        per_positive = 1 / positives
        loss, gain = (false_alarm * negatives, miss * positives) if priced else (1.0, 1.0)
        cut = np.nextafter(rows[last, 0], np.inf) if priced else np.nan
        fallout = recall = missed = missed_squares = beaten_squares = precisions = best = 0.0
        for row in range(last, first - 1, -1):
            negative, positive = rows[row, 1] * per_negative, rows[row, 2] * per_positive
            above, beaten = fallout + negative / 2, recall + positive / 2
            missed += positive * above
            missed_squares += positive * above * above
            beaten_squares += negative * beaten * beaten
            fallout += negative
            recall += positive
            hits = max(recall * positives, 1e-300)
            precisions += positive * hits / (hits + max(fallout * negatives, 0.0))
            if gain * recall - loss * fallout > best + 1e-12 * min(gain, loss):
                best, cut = gain * recall - loss * fallout, rows[row, 0]
        key, auc = keys[index], 1 - missed
        out[key, 0], out[key, 3], out[key, 4] = auc, precisions, cut
        out[key, 1], out[key, 2] = missed_squares - missed * missed, beaten_squares - auc * auc


BINARY: dict[str, Metric] = {
    "model_roc_auc": roc_auc,
    "model_average_precision": average_precision,
    "model_best_threshold": best_threshold,
    "model_mean_score": mean_score,
}
MULTICLASS: dict[str, Metric] = {
    "model_roc_auc": averaged_roc_auc,
    "model_average_precision": average_precision,
}
OF_PROBABILITIES: dict[str, Metric] = {
    "model_log_loss": log_loss,
    "model_baseline_log_loss": baseline_log_loss,
    "model_brier": brier,
    "model_calibration_error": calibration_error,
}
