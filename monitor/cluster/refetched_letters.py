"""Dead letters for events that a shard's join rejects.

A shard has only an event's columns and its place, so the message is fetched from its topic again.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from threading import Condition, Thread
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.core.events import Rejects
from monitor.core.messages import FILES, Messages, Partition
from monitor.core.snapshot import Sample
from monitor.sources.kafka import DeadLetters, KafkaSource, clients
from monitor.sources.kafka.dead_letters import PATIENCE_SECONDS
from monitor.sources.protocol import Position

log = logging.getLogger(__name__)

_MOST_WAITING = 2_000_000  # events
_GATHER_SECONDS = 1.0  # each round opens a connection
_GIVE_UP_SECONDS = 30.0
_POLL_SECONDS = 0.05


class Refused(NamedTuple):
    model: str
    stream: str
    topic: str
    reason: str
    detail: str
    places: Array  # (partition, offset) rows


class RefetchedLetters:
    """Fetches on a thread of its own. A message that cannot be had counts as a failed letter."""

    def __init__(self, settings: clients.Settings, letters: DeadLetters) -> None:
        self._settings, self._letters = settings, letters
        self._changed = Condition()
        self._queue: list[Refused] = []
        self._waiting = 0  # events, with those being fetched
        self._hurried = False
        self._failures = 0
        Thread(target=self._fetch_for_ever, name="refetch", daemon=True).start()

    def send(self, rejects: Sequence[Refused]) -> None:
        """Never blocks. Rows of files make no letters."""
        for refused in rejects:
            if refused.topic.startswith(FILES) or not len(refused.places):
                continue
            with self._changed:
                if self._waiting >= _MOST_WAITING:
                    self._failures += len(refused.places)
                else:
                    self._queue.append(refused)
                    self._waiting += len(refused.places)
                    self._changed.notify_all()

    def flush(self) -> None:
        """Wait briefly for what was sent to be stored."""
        with self._changed:
            self._hurried = bool(self._waiting)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._waiting, PATIENCE_SECONDS)
        self._letters.flush()

    def health(self) -> list[Sample]:
        return [Sample("monitor_dead_letter_failures_total", {}, self._failures)]

    def _fetch_for_ever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                self._changed.wait_for(lambda: self._hurried, _GATHER_SECONDS)
                taken, self._queue, self._hurried = self._queue, [], False
            count = sum(len(refused.places) for refused in taken)
            if missing := count - self._fetch(taken):
                log.error("%d rejected events could not be read again for dead letters", missing)
            with self._changed:
                self._failures += missing
                self._waiting -= count
                self._changed.notify_all()

    def _fetch(self, taken: Sequence[Refused]) -> int:
        """Send the letters, and return how many of the events were found."""
        first: dict[Partition, int] = {}
        last: dict[Partition, int] = {}
        for refused in taken:
            for number in np.unique(refused.places[:, 0]).tolist():
                key, own = Partition(refused.topic, number), _offsets_in(refused, number)
                first[key] = int(own.min(initial=first.get(key, own[0])))
                last[key] = int(own.max(initial=last.get(key, 0)))
        starts = {partition: Position(offset, None) for partition, offset in first.items()}
        topics = {partition.topic for partition in starts}
        source = KafkaSource(self._settings, topics, starts, keep=starts.__contains__, quiet=True)
        done: set[Partition] = set()
        found, moved_at = 0, time.monotonic()
        with closing(source):
            while len(done) < len(last) and time.monotonic() - moved_at < _GIVE_UP_SECONDS:
                fetch = source.poll(_POLL_SECONDS, done)
                for messages in fetch.messages:
                    found += sum(self._post(messages, refused) for refused in taken)
                    moved_at = time.monotonic()
                done = {p for p, s in fetch.partitions.items() if s.position.offset > last[p]}
        return found

    def _post(self, messages: Messages, refused: Refused) -> int:
        if refused.topic != messages.topic:
            return 0
        pieces = []
        for number in np.unique(refused.places[:, 0]).tolist():
            own = np.flatnonzero(messages.partitions == number)
            offsets, wanted = messages.offsets[own], _offsets_in(refused, number)
            pieces.append(own[np.searchsorted(offsets, wanted[np.isin(wanted, offsets)])])
        if len(rows := np.concatenate(pieces)):
            rejects = [Rejects(refused.reason, refused.detail, rows)]
            self._letters.send(messages, rejects, refused.model, refused.stream)
        return len(rows)


def _offsets_in(refused: Refused, partition: int) -> Array:
    offsets: Array = refused.places[refused.places[:, 0] == partition, 1]
    return offsets
