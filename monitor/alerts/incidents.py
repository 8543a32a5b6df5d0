"""The open and the past incidents of one model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, replace
from typing import NamedTuple

from monitor.core.incidents import Incident, Kind
from monitor.core.parts import Record

_KEPT = 200  # past incidents of each rank: those that page, and the rest

Subject = tuple[Kind, tuple[tuple[str, str], ...]]


class Alarm(NamedTuple):
    """A test that started to fire at `time`, or with no `incident` one that stopped."""

    time: int
    test: str
    subject: Subject
    incident: Incident | None = None


def subject_of(kind: Kind, labels: Mapping[str, str]) -> Subject:
    return kind, tuple(sorted(labels.items()))


class IncidentLog:
    """Several tests may watch one subject. Its incident is open while any of them fires."""

    def __init__(self) -> None:
        self.open: dict[Subject, Incident] = {}
        self.counts: Counter[Subject] = Counter()
        self.past: list[Incident] = []  # in the order in which they closed
        self._firing: dict[Subject, set[str]] = {}

    def __iter__(self) -> Iterator[Incident]:
        return iter(sorted([*self.past, *self.open.values()], key=lambda found: found.opened))

    def apply(self, alarms: Iterable[Alarm]) -> None:
        # Openings come first, so that one test can take over from another.
        for time, test, subject, incident in sorted(alarms, key=lambda a: (a.time, not a.incident)):
            if incident:
                self._firing.setdefault(subject, set()).add(test)
                if subject not in self.open:
                    self.open[subject] = incident
                    self.counts[subject] += 1
            elif subject in self.open:
                self._firing[subject].discard(test)
                if not self._firing[subject]:
                    self.close(subject, time)

    def close(self, subject: Subject, time: int) -> None:
        incident = self.open.pop(subject)
        del self._firing[subject]
        self.past.append(replace(incident, closed=max(time, incident.opened)))

    def trim(self) -> None:
        """Bound the history. Lesser incidents, however many, do not push out those that paged."""
        ranks = ([found for found in self.past if found.pages == rank] for rank in (False, True))
        kept = {id(found) for alike in ranks for found in alike[-_KEPT:]}
        self.past = [found for found in self.past if id(found) in kept]

    def keep_tests(self, tests: Iterable[str], time: int) -> None:
        """Close what only other tests than these keep open."""
        kept = set(tests)
        firing = [(subject, test) for subject, own in self._firing.items() for test in own - kept]
        self.apply(Alarm(time, test, subject) for subject, test in firing)

    def forget(self, labels: Mapping[str, str], time: int) -> None:
        """Close and stop counting the incidents that have these labels."""
        for subject in [s for s in {*self.open, *self.counts} if labels.items() <= set(s[1])]:
            if subject in self.open:
                self.close(subject, time)
            self.counts.pop(subject, None)

    def broke_between(self, start: int, end: int) -> bool:
        """Whether a field was broken at some time from `start` to `end`."""
        return any(
            found.kind == "broken" and found.opened <= end and (found.closed or end) > start
            for found in (*self.past, *self.open.values())
        )

    def record(self) -> Record:
        return {
            "past": [astuple(found) for found in self.past],
            "open": [[astuple(found), sorted(self._firing[s])] for s, found in self.open.items()],
            "counts": [[kind, dict(labels), n] for (kind, labels), n in self.counts.items()],
        }

    def restore(self, record: Record) -> None:
        self.past = [Incident(*fields) for fields in record["past"]]
        self.counts = Counter({subject_of(kind, labels): n for kind, labels, n in record["counts"]})
        self.open, self._firing = {}, {}
        for fields, tests in record["open"]:
            subject = subject_of(*fields[:2])
            self.open[subject], self._firing[subject] = Incident(*fields), set(tests)
