"""Which offsets of a source partition an envelope covers, and so which of its events are new."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from monitor.core.messages import Partition
from monitor.sources.protocol import EARLIEST, Position

UNREAD = Position(EARLIEST, None)


class LogTruncation(NamedTuple):
    """The broker lost the end of a log, and so uses its offsets again."""

    topic: str
    number: int
    topic_id: str | None
    offset: int  # the first that was lost
    lost: int  # how many had been read, which tells two truncations at one offset apart


class OffsetRange(NamedTuple):
    """An envelope holds all of its shard's events of this stream from `start` up to `end`."""

    stream: str
    partition: Partition
    start: Position  # UNREAD for all that the topic retains
    end: Position
    restarted: bool  # the topic was created again after `start`, so offsets began again
    # Every later range repeats these, and a shard goes back once for each.
    truncations: Sequence[LogTruncation] = ()

    @classmethod
    def from_json(cls, fields: Any) -> "OffsetRange":
        stream, partition, start, end, restarted, truncations = fields
        ends = Position(*start), Position(*end)
        truncations = [LogTruncation(*fields) for fields in truncations]
        return cls(stream, Partition(*partition), *ends, restarted, truncations)

    def first_new(self, counted: Position) -> int | None:
        """The first offset to count, or None when events before this range would be left out."""
        if counted.offset < 0:
            return 0 if self.start.offset < 0 else None
        same = same_topic(counted, self.start if self.restarted else self.end)
        if not same or counted.offset < self.start.offset:
            return None
        return 0 if self.restarted else counted.offset


class DeletedRecords(NamedTuple):
    """Records of a partition were deleted before its reader got to them."""

    stream: str
    topic: str
    number: int
    last_offset: int  # a shard that had counted past it lacks nothing
    until: int  # the time of the first record after them, or else of the reading
    retains_records: bool


def earlier(position: Position, wanted: Position) -> Position:
    """Where to read from to serve both. Offsets of two topics of one name cannot be compared."""
    if position.offset < 0 or same_topic(position, wanted):
        return min(position, wanted, key=lambda candidate: candidate.offset)
    return wanted


def same_topic(one: Position, other: Position) -> bool:
    return not one.topic_id or not other.topic_id or one.topic_id == other.topic_id
