"""Where the source is in each partition."""

from dataclasses import dataclass

from monitor.core.messages import Partition
from monitor.sources.kafka.reader import Chunk
from monitor.sources.protocol import EARLIEST, PartitionState, Position


@dataclass(slots=True, eq=False)
class Cursor:
    partition: Partition
    offset: int = EARLIEST
    topic_id: str | None = None
    rewind: bool = False  # check `offset` against the log, then start from the earliest
    trimmed: bool = False
    epoch: int = -1  # of the last batch read, by which the broker can tell that its log diverged
    leader: int = -1
    leader_epoch: int = -1
    end: int | None = None  # the last stable offset
    end_at: int = 0  # wall clock; the end was no further on then
    out_of_range: bool = False
    asked: bool = False  # in one request at a time, even as its leader changes
    held: Chunk | None = None  # fetched and not yet returned
    served_at: float = 0  # monotonic, as are the next two
    retry_at: float = 0
    stuck_since: float | None = None
    trouble: str = ""  # why it is stuck

    @property
    def lag(self) -> int | None:
        return None if self.end is None else max(self.end - self.offset, 0)

    @property
    def needs_bounds(self) -> bool:
        return self.offset == EARLIEST or self.rewind or self.out_of_range

    def state(self, complete_until: int) -> PartitionState:
        """A partition that nobody has seen yet could hold records from after `complete_until`."""
        lag = self.lag
        position = Position(EARLIEST if self.rewind else self.offset, self.topic_id)
        caught_up_at = min(self.end_at, complete_until) if lag == 0 else None
        return PartitionState(position, lag, caught_up_at, self.trimmed)
