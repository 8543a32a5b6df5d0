"""Keeps the leaders of some topics known, by asking whichever broker answers."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from monitor.core.times import wall_clock
from monitor.sources.kafka import requests
from monitor.sources.kafka.link import Link
from monitor.sources.kafka.tracker import RETRY_SECONDS, Tracker

REFRESH_SECONDS = 1.0
_NEXT_BROKER_SECONDS = 0.5  # how long one may be silent before another is asked too


class Metadata:
    """Lasts as long as its link. Calls `unreachable` once every broker has failed to answer."""

    def __init__(
        self, link: Link, tracker: Tracker, unreachable: Callable[[BaseException], None]
    ) -> None:
        self.as_of = 0  # wall clock; 0 until the first answer
        self._link, self._tracker, self._unreachable = link, tracker, unreachable
        self._node = -1  # the broker that was asked last
        self._sent_at = -math.inf
        self._unanswered = False
        self._failed: set[int] = set()

    def refresh_if_due(self) -> None:
        tracker, now = self._tracker, time.monotonic()
        every = _NEXT_BROKER_SECONDS if self._unanswered else REFRESH_SECONDS
        if now - self._sent_at < (RETRY_SECONDS if tracker.stale else every):
            return
        if not (free := [n for n in self._link.brokers() if self._link.free(("metadata", n))]):
            return
        if self._unanswered or tracker.stale or self._node not in free:
            self._node = next((node for node in free if node > self._node), free[0])
        self._sent_at, self._unanswered, tracker.stale = now, True, False
        request = partial(requests.describe, node=self._node, topics=tracker.topics)
        answered = partial(self._answered, self._node, wall_clock())
        self._link.ask(("metadata", self._node), request, answered)

    def _answered(self, node: int, asked_at: int, answer: Any) -> None:
        if isinstance(answer, BaseException):
            self._failed.add(node)
            if self._failed.issuperset(self._link.brokers()):
                self._unreachable(answer)
            return
        self._failed.clear()
        if node == self._node or self._unanswered:  # otherwise a later request was answered first
            self.as_of, self._unanswered = asked_at, False
            self._tracker.described(answer)
