"""A model's incidents as the page tells them: the open one first, its causes, and the past."""

from typing import Any

from monitor.catalogue.entry import MODEL_PREFIX
from monitor.core.incidents import Incident
from monitor.core.times import SECOND, format_instant
from monitor.export import alerts
from monitor.export.readings import Cell, Gauge, Readings, cell
from monitor.export.summary import TextTable
from monitor.export.text import format_value

_MOST_LINES = 30
_LEAST_SHARE = 0.1


def _of_a_part(incident: Incident) -> bool:
    return "segment" in incident.labels or "version" in incident.labels


def _pages(incident: Incident) -> bool:
    return incident.kind != "drifted" and not _of_a_part(incident)


def _rank(incident: Incident) -> tuple[bool, bool, bool, int]:
    return (
        not _pages(incident),
        incident.kind == "drifted",
        incident.kind == "broken",
        incident.opened,
    )


def _subject(gauge: Gauge) -> dict[str, str]:
    """The labels that the alerts give a gauge."""
    outcome = {label: value for label, value in gauge.variant if label == "outcome"}
    return {"metric": gauge.name.removeprefix(MODEL_PREFIX), **outcome}


def _alert_gauge(name: str, gauge: Gauge) -> Gauge:
    """Such as the `model_reference` of this gauge."""
    return Gauge(name, tuple(sorted(_subject(gauge).items())))


def open_incident(readings: Readings) -> dict[str, Any] | None:
    """The most urgent open incident. Broken fields, slices, versions and drift may explain it."""
    still_open = sorted((i for i in readings.model.incidents if i.closed is None), key=_rank)
    firing = alerts.raised(readings)
    if not still_open:  # a fixed limit is no incident
        first, *others = alerts.sentences(firing) or [""]
        return {"tone": "bad", "lead": first, "causes": [], "more": others} if first else None
    limits = alerts.sentences(alert for alert in firing if alert.heading == alerts.LIMIT)
    lead, *rest = still_open
    causes: list[str] = []
    if lead.kind == "degraded":
        causes += [i.summary for i in rest if i.kind == "broken"]
        if _pages(lead):
            causes += _shares(readings, lead)
            causes += [i.summary for i in rest if _of_a_part(i) and _alike(i, lead)]
        causes += [i.summary for i in rest if i.kind == "drifted"]
    more = [*limits, *(i.summary for i in rest if i.summary not in causes)]
    tone = "bad" if _pages(lead) or limits else "warning"
    return {"tone": tone, "lead": lead.summary, "causes": _first(causes), "more": _first(more)}


def _alike(part: Incident, whole: Incident) -> bool:
    return whole.labels.items() <= part.labels.items()


def _first(lines: list[str]) -> list[str]:
    hidden = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"And {hidden:,} more, under Incidents."] if hidden > 0 else lines


def _shares(readings: Readings, incident: Incident) -> list[str]:
    gauge = Gauge("model_degraded_share", tuple(sorted(incident.labels.items())))
    shares = [
        (values[gauge], scope) for scope, values in readings.scopes.items() if gauge in values
    ]
    return [
        f"{min(share, 1):.0%} of the drop is where {scope.segment} is {scope.slice}."
        for share, scope in sorted(shares, reverse=True)
        if share >= _LEAST_SHARE
    ]


def marks(readings: Readings, gauge: Gauge) -> dict[str, Any]:
    """What a gauge's trend is drawn against: its normal band, and spans of (start, end, tone)."""
    values, subject = readings.pooled(), _subject(gauge)
    return {
        "normal": values.get(_alert_gauge("model_reference", gauge)),
        "tolerated": values.get(_alert_gauge("model_tolerated", gauge)),
        "spans": [
            (i.began / SECOND, i.closed and i.closed / SECOND, "bad" if own else "warning")
            for i in readings.model.incidents
            if (own := i.labels == subject) or i.kind == "broken"
        ],
    }


def usual(readings: Readings, gauge: Gauge) -> str:
    normal = readings.pooled().get(_alert_gauge("model_reference", gauge))
    return "" if normal is None else cell({gauge: normal}, gauge).text


def is_degraded(readings: Readings, gauge: Gauge) -> bool:
    return bool(readings.pooled().get(_alert_gauge("model_degraded", gauge)))


def history(readings: Readings) -> TextTable:
    def instant(time: int) -> Cell:
        return Cell(format_instant(time), value=time / SECOND)

    rows = []
    for incident in sorted(
        readings.model.incidents, key=lambda i: (i.closed is not None, -i.opened)
    ):
        seconds = ((incident.closed or readings.model.watermark) - incident.began) / SECOND
        tone = "bad" if _pages(incident) else "warning"
        ended = (
            Cell("still open", tone=tone) if incident.closed is None else instant(incident.closed)
        )
        what = [Cell(incident.summary), Cell(incident.kind, tone=tone)]
        lasted = Cell(format_value(max(seconds, 0), "seconds"), value=seconds)
        rows.append([*what, instant(incident.began), instant(incident.opened), ended, lasted])
    columns = ["Incident", "Kind", "Began", "Alert fired", "Ended", "Lasted"]
    return TextTable(
        "Incidents", columns, rows, 2, "Open ones first, then the newest. UTC.", most=5
    )
