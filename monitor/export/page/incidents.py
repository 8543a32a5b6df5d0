"""A model's incidents as the page tells them: the open one first, its causes, and the past."""

import shlex
from typing import Any, NamedTuple

from monitor.catalogue.entry import MODEL_PREFIX
from monitor.core.incidents import Incident
from monitor.core.times import SECOND
from monitor.export import alerts
from monitor.export.incidents import incident_id
from monitor.export.readings import Gauge, Readings, cell

_MOST_LINES = 30
_LEAST_SHARE = 0.1


class Panel(NamedTuple):
    tone: str
    lead: str
    causes: list[str]
    more: list[str]
    runbook: str  # its section's anchor
    command: str = ""  # that searches further


def _rank(incident: Incident) -> tuple[bool, bool, bool, int]:
    return (
        not incident.pages,
        incident.kind == "drifted",
        incident.kind == "broken",
        incident.opened,
    )


def _subject(gauge: Gauge) -> dict[str, str]:
    """The labels that the alerts give a gauge."""
    own = {label: value for label, value in gauge.variant if label in alerts.OF_A_METRIC}
    return {"metric": gauge.name.removeprefix(MODEL_PREFIX), **own}


def _alert_gauge(name: str, gauge: Gauge) -> Gauge:
    """Such as the `model_reference` of this gauge."""
    return Gauge(name, tuple(sorted(_subject(gauge).items())))


def open_incident(readings: Readings) -> Panel | None:
    """The most urgent open incident. Broken fields, slices, versions and drift may explain it."""
    still_open = sorted((i for i in readings.model.incidents if i.closed is None), key=_rank)
    limits = alerts.sentences(a for a in alerts.raised(readings) if a.heading == alerts.LIMIT)
    if not still_open:  # a fixed limit is no incident
        return Panel("bad", limits[0], [], [], "modeldegraded") if limits else None
    lead, *rest = still_open
    causes: list[str] = []
    if lead.kind == "degraded":
        causes += [i.summary for i in rest if i.kind == "broken"]
        if lead.pages:
            causes += _shares(readings, lead)
            causes += [i.summary for i in rest if i.of_a_part and _alike(i, lead)]
        causes += [i.summary for i in rest if i.kind == "drifted"]
    more = [*limits, *(i.summary for i in rest if i.summary not in causes)]
    tone = "bad" if lead.pages or limits else "warning"
    part = "slice" if "segment" in lead.labels else "version" if lead.of_a_part else ""
    runbook, name = f"model{part}{lead.kind}", readings.model.name
    search = ["--model", name, "--incident", incident_id(name, lead)]
    command = f"monitor explain -c FILE {shlex.join(search)}"
    return Panel(tone, lead.summary, _first(causes), _first(more), runbook, command)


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
        f"{min(share, 1):.0%} of the change is where {scope.segment} is {scope.slice}."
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
            if (own := i.labels == subject or _lacks_a_trend(i)) or i.kind == "broken"
        ],
    }


def _lacks_a_trend(incident: Incident) -> bool:
    """Whether the model degraded by a metric that is not plotted, so that every plot shows it."""
    gauge = Gauge(MODEL_PREFIX + incident.labels.get("metric", ""))
    return incident.pages and incident.kind == "degraded" and not gauge.entry.headline


def usual(readings: Readings, gauge: Gauge) -> str:
    normal = readings.pooled().get(_alert_gauge("model_reference", gauge))
    return "" if normal is None else cell({gauge: normal}, gauge).text


def is_degraded(readings: Readings, gauge: Gauge) -> bool:
    return bool(readings.pooled().get(_alert_gauge("model_degraded", gauge)))
