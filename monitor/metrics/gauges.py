"""From a model's statistics to labelled samples."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.config.kinds import Kind, exported_kinds
from monitor.core.columns import Array
from monitor.core.events import LATE, PAIRS, PREDICTIONS
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.metrics import outcomes, ratings
from monitor.metrics.chosen import exported, per_model
from monitor.metrics.labels.delays import Delays
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.pooling import headlines, pooled
from monitor.metrics.reuse import reuse
from monitor.metrics.samples import to_samples
from monitor.metrics.uncertainty import widened
from monitor.metrics.windows import Windows
from monitor.stats import ModelStats
from monitor.stats.kind import HISTORY
from monitor.stats.plan import BY_COHORT, BY_HOUR, SLICES, VERSIONS
from monitor.stats.tables import UNPOOLED
from monitor.stats.timeline import gather
from monitor.stats.totals import Periods

_ZERO_WHEN_EMPTY = ("model_samples", "model_predictions")
_POOLED_ONLY = ("monitor_label_delay_seconds",)


def evaluate(model: ModelConfig, stats: ModelStats, watermark: int) -> list[Sample]:
    """The pooled series and each version's."""
    samples = _evaluate(model, stats, watermark, VERSIONS)
    if model.outcomes and model.metrics.exports(outcomes.CORRELATION):
        samples += _correlations(model, stats)
    for name in filter(model.is_rating, model.outcome_names):
        sign = 1 if model.outcome(name).better == "higher" else -1
        samples.append(Sample(ratings.DIRECTION, {"model": model.name, "outcome": name}, sign))
    return samples


def evaluate_slices(model: ModelConfig, stats: ModelStats, watermark: int) -> list[Sample]:
    return _evaluate(model, stats, watermark, SLICES)


def _evaluate(model: ModelConfig, stats: ModelStats, watermark: int, groups: str) -> list[Sample]:
    stats.advance(watermark)
    stats.catch_up()
    samples: list[Sample] = []
    for kind in exported_kinds(model):
        if (windows := Windows.of(stats, kind, groups)) and windows.names:
            work = partial(_samples, stats, kind, groups == SLICES, windows)
            blocks, minute = _behind_delays(stats, kind, groups)
            samples += reuse(stats, (kind.name, groups), [model, windows, *blocks], work, minute)
            windows.forget_totals()
    return samples


def _behind_delays(
    stats: ModelStats, kind: Kind, groups: str
) -> tuple[Sequence[object], int | None]:
    """What else changes the allowance for missing labels: other panes, and the clock's minute.

    Labels become less complete as predictions come, and less sure as some come too late. Which are
    still to be expected changes with the clock alone, but slowly.
    """
    if kind.name == PAIRS and stats.model.counts_silence:
        return stats.of_kind(LATE).blocks(BY_COHORT, stats.now), None
    if kind.name != PAIRS or not Delays.matter(stats):
        return (), None
    blocks = () if groups == SLICES else stats.of_kind(PREDICTIONS).blocks(BY_COHORT, stats.now)
    return blocks, stats.now // MINUTE


@per_model
def _chosen(
    model: ModelConfig, kind: str, sliced: bool, empty: bool
) -> tuple[Sequence[Metric], Sequence[Metric]]:
    """The metrics to measure, and those of them whose intervals are exported."""
    metrics, wanted = model.spec.metrics(kind), exported(model, sliced)
    metrics = [m for m in metrics if not sliced or model.metrics.exports_any(m.name, sliced=True)]
    if empty:  # as at the start, when models may be many
        metrics = [metric for metric in metrics if metric.name in _ZERO_WHEN_EMPTY]
    return metrics, [
        metric
        for metric in metrics
        if (CATALOGUE[metric.name].headline or (sliced and CATALOGUE[metric.name].interval))
        and (wanted(f"{metric.name}_lower") or wanted(f"{metric.name}_upper"))
    ]


def _samples(stats: ModelStats, kind: Kind, sliced: bool, windows: Windows) -> list[Sample]:
    filled, wanted = windows.counts.ravel() > 0, exported(stats.model, sliced)
    metrics, with_ends = _chosen(stats.model, kind.base, sliced, not filled.any())
    is_pooled = np.array([not name for name in windows.names] * len(windows.starts))
    samples: list[Sample] = []
    for name, values in widened(stats, kind, windows, with_ends, windows.measure(metrics)).items():
        shown = filled
        if name in _ZERO_WHEN_EMPTY:
            shown = filled | is_pooled
        elif name in _POOLED_ONLY:
            shown = filled & is_pooled & (kind.age is None)
        samples += to_samples(name, values, windows.labels, shown, wanted)
    return samples


def _correlations(model: ModelConfig, stats: ModelStats) -> list[Sample]:
    hour = stats.now // HOUR * HOUR  # the hour that is still open is left out
    samples = []
    hours, metrics = _hourly(model, stats, PAIRS)
    for outcome in model.outcome_names:
        own_hours, rates = _hourly(model, stats, outcome)
        both, mine, theirs = np.intersect1d(hours, own_hours, True, return_indices=True)
        for window in stats.windows:
            if window.pairs or not len(both) or (window.length or 3 * DAY) < 3 * DAY:
                continue
            inside = (both < hour) & (both >= hour - min(window.length or HISTORY, HISTORY))
            followed = ratings.MEAN if model.is_rating(outcome) else "model_outcome_rate"
            rate = rates[followed].value[theirs[inside], 0]
            labels = {"model": model.name, "window": window.label, "outcome": outcome}
            for name, values in metrics.items():
                for own, series in zip(values.labels, values.value[mine[inside]].T, strict=True):
                    value = outcomes.correlation(both[inside], series, rate)
                    if np.isfinite(value):
                        metric = {"metric": name.removeprefix("model_"), **own}
                        samples.append(Sample(outcomes.CORRELATION, labels | metric, value))
    return samples


def _hourly(model: ModelConfig, stats: ModelStats, kind: str) -> tuple[Array, dict[str, Measured]]:
    """The hours in which predictions were made, and the headline metrics of each."""
    blocks = stats.of_kind(kind).blocks(BY_HOUR, stats.now)

    def work() -> tuple[Array, dict[str, Measured]]:
        if not blocks:
            return np.empty(0, np.int64), {}
        whole = gather(blocks, lambda starts: starts, UNPOOLED)
        began = stats.of_kind(kind).began(f"{BY_HOUR}.{VERSIONS}")
        hours = Periods([whole.summary], whole.starts, began)
        return whole.starts, headlines(pooled(model, stats.vocabulary, hours), kind)

    return reuse(stats, (kind, BY_HOUR), [model, *blocks], work)
