"""The data behind the status page's plots."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS
from monitor.core.times import NEVER, SECOND
from monitor.core.views import Confusion, Curve, Histogram, Trend, Views, WindowViews
from monitor.metrics import decisions, scores
from monitor.metrics.registry import headlines, pooled
from monitor.stats import ModelStats
from monitor.stats.grid import DROPPED, STEPS_PER_WINDOW
from monitor.stats.kind import COUNT_STEP
from monitor.stats.measures import bucket_middles
from monitor.stats.plan import BY_COUNT, BY_TIME, VERSIONS
from monitor.stats.tables import Resolution
from monitor.stats.timeline import Block, gather
from monitor.stats.totals import Totals
from monitor.stats.vocabulary import Vocabulary

_CURVE_POINTS = 200
_CURVES = 10  # the commonest classes get one
_RESIDUAL_BINS = 40
_TREND_RESOLUTION = Resolution(2048)


class _Span(NamedTuple):
    """The steps behind a window's trends."""

    blocks: Sequence[Block]
    start: int
    period: int | None  # None divides the steps into periods of equal length


def views(model: ModelConfig, stats: ModelStats, watermark: int) -> Callable[[], Views]:
    """Freeze what the plots need. The work is done on the first call, on any thread."""
    stats.advance(watermark)
    pairs, now, windows = stats.of_kind(PAIRS), stats.now, stats.windows
    summaries, vocabulary = pairs.windows(windows, VERSIONS, now), stats.vocabulary.copy()
    grid = pairs.grid(BY_TIME, now)
    spans = []
    for window in windows:
        start = pairs.start_of(window, now)
        if window.pairs:
            spans.append(_Span(pairs.blocks(BY_COUNT, now), start, None))
        elif grid.edges:  # `all` has no steps older than the longest window's
            lengths = sorted({w.length for w in model.windows if w.length}, reverse=True)
            tier = lengths.index(window.length) if window.length else 0
            spans.append(_Span(pairs.blocks(BY_TIME, now), grid.edges[tier], grid.sizes[tier]))
        else:
            spans.append(_Span([], NEVER, None))

    @cache
    def draw() -> Views:
        with np.errstate(all="ignore"):
            return {
                window.label: _window_views(
                    pooled(model, vocabulary, [summary], 1), _trends(model, vocabulary, span, now)
                )
                for window, summary, span in zip(windows, summaries, spans, strict=True)
            }

    return draw


def _window_views(totals: Totals, trends: dict[str, Trend]) -> WindowViews:
    if totals.model.task == "ranking":
        return WindowViews(trends)
    if totals.model.task == "regression":
        return WindowViews(trends, residuals=_residuals(totals))
    return WindowViews(trends, *_curves(totals), _calibration(totals), _confusion(totals))


def _trends(model: ModelConfig, vocabulary: Vocabulary, span: _Span, now: int) -> dict[str, Trend]:
    blocks = [block for block in span.blocks if block.starts[-1] >= span.start]
    if not blocks:
        return {}
    first, last = max(span.start, int(blocks[0].starts[0])), int(blocks[-1].starts[-1])
    period = span.period or ((last - first) // COUNT_STEP // STEPS_PER_WINDOW + 1) * COUNT_STEP
    whole = gather(
        blocks,
        lambda starts: np.where(starts < first, DROPPED, starts // period * period),
        _TREND_RESOLUTION,
    )
    totals = pooled(model, vocabulary, [whole.summary], len(whole.starts))
    ends = np.minimum(whole.starts + period, max(now, last + 1)) / SECOND
    # Of several averages or cut-offs, the first is shown.
    return {
        name: Trend(ends.tolist(), *(_optional(end[:, 0]) for end in values[:3] if end is not None))
        for name, values in headlines(totals).items()
        if model.metrics.exports(name) and np.isfinite(values.value).any()
    }


def _optional(values: Array) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]


def _curves(totals: Totals) -> tuple[dict[str, Curve], dict[str, Curve]]:
    table, side = scores.histograms(totals), scores.sides(totals)
    names = totals.classes[1:] if totals.model.task == "binary" else totals.classes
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


def _calibration(totals: Totals) -> Curve | None:
    weight, claimed, right = (by_bin[0] for by_bin in scores.calibration_bins(totals))
    used = weight > 0
    if totals.model.score_type == "raw" or not used.any():
        return None
    return Curve((claimed / weight)[used].tolist(), (right / weight)[used].tolist())


def _confusion(totals: Totals) -> Confusion | None:
    matrix, model = decisions.weights(totals), totals.model
    if not matrix.total[0] > 0:
        return None
    seen = (matrix.by_actual + matrix.by_predicted)[0] + (model.task == "binary")
    commonest = np.argsort(-seen, kind="stable")[: max(model.limits.confusion_classes, 2)]
    classes = sorted(commonest[seen[commonest] > 0].tolist())
    if model.task == "multiclass" and not model.classes:
        classes.sort(key=totals.classes.__getitem__)
    places = np.full(len(seen), len(classes))  # the last row and column take the classes left out
    places[classes] = np.arange(len(classes))
    counts = np.zeros((len(classes) + 1, len(classes) + 1))
    counts[places[matrix.actual], places[matrix.predicted]] = matrix.values
    return Confusion([totals.classes[number] for number in classes], counts[:-1, :-1].tolist())


def _residuals(totals: Totals) -> Histogram | None:
    """Prediction minus label. The outer bins take the last half percent on each side."""
    _, cells, weights = totals.cells("spread.weight")
    if not weights.sum() > 0:
        return None
    errors, below = bucket_middles(cells), weights.cumsum() / weights.sum()
    low, high = (errors[(below >= share).argmax()] for share in (0.005, 0.995))
    margin = (abs(low) / 100 or 0.5) if low == high else 0
    limits = (low - margin, high + margin)
    counts, edges = np.histogram(errors.clip(low, high), _RESIDUAL_BINS, limits, weights=weights)
    return Histogram(edges.tolist(), counts.tolist())
