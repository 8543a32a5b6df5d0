"""What the page shows of a model, as JSON values. The script only draws them."""

from dataclasses import asdict, replace
from typing import Any

from monitor.catalogue import CATALOGUE
from monitor.core.snapshot import ModelProblem, ModelSnapshot
from monitor.core.times import NEVER, format_instant
from monitor.core.views import Views, WindowViews, trend_name
from monitor.export import summary
from monitor.export.comparisons import comparisons
from monitor.export.left_out import left_out_sentences
from monitor.export.page import incidents, standing
from monitor.export.page.standing import State
from monitor.export.readings import Gauge, Readings, Values, cell, headlines
from monitor.export.summary import TextTable
from monitor.export.vintages import vintages

_ENOUGH_PAIRS = 1000
_DETAIL_LABELS = frozenset(("version", "class", "actual", "age"))


def glance(
    model: ModelSnapshot, problem: ModelProblem | None = None, reading: bool = True
) -> dict[str, Any]:
    """A model's line in the list. It reads few samples, since there may be hundreds of models."""
    samples = [s for s in model.samples if _DETAIL_LABELS.isdisjoint(s.labels)]
    raised = [s for s in (*model.samples, *model.sliced) if s.name in standing.FLAGS and s.value]
    readings = Readings(replace(model, samples=samples, sliced=raised))
    return _glance(readings, _opening_window(readings), standing.states(readings, problem, reading))


def describe(
    model: ModelSnapshot,
    problem: ModelProblem | None = None,
    reading: bool = True,
    whole: bool = False,
) -> dict[str, Any]:
    """Everything about a model. `whole` opens it on all pairs instead of a recent window."""
    readings, views = Readings(model), model.views()
    states = standing.states(readings, problem, reading)
    left_out = [State("", "warning", sentence) for sentence in left_out_sentences(model)]
    # A custom metric may have a window of its own, in which there is nothing else to show.
    tabs = [w for w in readings.windows if any(g.name in CATALOGUE for g in readings.pooled(w))]
    return {
        **_glance(readings, readings.whole if whole else _opening_window(readings), states),
        "clock": format_instant(model.watermark) if model.watermark > NEVER else None,
        "incident": panel._asdict() if (panel := incidents.open_incident(readings)) else None,
        "notes": _notes([*states, *left_out]),
        "windows": [describe_window(readings, window, views) for window in tabs],
        "history": filled(summary.incidents(readings), vintages(readings)),
        "tables": filled(
            summary.drift(readings),
            summary.join_health(readings),
            summary.rejects(readings),
            *summary.metrics(readings, readings.windows),
        ),
    }


def describe_stopped(name: str, problem: ModelProblem) -> dict[str, Any]:
    """A model that has no results at all."""
    state = standing.set_aside(problem)
    about = {"name": name, "labels": list(problem.labels.values()), "states": [state._asdict()]}
    return {**about, "notes": _notes([state]), "windows": [], "history": [], "tables": []}


def describe_window(readings: Readings, window: str, views: Views) -> dict[str, Any]:
    values = readings.pooled(window)
    plots = asdict(views.get(window, WindowViews()))
    trends = plots.pop("trends")
    return {
        "label": window,
        "pairs": cell(values, readings.count).text or "0",
        "caveats": summary.caveats(values),
        "counted": readings.count.title.lower(),
        "headlines": [
            {
                **_reading(values, gauge),
                "usual": incidents.usual(readings, gauge),
                "degraded": incidents.is_degraded(readings, gauge),
                "trend": trends.pop(trend_name(gauge.name, dict(gauge.variant)), None),
                "marks": incidents.marks(readings, gauge),
            }
            for gauge in headlines(values)
        ],
        "plots": plots,
        "tables": filled(
            summary.worst_slices(readings, window),
            summary.fairness(readings, window),
            summary.versions(readings, window),
            comparisons(readings, window),
            summary.worst_classes(readings, window),
        ),
    }


def filled(*tables: TextTable) -> list[dict[str, Any]]:
    return [vars(table) for table in tables if table.rows]


def _glance(readings: Readings, window: str, states: list[State]) -> dict[str, Any]:
    model, values = readings.model, readings.pooled(window)
    lead = summary.lead(readings, values)
    info = (s.labels for s in model.samples if s.name == "monitor_model_info")
    return {
        "name": model.name,
        "task": model.task,
        "labels": list(next(info, {}).values()),
        "states": [state._asdict() for state in states],
        "window": window,
        "lead": _reading(values, lead) if lead else None,
    }


def _notes(states: list[State]) -> list[dict[str, str]]:
    return [{"tone": state.tone, "text": state.why} for state in states if state.why]


def _opening_window(readings: Readings) -> str:
    """The shortest window with enough pairs to be more than noise, or else the fullest."""
    size = readings.count
    pairs = {window: readings.pooled(window).get(size, 0) for window in readings.windows}
    enough = min(_ENOUGH_PAIRS, max(pairs.values(), default=0))
    return next((window for window, count in pairs.items() if count >= enough), "all")


def _reading(values: Values, gauge: Gauge) -> dict[str, Any]:
    shown = cell(values, gauge)
    baseline = Gauge(gauge.name.replace("model_", "model_baseline_", 1))
    return {
        "title": gauge.title,
        "definition": gauge.entry.definition,
        "value": shown.text,
        "interval": shown.note,
        "baseline": cell(values, baseline).text,
    }
