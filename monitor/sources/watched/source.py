"""Serves the rows of one pattern's files as a topic with one partition."""

import contextlib
import logging
import queue
import threading
from collections.abc import Iterator, Set

import numpy as np

from monitor.config.state import BucketConfig
from monitor.core.errors import MonitorError
from monitor.core.messages import FILES, Partition
from monitor.core.snapshot import Sample
from monitor.core.tables import Wanted
from monitor.core.times import SECOND, wall_clock
from monitor.sources.protocol import EARLIEST, Cause, Fetch, Loss, PartitionState, Position
from monitor.sources.watched.arrivals import Arrivals
from monitor.sources.watched.copies import Copy, alike
from monitor.sources.watched.journal import Entry, Journal, JournalStore
from monitor.sources.watched.places import open_place
from monitor.sources.watched.rows import FileRows, unreadable_lines

log = logging.getLogger(__name__)

_LISTING_GRACE_SECONDS = 5


class _Closed(Exception):
    pass


class FileSource:
    """A thread of its own lists and reads, so `poll` never waits for a disk or a bucket."""

    def __init__(
        self,
        topic: str,
        start: Position,
        store: JournalStore,
        bucket: BucketConfig,
        wanted: Wanted,
        longest: int,
    ) -> None:
        self._partition = Partition(topic, 0)
        self._place = open_place(topic.removeprefix(FILES), bucket)
        self._journal = Journal(store)
        self._arrivals = Arrivals(self._place, self._journal, wanted, longest)
        self._wanted, self._longest = wanted._replace(required=()), longest
        self._returned = self._queued = start
        self._queue: queue.Queue[tuple[FileRows | Loss | None, Position]] = queue.Queue(2)
        self._listed: tuple[Position, int | None] | None = None  # the end, and when it was complete
        self._lost = dict.fromkeys(("retention", "corrupt"), 0)
        self._problem = ""
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def poll(self, timeout_seconds: float, paused: Set[Partition]) -> Fetch:
        item, partition = None, self._partition
        if partition in paused:
            self._closed.wait(timeout_seconds)
        else:
            with contextlib.suppress(queue.Empty):
                item, self._returned = self._queue.get(timeout=timeout_seconds)
        state = self._state()
        return Fetch(
            [item] if isinstance(item, FileRows) else [],
            {partition: state},
            [item] if isinstance(item, Loss) else [],
            health=self._health(state.lag),
            topic_problems={partition.topic: self._problem} if self._problem else {},
        )

    def close(self) -> None:
        self._closed.set()

    def _state(self) -> PartitionState:
        if not (listed := self._listed) or listed[0].topic_id != self._returned.topic_id:
            return PartitionState(self._returned, None, None)
        end, complete_at = listed
        lag = max(end.offset - self._returned.offset, 0)
        if lag or complete_at is None:
            return PartitionState(self._returned, lag, None)
        lasts = int((self._place.every_seconds + _LISTING_GRACE_SECONDS) * SECOND)
        return PartitionState(self._returned, 0, min(wall_clock(), complete_at + lasts))

    def _health(self, lag: int | None) -> list[Sample]:
        topic, arrivals = {"topic": self._partition.topic}, self._arrivals
        return [
            Sample("monitor_topic_up", topic, float(not self._problem)),
            Sample("monitor_files_set_aside", topic, len(arrivals.bad)),
            *([] if lag is None else [Sample("monitor_lag_records", topic, lag)]),
            *(
                Sample("monitor_files_total", topic | {"outcome": name}, arrivals.counts[name])
                for name in ("read", "duplicate", "bad")
            ),
            *(
                Sample("monitor_lost_records_total", topic | {"cause": cause}, count)
                for cause, count in self._lost.items()
            ),
        ]

    def _run(self) -> None:
        while not self._closed.is_set():
            complete = True
            try:
                began_at, complete = wall_clock(), self._arrivals.take()
                end = Position(self._journal.end, self._journal.id)
                self._listed, self._problem = (end, began_at if complete else None), ""
                self._serve()
            except _Closed:
                return
            except Exception as error:  # this thread must outlive any fault, and show it
                problem = f"cannot read {self._partition.topic.removeprefix(FILES)}: {error}"
                if problem != self._problem:
                    log.error("%s", problem)
                self._problem, complete = problem, True
            self._closed.wait(self._place.every_seconds if complete else 0.25)

    def _serve(self) -> None:
        if self._queued.offset == EARLIEST or self._queued.topic_id != self._journal.id:
            self._put(None, 0)
        for entry in self._journal.entries:
            if entry.end > max(self._queued.offset, entry.start):
                self._lose("retention", entry.start, "some files are gone")
                try:
                    for rows in self._read(entry):
                        self._put(rows, int(rows.offsets[-1]) + 1)
                except MonitorError as error:
                    self._lose("corrupt", entry.end, str(error))
                if entry.end > self._queued.offset:
                    self._journal.forget(entry.digest)
                    self._lose("retention", entry.end, f"{entry.name} was deleted or replaced")
        self._lose("retention", self._journal.end, "some files are gone")

    def _read(self, entry: Entry) -> Iterator[FileRows]:
        """The entry's unread rows, from any file that still holds them."""
        same = alike(entry.name, entry.digest, self._journal.entries, self._wanted)
        for name in dict.fromkeys([entry.name, *(other.name for other in same)]):
            with (
                contextlib.suppress(FileNotFoundError),
                Copy.of(self._place, name, entry.size) as copy,
            ):
                if copy.digest(entry.size) == entry.digest:
                    yield from self._rows(entry, copy)
                    return

    def _rows(self, entry: Entry, copy: Copy) -> Iterator[FileRows]:
        offset, (known_rows, known_lines) = entry.start, entry.known
        for batch in copy.batches(self._wanted, self._longest):
            good, bad = len(batch.rows), unreadable_lines(batch)
            new = np.r_[max(known_rows, 0) : good, good + max(known_lines, 0) : good + bad]
            known_rows, known_lines = known_rows - good, known_lines - bad
            first = max(self._queued.offset, offset)
            if len(unread := new[first - offset : max(entry.end - offset, 0)]):
                yield FileRows.of(self._partition.topic, batch, unread, first, entry.modified_at)
            offset += len(new)

    def _lose(self, cause: Cause, until: int, why: str) -> None:
        if (count := until - self._queued.offset) > 0:
            log.error("%s: %s before %d rows were read", self._partition.topic, why, count)
            self._lost[cause] += count
            self._put(Loss(self._partition, cause, count, until), until)

    def _put(self, item: FileRows | Loss | None, offset: int) -> None:
        self._queued = Position(offset, self._journal.id)
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                return self._queue.put((item, self._queued), timeout=0.5)
        raise _Closed
