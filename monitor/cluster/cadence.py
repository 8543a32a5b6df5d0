"""How often summaries are sent and merged."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from monitor.live.pace import Pace

_SLOWEST_SECONDS = 10


class Cadence:
    """Each second while that is cheap, and seldom in a backlog, where every step keeps changing."""

    def __init__(self, share: float) -> None:
        self._pace = Pace(1, share, _SLOWEST_SECONDS)
        self._caught_up: Sequence[bool] = ()
        self._last = 0.0

    def due(self, caught_up: Sequence[bool]) -> bool:
        """Whoever sees that a backlog is over may rely on the numbers, so that never waits."""
        if caught_up != self._caught_up:
            return True
        return (
            self._pace.due if any(caught_up) else time.monotonic() > self._last + _SLOWEST_SECONDS
        )

    @contextlib.contextmanager
    def turn(self, caught_up: Sequence[bool]) -> Iterator[None]:
        with self._pace.turn():
            yield
        self._caught_up, self._last = caught_up, time.monotonic()
