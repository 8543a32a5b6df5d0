"""Updates each partition's cursor from brokers' responses, and notes losses. It does no I/O."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from kafka import errors

from monitor.core.messages import Partition
from monitor.sources.kafka.cursor import Cursor
from monitor.sources.kafka.reader import Chunk, ChunkResult
from monitor.sources.kafka.requests import Bounds, TopicMetadata
from monitor.sources.protocol import EARLIEST, Cause, Loss, Position

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.25

# Why a cursor is stuck: one of these, or the name of another of the broker's errors.
REFUSED = errors.TopicAuthorizationFailedError.__name__
NO_LEADER = "a partition has no leader"
NO_ANSWER = "a leader does not answer"

_TOPIC_PROBLEMS = {
    errors.UnknownTopicOrPartitionError.__name__: "topic {topic} does not exist",
    errors.InvalidTopicError.__name__: "{topic!r} is not a valid topic name",
    REFUSED: "authorisation failed: topic {topic} may not be read",
}


def problem_of(cursor: Cursor) -> str:
    """The same words for each partition of a topic that is stuck for the same cause."""
    return _problem(cursor.partition.topic, cursor.trouble)


def _problem(topic: str, trouble: str) -> str:
    other = "topic {topic} cannot be read: {trouble}"
    return _TOPIC_PROBLEMS.get(trouble, other).format(topic=topic, trouble=trouble)


class Tracker:
    def __init__(
        self,
        topics: Iterable[str],
        positions: Mapping[Partition, Position],
        rewind: Set[Partition],
        keep: Callable[[Partition], bool],
    ) -> None:
        self.topics = sorted(set(topics))
        self.cursors = {
            partition: Cursor(partition, *position, rewind=partition in rewind)
            for partition, position in positions.items()
            if partition.topic in self.topics and keep(partition)
        }
        self.partition_counts: dict[str, int] = {}
        self.absent = dict.fromkeys(self.topics, "")  # topic -> why, once that is known
        self.stale = True  # the leaders should be looked up again
        self.lost: Counter[tuple[str, Cause]] = Counter()
        self.recreations: Counter[str] = Counter()
        self._losses: list[Loss] = []
        self._retired_ids: set[str] = set()
        self._keep = keep

    def take_losses(self) -> list[Loss]:
        losses, self._losses = self._losses, []
        return losses

    def described(self, topics: Mapping[str, TopicMetadata]) -> None:
        for cursor in self.cursors.values():
            cursor.leader = -1
        for name, topic in topics.items():
            if topic.error:
                self.absent[name] = _problem(name, errors.for_code(topic.error).__name__)
            elif topic.id not in self._retired_ids:  # if it is, this broker's metadata is stale
                self.absent.pop(name, None)
                self._follow(name, topic)
        for cursor in self.cursors.values():
            if cursor.partition.topic in self.absent:
                cursor.stuck_since = None
            elif cursor.leader < 0:
                self.failed(cursor, NO_LEADER)

    def bounded(self, cursor: Cursor, bounds: Bounds) -> None:
        if bounds.error_code:
            self.failed(cursor, errors.for_code(bounds.error_code).__name__)
            return
        if EARLIEST < cursor.offset < bounds.start:
            gap = f"offsets {cursor.offset} to {bounds.start - 1}"
            why = f"{gap} were deleted before they were read"
            self._lose(cursor, "retention", bounds.start - cursor.offset, bounds.start, why)
            cursor.offset = bounds.start
        elif cursor.out_of_range or cursor.offset > bounds.end:
            self._truncate(cursor, min(bounds.end, cursor.offset))
        if cursor.offset == EARLIEST or cursor.rewind:
            cursor.offset, cursor.trimmed = bounds.start, bounds.start > 0
        cursor.out_of_range, cursor.rewind, cursor.epoch = False, False, -1

    def fetched(self, cursor: Cursor, part: Any, asked_at: int, crowded_out: bool) -> None:
        """`crowded_out` says that the response may have been too full for this partition."""
        diverged = part.diverging_epoch
        if part.error_code == errors.OffsetOutOfRangeError.errno:
            cursor.out_of_range = True
        elif part.error_code:
            self.failed(cursor, errors.for_code(part.error_code).__name__)
        elif diverged is not None and diverged.end_offset >= 0:
            cursor.epoch = -1
            if diverged.end_offset < cursor.offset:
                self._truncate(cursor, diverged.end_offset)
                cursor.epoch = diverged.epoch
        elif cursor.rewind:
            cursor.epoch = -1
        else:
            cursor.saw_end(part.last_stable_offset, part.high_watermark, asked_at)
            if cursor.drained:
                cursor.stuck_since = None
            elif part.records:
                aborted = [(t.producer_id, t.first_offset) for t in part.aborted_transactions or ()]
                number, end = cursor.partition.number, part.last_stable_offset
                cursor.held = Chunk(number, cursor.offset, end, part.records, aborted)
                cursor.served_at = time.monotonic()
            elif not crowded_out:
                self.failed(cursor, "the broker sends none of its records")

    def advanced(self, cursor: Cursor, progress: ChunkResult) -> None:
        assert cursor.held is not None
        for first, count, cause in progress.skipped:
            why = f"the batch at offset {first} was skipped: {cause}"
            self._lose(cursor, "corrupt", count, first + count, why)
        if progress.position > cursor.offset:
            cursor.offset, cursor.epoch = progress.position, progress.epoch
            cursor.stuck_since = None
        elif progress.finished:
            place = f"partition {cursor.partition.number} offset {cursor.offset}"
            self.failed(cursor, f"no whole batch can be found at {place}")
        cursor.held = None if progress.finished else cursor.held._replace(position=cursor.offset)

    def disconnected(self) -> None:
        """Forget the requests in flight. The outage is reported, not each silent leader."""
        for cursor in self.cursors.values():
            cursor.request = None
            if cursor.trouble == NO_ANSWER:
                cursor.stuck_since = None

    def failed(self, cursor: Cursor, trouble: str, seconds_ago: float = 0) -> None:
        now = time.monotonic()
        cursor.trouble, cursor.retry_at = trouble, now + RETRY_SECONDS
        cursor.stuck_since = cursor.stuck_since or now - seconds_ago
        self.stale = True

    def _follow(self, name: str, topic: TopicMetadata) -> None:
        own = [cursor for cursor in self.cursors.values() if cursor.partition.topic == name]
        old = [c for c in own if topic.id and c.topic_id and c.topic_id != topic.id]
        if old:
            log.error("topic %s was deleted and created again; reading it from its start", name)
            self.recreations[name] += 1
        for cursor in old:
            self._retired_ids.add(str(cursor.topic_id))
            self._losses.append(Loss(cursor.partition, "recreated", cursor.lag or 0))
            del self.cursors[cursor.partition]
        self.partition_counts[name] = len(topic.leaders)
        for number, (leader, epoch) in topic.leaders.items():
            partition = Partition(name, number)
            if self._keep(partition):
                if partition not in self.cursors:
                    self.cursors[partition] = Cursor(partition)
                cursor = self.cursors[partition]
                cursor.topic_id, cursor.leader, cursor.leader_epoch = topic.id, leader, epoch
                if cursor.request and cursor.request.node != leader:
                    cursor.request = None  # the old leader may be frozen, so do not wait for it

    def _truncate(self, cursor: Cursor, end: int) -> None:
        why = f"the broker lost the end of its log; reading on from {end}, not {cursor.offset}"
        self._lose(cursor, "truncation", cursor.offset - end, end, why)
        cursor.offset, cursor.stable_end, cursor.ends = end, None, []

    def _lose(self, cursor: Cursor, cause: Cause, count: int, resumes_at: int, why: str) -> None:
        log.error("topic %s partition %d: %s (%s)", *cursor.partition, why, cause)
        self._losses.append(Loss(cursor.partition, cause, count, resumes_at))
        self.lost[cursor.partition.topic, cause] += count
