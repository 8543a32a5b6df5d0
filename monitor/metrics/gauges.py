"""From a model's statistics to labelled samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS, PREDICTIONS, SEGMENT, VERSION, WAITS
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, HOUR
from monitor.metrics import common, intervals, outcomes, ratings
from monitor.metrics.metric import Measured
from monitor.metrics.pooling import headlines, pooled, pooled_row
from monitor.stats import ModelStats
from monitor.stats.accumulators import COUNT
from monitor.stats.kind import HISTORY
from monitor.stats.plan import BY_HOUR, BY_TIME, SLICES, VERSIONS
from monitor.stats.summary import Summary
from monitor.stats.tables import UNPOOLED
from monitor.stats.timeline import gather
from monitor.stats.totals import Periods, Totals

_ZERO_WHEN_EMPTY = ("model_samples", "model_predictions")
_POOLED_ONLY = ("monitor_label_delay_seconds",)

_Result = TypeVar("_Result")


class _Known(NamedTuple):
    inputs: Sequence[object]
    result: Any


_known: WeakKeyDictionary[ModelStats, dict[tuple[str, str], _Known]] = WeakKeyDictionary()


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
    samples: list[Sample] = []
    for kind in (PAIRS, PREDICTIONS, WAITS, *model.outcome_names):
        if windows := stats.of_kind(kind).windows(stats.windows, groups, stats.now):
            work = partial(_samples, model, stats, kind, groups, windows)
            samples += _reuse(stats, (kind, groups), [model, *windows], work)
    return samples


def _reuse(
    stats: ModelStats, key: tuple[str, str], inputs: Sequence[object], work: Callable[[], _Result]
) -> _Result:
    """Cache a result until one of its inputs, which are immutable, is another object."""
    known = _known.setdefault(stats, {})
    if key not in known or [*map(id, known[key].inputs)] != [*map(id, inputs)]:
        known[key] = _Known(inputs, work())
    result: _Result = known[key].result
    return result


def _samples(
    model: ModelConfig, stats: ModelStats, kind: str, groups: str, windows: Sequence[Summary]
) -> list[Sample]:
    sliced = groups == SLICES
    names, members = _rows(model, stats, sliced)
    if not names:
        return []
    kept = stats.of_kind(kind)
    starts = [kept.start_of(window, stats.now) for window in stats.windows]
    began = kept.began(f"{BY_TIME}.{groups}")
    periods = Periods(windows, starts, began)
    totals = Totals(model, stats.vocabulary, periods, members, len(names), names)
    own = {"outcome": kind} if kind in model.outcome_names else {}
    labels = [
        {"model": model.name, "window": window.label, **name, **own}
        for window in stats.windows
        for name in names
    ]
    counts = common.count(totals.of(COUNT))
    is_pooled = np.tile([not name for name in names], len(windows))
    rows, against = _comparisons(model, names, counts.reshape(len(windows), -1))
    compared = [
        {**labels[row], "against": labels[other]["version"]}
        for row, other in zip(rows.tolist(), against.tolist(), strict=True)
    ]
    wanted = partial(model.metrics.exports, sliced=sliced)
    samples: list[Sample] = []
    for metric in model.spec.metrics(kind):
        if sliced and not model.metrics.exports_any(metric.name, sliced=True):
            continue
        name, values, shown = metric.name, metric.compute(totals), counts > 0
        if name in _ZERO_WHEN_EMPTY:
            shown |= is_pooled
        elif name in _POOLED_ONLY:
            shown &= is_pooled
        samples += _label(name, values, labels, shown, wanted)
        if compared and values.lower is not None:
            gaps = intervals.difference(values, rows, against)
            samples += _label(f"{name}_difference", gaps, compared, counts[rows] > 0, wanted)
    return samples


def _rows(
    model: ModelConfig, stats: ModelStats, sliced: bool
) -> tuple[list[dict[str, str]], list[Array]]:
    """The labels of each row of a window, and which groups count in which rows."""
    groups = stats.vocabulary.groups
    names: list[dict[str, str]] = [] if sliced else [{}]
    own = np.full(len(groups.names), -1)
    for (column, name), number in sorted(groups.numbers.items()):
        if sliced and column != VERSION:
            own[number] = len(names)
            names.append({"segment": column.removeprefix(SEGMENT), **_named("slice", name)})
        elif not sliced and column == VERSION and name:
            own[number] = len(names)
            names.append({"version": name})
    return names, [own] if sliced else [own, pooled_row(model, stats.vocabulary)]


def _named(label: str, value: str) -> dict[str, str]:
    return {label: value} if value else {}


def _comparisons(
    model: ModelConfig, names: Sequence[Mapping[str, str]], counts: Array
) -> tuple[Array, Array]:
    """The rows of versions, and for each the row of its window's busiest served version."""
    versions = np.array(["version" in name for name in names])
    served = counts * (versions & [name.get("version") not in model.shadow for name in names])
    busiest = served.argmax(axis=1)
    others = versions & (counts > 0) & (np.arange(len(names)) != busiest[:, None])
    windows, columns = (others & (served.max(axis=1, keepdims=True) > 0)).nonzero()
    return windows * len(names) + columns, windows * len(names) + busiest[windows]


def _label(
    name: str,
    values: Measured,
    labels: Sequence[Mapping[str, str]],
    shown: Array,
    wanted: Callable[[str], bool],
) -> Iterator[Sample]:
    more = [{key: text for key, text in own.items() if text} for own in values.labels]
    for end, matrix in zip(("", "_lower", "_upper"), values[:3], strict=True):
        if matrix is not None and wanted(full_name := name + end):
            rows, columns = (np.isfinite(matrix) & shown[:, None]).nonzero()
            found = zip(
                rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True
            )
            for row, column, value in found:
                own = more[column]
                yield Sample(full_name, {**labels[row], **own} if own else labels[row], value)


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

    return _reuse(stats, (kind, BY_HOUR), [model, *blocks], work)
