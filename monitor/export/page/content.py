"""What the page shows of a model, as JSON values. The script only draws them."""

from dataclasses import asdict, replace
from typing import Any

from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import NEVER, format_instant
from monitor.core.views import WindowViews
from monitor.export import alerts, summary
from monitor.export.left_out import left_out_sentences
from monitor.export.readings import Gauge, Readings, Values, cell, headlines
from monitor.export.summary import TextTable

_ENOUGH_PAIRS = 1000


def _opening_window(readings: Readings) -> str:
    """The shortest window with enough pairs to be more than noise, or else the fullest."""
    size = readings.count
    pairs = {window: readings.pooled(window).get(size, 0) for window in readings.windows}
    enough = min(_ENOUGH_PAIRS, max(pairs.values(), default=0))
    return next((window for window, count in pairs.items() if count >= enough), "all")


def _reading(values: Values, gauge: Gauge) -> dict[str, Any]:
    value, interval = cell(values, gauge)
    baseline = Gauge(gauge.name.replace("model_", "model_baseline_", 1))
    return {
        "title": gauge.title,
        "definition": gauge.entry.definition,
        "value": value,
        "interval": interval,
        "baseline": cell(values, baseline).text,
    }


def _filled(*tables: TextTable) -> list[dict[str, Any]]:
    return [asdict(table) for table in tables if table.rows]


def _window(readings: Readings, window: str, views: WindowViews) -> dict[str, Any]:
    values = readings.pooled(window)
    plots = asdict(views)
    trends = plots.pop("trends")
    return {
        "label": window,
        "pairs": cell(values, readings.count).text or "0",
        "counted": readings.count.title.lower(),
        # A trend is of its gauge's first variant.
        "headlines": [
            {
                **_reading(values, gauge),
                "degraded": alerts.is_degraded(readings, gauge),
                "trend": trends.pop(gauge.name, None),
            }
            for gauge in headlines(values)
        ],
        "plots": plots,
        "tables": _filled(
            summary.versions(readings, window),
            summary.worst_slices(readings, window),
            summary.worst_classes(readings, window),
        ),
    }


def describe(model: ModelSnapshot, in_full: bool, whole: bool = False) -> dict[str, Any]:
    """A model's part of the page. `whole` opens it on all pairs instead of a recent window."""
    # A summary needs only the degraded slices. Indexing all of every model's would be slow.
    raised = [s for s in model.sliced if s.name == "model_degraded" and s.value]
    readings = Readings(model if in_full else replace(model, sliced=raised))
    window = readings.whole if whole else _opening_window(readings)
    values = readings.pooled(window)
    lead = summary.lead(readings, values)
    glance = {
        "name": model.name,
        "task": model.task,
        "state": alerts.state(readings),
        "window": window,
        "lead": _reading(values, lead) if lead else None,
    }
    if not in_full:
        return glance
    views = model.views()
    return {
        **glance,
        "clock": format_instant(model.watermark) if model.watermark > NEVER else None,
        "alerts": left_out_sentences(model) + alerts.sentences(alerts.raised(readings)),
        "windows": [_window(readings, w, views.get(w, WindowViews())) for w in readings.windows],
        "tables": _filled(
            summary.drift(readings),
            summary.incidents(readings),
            summary.join_health(readings),
            summary.rejects(readings),
        ),
        "metrics": _filled(*summary.metrics(readings, readings.windows)),
    }
