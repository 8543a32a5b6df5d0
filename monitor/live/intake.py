"""From a source to decoded batches and clocks, for every model."""

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.config import Config, ModelConfig, StreamConfig
from monitor.core.events import Decoded
from monitor.core.messages import Messages, Partition
from monitor.core.times import HOUR, NEVER, SECOND
from monitor.decode import Decoder, SchemaUnavailable
from monitor.live.progress import Progress
from monitor.live.source import Source
from monitor.live.watermark import STALLED_AFTER, Watermark, reached
from monitor.sources.kafka import Fetch, PartitionState, Position

log = logging.getLogger(__name__)

_RETRY_AFTER = SECOND


class ModelStream(NamedTuple):
    model: ModelConfig
    stream: str
    settings: StreamConfig


class Delivery(NamedTuple):
    model: str
    stream: str
    decoded: Decoded
    messages: Messages


class RetentionGap(NamedTuple):
    """Events of this stream from before `until` were deleted before they could be read."""

    model: str
    stream: str
    until: int
    partition: Partition


class Intake:
    def __init__(self, config: Config) -> None:
        self.progress = {model.name: Progress(model) for model in config.models}
        self.problem: str | None = None
        self._config = config
        self._readers = [ModelStream(m, *stream) for m in config.models for stream in m.streams]
        self._watermarks = {model.name: Watermark(model) for model in config.models}
        self._decoders: dict[tuple[int, ...], Decoder] = {}
        for topic in config.topics:  # a bad mapping is refused before anything is read
            self._decoder(self._readers_of(topic))
        self._states: Mapping[Partition, PartitionState] = {}
        self._caught_up_at: dict[Partition, int] = {}
        self._topic_ids: dict[str, str] = {}
        self._delivered_at: dict[Partition, int] = {}
        self._undecoded: Fetch | None = None
        self._retry_at = NEVER

    def start_positions(self) -> tuple[dict[Partition, Position], set[Partition]]:
        """Where the source resumes, and the partitions that some stream has never read."""
        known = [item for p in self.progress.values() for item in p.positions.items()]
        furthest_first = sorted(known, key=lambda item: -item[1].offset)
        positions = {p: position for (_, p), position in furthest_first if position.offset >= 0}
        unread = {
            partition
            for partition in positions
            for progress in self.progress.values()
            for reader in progress.keys_of(partition)
            if not progress.has_read(reader)
            or progress.positions[reader].topic_id != positions[partition].topic_id
        }
        return positions, unread

    @property
    def retrying(self) -> bool:
        """Whether a fetch waits for its schemas. Nothing more is read meanwhile."""
        return self._undecoded is not None

    def take(self, source: Source, fetch: Fetch | None, now: int) -> list[Delivery | RetentionGap]:
        """Decode what `source` just gave, or with None what waits. Apply all of the result."""
        fetch = self._undecoded = fetch or self._undecoded
        if fetch is None or now < self._retry_at:
            return []
        states = source.partitions()
        moved = {p: s for p, s in states.items() if not _same_place(s, self._states.get(p))}
        # Until the source has heard from the broker, a state only repeats the stored position.
        ids = {p.topic: s.position.topic_id for p, s in states.items() if s.lag is not None}
        topic_ids = {topic: known for topic, known in ids.items() if known}
        for progress in self.progress.values():
            if topic_ids != self._topic_ids:
                progress.renew(topic_ids)
            for loss in fetch.losses:
                progress.lose(loss)
        try:
            decoded = [item for batch in fetch.messages for item in self._decode(batch, now)]
        except SchemaUnavailable as error:
            if str(error) != self.problem:
                log.warning("%s; reading is paused until it answers", error)
            self.problem, self._retry_at = str(error), now + _RETRY_AFTER
            return []
        self._undecoded = self.problem = None

        self._states = dict(states)
        self._delivered_at |= dict.fromkeys(moved, now)
        self._caught_up_at = {
            p: state.caught_up_at or self._caught_up_at.get(p, NEVER) for p, state in states.items()
        }
        for progress in self.progress.values():
            progress.move(moved if topic_ids == self._topic_ids else states)
        self._topic_ids = topic_ids
        results: list[Delivery | RetentionGap] = []
        for reader, batch, messages in decoded:
            results += self._observe(reader, batch, messages, now)
            results.append(Delivery(reader.model.name, reader.stream, batch, messages))
        return results + list(self._empty_gaps())

    def watermark(self, model: str, now: int) -> tuple[int, bool]:
        """The model's time, and whether it is caught up."""
        return self._watermarks[model].read(self._caught_up_at, now)

    def times(self, model: str) -> dict[Partition, tuple[int, int]]:
        """What that clock is made of: each partition's time, and when it was last caught up."""
        times = self._watermarks[model].times(self._caught_up_at)
        return {p: (time, self._caught_up_at[p]) for p, time in times.items()}

    def ahead(self, now: int, elsewhere: Mapping[str, int]) -> set[Partition]:
        """Partitions so far ahead, for all their models, that reading on would only pile up state.

        `elsewhere` has a model's time in the slowest partition that other workers are reading.
        """
        behind = {p for p, state in self._states.items() if state.caught_up_at is None}
        moving = {p for p in behind if now - self._delivered_at.get(p, NEVER) < STALLED_AFTER}
        if not moving and not elsewhere:
            return set()
        needed = set()
        for model in self._config.models:
            times = self._watermarks[model.name].times(self._caught_up_at)
            own = [time for p, time in times.items() if p in moving and time > NEVER]
            wait = model.wait or 0
            limit = min(
                min(own, default=now) + max(wait // 4, HOUR),
                elsewhere.get(model.name, now) + max(wait, HOUR),  # word of those comes late
            )
            needed |= {partition for partition, time in times.items() if time <= limit}
        return behind - needed

    def _readers_of(self, topic: str) -> tuple[int, ...]:
        return tuple(i for i, reader in enumerate(self._readers) if reader.settings.topic == topic)

    def _decoder(self, readers: tuple[int, ...]) -> Decoder:
        if readers not in self._decoders:
            self._decoders[readers] = Decoder(self._config, [self._readers[i] for i in readers])
        return self._decoders[readers]

    def _decode(
        self, messages: Messages, now: int
    ) -> Iterator[tuple[ModelStream, Decoded, Messages]]:
        """Streams that have got equally far share one parse. Usually that is all of them."""
        if not len(messages):
            return
        firsts = np.append(
            0, np.flatnonzero(messages.partitions[1:] != messages.partitions[:-1]) + 1
        )
        starts = [
            (Partition(messages.topic, number), offset)
            for number, offset in zip(
                messages.partitions[firsts].tolist(), messages.offsets[firsts].tolist(), strict=True
            )
        ]
        cohorts: dict[tuple[tuple[int, int], ...], list[int]] = {}
        for index in self._readers_of(messages.topic):
            model, stream, _ = self._readers[index]
            cohorts.setdefault(self.progress[model.name].skips(stream, starts), []).append(index)
        for skips, indexes in cohorts.items():
            unread = messages
            for number, offset in skips:
                unread = unread[(unread.partitions != number) | (unread.offsets >= offset)]
            if len(unread):
                batches = self._decoder(tuple(indexes)).decode(unread, now)
                for index, batch in zip(indexes, batches, strict=True):
                    yield self._readers[index], batch, unread

    def _observe(
        self, reader: ModelStream, batch: Decoded, messages: Messages, now: int
    ) -> Iterator[RetentionGap]:
        if reader.settings.has_own_time:
            partitions, times = messages.partitions[batch.events.rows], batch.events.times
        else:  # records that `where` leaves out still show how far a partition has come
            partitions, times = messages.partitions, messages.times
        if not (credible := (times >= 0) & (times <= now)).all():
            partitions, times = partitions[credible], times[credible]
        self._watermarks[reader.model.name].observe(reached(messages.topic, partitions, times))
        gaps = self.progress[reader.model.name].gaps
        for stream, partition in list(gaps):
            if (stream, partition.topic) == (reader.stream, messages.topic):
                for first in times[partitions == partition.number][:1].tolist():
                    gaps.remove((stream, partition))
                    yield RetentionGap(reader.model.name, stream, first, partition)

    def _empty_gaps(self) -> Iterator[RetentionGap]:
        """Retention cuts a topic's partitions alike, so those with records show how far it went.

        Only when all are empty may a gap reach up to now.
        """
        for model, progress in self.progress.items():
            for stream, partition in list(progress.gaps):
                ends = {p: s.caught_up_at for p, s in self._states.items() if p[0] == partition[0]}
                if self._watermarks[model].has_seen(partition.topic):
                    if partition not in ends or ends[partition]:
                        progress.gaps.remove((stream, partition))
                elif ends and all(ends.values()):
                    progress.gaps.remove((stream, partition))
                    yield RetentionGap(model, stream, min(filter(None, ends.values())), partition)


def _same_place(state: PartitionState, before: PartitionState | None) -> bool:
    return before is not None and state.position == before.position
