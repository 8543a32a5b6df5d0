"""Regression metrics."""

import numpy as np

from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.common import percentiles
from monitor.metrics.intervals import Mean
from monitor.metrics.values import Measured, Metric, shared, where
from monitor.stats.totals import Totals, add_by


def _mean_error(totals: Totals, field: str) -> Mean:
    fields = (field, "square", "weight", "weight_squared")
    return Mean.of(*(totals.sum(f"errors.{name}") for name in fields))


def mae(totals: Totals) -> Measured:
    return intervals.skewed(_mean_error(totals, "absolute"))


def bias(totals: Totals) -> Measured:
    return intervals.symmetric(_mean_error(totals, "signed"))


def mse(totals: Totals) -> Array:
    return Mean.read(totals, "errors.square").value


def rmse(totals: Totals) -> Measured:
    squared = intervals.skewed(Mean.read(totals, "errors.square"))
    value, lower, upper = (np.sqrt(end) for end in squared[:3] if end is not None)
    return Measured(value, lower, upper)


def mape(totals: Totals) -> Measured:
    weight, squared = (totals.dense(f"errors.{f}", 2)[:, 1] for f in ("weight", "weight_squared"))
    total, squares = totals.sum("errors.relative"), totals.sum("errors.relative_squared")
    return intervals.skewed(Mean.of(total, squares, weight, squared))


def mape_left_out(totals: Totals) -> Array:
    return totals.sum("spread.zero_labels")


def wape(totals: Totals) -> Array:
    return np.asarray(totals.sum("spread.absolute_error") / totals.sum("spread.absolute_label"))


def smape(totals: Totals) -> Array:
    return np.asarray(totals.sum("spread.symmetric_error") / totals.sum("spread.weight"))


def absolute_error(totals: Totals) -> Measured:
    return percentiles(totals, "spread.weight", (50, 90, 95, 99))


@shared
def _label_variance(totals: Totals) -> Array:
    """In exact arithmetic, since it may be a tiny difference of huge sums."""
    fields = ("spread.weight", "spread.label", "spread.label_squared")
    variances = np.full(totals.rows, np.nan)
    for row, (weight, total, squares) in enumerate(zip(*map(totals.exact, fields), strict=True)):
        if weight > 0:
            variance = (squares - total * total / weight) / weight
            # Weighted squares are kept to about 32 digits.
            variances[row] = variance if variance * weight * 10**31 > squares else 0
    return variances


def r2(totals: Totals) -> Array:
    squared_error = totals.sum("spread.squared_error") / totals.sum("spread.weight")
    return np.asarray(1 - squared_error / _label_variance(totals))


def baseline_rmse(totals: Totals) -> Array:
    return np.asarray(np.sqrt(_label_variance(totals)))


def baseline_mae(totals: Totals) -> Array:
    table, found = totals.histograms(["spread.labels"]), np.full(totals.rows, np.nan)
    for index, row in enumerate(table.keys.tolist()):
        labels, _, weights = table.rows[table.offsets[index] : table.offsets[index + 1]].T
        # A magnitude whose labels were all retracted may hold bins that cancel. They are dropped.
        exponents = np.frexp(labels)[1]
        zones = exponents - exponents.min()
        weights = weights * (add_by(zones, weights, 0) > 1e-13 * np.abs(weights).sum())[zones]
        below = weights.cumsum()
        median = labels[(below >= below[-1] / 2).argmax()]
        found[row] = (weights * np.abs(labels - median)).sum() / below[-1]
    return where(totals.sum("spread.weight") > 0, found.clip(0))


METRICS: dict[str, Metric] = {
    "model_mae": mae,
    "model_rmse": rmse,
    "model_mape": mape,
    "model_bias": bias,
    "model_mape_left_out": mape_left_out,
    "model_mse": mse,
    "model_wape": wape,
    "model_smape": smape,
    "model_r2": r2,
    "model_absolute_error": absolute_error,
    "model_baseline_mae": baseline_mae,
    "model_baseline_rmse": baseline_rmse,
}
