"""Spaces out recurring work so that it takes a bounded share of the time."""

import contextlib
import time
from collections.abc import Iterator


class Pace:
    def __init__(self, shortest_seconds: float, share: float, longest_seconds: float) -> None:
        self._shortest, self._share, self._longest = shortest_seconds, share, longest_seconds
        self._next = 0.0
        self._costs = (0.0, 0.0)  # of the last two turns

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        self._costs = self._costs[1], time.thread_time() - started
        self.rest()

    def rest(self) -> None:
        # One slow turn, such as the one that compiles, is no reason to hold the next back.
        pause = min(self._costs) / self._share
        self._next = time.monotonic() + min(max(pause, self._shortest), self._longest)
