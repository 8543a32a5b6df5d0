"""Regression metrics for forecasts: quantiles, and error against a naive forecast."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from monitor.catalogue.quality import describe, gauge, headline
from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns
from monitor.metrics import intervals
from monitor.metrics.intervals import Mean
from monitor.metrics.metric import Measured, MetricSet
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Sum, Update

METRICS = MetricSet()
NAIVE = "naive"
_NO_QUANTILES = "`quantiles` is not set, or the window has no pairs."
_NO_INTERVAL = "`quantiles` has fewer than two levels, or the window has no pairs."
_NO_NAIVE = "`naive` is not set, or no pair in the window has it."

# fmt: off
describe(
    "Forecasts",
    headline("pinball_loss", "Pinball loss", "number",
             "The mean miss of a quantile: labels above it cost its level for each unit, and "
             "labels below it one minus that.",
             labels=("quantile",), better="lower", absent=_NO_QUANTILES,
             use="For one number that rewards a quantile for being both right and tight.",
             misleads="It grows with the labels' scale, and does not compare across levels."),
    headline("quantile_coverage", "Quantile coverage", "ratio",
             "The share of labels at or below the quantile, which should be its level.",
             labels=("quantile",), absent=_NO_QUANTILES,
             use="To see whether a P90 still holds nine times in ten.",
             misleads="Labels that equal the quantile, as zero sales do, raise it past its level."),
    gauge("interval_coverage", "Interval coverage", "ratio",
          "The share of labels from the lowest quantile to the highest.", absent=_NO_INTERVAL,
          use="Beside the gap between those two levels, which it should equal.",
          misleads="It can be right while both ends are too high or too low."),
    gauge("interval_width", "Interval width", "number",
          "The mean of the highest quantile minus the lowest.", absent=_NO_INTERVAL,
          use="To see whether coverage was bought with vagueness.",
          misleads="Quantiles that cross make it smaller."),
    gauge("naive_mae", "Naive MAE", "number", "The MAE of the forecast that `naive` names.",
          absent=_NO_NAIVE, use="To see how hard the period was to forecast.",
          misleads="It covers only the pairs that carry that forecast."),
    headline("relative_mae", "Relative MAE", "number",
             "The MAE over the naive forecast's MAE, on the pairs that have both.",
             better="lower", absent=f"{_NO_NAIVE} Also if that forecast is never wrong.",
             use="Below 1, the model beats the naive forecast. It compares across scales.",
             misleads="It also rises when the naive forecast has an easy week."),
)
# fmt: on


def level_name(level: float) -> str:
    return repr(level)


def quantile_column(level: float) -> str:
    return f"quantile.{level_name(level)}"


def forecast(columns: Columns, name: str) -> Array:
    """NaN for a prediction that was held before the config named this forecast."""
    return np.asarray(columns[name] if name in columns else np.full(len(columns["label"]), np.nan))


def pinball(level: float, columns: Columns) -> Array:
    above = columns["label"] - forecast(columns, quantile_column(level))
    return np.asarray(np.maximum(level * above, (level - 1) * above))


def covered(level: float, columns: Columns) -> Array:
    """1 where the label is at or below the quantile, and NaN where there is none."""
    return np.asarray(np.heaviside(forecast(columns, quantile_column(level)) - columns["label"], 1))


def _quantile(level: float, batch: ChangeBatch) -> Iterator[Update]:
    losses = pinball(level, batch.columns)
    known = ~np.isnan(losses)
    yield from batch.weigh(where=known)
    yield from batch.moments("loss", np.where(known, losses, 0))
    yield Sum("covered", batch.weights * (covered(level, batch.columns) == 1))


def _each_level(model: ModelConfig) -> list[Accumulator]:
    return [
        Accumulator(f"quantile@{_undotted(level)}", partial(_quantile, level))
        for level in sorted(model.quantiles)
    ]


def _undotted(level: float) -> str:
    return level_name(level).replace(".", "_")


def _by_level(model: ModelConfig, each: Iterable[Measured]) -> Measured:
    value, lower, upper = map(np.column_stack, zip(*(own[:3] for own in each), strict=True))
    labels = [{"quantile": level_name(level)} for level in sorted(model.quantiles)]
    return Measured(value, lower, upper, labels)


@METRICS.add("pinball_loss", columns=_each_level)
def pinball_loss(*levels: Totals) -> Measured:
    return _by_level(levels[0].model, (intervals.skewed(Mean.read(own, "loss")) for own in levels))


@METRICS.add("quantile_coverage", columns=_each_level)
def quantile_coverage(*levels: Totals) -> Measured:
    fields = ("covered", "weight", "weight_squared")
    return _by_level(levels[0].model, (intervals.proportion(*map(t.sum, fields)) for t in levels))


def _interval(ends: tuple[float, float], batch: ChangeBatch) -> Iterator[Update]:
    low, high = (forecast(batch.columns, quantile_column(level)) for level in ends)
    labels, known = batch.columns["label"], ~np.isnan(high - low)
    yield Sum("weight", batch.weights * known)
    yield Sum("width", batch.weights * np.where(known, high - low, 0))
    yield Sum("covered", batch.weights * ((low <= labels) & (labels <= high)))


def _widest(model: ModelConfig) -> list[Accumulator]:
    if len(model.quantiles) < 2:
        return []
    ends = min(model.quantiles), max(model.quantiles)
    return [Accumulator(f"interval@{'-'.join(map(_undotted, ends))}", partial(_interval, ends))]


@METRICS.add("interval_coverage", columns=_widest)
def interval_coverage(interval: Totals) -> Array:
    return np.asarray(interval.sum("covered") / interval.sum("weight"))


@METRICS.add("interval_width", columns=_widest)
def interval_width(interval: Totals) -> Array:
    return np.asarray(interval.sum("width") / interval.sum("weight"))


def _against_naive(batch: ChangeBatch) -> Iterator[Update]:
    labels = batch.columns["label"]
    own, naive = (np.abs(forecast(batch.columns, n) - labels) for n in ("prediction", NAIVE))
    known = ~np.isnan(own + naive)
    own, naive = np.where(known, own, 0), np.where(known, naive, 0)
    yield from batch.weigh(where=known)
    yield from batch.moments("own", own)
    yield from batch.moments("naive", naive)
    yield Sum("product", batch.weights * own * naive)


AGAINST_NAIVE = Accumulator("naive", _against_naive)


@METRICS.add("naive_mae", AGAINST_NAIVE, when=lambda model: model.naive)
def naive_mae(errors: Totals) -> Array:
    return Mean.read(errors, "naive").value


@METRICS.add("relative_mae", AGAINST_NAIVE, when=lambda model: model.naive)
def relative_mae(errors: Totals) -> Measured:
    return intervals.skewed(Mean.ratio(errors, "own", "naive", "product"))
