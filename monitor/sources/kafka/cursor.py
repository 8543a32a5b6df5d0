"""Where the source is in each partition."""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.core.messages import Partition
from monitor.sources.kafka.reader import Chunk
from monitor.sources.protocol import EARLIEST, PartitionState, Position

_MOST_ENDS = 64


class Request(NamedTuple):
    node: int
    sent_at: int  # wall clock


@dataclass(slots=True, eq=False)
class Cursor:
    partition: Partition
    offset: int = EARLIEST
    topic_id: str | None = None
    epoch: int = -1  # of the last batch read, by which the broker can tell that its log diverged
    rewind: bool = False  # check `offset` against the log, then start from the earliest
    trimmed: bool = False
    leader: int = -1
    leader_epoch: int = -1
    stable_end: int | None = None  # the last stable offset, where the first open transaction begins
    # The log's high watermark at some wall-clock times, oldest first, from the last one reached.
    ends: list[tuple[int, int]] = field(default_factory=list)
    out_of_range: bool = False
    request: Request | None = None  # the only one whose response will be used
    held: Chunk | None = None  # fetched and not yet returned
    served_at: float = 0  # monotonic, as are the next two
    retry_at: float = 0
    stuck_since: float | None = None
    trouble: str = ""  # why it is stuck

    @property
    def lag(self) -> int | None:
        return max(self.ends[-1][0] - self.offset, 0) if self.ends else None

    @property
    def drained(self) -> bool:
        """Whether all that can be read for now has been."""
        return self.stable_end is not None and self.offset >= self.stable_end

    @property
    def needs_bounds(self) -> bool:
        """A rewind with an epoch first fetches once, since only a fetch shows a diverged log."""
        return self.offset == EARLIEST or self.out_of_range or (self.rewind and self.epoch < 0)

    def saw_end(self, stable_end: int, high_watermark: int, at: int) -> None:
        """With overlapping transactions the newest end is never reached, but older ones are."""
        self.stable_end = stable_end
        if len(self.ends) >= _MOST_ENDS or (self.ends and self.ends[-1][0] >= high_watermark):
            self.ends.pop()
        self.ends.append((high_watermark, at))

    def state(self, complete_until: int) -> PartitionState:
        """A partition that nobody has seen yet could hold records from after `complete_until`."""
        while len(self.ends) > 1 and self.ends[1][0] <= self.offset:
            del self.ends[0]
        caught_up_at = None
        if self.drained and self.ends[0][0] <= self.offset:
            caught_up_at = min(self.ends[0][1], complete_until)
        offset, epoch = (EARLIEST, -1) if self.rewind else (self.offset, self.epoch)
        position = Position(offset, self.topic_id, epoch)
        return PartitionState(position, self.lag, caught_up_at, self.trimmed)
