"""Classification metrics of the order of the scores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.config.model import Costs
from monitor.core.columns import OTHER, Array, SparseProbabilities
from monitor.core.views import Curve
from monitor.metrics import intervals
from monitor.metrics.decisions import AVERAGES, BINARY, CLASSIFIER, MULTICLASS, read_matrix
from monitor.metrics.metric import Measured, shared, where
from monitor.metrics.probabilities import SCORES, by_label, scores_of
from monitor.native.compiled import kernel
from monitor.stats import tables
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.tables import UNPOOLED, Table
from monitor.stats.totals import Totals
from monitor.stats.updates import Histogram, SparseHistogram, Update

_CURVE_POINTS = 200
_CURVES = 10  # the commonest classes get one


def _order(batch: ChangeBatch) -> Iterator[Update]:
    if (scores := scores_of(batch)) is None:
        return
    given = batch.columns.get("probabilities")
    # The lowest score need not be stored, since `with_lowest` puts it back.
    if scores.offsets is None:
        yield Histogram(["score"], scores.values, scores.weights, batch.labels - 1)
    elif isinstance(given, SparseProbabilities):
        positive = np.zeros(len(scores.values), np.int8)
        positive[scores.at_label[scores.at_label >= 0]] = 1
        yield SparseHistogram(given, scores.weights, positive)
    elif given is not None:
        matrix, raw = scores.values.reshape(len(given), -1), batch.model.score_type == "raw"
        columns = (scores.at_label - scores.offsets[:-1]).clip(-1)
        yield Histogram(given.names, matrix.T, scores.weights, columns, keep_zeros=raw)


ORDER = Accumulator("order", _order, class_prefix="")


class Sweep(NamedTuple):
    """By row of the totals and class. A binary model has its positive class only."""

    auc: Array
    positive_spread: Array  # the variance of the share of negatives that a positive beats
    negative_spread: Array
    average_precision: Array
    best_threshold: Array
    separation: Array  # the Kolmogorov-Smirnov statistic of the two classes


class Sides(NamedTuple):
    """The scored pairs of each class and of the rest, laid out as a `Sweep` is."""

    positives: Array
    negatives: Array
    positive_size: Array
    negative_size: Array

    @classmethod
    def of(cls, weights: Array, squares: Array, whole: Array, whole_squares: Array) -> "Sides":
        """From the weights and squared weights of each class's pairs, and of all pairs."""
        rest, rest_squares = whole - weights, whole_squares - squares
        rest *= rest > 1e-13 * whole
        return cls(weights, rest, weights * (weights / squares), rest * (rest / rest_squares))


@shared
def sides(scores: Totals) -> Sides:
    weights, squares = by_label(scores), read_matrix(scores, "weight_squared").by_actual
    whole = [own.sum(axis=1, keepdims=True) for own in (weights, squares)]
    if scores.model.spec.has_positive_class:
        return Sides.of(weights[:, 1:], squares[:, 1:], *whole)
    kept = [name != OTHER for name in scores.classes or [""]]  # retired classes have no sketch
    return Sides.of(weights * kept, squares, *whole)


@shared
def histograms(order: Totals, scores: Totals) -> Table:
    """Keyed by place in a `Sweep`'s arrays."""
    if scores.model.spec.has_positive_class:
        return order.histograms(["score"])
    table = order.histograms(scores.classes or [""])
    return with_lowest(table, sides(scores), scores.model.lowest_score)


def with_lowest(table: Table, side: Sides, lowest: float) -> Table:
    """Put the weight that each class's histogram lacks at the lowest score."""
    weights = np.column_stack((side.negatives.ravel(), side.positives.ravel()))
    lacking = weights.copy()
    lacking[table.keys] -= np.add.reduceat(table.rows[:, 1:], table.offsets[:-1])
    lacking[np.abs(lacking) < 1e-12 * weights] = 0
    keys = np.flatnonzero(lacking.any(axis=1))
    if not len(keys):
        return table
    rows = np.column_stack((np.full(len(keys), lowest), lacking[keys]))
    return tables.merge([table, Table(keys, np.arange(len(keys) + 1), rows)], UNPOOLED)


@shared
def swept(order: Totals, scores: Totals) -> Sweep:
    return sweep(histograms(order, scores), sides(scores), scores.model.costs)


def sweep(table: Table, side: Sides, costs: Costs | None = None) -> Sweep:
    positives, negatives, _, _ = side
    found = np.full((positives.size, len(Sweep._fields)), np.nan)
    prices = (costs.false_positive, costs.false_negative) if costs else (np.nan, np.nan)
    _sweep_each(table.keys, table.offsets, table.rows, float(prices[0]), float(prices[1]), found)
    auc, *spreads, precision, threshold, gap = found.T.reshape(-1, *positives.shape)
    # The exact sums say which classes are there: retractions leave rounding in a histogram.
    both = (positives > 0) & (negatives > 0)
    auc, precision = where(both, auc.clip(0, 1)), where(positives > 0, precision.clip(0, 1))
    positive, negative = (spread * (spread > 1e-13) for spread in spreads)  # less is rounding
    return Sweep(auc, positive, negative, precision, where(both, threshold), where(both, gap))


def _variances(found: Sweep, side: Sides) -> tuple[Array, Array]:
    """DeLong's two terms."""
    return (
        found.positive_spread / (side.positive_size - 1),
        found.negative_spread / (side.negative_size - 1),
    )


@BINARY.add("roc_auc", ORDER, SCORES)
def roc_auc(order: Totals, scores: Totals) -> Measured:
    return area(swept(order, scores), sides(scores))


def area(found: Sweep, side: Sides) -> Measured:
    """The AUC of each class, with its interval."""
    (positive, negative), (_, _, positives, negatives) = _variances(found, side), side
    variance = positive + negative
    freedom = variance**2 / (positive**2 / (positives - 1) + negative**2 / (negatives - 1))
    return intervals.area(found.auc, variance, freedom, np.minimum(positives, negatives))


@MULTICLASS.add("roc_auc", ORDER, SCORES)
def averaged_roc_auc(order: Totals, scores: Totals) -> Measured:
    return averaged_area(swept(order, scores), sides(scores))


def averaged_area(found: Sweep, side: Sides) -> Measured:
    """The macro and weighted means of the classes' AUC."""
    auc = found.auc
    defined = np.isfinite(auc)
    parts = np.stack((defined, defined * side.positives), axis=1)
    parts = parts / parts.sum(axis=2, keepdims=True)

    def over_classes(shares: Array, values: Array) -> Array:
        return np.asarray((shares * np.where(np.isfinite(values), values, 0)[:, None]).sum(axis=2))

    # A pair is a positive of one class and a negative of the others. Histograms do not tell how
    # those two parts vary together, so they are taken to vary as one, as they do for two classes.
    positive, negative = (over_classes(parts**2, term) for term in _variances(found, side))
    variance = (np.sqrt(positive) + np.sqrt(negative)) ** 2
    size = 1 / over_classes(parts**2, 1 / side.positive_size)
    value = over_classes(parts, auc).clip(0, 1)
    means = intervals.area(value, variance, size - 1, size / 2)._replace(labels=AVERAGES)
    # An AUC is seldom under a half, so a class has half as far to move as its recall has.
    return intervals.widened(means, over_classes(parts, np.exp(-side.positive_size)) / 2)


@CLASSIFIER.add("average_precision", ORDER, SCORES)
def average_precision(order: Totals, scores: Totals) -> Array:
    by_class = swept(order, scores).average_precision
    return np.asarray(np.nansum(by_class, axis=1) / np.isfinite(by_class).sum(axis=1))


@BINARY.add("best_threshold", ORDER, SCORES)
def best_threshold(order: Totals, scores: Totals) -> Array:
    return swept(order, scores).best_threshold


def curves(order: Totals, scores: Totals) -> tuple[dict[str, Curve], dict[str, Curve]]:
    names = scores.classes[1:] if scores.model.spec.has_positive_class else scores.classes
    return curves_of(histograms(order, scores), sides(scores), names)


def curves_of(
    table: Table, side: Sides, names: Sequence[str]
) -> tuple[dict[str, Curve], dict[str, Curve]]:
    """The ROC and precision-recall curves of the first row."""
    roc, precision_recall = {}, {}
    for key in sorted(np.argsort(-side.positives[0], kind="stable")[:_CURVES].tolist()):
        rows = table.between(key, key + 1).rows
        if not (side.positives[0, key] > 0 and side.negatives[0, key] > 0 and len(rows)):
            continue
        false, true = np.maximum.accumulate(rows[::-1, 1:].cumsum(axis=0).clip(0)).T
        fallout, recall = false / false[-1], true / true[-1]
        # Points at even distances along the ROC curve, and more where precision is decided.
        marks = np.linspace(0, 1, _CURVE_POINTS // 2)
        found = [along.searchsorted(marks) for along in ((fallout + recall) / 2, recall)]
        kept = np.unique(np.concatenate(found).clip(0, len(rows) - 1))
        kept = kept[(true + false)[kept] > 0]
        roc[names[key]] = Curve([0.0, *fallout[kept].tolist()], [0.0, *recall[kept].tolist()])
        precision = true[kept] / (true + false)[kept]
        precision_recall[names[key]] = Curve(recall[kept].tolist(), precision.tolist())
    return roc, precision_recall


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
        fallout = recall = missed = missed_squares = beaten_squares = precisions = best = gap = 0.0
        for row in range(last, first - 1, -1):
            negative, positive = rows[row, 1] * per_negative, rows[row, 2] * per_positive
            above, beaten = fallout + negative / 2, recall + positive / 2
            missed += positive * above
            missed_squares += positive * above * above
            beaten_squares += negative * beaten * beaten
            fallout += negative
            recall += positive
            gap = max(gap, abs(recall - fallout))
            hits = max(recall * positives, 1e-300)
            precisions += positive * hits / (hits + max(fallout * negatives, 0.0))
            if gain * recall - loss * fallout > best + 1e-12 * min(gain, loss):
                best, cut = gain * recall - loss * fallout, rows[row, 0]
        key, auc = keys[index], 1 - missed
        out[key, 0], out[key, 3], out[key, 4], out[key, 5] = auc, precisions, cut, min(gap, 1.0)
        out[key, 1], out[key, 2] = missed_squares - missed * missed, beaten_squares - auc * auc
