"""Holds a model's watermark back while there is reason to think that older events will come.

The join corrects the numbers for a late event anyway. But until it comes they are wrong, and the
alerts cannot unsay a verdict, so it is better not to end the wait in the first place.
"""

from collections import deque
from typing import NamedTuple

from monitor.core.events import Events
from monitor.core.times import FOREVER, MINUTE, NEVER, SECOND
from monitor.engine import Counting

_BACKLOG_BYTES, _LEAST_BYTES = 64 << 20, 4 << 20  # the first is about a million plain events
_BACKLOG_PAUSE = MINUTE
_OUTAGE = 10 * SECOND
_RECONNECT = 15 * SECOND  # producers retry at least every 10 s by default
_RECENT = 10 * SECOND
_MOST_DELAY = 5 * MINUTE
_SLOW_SHARE, _SLOW_EVENTS = 0.05, 3  # fewer are stragglers, which hold nothing back


class _Arrival(NamedTuple):
    at: int
    events: int
    slow: int  # how many took longer than `grace`
    delay: int  # the longest of those


class Holdback:
    """Tell it of each batch with `see`, and let `advance` move the engine's watermark.

    - A backlog may be in any order, so the watermark moves only once in a great many events.
    - After an outage it stands still until producers have had time to send what they buffered.
    - It trails a stream whose events keep taking longer than `grace`.
    """

    def __init__(self) -> None:
        self._bytes = 0  # since the watermark last moved
        self._moved_at = self._looked_at = self._resume_at = NEVER
        self._read_to = NEVER  # how far the partitions had come at the last look
        self._caught_up = self._was_live = False
        self._stood_for = 0
        self._arrivals: dict[str, deque[_Arrival]] = {}

    def see(self, engine: Counting, stream: str, events: Events) -> None:
        self._bytes += events.size_bytes
        if self._caught_up and len(events):
            delays = self._read_to - events.times
            slow = delays[(delays > engine.model.grace_for(stream)) & (delays <= _MOST_DELAY)]
            arrival = _Arrival(self._looked_at, len(events), len(slow), int(slow.max(initial=0)))
            self._arrivals.setdefault(stream, deque()).append(arrival)

    def advance(self, engine: Counting, reading: tuple[int, bool], now: int, engines: int) -> bool:
        """Takes `Watermark.read`, and returns whether the engine's numbers are up to date.

        `engines` is how many share the memory that holding back a backlog takes.
        """
        read_to, self._caught_up = reading
        self._watch_for_outage(engine, read_to, now)
        self._was_live |= self._caught_up
        live = self._caught_up and now >= self._resume_at
        if self._moved_at == NEVER:
            self._moved_at = now
        full = self._bytes >= max(_BACKLOG_BYTES // engines, _LEAST_BYTES)
        overdue = now - self._moved_at >= _BACKLOG_PAUSE and now >= self._resume_at
        if live or full or overdue:
            # However long a backlog is, what is still unread may be about its oldest events.
            engine.advance(read_to - self._delay(now), None if live else FOREVER)
            self._bytes, self._moved_at = 0, now
        return live

    def _watch_for_outage(self, engine: Counting, read_to: int, now: int) -> None:
        if read_to == self._read_to:  # a pause of this process's own does not count
            self._stood_for += min(now - self._looked_at, SECOND)
        else:
            graces = map(engine.model.grace_for, engine.model.answer_streams)
            if self._was_live and self._stood_for > max(min(graces, default=FOREVER), _OUTAGE):
                self._resume_at = now + _RECONNECT
            self._stood_for = 0
        self._read_to, self._looked_at = read_to, now

    def _delay(self, now: int) -> int:
        delay = 0
        for arrivals in self._arrivals.values():
            while arrivals and now - arrivals[0].at > _RECENT:
                arrivals.popleft()
            slow = sum(arrival.slow for arrival in arrivals)
            if slow >= max(_SLOW_EVENTS, _SLOW_SHARE * sum(own.events for own in arrivals)):
                delay = max(delay, *(arrival.delay for arrival in arrivals))
        return delay
