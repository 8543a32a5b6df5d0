"""The demo's timeline: simulated history first, then traffic in real time."""

from dataclasses import dataclass
from typing import Self

from monitor.core.messages import Messages
from monitor.core.times import FOREVER, MINUTE, wall_clock
from monitor.sources.simulated import Traffic

_STRIDE = 10 * MINUTE  # of history in one step


@dataclass(slots=True)
class Script:
    traffic: Traffic
    trouble_at: int
    ends_at: int
    played_until: int
    caught_up: bool = False

    @classmethod
    def starting_now(cls, history: int, bad_after: int, duration: int | None, seed: int) -> Self:
        now = wall_clock()
        traffic = Traffic(now - history, now + bad_after, seed)
        ends_at = FOREVER if duration is None else now + duration
        return cls(traffic, now + bad_after, ends_at, played_until=now - history)

    @property
    def over(self) -> bool:
        return self.played_until >= self.ends_at

    def step(self) -> list[Messages]:
        """The next ten minutes of history or, once caught up, the events since the last call."""
        now = min(wall_clock(), self.ends_at)
        self.played_until = max(self.played_until, min(now, self.played_until + _STRIDE))
        self.caught_up = self.played_until >= now
        return self.traffic.until(self.played_until)

    def skip_history(self) -> None:
        while not self.caught_up:
            self.step()
