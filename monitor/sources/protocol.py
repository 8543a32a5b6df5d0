"""What the service needs of a source: named logs that it can resume reading at a position."""

from collections.abc import Mapping, Sequence, Set
from typing import Literal, NamedTuple, Protocol

from monitor.core.messages import Messages, Partition
from monitor.core.snapshot import Sample

EARLIEST = -1

Cause = Literal["retention", "truncation", "corrupt", "recreated"]


class Position(NamedTuple):
    offset: int  # the next to read, or EARLIEST until the start of the log is known
    topic_id: str | None  # changes when a log starts again under the same name; None if unknown
    epoch: int = -1  # of the leader that wrote the record before `offset`; -1 if unknown


class Loss(NamedTuple):
    partition: Partition
    cause: Cause
    count: int  # type: ignore[assignment]  # offsets; for a recreated topic, the lag last known
    resumes_at: int = 0  # the first offset after them


class PartitionState(NamedTuple):
    position: Position
    lag: int | None  # with records behind an open transaction; None until the log's end is known
    # Everything written before this wall-clock instant has been returned. None while behind.
    # It stands still while an open transaction holds records back.
    caught_up_at: int | None
    trimmed: bool = False  # opened without a position, and its oldest records were already gone


class Fetch(NamedTuple):
    messages: Sequence[Messages]
    partitions: Mapping[Partition, PartitionState]  # every known one, as of after these messages
    losses: Sequence[Loss] = ()
    problems: Sequence[str] = ()  # why it can read nothing; they make the service unready
    health: Sequence[Sample] = ()
    topic_problems: Mapping[str, str] = {}  # why single topics cannot be read


class Source(Protocol):
    def poll(self, timeout_seconds: float, paused: Set[Partition], /) -> Fetch:
        """Return new records, except from `paused`. Blocks for about the timeout at most.

        Trouble with the outside world is reported in the result, and never raised.
        """

    def commit(self, offsets: Mapping[Partition, int], /) -> None:
        """Hear that a checkpoint holds everything before these offsets. A source may ignore it."""
