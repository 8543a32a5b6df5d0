"""Describes the firing alerts in words."""

from collections.abc import Iterable
from typing import NamedTuple

from monitor.catalogue.entry import MODEL_PREFIX, Scope
from monitor.export.readings import Gauge, Readings

DEGRADED, BROKEN, DRIFTED, LIMIT = "Degraded", "Broken", "Drifted", "Past a limit"
OF_A_METRIC = ("outcome", "quantile")  # the labels that say which of its series is judged
_MOST_SUBJECTS = 8


class Alert(NamedTuple):
    heading: str
    subject: str  # a metric, field, version or slice


def _degradation(scope: Scope, labels: dict[str, str]) -> Alert:
    variant = tuple(pair for pair in labels.items() if pair[0] in OF_A_METRIC)
    metric = Gauge(MODEL_PREFIX + labels["metric"], variant).title
    if "limit" in labels:
        part = f" where {scope.segment} is {scope.slice}" if scope.segment else ""
        part += f" of {scope.version}" if scope.version else ""
        return Alert(LIMIT, f"{metric}{part} ({labels['limit']}, window {scope.window})")
    if scope.segment:
        return Alert(f"{DEGRADED} by {scope.segment}", scope.slice)
    if scope.version:
        return Alert(f"{DEGRADED} by version", scope.version)
    return Alert(DEGRADED, metric)


def raised(readings: Readings) -> list[Alert]:
    """The firing alerts, with those about the whole model first."""
    found = []
    for scope in sorted(readings.scopes, key=lambda scope: (scope.segment, scope.version)):
        for gauge, value in readings.scopes[scope].items():
            if value and gauge.name == "model_degraded":
                found.append(_degradation(scope, dict(gauge.variant)))
            elif value and gauge.name == "model_broken":
                found.append(Alert(BROKEN, "{field} ({cause})".format_map(dict(gauge.variant))))
            elif value and gauge.name == "model_drifted":
                found.append(Alert(DRIFTED, dict(gauge.variant)["field"]))
    return list(dict.fromkeys(found))


def sentences(alerts: Iterable[Alert]) -> list[str]:
    """One sentence for each heading, so that one incident is not shown as dozens of alerts."""
    subjects: dict[str, list[str]] = {}
    for heading, subject in alerts:
        subjects.setdefault(heading, []).append(subject)
    return [
        f"{heading}: {', '.join(names[:_MOST_SUBJECTS])}"
        + (f" and {len(names) - _MOST_SUBJECTS:,} more" if names[_MOST_SUBJECTS:] else "")
        for heading, names in subjects.items()
    ]
