"""Reads and decodes this worker's source partitions, and sends each shard its events."""

import secrets
import time
from collections.abc import Iterable, Mapping
from typing import Any

from monitor.cluster.envelopes import Envelope
from monitor.cluster.layout import Layout, fingerprint
from monitor.cluster.offset_ranges import (
    UNREAD,
    DeletedRecords,
    LogTruncation,
    OffsetRange,
    earlier,
    same_topic,
)
from monitor.cluster.shuffle_batch import ShuffleBatch, gather
from monitor.cluster.transport import Outbox
from monitor.config import Config
from monitor.core.times import wall_clock
from monitor.live.intake import Delivery, Intake, RetentionGap
from monitor.live.offsets import Positions
from monitor.live.sources import Sources
from monitor.sources.kafka import DeadLetters
from monitor.sources.kafka.source import ENOUGH_RECORDS
from monitor.sources.protocol import Fetch, Position

# Each envelope costs about as much as a thousand events, so large ones are worth gathering.
_EVENTS_A_SHARD = 20_000
_BACKLOG_SECONDS = 2.0
_MOST_BYTES = 64 << 20
_HEARTBEAT_SECONDS = 1.0  # envelopes with no events still carry the watermark


class SourceReader:
    """Reads the partitions of `shards` from `starts` on. Adds any it meets to `truncations`."""

    def __init__(
        self,
        config: Config,
        shards: frozenset[int],
        starts: Mapping[str, Positions],
        truncations: set[LogTruncation],
        outbox: Outbox,
        dead_letters: DeadLetters | None,
        earlier_intakes: Iterable[Intake] = (),
    ) -> None:
        self.id = secrets.token_hex(8)
        self.shards = shards
        self.sent = {model: dict(positions) for model, positions in starts.items()}
        self.intake = Intake(config, earlier_intakes)
        for model, positions in starts.items():
            self.intake.progress[model].positions.update(positions)
        self._layout = layout = Layout(config)
        self.source = Sources(
            config,
            *self.intake.start_positions(),
            keep=lambda partition: layout.home(partition) in shards,
        )
        self._outbox, self._dead_letters = outbox, dead_letters
        self._fingerprints = {model.name: fingerprint(model) for model in config.models}
        self._batches: dict[tuple[str, str], list[ShuffleBatch]] = {}
        self._lost: dict[str, list[DeletedRecords]] = {}
        self._truncations = truncations
        self._sent_at = 0.0

    @property
    def in_backlog(self) -> bool:
        lags = (state.lag or 0 for state in self.intake.latest.partitions.values())
        return sum(lags) > ENOUGH_RECORDS

    def close(self) -> None:
        self.source.close()

    def step(
        self, seconds: float, paused: bool, swamped: bool, elsewhere: Mapping[str, int]
    ) -> None:
        """Read for this long, or longer in a backlog. `swamped` asks every reader to pause."""
        in_backlog = self.in_backlog and not paused
        deadline = time.monotonic() + (_BACKLOG_SECONDS if in_backlog else seconds)
        records = size = 0
        while records < _EVENTS_A_SHARD * self._layout.shards and size < _MOST_BYTES:
            left = min(max(deadline - time.monotonic(), 0), seconds)
            fetch = self.intake.poll(self.source, left, paused, elsewhere)
            self._note_restarts(fetch)
            records += sum(map(len, fetch.messages))
            size += sum(len(messages.buffer) for messages in fetch.messages)
            self._take(fetch)
            if time.monotonic() >= deadline or (in_backlog and self._drained()):
                break
        if self._batches or time.monotonic() - self._sent_at >= _HEARTBEAT_SECONDS:
            self._send(swamped)

    def _drained(self) -> bool:
        paused = self.intake.paused
        return not any(s.lag for p, s in self.source.partitions().items() if p not in paused)

    def _note_restarts(self, fetch: Fetch) -> None:
        for loss in fetch.losses:
            if loss.cause in ("recreated", "truncation") and self._batches:
                self._send(swamped=False)  # no envelope mixes the old offsets with the new
            state = self.source.partitions().get(loss.partition)
            if loss.cause == "truncation" and state:
                end = Position(loss.resumes_at, state.position.topic_id)
                self._truncations.add(
                    LogTruncation(*loss.partition, end.topic_id, end.offset, loss.count)
                )
                for model, sent in self.sent.items():
                    for key in sent.keys() & self.intake.progress[model].keys_of(loss.partition):
                        sent[key] = earlier(sent[key], end)

    def _take(self, fetch: Fetch) -> None:
        items = self.intake.take(fetch, wall_clock())
        for item in items:
            if isinstance(item, RetentionGap):
                self._lost.setdefault(item.model, []).append(self._describe(item, items))
                continue
            model, stream, decoded, messages = item
            self._batches.setdefault((model, stream), []).append(ShuffleBatch.of(decoded, messages))
            if self._dead_letters:
                self._dead_letters.send(messages, decoded.rejects, model, stream)

    def _describe(self, gap: RetentionGap, items: list[Delivery | RetentionGap]) -> DeletedRecords:
        topic, number = gap.partition
        batches = [
            i.messages for i in items if isinstance(i, Delivery) and i.messages.topic == topic
        ]
        firsts = [int(at) for m in batches for at in m.offsets[m.partitions == number][:1]]
        resumed_at = min(firsts, default=self.source.partitions()[gap.partition].position.offset)
        start = self.sent[gap.model].get((gap.stream, gap.partition), UNREAD)
        last = max(resumed_at - 1, start.offset, 0)
        return DeletedRecords(
            gap.stream, topic, number, last, gap.until, retains_records=bool(firsts)
        )

    def _send(self, swamped: bool) -> None:
        if self._dead_letters:  # a shard may store a checkpoint as soon as it has these events
            self._dead_letters.flush()
        head = {
            "kind": "events",
            "reader": self.id,
            "reply_to": min(self.shards),
            "sent_at": wall_clock(),
            "swamped": swamped,
            "partition_counts": dict(self.source.partition_counts()),
            "models": {model: self._news(model) for model in self.sent},
        }
        shares: list[list[dict[str, Any]]] = [[] for _ in range(self._layout.shards)]
        for (model, stream), batches in self._batches.items():
            for batch in gather(batches):
                for shard, share in batch.split(len(shares)):
                    shares[shard].append({"model": model, "stream": stream, **share.record()})
        for shard, records in enumerate(shares):
            self._outbox.send(self._layout.inbox(shard), Envelope(head, records))
        self._batches, self._sent_at = {}, time.monotonic()

    def _news(self, model: str) -> dict[str, Any]:
        """What the next envelope says of this model, beside its events."""
        ranges, sent, watermark = [], self.sent[model], self.intake.watermarks[model]
        for key, end in self.intake.progress[model].positions.items():
            if end.offset >= 0:
                start = sent.get(key, UNREAD)
                truncations = [t for t in self._truncations if t[:3] == (*key[1], end.topic_id)]
                ranges.append(
                    OffsetRange(*key, start, end, not same_topic(start, end), truncations)
                )
                sent[key] = end
        return {
            "fingerprint": self._fingerprints[model],
            "ranges": ranges,
            "times": [(*p, watermark.time_of(p), at) for p, at in watermark.caught_up_at.items()],
            "lost": self._lost.pop(model, []),
            "with_records": sorted(watermark.with_records),
        }
