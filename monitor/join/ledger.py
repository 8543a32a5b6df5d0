"""Where every event went: accepted = matched + waiting + expired, for each stream."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from monitor.core.columns import Array, spans
from monitor.core.events import PREDICTIONS
from monitor.core.parts import Record, nest, unnest
from monitor.core.snapshot import Sample
from monitor.core.times import DAY, HOUR, MINUTE, NEVER, SECOND

OUTCOMES = ("accepted", "duplicate", "filtered", "late", "rejected")
_REASON = "reason:"
_NIGHT = 8 * HOUR
_MINUTES_KEPT = 14 * DAY // MINUTE


class Activity:
    """The minutes in which a stream had events, which show how long it usually pauses."""

    def __init__(self) -> None:
        self.newest = NEVER
        self._busy = np.zeros(_MINUTES_KEPT, np.bool_)  # by age, from the newest event's minute

    def add(self, times: Array) -> None:
        if not len(times):
            return
        newest = max(self.newest, int(times.max()))
        if passed := min(newest // MINUTE - self.newest // MINUTE, _MINUTES_KEPT):
            self._busy = np.roll(self._busy, passed)
            self._busy[:passed] = False
        self.newest = newest
        ages = newest // MINUTE - times // MINUTE
        self._busy[ages[ages < _MINUTES_KEPT]] = True

    def longest_gap(self) -> int:
        busy = np.flatnonzero(self._busy)
        gap = int(np.diff(busy).max(initial=1)) * MINUTE
        # A quiet stream that has not yet been seen for a whole day may pause at night.
        return max(gap, _NIGHT) if gap > MINUTE and busy[-1] * MINUTE < DAY else gap

    def record(self) -> Record:
        """The busy minutes as the ages at which a stretch of them starts or ends."""
        edges = np.flatnonzero(np.diff(self._busy, prepend=False, append=False))
        return {"newest": self.newest, "edges": edges.astype(np.uint16)}

    def absorb(self, record: Record) -> None:
        starts, ends = record["edges"].astype(np.int64).reshape(-1, 2).T
        ages = spans(starts, ends - starts)
        self.add(record["newest"] - ages * MINUTE)


class Ledger:
    """`counts` start from zero in each process; `waiting` and `activity` are state."""

    def __init__(self, streams: Iterable[str]) -> None:
        self.counts: dict[str, Counter[str]] = {stream: Counter() for stream in streams}
        self.waiting = dict.fromkeys(self.counts, 0)
        self.activity = {stream: Activity() for stream in self.counts}
        self.waiting_times: Array = np.empty(0, np.int64)  # a sample, of predictions
        self.held_bytes = {"memory": 0, "disk": 0}
        self._exported: dict[tuple[str, str], int] = {}

    def count(self, stream: str, what: str, events: int | np.integer) -> None:
        """`what` is one of OUTCOMES, or how a wait was settled: `matched` or `expired`."""
        self.counts[stream][what] += int(events)
        if what == "accepted":
            self.waiting[stream] += int(events)
        elif what in ("matched", "expired"):
            self.waiting[stream] -= int(events)

    def reject(self, stream: str, reason: str, events: int) -> None:
        self.counts[stream].update({"rejected": events, _REASON + reason: events})

    def record(self) -> Record:
        record: dict[str, Any] = {
            "counts": {stream: dict(counts) for stream, counts in self.counts.items()},
            "waiting": dict(self.waiting),
            "waiting_times": self.waiting_times,
            "held_bytes": self.held_bytes,
        }
        for stream, activity in self.activity.items():
            record |= nest(stream, activity.record())
        return record

    def absorb(self, record: Record) -> None:
        """Add the ledger of another shard."""
        for stream in self.counts.keys() & record["counts"].keys():
            self.counts[stream].update(record["counts"][stream])
            self.waiting[stream] += record["waiting"][stream]
            self.activity[stream].absorb(unnest(stream, record))
        self.waiting_times = np.concatenate([self.waiting_times, record["waiting_times"]])
        self.held_bytes = {p: size + record["held_bytes"][p] for p, size in self.held_bytes.items()}

    def samples(self, model: str, watermark: int) -> Iterator[Sample]:
        for place, size in self.held_bytes.items():
            yield Sample("monitor_held_bytes", {"model": model, "place": place}, size)
        if watermark > NEVER and self.waiting[PREDICTIONS] and len(self.waiting_times):
            ages = np.sort(np.maximum(watermark - self.waiting_times, 0)) / SECOND
            for percentile in (50, 90, 99):
                labels = {"model": model, "percentile": str(percentile)}
                age = float(ages[len(ages) * percentile // 100])
                yield Sample("monitor_waiting_age_seconds", labels, age)
        for stream, counts in self.counts.items():
            labels = {"model": model, "stream": stream}
            for outcome in OUTCOMES:
                total = self._total(stream, outcome)
                yield Sample("monitor_events_total", labels | {"outcome": outcome}, total)
            for what, total in counts.items():
                if what.startswith(_REASON):
                    reason = {"reason": what.removeprefix(_REASON)}
                    yield Sample("monitor_rejected_total", labels | reason, total)
            yield Sample("monitor_matched_total", labels, self._total(stream, "matched"))
            yield Sample("monitor_expired_total", labels, self._total(stream, "expired"))
            yield Sample("monitor_waiting", labels, self.waiting[stream])
            if (seen := self.activity[stream]).newest > NEVER:
                yield Sample("monitor_last_event_timestamp_seconds", labels, seen.newest / SECOND)
                yield Sample("monitor_event_gap_seconds", labels, seen.longest_gap() / SECOND)

    def _total(self, stream: str, what: str) -> int:
        # An earlier copy of an event takes the place of a later one, which undoes its counts for a
        # moment. Prometheus would read a counter that falls as a restart.
        total = max(self.counts[stream][what], self._exported.get((stream, what), 0))
        self._exported[stream, what] = total
        return total
