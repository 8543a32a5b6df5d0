"""The data behind the status page's plots."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import Kind, plotted_kinds
from monitor.config.model import ALL, Window
from monitor.core.columns import Array
from monitor.core.events import PAIRS
from monitor.core.times import NEVER, SECOND
from monitor.core.views import Trend, Views, trend_name
from monitor.metrics.labels.vintages import vintages
from monitor.metrics.pooling import headlines, pooled
from monitor.stats import ModelStats
from monitor.stats.grid import DROPPED, PANES_PER_WINDOW
from monitor.stats.history import BY_AGE
from monitor.stats.kind import COUNT_PANE
from monitor.stats.plan import BY_COUNT, BY_TIME, VERSIONS
from monitor.stats.tables import Resolution
from monitor.stats.timeline import Block, gather
from monitor.stats.totals import Periods
from monitor.stats.vocabulary import Vocabulary

_TREND_RESOLUTION = Resolution(2048)


class _Span(NamedTuple):
    """The panes behind a window's trends."""

    kind: Kind
    began: Mapping[str, int]
    blocks: Sequence[Block]
    start: int
    period: int | None  # None divides the panes into periods of equal length


def views(model: ModelConfig, stats: ModelStats, watermark: int) -> Callable[[], Views]:
    """Freeze what the plots need. The work is done on the first call, on any thread."""
    stats.advance(watermark)
    pairs, now, windows = stats.of_kind(PAIRS), stats.now, stats.windows
    summaries, vocabulary = pairs.windows(windows, VERSIONS, now), stats.vocabulary.copy()
    starts = [pairs.start_of(window, now) for window in windows]
    began = pairs.began(f"{BY_TIME}.{VERSIONS}")
    spans = [[_span(stats, kind, window) for kind in plotted_kinds(model)] for window in windows]
    by_day = vintages(stats)

    @cache
    def draw() -> Views:
        drawn = {}
        for window, summary, start, own in zip(windows, summaries, starts, spans, strict=True):
            totals = pooled(model, vocabulary, Periods([summary], [start], began))
            trends: dict[str, Trend] = {}
            with np.errstate(all="ignore"):
                for span in own:
                    trends |= _trends(model, vocabulary, span, now)
                drawn[window.label] = replace(model.spec.views(totals), trends=trends)
        drawn[ALL.label] = replace(drawn[ALL.label], vintages=by_day())
        return drawn

    return draw


def _span(stats: ModelStats, kind: Kind, window: Window) -> _Span:
    kept, now = stats.of_kind(kind.name), stats.now
    span = partial(_Span, kind, kept.began(f"{BY_TIME}.{VERSIONS}"))
    if window.pairs:
        return span(kept.blocks(BY_COUNT, now), kept.start_of(window, now), None)
    if not (grid := kept.grid(BY_TIME, now)).edges:
        return span([], NEVER, None)
    if not window.length and (past := kept.blocks(BY_AGE, now)):
        ages = kept.grid(BY_AGE, now)
        tier = max(bisect_right(ages.edges, int(past[0].starts[0])) - 1, 0)
        return span([*past, *kept.blocks(BY_TIME, now)], ages.edges[tier], ages.sizes[tier])
    lengths = sorted({w.length for w in stats.model.windows if w.length}, reverse=True)
    at = lengths.index(window.length) if window.length else 0
    return span(kept.blocks(BY_TIME, now), grid.edges[at], grid.sizes[at])


def _trends(model: ModelConfig, vocabulary: Vocabulary, span: _Span, now: int) -> dict[str, Trend]:
    blocks = [block for block in span.blocks if block.starts[-1] >= span.start]
    if not blocks:
        return {}
    first, last = max(span.start, int(blocks[0].starts[0])), int(blocks[-1].starts[-1])
    period = span.period or ((last - first) // COUNT_PANE // PANES_PER_WINDOW + 1) * COUNT_PANE
    whole = gather(
        blocks,
        lambda starts: np.where(starts < first, DROPPED, starts // period * period),
        _TREND_RESOLUTION,
    )
    totals = pooled(model, vocabulary, Periods([whole.summary], whole.starts, span.began))
    ends = np.minimum(whole.starts + period, max(now, last + 1)) / SECOND
    # Of several averages or cut-offs, the first is shown.
    trends: dict[str, Trend] = {}
    for name, values in headlines(totals, span.kind.base).items():
        shown = model.metrics.exports(name) and np.isfinite(values.value).any()
        for column, labels in enumerate(values.labels if shown else ()):
            if (key := trend_name(name, {**span.kind.labels, **labels})) not in trends:
                lines = (_optional(end[:, column]) for end in values[:3] if end is not None)
                trends[key] = Trend(ends.tolist(), *lines)
    return trends


def _optional(values: Array) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]
