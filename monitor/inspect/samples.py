"""Bounded samples of topics and files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.config.state import BucketConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.files import STANDARD_INPUT, read_rows
from monitor.sources.kafka import sample_topic
from monitor.sources.kafka.clients import Settings
from monitor.sources.watched.copies import Copy
from monitor.sources.watched.places import Listed, files_in, open_place

_MOST_EVENTS = 200_000
_MOST_BYTES = 64 * 2**20
_PROBE_EVENTS = 200


class Excerpt(NamedTuple):
    tables: list[FileBatch]
    complete: bool  # whether this is all there is


class Origin(ABC):
    is_file: bool

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def title(self) -> str:
        return self.name if self.is_file else f"topic {self.name}"

    @abstractmethod
    def sample(self, wanted: Wanted | None) -> Excerpt:
        """The same events on every call. A table gives the `wanted` columns, or all for None."""


class File(Origin):
    """A file, sampled from its first rows."""

    is_file = True
    _last: tuple[Wanted | None, Excerpt] = None, Excerpt([], complete=False)

    def sample(self, wanted: Wanted | None) -> Excerpt:
        if self.name == STANDARD_INPUT or Path(self.name).is_fifo():
            raise ConfigError("a sample is read more than once, so give a file and not a pipe")
        if wanted is None:
            return self._whole
        if wanted != self._last[0]:
            self._last = wanted, _first(read_rows([self.name], _optional(wanted)))
        return self._last[1]

    @cached_property
    def _whole(self) -> Excerpt:
        return _first(read_rows([self.name]))


class Watched(Origin):
    """A stream's `files`, sampled from the newest."""

    is_file = True

    def __init__(self, pattern: str, bucket: BucketConfig) -> None:
        super().__init__(pattern)
        self._place = open_place(pattern, bucket)

    def sample(self, wanted: Wanted | None) -> Excerpt:
        try:
            return _first(self._tables(_optional(wanted)))
        except OSError as error:
            raise MonitorError(f"cannot read {self.name}: {error}") from None

    @cached_property
    def _files(self) -> list[Listed]:
        return files_in(self._place)[::-1]

    def _tables(self, wanted: Wanted | None) -> Iterator[FileBatch]:
        for file in self._files:
            with Copy.of(self._place, file.name, file.size) as copy:
                yield from copy.batches(wanted, _MOST_BYTES)


def _optional(wanted: Wanted | None) -> Wanted | None:
    """With none required, a missing column shows as rejects, beside the fields there are."""
    return wanted and wanted._replace(required=())


def _first(tables: Iterable[FileBatch]) -> Excerpt:
    kept: list[FileBatch] = []
    size, events = 0.0, 0
    for table in tables:
        if size >= _MOST_BYTES or events >= _MOST_EVENTS:
            return Excerpt(kept, complete=False)
        kept.append(table)
        size, events = size + _size(table), events + len(table.rows)
    return Excerpt(kept, complete=True)


def _size(table: FileBatch) -> float:
    rows = table.rows
    return rows.values[:, 1].sum() if isinstance(rows, Messages) else rows.estimated_size()


class Topic(Origin):
    """A topic, sampled from its oldest and its newest records.

    Slow feedback matches predictions among the oldest, if both topics began together. Quick
    feedback matches among the newest.
    """

    is_file = False

    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(name)
        self._settings = settings

    def sample(self, wanted: Wanted | None) -> Excerpt:
        return self._sample

    @cached_property
    def _sample(self) -> Excerpt:
        newest = sample_topic(self._settings, self.name, _PROBE_EVENTS, newest=True)
        if _count(newest) < _PROBE_EVENTS:
            return Excerpt([FileBatch(batch, batch.position) for batch in newest], complete=True)
        size = max(np.concatenate([batch.values[:, 1] for batch in newest]).mean(), 1)
        count = max(int(min(_MOST_EVENTS, _MOST_BYTES / size) / 2), 1)
        oldest = sample_topic(self._settings, self.name, count, newest=False)
        newest = sample_topic(self._settings, self.name, count, newest=True)
        unseen = [batch for batch in _beyond(oldest, newest) if len(batch)]
        tables = [FileBatch(batch, batch.position) for batch in (*oldest, *unseen)]
        return Excerpt(tables, complete=_count(unseen) < _count(newest))


def _count(batches: list[Messages]) -> int:
    return sum(map(len, batches))


def _beyond(oldest: list[Messages], newest: list[Messages]) -> Iterator[Messages]:
    """The newest records that are not among the oldest too."""
    reached = np.full(1 + max((b.partitions.max() for b in (*oldest, *newest)), default=0), -1)
    for batch in oldest:
        np.maximum.at(reached, batch.partitions, batch.offsets)
    return (batch[batch.offsets > reached[batch.partitions]] for batch in newest)
