"""Spaces out recurring work so that it takes a bounded share of the time."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Pause(NamedTuple):
    """Long enough for the work to take `share` of the time, within these bounds."""

    shortest_seconds: float
    longest_seconds: float
    share: float


class Pace:
    """Methods take whether each model is caught up. While none is, the `backlog` pause applies."""

    def __init__(self, live: Pause, backlog: Pause) -> None:
        self.caught_up: Mapping[str, bool] = {}  # as of the last turn
        self._live, self._backlog = live, backlog
        self._last = -math.inf
        self._costs = (0.0, 0.0)  # of the last two turns

    def rested(self, caught_up: Mapping[str, bool]) -> bool:
        shortest, longest, share = self._live if any(caught_up.values()) else self._backlog
        # One slow turn, such as the one that compiles, is no reason to hold the next back.
        pause = min(max(min(self._costs) / share, shortest), longest)
        return time.monotonic() >= self._last + pause

    def due(self, caught_up: Mapping[str, bool]) -> bool:
        """After the pause, or at once when a model has caught up or fallen behind."""
        return caught_up != self.caught_up or self.rested(caught_up)

    @contextlib.contextmanager
    def turn(self, caught_up: Mapping[str, bool]) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.rest(caught_up, time.thread_time() - started)

    def rest(self, caught_up: Mapping[str, bool], cost: float | None = None) -> None:
        """Start the pause, after a turn that took `cost` seconds or else as long as the last."""
        if cost is not None:
            self._costs = self._costs[1], cost
        self.caught_up, self._last = caught_up, time.monotonic()
