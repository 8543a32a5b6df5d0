"""Tables about a model, as plain text. The terminal report and the status page share them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import Scope
from monitor.catalogue.quality import SECTIONS, measured
from monitor.catalogue.tasks import load_tasks
from monitor.core.events import PREDICTIONS
from monitor.core.times import SECOND, format_instant
from monitor.export.readings import (
    Cell,
    Gauge,
    Readings,
    Values,
    cell,
    headlines,
    in_order,
)
from monitor.export.text import format_value

_MOST_ROWS = 10
_FEW_PAIRS = 30  # below this, a slice is more likely unlucky than bad
_NEARLY_COMPLETE = 0.9
COMPLETENESS, CUT_SHORT = Gauge("model_label_completeness"), Gauge("model_cut_short")
_MATRIX = "model_confusion_matrix"
_DISTANCES = {
    "model_psi": "PSI",
    "model_js_distance": "JS distance",
    "model_ks": "KS",
    "model_missing_rate": "Missing",
    "model_unseen_rate": "Unseen",
}
_JOIN_COLUMNS = ("Accepted", "Duplicate", "Filtered", "Late", "Rejected")


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    words: int = 1  # how many leading columns hold words rather than numbers
    caption: str = ""
    most: int | None = None  # rows to show, unless the reader asks for all


def _shortened(
    title: str, columns: list[str], rows: list[list[Cell]], caption: str, words: int = 1
) -> TextTable:
    return TextTable(title, columns, rows, words, caption, _MOST_ROWS)


def metrics(readings: Readings, windows: Sequence[str]) -> list[TextTable]:
    """Two tables of pooled metrics: the headline ones with their intervals, and the rest."""
    listed = {entry.name for entry in measured()} - {_MATRIX}
    gauges = in_order(
        gauge
        for window in windows
        for gauge in readings.pooled(window)
        if (gauge.name in listed and not gauge.of_a_class)
        or gauge.name.endswith("_estimated")
        or gauge.name not in CATALOGUE
    )
    leading = [gauge for gauge in gauges if gauge.entry.headline or gauge == readings.count]
    others = [gauge for gauge in gauges if gauge not in leading]
    return [
        _by_window("Headline metrics", readings, windows, leading, "With 95% intervals."),
        _by_window("More metrics", readings, windows, others),
    ]


def _by_window(
    title: str, readings: Readings, windows: Sequence[str], gauges: list[Gauge], caption: str = ""
) -> TextTable:
    """Windows with the same values share a column, and one with none has no column."""

    def shown(values: Values, gauge: Gauge) -> Cell:
        if gauge.entry.unit == "timestamp" and gauge in values:
            age = max(0, readings.model.watermark / SECOND - values[gauge])
            return Cell(f"{format_value(age, 'seconds')} ago")
        return cell(values, gauge)._replace(value=None)  # what reads the same is the same

    columns: dict[tuple[Cell, ...], list[str]] = {}
    for window in windows:
        cells = tuple(shown(readings.pooled(window), gauge) for gauge in gauges)
        if any(value.text for value in cells):
            columns.setdefault(cells, []).append(window)
    rows = [[Cell(gauge.title), *cells] for gauge, *cells in zip(gauges, *columns, strict=True)]
    return TextTable(title, ["Window", *map(", ".join, columns.values())], rows, caption=caption)


def caveats(values: Values) -> list[str]:
    """Why a window's numbers may still change."""
    found = []
    if (share := values.get(COMPLETENESS, 1)) < _NEARLY_COMPLETE:
        found.append(f"Only about {share:.0%} of this window's labels are in.")
    if count := values.get(CUT_SHORT):
        found.append(f"{count:,.0f} predictions are counted as finished before their wait ended.")
    return found


def version_cell(readings: Readings, version: str) -> Cell:
    return Cell(version, "shadow" if version in readings.model.shadows else "")


def versions(readings: Readings, window: str) -> TextTable:
    found = {
        scope.version: values
        for scope, values in readings.scopes.items()
        if scope.version and scope == Scope(window, scope.version)
    }
    gauges = [readings.count, *headlines(gauge for values in found.values() for gauge in values)]
    rows = [
        [version_cell(readings, version), *(cell(values, gauge) for gauge in gauges)]
        for version, values in sorted(found.items())
    ]
    return TextTable("Versions", ["Version", *(gauge.title for gauge in gauges)], rows)


def lead(readings: Readings, values: Values) -> Gauge | None:
    """The task's lead metric or else the first headline metric, if possible with a direction."""
    preferred = load_tasks()[readings.model.task].lead
    return min(
        headlines(values),
        key=lambda gauge: (gauge.name != preferred, not readings.direction(gauge)),
        default=None,
    )


def worst_slices(readings: Readings, window: str) -> TextTable:
    found = {
        scope: values
        for scope, values in readings.scopes.items()
        if scope.segment and scope == Scope(window, segment=scope.segment, slice=scope.slice)
    }
    degraded = {
        Scope(window, segment=scope.segment, slice=scope.slice)
        for scope, values in readings.scopes.items()
        if scope.segment and any(g.name == "model_degraded" and on for g, on in values.items())
    }
    found = {scope: found.get(scope, {}) for scope in (*found, *sorted(degraded))}
    present = {gauge: 0.0 for values in found.values() for gauge in values}
    if (by := lead(readings, present)) is None:
        return TextTable("Worst slices", [], [])
    count, sign = readings.count, readings.direction(by)

    def badness(scope: Scope) -> tuple[bool, bool, float]:
        values = found[scope]
        return by not in values, values.get(count, 0) < _FEW_PAIRS, (sign or -1) * values.get(by, 0)

    gauges = list(dict.fromkeys([count, by, *headlines(present)]))
    rows = []
    for scope in sorted(found, key=lambda scope: (scope not in degraded, badness(scope))):
        name = Cell(scope.slice, "degraded", tone="bad") if scope in degraded else Cell(scope.slice)
        rows.append([Cell(scope.segment), name, *(cell(found[scope], g) for g in gauges)])
    columns = ["Segment", "Slice", *(gauge.title for gauge in gauges)]
    few = f"slices with under {_FEW_PAIRS} {count.title.lower()} come last."
    caption = f"By {by.title}{'' if sign else ', highest first'}; {few}"
    return _shortened("Worst slices" if sign else "Slices", columns, rows, caption, words=2)


def fairness(readings: Readings, window: str) -> TextTable:
    names = {entry.name for entry in SECTIONS["Fairness"]}
    found = {
        scope: in_order(gauge for gauge in values if gauge.name in names)
        for scope, values in readings.scopes.items()
        if scope.segment and scope == Scope(window, segment=scope.segment, slice=scope.slice)
    }
    shown = in_order(Gauge(gauge.name) for gauges in found.values() for gauge in gauges)
    rows = []
    for scope, gauges in sorted(item for item in found.items() if item[1]):
        variant, values = gauges[0].variant, readings.scopes[scope]
        ratios = (cell(values, Gauge(gauge.name, variant)) for gauge in shown)
        rows.append([Cell(scope.segment), Cell(scope.slice), Cell(variant[0][1]), *ratios])
    columns = ["Segment", "Slice", "Reference", *(gauge.title for gauge in shown)]
    return _shortened("Fairness", columns, rows, "With 95% intervals.", words=3)


def maturity(rows: Sequence[Values]) -> list[Gauge]:
    """The columns to add to a table of periods, if any of them is too young to judge."""
    young = [row for row in rows if caveats(row)]
    return [gauge for gauge in (COMPLETENESS, CUT_SHORT) if any(gauge in row for row in young)]


def worst_classes(readings: Readings, window: str) -> TextTable:
    values = readings.pooled(window)
    names = ("model_class_f1", "model_class_precision", "model_class_recall")
    rows = [
        [Cell(gauge.variant[0][1]), *(cell(values, Gauge(n, gauge.variant)) for n in names)]
        for gauge in sorted((g for g in values if g.name == names[0]), key=values.__getitem__)
    ]
    return _shortened("Classes", ["Class", "F1", "Precision", "Recall"], rows, "Lowest F1 first.")


def confusion(readings: Readings, window: str) -> TextTable:
    """The matrix, or the commonest mistakes where it would be too wide to read."""
    cells = {
        (gauge.variant[0][1], gauge.variant[1][1]): value
        for gauge, value in readings.pooled(window).items()
        if gauge.name == _MATRIX
    }
    classes = list(dict.fromkeys([*(pair[0] for pair in cells), *(pair[1] for pair in cells)]))
    if len(classes) <= 8:
        rows = [
            [Cell(actual), *(_count(cells.get((actual, other), 0)) for other in classes)]
            for actual in classes
        ]
        return TextTable("Confusion matrix", ["Actual \\ predicted", *classes], rows)
    rows = [
        [Cell(actual), Cell(predicted), _count(count)]
        for (actual, predicted), count in sorted(cells.items(), key=lambda item: -item[1])
        if actual != predicted and count
    ]
    return _shortened("Mistakes", ["Actual", "Predicted", "Pairs"], rows, "Commonest first.", 2)


def drift(readings: Readings) -> TextTable:
    values = readings.pooled()
    rows = [
        [
            Cell(gauge.variant[0][1]),
            Cell("yes" if values.get(Gauge("model_drifted", gauge.variant)) else ""),
            *(cell(values, Gauge(name, gauge.variant)) for name in _DISTANCES),
        ]
        for gauge in sorted((g for g in values if g.name == "model_psi"), key=lambda g: -values[g])
    ]
    columns = ["Field", "Drifted", *_DISTANCES.values()]
    return _shortened("Drift", columns, rows, "Distance from the reference, furthest first.", 2)


def incidents(readings: Readings) -> TextTable:
    def instant(time: int) -> Cell:
        return Cell(format_instant(time), value=time / SECOND)

    rows = []
    for incident in sorted(
        readings.model.incidents, key=lambda i: (i.closed is not None, -i.opened)
    ):
        seconds = ((incident.closed or readings.model.watermark) - incident.began) / SECOND
        tone = "bad" if incident.pages else "warning"
        ended = (
            Cell("still open", tone=tone) if incident.closed is None else instant(incident.closed)
        )
        what = [Cell(incident.summary), Cell(incident.kind, tone=tone)]
        lasted = Cell(format_value(max(seconds, 0), "seconds"), value=seconds)
        rows.append([*what, instant(incident.began), instant(incident.opened), ended, lasted])
    columns = ["Incident", "Kind", "Began", "Alert fired", "Ended", "Lasted"]
    return TextTable(
        "Incidents", columns, rows, 2, "Open ones first, then the newest. UTC.", _MOST_ROWS
    )


def join_health(readings: Readings) -> TextTable:
    streams = dict.fromkeys(
        dict(gauge.variant)["stream"]
        for gauge in readings.pooled()
        if gauge.name == "monitor_events_total"
    )
    rows = []
    for stream in sorted(streams, key=lambda name: name != PREDICTIONS):
        health = partial(readings.health, stream=stream)
        read = [health("events_total", outcome=outcome.lower()) for outcome in _JOIN_COLUMNS]
        joined = [health(name) for name in ("matched_total", "waiting", "expired_total")]
        rows.append([Cell(stream), *(_count(count or 0) for count in (*read, *joined))])
    return TextTable("Join", ["Stream", *_JOIN_COLUMNS, "Matched", "Waiting", "Expired"], rows)


def rejects(readings: Readings) -> TextTable:
    notes = readings.model.rejects[-_MOST_ROWS:]
    rows = [[Cell(n.stream), Cell(n.position), Cell(n.reason), Cell(n.detail)] for n in notes]
    return TextTable("Recent rejects", ["Stream", "Position", "Reason", "Detail"], rows, words=4)


def _count(count: float) -> Cell:
    return Cell(format_value(count, "count"), value=count)
