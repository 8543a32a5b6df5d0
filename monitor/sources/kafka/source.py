"""Reads every partition of some topics from given positions, through any broker trouble."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any

from monitor.core.errors import MonitorError
from monitor.core.messages import Messages, Partition
from monitor.core.snapshot import Sample
from monitor.core.times import SECOND, wall_clock
from monitor.sources.kafka import reader, requests
from monitor.sources.kafka.clients import DEFAULTS, Settings, explain
from monitor.sources.kafka.cursor import Cursor, Request
from monitor.sources.kafka.link import Link
from monitor.sources.kafka.metadata import Metadata
from monitor.sources.kafka.tracker import (
    NO_ANSWER,
    NO_LEADER,
    REFUSED,
    RETRY_SECONDS,
    Tracker,
    problem_of,
)
from monitor.sources.protocol import Cause, Fetch, PartitionState, Position

log = logging.getLogger(__name__)

ENOUGH_RECORDS = 50_000
POLL_BYTES = 32 << 20  # a poll goes past this by one batch at most
PAUSED_BYTES = 64 << 20  # kept for paused partitions; the rest is fetched again
RECONNECT_SECONDS = 1.0
PATIENCE_SECONDS = 5.0  # an election or a slow answer is no problem until it has lasted this long
STALL_SECONDS = 30.0

_BRIEF_WAIT_MS = 25
_THROTTLING_LOG_SECONDS = 600
_LISTING_LASTS = 2 * SECOND  # well within the least default grace
_COUNTED_CAUSES: tuple[Cause, ...] = ("retention", "truncation", "corrupt")


class KafkaSource:
    """For use by one thread. Only `poll` and `close` wait, and none raises for broker trouble.

    It reads the partitions that `keep` chooses. One with no position starts at its earliest offset,
    as does one in `rewind`, once its position has been checked for losses. Problems are logged
    unless `quiet`.
    """

    def __init__(
        self,
        settings: Settings,
        topics: Iterable[str],
        positions: Mapping[Partition, Position],
        rewind: Set[Partition] = frozenset(),
        keep: Callable[[Partition], bool] = lambda _: True,
        quiet: bool = False,
    ) -> None:
        self._quiet = quiet
        self._settings = {**DEFAULTS, **settings}
        self._largest = max(reader.LARGEST_BATCH_BYTES, self._settings["max_partition_fetch_bytes"])
        self._tracker = Tracker(topics, positions, rewind, keep)
        self._paused: Set[Partition] = frozenset()
        self._connect(delay=0)
        self._throttled_before = 0.0  # seconds, on earlier links
        self._throttling_logged = 0.0, -math.inf  # how many seconds, and when
        self._outage = ""
        self._restarts = 0
        self._problems: list[str] = []
        self._topic_problems: dict[str, str] = {}

    def poll(
        self,
        timeout_seconds: float,
        paused: Set[Partition] = frozenset(),
        enough: int = ENOUGH_RECORDS,
    ) -> Fetch:
        """Gather records until the timeout, or until there are `enough`."""
        self._paused = paused  # their lag and `caught_up_at` stand still
        deadline = time.monotonic() + timeout_seconds
        gathered: list[Messages] = []
        room, wait = POLL_BYTES, 0.0
        while True:
            self._link.wait(wait)
            room -= self._unpack(gathered, room)
            self._ask()  # before returning too, so that the broker works while the caller does
            wait = min(deadline - time.monotonic(), RETRY_SECONDS)
            if wait <= 0 or room <= 0 or sum(map(len, gathered)) >= enough:
                break
            if self._ready():
                wait = 0
        self._review()
        losses = self._tracker.take_losses()
        general = [] if self._topic_problems else self._problems
        return Fetch(
            gathered, self.partitions(), losses, general, self.health(), self._topic_problems
        )

    def partitions(self) -> Mapping[Partition, PartitionState]:
        until = self._metadata.as_of + _LISTING_LASTS
        return {key: cursor.state(until) for key, cursor in self._tracker.cursors.items()}

    def partition_counts(self) -> Mapping[str, int]:
        """Of the topics found so far, whether or not their partitions are kept."""
        return self._tracker.partition_counts

    def missing_topics(self) -> set[str]:
        """Topics whose partitions are not known: absent, refused, or not yet looked up."""
        return set(self._tracker.absent)

    def problems(self) -> list[str]:
        return self._problems

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Tell the group, for lag tools. The monitor itself never reads these back."""
        if self._settings.get("group_id"):
            self._link.commit({key: offset for key, offset in offsets.items() if offset >= 0})

    def health(self) -> list[Sample]:
        tracker = self._tracker
        up = bool(self._metadata.as_of) and not self._silent()
        unreadable = self.missing_topics() | {cursor.partition.topic for cursor in self._stuck()}
        lags: Counter[str] = Counter()
        for cursor in tracker.cursors.values():
            if cursor.lag is not None:
                lags[cursor.partition.topic] += cursor.lag
        samples = [
            Sample("monitor_kafka_up", {}, float(up)),
            Sample("monitor_consumer_restarts_total", {}, self._restarts),
            Sample("monitor_kafka_throttled_seconds_total", {}, self._throttled_seconds()),
            *(Sample("monitor_lag_records", {"topic": name}, lag) for name, lag in lags.items()),
        ]
        for name in tracker.topics:
            topic = {"topic": name}
            samples += [
                Sample("monitor_topic_up", topic, float(name not in unreadable)),
                Sample("monitor_topic_recreations_total", topic, tracker.recreations[name]),
                *(
                    Sample(
                        "monitor_lost_records_total", {**topic, "cause": c}, tracker.lost[name, c]
                    )
                    for c in _COUNTED_CAUSES
                ),
            ]
        return samples

    def close(self) -> None:
        """Waits up to a second for the last commit."""
        self._link.close(wait=True)

    def _ready(self) -> list[Cursor]:
        cursors = self._tracker.cursors
        return [c for key, c in cursors.items() if c.held and key not in self._paused]

    def _unpack(self, gathered: list[Messages], room: int) -> int:
        """Turn fetched bytes into messages. Returns about how much of the room they took."""
        by_topic = defaultdict(list)
        for cursor in sorted(self._ready(), key=lambda cursor: cursor.served_at):
            by_topic[cursor.partition.topic].append(cursor)
        used = 0
        for topic, cursors in by_topic.items():
            if used >= room:
                break
            chunks = [cursor.held for cursor in cursors if cursor.held]
            messages, progresses = reader.read(topic, chunks, room - used, self._largest)
            for cursor, progress in zip(cursors, progresses, strict=True):
                self._tracker.advanced(cursor, progress)
            if len(messages):
                gathered.append(messages)
            used += len(messages.buffer) + len(messages) * reader.ROW_BYTES
            if not progresses[-1].finished:
                return room
        return used

    def _ask(self) -> None:
        """Keep one request in flight to each leader, and refresh the metadata when it is due."""
        tracker, now = self._tracker, time.monotonic()
        self._metadata.refresh_if_due()
        if not self._metadata.as_of or self._ready():
            return
        by_leader = defaultdict(list)
        kept, paused_behind = 0, False
        for key, cursor in tracker.cursors.items():
            if key in self._paused:
                if held := cursor.held:  # as a view, it would keep its whole response in memory
                    kept += len(held.data)
                    fits = kept <= PAUSED_BYTES
                    cursor.held = held._replace(data=bytes(held.data)) if fits else None
                cursor.stuck_since = None
                paused_behind |= not cursor.drained
            elif cursor.leader >= 0 and cursor.retry_at <= now and not cursor.request:
                by_leader[cursor.leader].append(cursor)
        for node, cursors in by_leader.items():
            if self._link.free(node):
                self._ask_leader(node, cursors, paused_behind)

    def _ask_leader(self, node: int, cursors: list[Cursor], paused_behind: bool) -> None:
        unplaced = [cursor for cursor in cursors if cursor.needs_bounds]
        # A response is filled in the order asked, so those that waited longest go first.
        cursors = unplaced or sorted(cursors, key=lambda cursor: cursor.served_at)
        targets = [
            requests.Target(c.partition, c.topic_id, c.offset, c.epoch, c.leader_epoch)
            for c in cursors
        ]
        sent = Request(node, wall_clock())
        for cursor in cursors:
            cursor.request = sent
        limits = self._settings
        if not all(cursor.drained for cursor in cursors):
            limits = limits | {"fetch_min_bytes": 0}
        elif paused_behind:  # a long wait here would hold up a partition that resumes
            limits = limits | {"fetch_max_wait_ms": _BRIEF_WAIT_MS}
        request = requests.bounds if unplaced else partial(requests.fetch, limits=limits)
        answered = partial(self._answered, cursors, sent)
        self._link.ask(node, partial(request, node=node, targets=targets), answered)

    def _answered(self, cursors: Sequence[Cursor], sent: Request, answer: Any) -> None:
        tracker = self._tracker
        failed = isinstance(answer, BaseException)
        crowded = not failed and any(getattr(part, "records", None) for part in answer.values())
        for cursor in cursors:
            if cursor.request is not sent or tracker.cursors.get(cursor.partition) is not cursor:
                continue  # its leader changed meanwhile, or its topic was recreated
            cursor.request = None
            if isinstance(answer, requests.Throttled):
                cursor.stuck_since = None
            elif failed or cursor.partition not in answer:
                tracker.failed(cursor, NO_ANSWER)
            elif isinstance(part := answer[cursor.partition], requests.Bounds):
                tracker.bounded(cursor, part)
            else:
                tracker.fetched(cursor, part, sent.sent_at, crowded)

    def _connect(self, delay: float) -> None:
        self._link = Link(self._settings, delay, self._replace)
        self._metadata = Metadata(self._link, self._tracker, self._replace)
        self._linked_at = time.monotonic()

    def _replace(self, error: BaseException) -> None:
        self._restarts += bool(self._metadata.as_of)
        self._throttled_before = self._throttled_seconds()
        self._outage = explain(error, self._settings)
        self._link.close()
        self._tracker.disconnected()
        self._connect(RECONNECT_SECONDS)

    def _throttled_seconds(self) -> float:
        return self._throttled_before + self._link.throttled_seconds

    def _overdue(self, waited: float) -> bool:
        wait_ms: int = self._settings["fetch_max_wait_ms"]
        return waited > PATIENCE_SECONDS + wait_ms / 1000

    def _silent(self) -> bool:
        return self._overdue(self._link.silence)

    def _stuck(self, seconds: float | None = None) -> list[Cursor]:
        since = time.monotonic() - (seconds or PATIENCE_SECONDS)
        return [
            cursor
            for cursor in self._tracker.cursors.values()
            if cursor.stuck_since is not None
            and (cursor.stuck_since < since or cursor.trouble == REFUSED)
        ]

    def _review(self) -> None:
        """Replace a consumer that has stopped moving, and log each problem once."""
        if self._metadata.as_of:
            self._outage = ""
        self._note_silent_leaders()
        self._log_throttling()
        overdue = self._link.silence > self._settings["request_timeout_ms"] / 1000 + STALL_SECONDS
        stalled = any(c.trouble not in (REFUSED, NO_LEADER) for c in self._stuck(STALL_SECONDS))
        if overdue or (stalled and time.monotonic() - self._linked_at > STALL_SECONDS):
            self._replace(MonitorError("the Kafka consumer stopped moving and is being replaced"))

        self._topic_problems = {}
        if self._outage or self._silent():
            problems = [self._outage or explain(TimeoutError("it does not answer"), self._settings)]
        else:
            self._topic_problems = {c.partition.topic: problem_of(c) for c in self._stuck()}
            self._topic_problems |= {name: why for name, why in self._tracker.absent.items() if why}
            problems = sorted(self._topic_problems.values())
        for problem in problems:
            if problem not in self._problems and not self._quiet:
                log.error("%s", problem)
        if self._problems and not problems:
            log.info("Kafka can be read again")
        self._problems = problems

    def _note_silent_leaders(self) -> None:
        """One frozen broker is a problem of its partitions only, until they get another leader."""
        for key, cursor in self._tracker.cursors.items():
            if (
                self._overdue(waited := self._link.waited(cursor.leader))
                and key not in self._paused
            ):
                self._tracker.failed(cursor, NO_ANSWER, waited)

    def _log_throttling(self) -> None:
        (logged, logged_at), now = self._throttling_logged, time.monotonic()
        if self._throttled_seconds() > logged and now - logged_at > _THROTTLING_LOG_SECONDS:
            self._throttling_logged = self._throttled_seconds(), now
            log.warning(
                "Kafka is throttling client %s; if lag keeps growing, raise its quota",
                self._settings["client_id"],
            )
