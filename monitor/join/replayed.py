"""What `replay --save-state` counted from files, so that the live streams do not count it again."""

from typing import NamedTuple

from monitor.core.columns import Array


class Replayed(NamedTuple):
    """Event times of one stream.

    From `oldest` to `settled` the files alone count, since the join could not tell a second copy
    of an event there from a new one.
    """

    oldest: int
    settled: int
    newest: int

    def covers(self, times: Array) -> Array:
        covered: Array = (times >= self.oldest) & (times <= self.settled)
        return covered
