"""From a source to decoded batches and watermarks, for every model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import NamedTuple

from monitor.config import Config, ModelConfig, StreamConfig
from monitor.core.background import in_background
from monitor.core.columns import run_offsets
from monitor.core.events import Decoded
from monitor.core.messages import FILES, Messages, Partition
from monitor.core.times import HOUR, NEVER, wall_clock
from monitor.decode import Decoder
from monitor.live.offsets import Progress
from monitor.live.schema_gate import SchemaGate, schema_lookups
from monitor.live.watermark import Watermark, reached
from monitor.sources.protocol import Fetch, PartitionState, Position, Source
from monitor.sources.watched.rows import FileRows

_SMALL_BYTES = 1 << 18


class ModelStream(NamedTuple):
    model: ModelConfig
    stream: str
    settings: StreamConfig


_Batch = tuple[ModelStream, Decoded, Messages]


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
    """Decodes what a source returns, and keeps each model's positions and watermark."""

    def __init__(self, config: Config, earlier: Iterable["Intake"] = ()) -> None:
        """It keeps the schemas that `earlier` looked up, in case the registry is down now."""
        self.models = config.models
        self.progress = {model.name: Progress(model) for model in config.models}
        self.watermarks = {model.name: Watermark(model) for model in config.models}
        self.latest = Fetch((), {})  # without its messages
        self.paused: set[Partition] = set()
        self._config = config
        self._readers = [ModelStream(m, *stream) for m in config.models for stream in m.streams]
        self._lookups = schema_lookups(config, [reader.settings for reader in self._readers])
        for intake in earlier:
            self._lookups |= {t: own for t, own in intake._lookups.items() if t in self._lookups}
        self._gate = SchemaGate(self._lookups)
        self._decoders: dict[tuple[int, ...], Decoder] = {}
        self._readers_of: dict[str | None, list[int]] = {}  # by topic
        for index, reader in enumerate(self._readers):
            self._readers_of.setdefault(reader.settings.topic, []).append(index)
        self._states: Mapping[Partition, PartitionState] = {}
        self._listed: Mapping[Partition, PartitionState] = {}  # with those that the gate holds
        self._topic_ids: dict[str, str] = {}
        self._coming: futures.Future[tuple[Fetch, list[_Batch] | None]] | None = None
        self._decoded: list[_Batch] | None = None  # of the fetch that `poll` last returned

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

    def poll(
        self, source: Source, seconds: float, full: bool, elsewhere: Mapping[str, int]
    ) -> Fetch:
        """The next fetch to `take`. If `full`, nothing new is read. See `ahead` for `elsewhere`."""
        if coming := self._coming:
            self._coming = None
            fetch, self._decoded = coming.result()
            return fetch
        return self._poll(source, seconds, full, elsewhere)

    def read_ahead(self, source: Source, seconds: float) -> None:
        """Start on the next fetch on another thread, while the caller applies the last one.

        Positions move only in `take`, so a checkpoint meanwhile is exact.
        """

        def work() -> tuple[Fetch, list[_Batch] | None]:
            fetch = self._poll(source, seconds, False, {})
            # Otherwise `take` moves positions back first, and they decide what is skipped.
            plain = not fetch.losses and _topic_ids(fetch) == self._topic_ids
            return fetch, self._decode_all(fetch, wall_clock()) if plain else None

        self._coming = in_background(work)

    def stop_reading(self) -> None:
        """Call it before closing the source. What was read ahead is left for the next one."""
        if self._coming:
            futures.wait([self._coming])

    def take(self, fetch: Fetch, now: int) -> list[Delivery | RetentionGap]:
        """Decode a fetch and move the positions on. The caller must apply the whole result."""
        self.latest = fetch._replace(
            messages=(), topic_problems={**fetch.topic_problems, **self._gate.problems}
        )
        states = fetch.partitions
        before = {p: state.position for p, state in self._states.items()}
        moved = {p: state for p, state in states.items() if state.position != before.get(p)}
        topic_ids = _topic_ids(fetch)
        for progress in self.progress.values():
            if topic_ids != self._topic_ids:
                progress.renew(topic_ids)
            for loss in fetch.losses:
                progress.lose(loss)
        decoded, self._decoded = self._decoded or self._decode_all(fetch, now), None

        self._states = states
        for watermark in self.watermarks.values():
            watermark.caught_up_at = {
                partition: state.caught_up_at or watermark.caught_up_at.get(partition, NEVER)
                for partition, state in states.items()
                if partition.topic in watermark.topics
            }
        for progress in self.progress.values():
            progress.move(moved if topic_ids == self._topic_ids else states)
        self._topic_ids = topic_ids
        results: list[Delivery | RetentionGap] = []
        for reader, batch, messages in decoded:
            results += self._observe(reader, batch, messages, now)
            batch = self.watermarks[reader.model.name].mark_ahead(batch, messages.topic, now)
            results.append(Delivery(reader.model.name, reader.stream, batch, messages))
        return results + list(self._empty_gaps())

    def ahead(self, now: int, elsewhere: Mapping[str, int]) -> set[Partition]:
        """Partitions so far ahead, for all their models, that reading on would only pile up state.

        `elsewhere` has a model's time in the slowest partition that other workers are reading.
        """
        moving = {name: watermark.behind(now) for name, watermark in self.watermarks.items()}
        if not any(moving.values()) and not elsewhere:
            return set()
        needed = set()
        for model in self._config.models:
            watermark, wait = self.watermarks[model.name], model.wait or 0
            limit = min(
                min(moving[model.name].values(), default=now) + max(wait // 4, HOUR),
                elsewhere.get(model.name, now) + max(wait, HOUR),  # news from there comes late
            )
            needed |= {p for p in watermark.caught_up_at if watermark.time_of(p) <= limit}
        return {p for p, state in self._states.items() if state.caught_up_at is None} - needed

    def _poll(
        self, source: Source, seconds: float, full: bool, elsewhere: Mapping[str, int]
    ) -> Fetch:
        self.paused = set(self._states) if full else self.ahead(wall_clock(), elsewhere)
        self.paused.update(filter(self._gate.holds, self._listed))
        fetch = source.poll(seconds, self.paused)
        self._listed = fetch.partitions
        return self._gate.filter(fetch)

    def _decode_all(self, fetch: Fetch, now: int) -> list[_Batch]:
        return [item for batch in _joined(fetch) for item in self._decode(batch, now)]

    def _decoder(self, readers: tuple[int, ...]) -> Decoder:
        if readers not in self._decoders:
            streams = [self._readers[i] for i in readers]
            topic = streams[0].settings.topic or ""
            files, lookups = topic.startswith(FILES), self._lookups.get(topic)
            archived = self._config.archive is not None
            self._decoders[readers] = Decoder(
                self._config, streams, from_files=files, lookups=lookups, originals=archived
            )
        return self._decoders[readers]

    def _decode(self, messages: Messages, now: int) -> Iterator[_Batch]:
        """Streams that have got equally far share one parse. Usually that is all of them."""
        if not len(messages):
            return
        firsts = run_offsets(messages.partitions)[:-1]
        numbers, offsets = messages.partitions[firsts].tolist(), messages.offsets[firsts].tolist()
        starts = [
            (Partition(messages.topic, n), at) for n, at in zip(numbers, offsets, strict=True)
        ]
        cohorts: dict[tuple[tuple[int, int], ...], list[int]] = {}
        for index in self._readers_of.get(messages.topic, ()):
            model, stream, _ = self._readers[index]
            cohorts.setdefault(self.progress[model.name].skips(stream, starts), []).append(index)
        for skips, indexes in cohorts.items():
            unread = messages
            for number, offset in skips:
                unread = unread[(unread.partitions != number) | (unread.offsets >= offset)]
            if len(unread):
                decoder = self._decoder(tuple(indexes))
                if isinstance(unread, FileRows):
                    batches = unread.decode(decoder, now)
                else:
                    batches = decoder.decode(unread, now)
                for index, batch in zip(indexes, batches, strict=True):
                    yield self._readers[index], batch, unread

    def _observe(
        self, reader: ModelStream, batch: Decoded, messages: Messages, now: int
    ) -> Iterator[RetentionGap]:
        if reader.settings.has_own_time or isinstance(messages, FileRows):
            partitions, times = messages.partitions[batch.events.rows], batch.events.times
        else:  # records that `where` leaves out still show how far a partition has come
            partitions, times = messages.partitions, messages.times
        if not (credible := (times >= 0) & (times <= now)).all():
            partitions, times = partitions[credible], times[credible]
        watermark = self.watermarks[reader.model.name]
        watermark.observe(reached(messages.topic, partitions, times), now)
        if len(times):
            watermark.with_records.add(messages.topic)
        gaps = self.progress[reader.model.name].gaps
        for stream, partition in list(gaps):
            if (stream, partition.topic) == (reader.stream, messages.topic):
                for first in times[partitions == partition.number][:1].tolist():
                    gaps.remove((stream, partition))
                    yield RetentionGap(reader.model.name, stream, first, partition)

    def _empty_gaps(self) -> Iterator[RetentionGap]:
        """Settle the gaps in partitions that have no record left to show where the gap ends."""
        for model, progress in self.progress.items():
            for stream, partition in list(progress.gaps):
                at_end = partition not in self._states or self._states[partition].caught_up_at
                until = self.watermarks[model].emptied_until(partition.topic)
                if at_end and until is not None:
                    progress.gaps.remove((stream, partition))
                    if until > NEVER:
                        yield RetentionGap(model, stream, until, partition)


def _topic_ids(fetch: Fetch) -> dict[str, str]:
    """Until the source has heard from the broker, a state only repeats the stored position."""
    ids = {p.topic: s.position.topic_id for p, s in fetch.partitions.items() if s.lag is not None}
    return {topic: known for topic, known in ids.items() if known}


def _joined(fetch: Fetch) -> Sequence[Messages]:
    """A topic's small batches as one, since each costs as much as a thousand events."""
    by_topic: dict[str, list[Messages]] = {}
    for batch in fetch.messages:
        by_topic.setdefault(batch.topic, []).append(batch)
    if fetch.losses or len(by_topic) == len(fetch.messages):  # after a loss, offsets may repeat
        return fetch.messages
    joined = []
    for topic, own in by_topic.items():
        small = not topic.startswith(FILES) and sum(len(b.buffer) for b in own) < _SMALL_BYTES
        joined += [Messages.concatenate(own)] if small and len(own) > 1 else own
    return joined
