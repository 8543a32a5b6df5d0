"""Regression metrics."""

from collections.abc import Callable, Iterator

import numpy as np

from monitor.core.columns import Array
from monitor.core.views import Histogram as HistogramView
from monitor.metrics import intervals
from monitor.metrics.common import percentiles
from monitor.metrics.intervals import Mean
from monitor.metrics.metric import EPSILON, Measured, MetricSet, shared, where
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.sums import exact_product
from monitor.stats.totals import Totals, add_by
from monitor.stats.updates import Cells, Histogram, Sum, Update, bucket_middles, buckets_of

METRICS = MetricSet()
_RESIDUAL_BINS = 40


@shared
def _misses(batch: ChangeBatch) -> Array:
    return np.asarray(batch.columns["prediction"] - batch.columns["label"])


def _errors(batch: ChangeBatch) -> Iterator[Update]:
    sizes, label_sizes = np.abs(_misses(batch)), np.abs(batch.columns["label"])
    nonzero = label_sizes > 0
    yield from batch.weigh(Cells(nonzero, np.arange(2)))
    yield Sum("signed", batch.weights * _misses(batch))
    yield Sum("absolute", batch.weights * sizes)
    yield from batch.moments("square", sizes * sizes)
    yield from batch.moments("relative", nonzero * sizes / label_sizes.clip(EPSILON))


def _spread(batch: ChangeBatch) -> Iterator[Update]:
    labels, weights = batch.columns["label"], batch.weights
    sizes, label_sizes = np.abs(_misses(batch)), np.abs(labels)
    both_sizes = label_sizes + np.abs(batch.columns["prediction"])
    yield Sum("zero_labels", batch.signs * (labels == 0))
    yield Sum("weight", weights, buckets_of(_misses(batch)))
    yield Sum("absolute_error", weights * sizes)
    yield Sum("squared_error", weights * sizes * sizes)
    yield Sum("symmetric_error", weights * 2 * sizes / both_sizes.clip(1e-300))
    yield Sum("absolute_label", weights * label_sizes)
    # The variance of labels like 1e9 +- 1 is lost unless these products keep every bit.
    product, lost = exact_product(weights, labels)
    yield Sum("label", np.stack((product, lost)))
    yield Sum("label_squared", np.stack((*exact_product(product, labels), lost * labels)))
    yield Histogram(["labels"], labels, weights, np.zeros(len(labels), np.int64))


def _log_errors(batch: ChangeBatch) -> Iterator[Update]:
    predicted, labels = batch.columns["prediction"], batch.columns["label"]
    defined = np.minimum(predicted, labels) > -1
    if not defined.all():
        yield Sum("undefined", batch.weights * ~defined)
        predicted, labels = predicted * defined, labels * defined
    yield Sum("weight", batch.weights)
    yield Sum("square", batch.weights * (np.log1p(predicted) - np.log1p(labels)) ** 2)


def _of_points(name: str, prepare: Callable[[ChangeBatch], Iterator[Update]]) -> Accumulator:
    """Leaves out the forecasts that have only quantiles."""
    return Accumulator(name, lambda b: b.only(~np.isnan(b.columns["prediction"]), prepare))


ERRORS, SPREAD = _of_points("errors", _errors), _of_points("spread", _spread)
LOG_ERRORS = _of_points("log_errors", _log_errors)


def _mean_error(errors: Totals, field: str) -> Mean:
    fields = (field, "square", "weight", "weight_squared")
    return Mean.of(*map(errors.sum, fields))


@METRICS.add("mae", ERRORS)
def mae(errors: Totals) -> Measured:
    return intervals.skewed(_mean_error(errors, "absolute"))


@METRICS.add("bias", ERRORS)
def bias(errors: Totals) -> Measured:
    return intervals.symmetric(_mean_error(errors, "signed"))


@METRICS.add("mse", ERRORS)
def mse(errors: Totals) -> Array:
    return Mean.read(errors, "square").value


@METRICS.add("rmse", ERRORS)
def rmse(errors: Totals) -> Measured:
    squared = intervals.skewed(Mean.read(errors, "square"))
    value, lower, upper = (np.sqrt(end) for end in squared[:3] if end is not None)
    return Measured(value, lower, upper)


@METRICS.add("rmsle", LOG_ERRORS)
def rmsle(errors: Totals) -> Array:
    return where(errors.sum("undefined") == 0, np.sqrt(errors.sum("square") / errors.sum("weight")))


@METRICS.add("mape", ERRORS)
def mape(errors: Totals) -> Measured:
    weight, squared = (errors.dense(f, 2)[:, 1] for f in ("weight", "weight_squared"))
    total, squares = errors.sum("relative"), errors.sum("relative_squared")
    return intervals.skewed(Mean.of(total, squares, weight, squared))


@METRICS.add("mape_left_out", SPREAD)
def mape_left_out(spread: Totals) -> Array:
    return spread.sum("zero_labels")


@METRICS.add("wape", SPREAD)
def wape(spread: Totals) -> Array:
    return np.asarray(spread.sum("absolute_error") / spread.sum("absolute_label"))


@METRICS.add("smape", SPREAD)
def smape(spread: Totals) -> Array:
    return np.asarray(spread.sum("symmetric_error") / spread.sum("weight"))


@METRICS.add("absolute_error", SPREAD)
def absolute_error(spread: Totals) -> Measured:
    return percentiles(spread, "weight", (50, 90, 95, 99))


@shared
def _label_variance(spread: Totals) -> Array:
    """In exact arithmetic, since it may be a tiny difference of huge sums."""
    fields = ("weight", "label", "label_squared")
    variances = np.full(spread.rows, np.nan)
    for row, (weight, total, squares) in enumerate(zip(*map(spread.exact, fields), strict=True)):
        if weight > 0:
            variance = (squares - total * total / weight) / weight
            # Weighted squares are kept to about 32 digits.
            variances[row] = variance if variance * weight * 10**31 > squares else 0
    return variances


@METRICS.add("r2", SPREAD)
def r2(spread: Totals) -> Array:
    squared_error = spread.sum("squared_error") / spread.sum("weight")
    return np.asarray(1 - squared_error / _label_variance(spread))


@METRICS.add("baseline_rmse", SPREAD)
def baseline_rmse(spread: Totals) -> Array:
    return np.asarray(np.sqrt(_label_variance(spread)))


@METRICS.add("baseline_mae", SPREAD)
def baseline_mae(spread: Totals) -> Array:
    table, found = spread.histograms(["labels"]), np.full(spread.rows, np.nan)
    for index, row in enumerate(table.keys.tolist()):
        labels, _, weights = table.rows[table.offsets[index] : table.offsets[index + 1]].T
        # A magnitude whose labels were all retracted may hold bins that cancel. They are dropped.
        exponents = np.frexp(labels)[1]
        zones = exponents - exponents.min()
        weights = weights * (add_by(zones, weights, 0) > 1e-13 * np.abs(weights).sum())[zones]
        below = weights.cumsum()
        median = labels[(below >= below[-1] / 2).argmax()]
        found[row] = (weights * np.abs(labels - median)).sum() / below[-1]
    return where(spread.sum("weight") > 0, found.clip(0))


def residuals(spread: Totals) -> HistogramView | None:
    """Prediction minus label. The outer bins take the last half percent on each side."""
    _, cells, weights = spread.cells("weight")
    if not weights.sum() > 0:
        return None
    errors, below = bucket_middles(cells), weights.cumsum() / weights.sum()
    low, high = (errors[(below >= share).argmax()] for share in (0.005, 0.995))
    margin = (abs(low) / 100 or 0.5) if low == high else 0
    limits = (low - margin, high + margin)
    counts, edges = np.histogram(errors.clip(low, high), _RESIDUAL_BINS, limits, weights=weights)
    return HistogramView(edges.tolist(), counts.tolist())
