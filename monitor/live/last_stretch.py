"""Notices that a backlog will soon have been read, so that its numbers can wait for its end.

Nobody then needs the fine panes of the hours that it passes through, and they are not made.
"""

from monitor.core.times import FUTURE_LIMIT, NEVER, SECOND
from monitor.engine import Counting

_SOON, _LONGEST = 30 * SECOND, 60 * SECOND
_FEWEST_RECORDS = 200_000


class LastStretch:
    def __init__(self) -> None:
        self.under_way = False  # the windows end after what has been read, so take no numbers
        self._first: tuple[int, int] | None = None  # when this backlog was first seen, and its lag
        self._began = NEVER

    def follow(self, engine: Counting, read_to: int, lag: int, now: int) -> None:
        """`lag` is the records that are left, and `read_to` the event time reached so far."""
        if now - read_to < FUTURE_LIMIT and not self.under_way:
            self._first, self._began = None, NEVER
        elif self._began > NEVER:
            self.under_way &= read_to < self._began and lag > 0 and now - self._began < _LONGEST
        elif lag >= _FEWEST_RECORDS:
            if self._first is None or lag > self._first[1]:
                self._first = now, lag
            since, first_lag = self._first
            if lag * (now - since) < _SOON * (first_lag - lag):
                self.under_way, self._began = True, now
                engine.skip_panes_to(now)
