"""Incidents for versions that the verdict finds worse than their baseline."""

from collections.abc import Iterator, Mapping, Sequence

from monitor.alerts.incidents import Alarm, IncidentLog, Subject, subject_of
from monitor.alerts.wording import degraded
from monitor.core.incidents import Incident
from monitor.core.parts import Record
from monitor.metrics.versions.verdicts import Standing

TEST = "verdict"


class VersionWatch:
    """An incident is open while a version has traffic and is worse by more than the tolerance."""

    def __init__(self, tolerances: Mapping[str, float]) -> None:
        """By metric. Others raise nothing."""
        self.shown: list[Mapping[str, str]] = []  # the labels of each series
        self._tolerances = tolerances
        self._accepted: set[tuple[str, ...]] = set()  # versions, each with its baseline

    def update(self, standings: Sequence[Standing], now: int, log: IncidentLog) -> list[Alarm]:
        judged = {
            subject_of("degraded", own.labels): own
            for own in standings
            if own.labels["metric"] in self._tolerances
        }
        self.shown = [own.labels for own in judged.values()]
        self._accepted &= set(map(_couple, self.shown))
        gone = (subject for subject in _open(log) if subject not in judged)
        alarms = (self._alarms(subject, own, now, log) for subject, own in judged.items())
        return [*(Alarm(now, TEST, s) for s in gone), *(alarm for own in alarms for alarm in own)]

    def accept(self, log: IncidentLog) -> None:
        """The versions that are worse now may stay so."""
        self._accepted |= {_couple(dict(labels)) for _, labels in _open(log)}

    def record(self) -> Record:
        return {"accepted": sorted(self._accepted)}

    def restore(self, record: Record) -> None:
        self._accepted = set(map(tuple, record["accepted"]))

    def _alarms(
        self, subject: Subject, own: Standing, now: int, log: IncidentLog
    ) -> Iterator[Alarm]:
        began, ended = own.lifetime
        tolerance = max(self._tolerances[own.labels["metric"]], 1e-9)

        def is_bad(standing: Standing) -> bool:
            return standing.worse and _shortfall(standing) > tolerance

        if subject in log.open:
            # The verdict may waver just after it is reached, which must not close the incident.
            if ended is not None or _shortfall(own) < tolerance / 2:
                yield Alarm(min(ended or now, now), TEST, subject)
            return
        wanted = is_bad(own) and _couple(own.labels) not in self._accepted
        # In a backlog or a replay, the version may have come and gone since the last look.
        if wanted and (ended is None or not log.counts[subject]):
            opened = now if log.counts[subject] else max(min(own.since(is_bad) or now, now), began)
            summary = degraded(own.labels, own.value, own.normal, began)
            about = began, opened, None, summary, own.value, own.normal
            yield Alarm(opened, TEST, subject, Incident("degraded", own.labels, *about))
            if ended is not None:
                yield Alarm(max(min(ended, now), opened), TEST, subject)


def _shortfall(own: Standing) -> float:
    """In the terms of the metric's tolerance. Negative where the version is ahead."""
    scale = {"accuracy": 1 - own.normal, "roc_auc": 1}.get(own.labels["metric"], abs(own.normal))
    return own.direction * (own.normal - own.value) / max(scale, 1e-300)


def _open(log: IncidentLog) -> list[Subject]:
    return [subject for subject, incident in log.open.items() if "against" in incident.labels]


def _couple(labels: Mapping[str, str]) -> tuple[str, ...]:
    return labels["version"], labels["against"]
