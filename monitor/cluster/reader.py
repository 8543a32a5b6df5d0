"""Reads and decodes this worker's source partitions, and sends each shard its events as blocks."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from monitor.cluster.envelopes import Envelope
from monitor.cluster.layout import Layout, fingerprint
from monitor.cluster.placed import PlacedEvents, gather
from monitor.cluster.spans import UNREAD, LogTruncation, Lost, Positions, Span, earlier, same_topic
from monitor.cluster.transport import Outbox
from monitor.config import Config
from monitor.core.messages import Partition
from monitor.core.times import wall_clock
from monitor.live.intake import Delivery, Intake, RetentionGap
from monitor.sources.kafka import DeadLetters, Fetch, KafkaSource, Position
from monitor.sources.kafka.source import ENOUGH_RECORDS

# Each block costs about as much as a thousand events, so large ones are worth gathering.
_EVENTS_A_SHARD = 20_000
_BACKLOG_SECONDS = 2.0
_MOST_BYTES = 64 << 20
_HEARTBEAT_SECONDS = 1.0  # blocks with no events still carry the clock


class Reader:
    """One pass over the partitions that belong to `shards`. It adds to `cuts` those it meets."""

    def __init__(
        self,
        config: Config,
        shards: frozenset[int],
        starts: Mapping[str, Positions],
        cuts: set[LogTruncation],
        outbox: Outbox,
        dead_letters: DeadLetters | None,
    ) -> None:
        self.id = secrets.token_hex(8)
        self.shards = shards
        self.sent = {model: dict(positions) for model, positions in starts.items()}
        self.intake = Intake(config)
        for model, positions in starts.items():
            self.intake.progress[model].positions.update(positions)
        self._layout = layout = Layout(config)
        self.source = KafkaSource(
            config.kafka,
            config.topics,
            *self.intake.start_positions(),
            keep=lambda partition: layout.home(partition) in shards,
        )
        self._outbox, self._dead_letters = outbox, dead_letters
        self._fingerprints = {model.name: fingerprint(model) for model in config.models}
        self._batches: dict[tuple[str, str], list[PlacedEvents]] = {}
        self._lost: dict[str, list[Lost]] = {}
        self._with_records: set[str] = set()  # topics
        self._cuts = cuts
        self._sent_at = 0.0

    def step(
        self, seconds: float, paused: bool, swamped: bool, elsewhere: Mapping[str, int]
    ) -> None:
        """Read for this long, or longer in a backlog. `swamped` asks every reader to pause."""
        lag = sum(state.lag or 0 for state in self.source.partitions().values())
        in_backlog = lag > ENOUGH_RECORDS and not paused
        deadline = time.monotonic() + (_BACKLOG_SECONDS if in_backlog else seconds)
        records = size = 0
        ahead: set[Partition] = set()
        while records < _EVENTS_A_SHARD * self._layout.shards and size < _MOST_BYTES:
            left = min(max(deadline - time.monotonic(), 0), seconds)
            if self.intake.retrying:
                time.sleep(left)
                self._take(None)
            else:
                ahead = self.intake.ahead(wall_clock(), elsewhere)
                self.source.pause(set(self.source.partitions()) if paused else ahead)
                fetch = self.source.poll(left)
                self._note_restarts(fetch)
                self._take(fetch)
                records += sum(map(len, fetch.messages))
                size += sum(len(messages.buffer) for messages in fetch.messages)
            if time.monotonic() >= deadline or (in_backlog and self._drained(ahead)):
                break
        if self._batches or time.monotonic() - self._sent_at >= _HEARTBEAT_SECONDS:
            self._send(swamped)

    def _drained(self, paused: set[Partition]) -> bool:
        return not any(s.lag for p, s in self.source.partitions().items() if p not in paused)

    def _note_restarts(self, fetch: Fetch) -> None:
        for loss in fetch.losses:
            if loss.cause in ("recreated", "truncation") and self._batches:
                self._send(swamped=False)  # no block mixes the old offsets with the new
            state = self.source.partitions().get(loss.partition)
            if loss.cause == "truncation" and state:
                cut = Position(loss.resumes_at, state.position.topic_id)
                self._cuts.add(LogTruncation(*loss.partition, cut.topic_id, cut.offset, loss.count))
                for model, sent in self.sent.items():
                    for key in sent.keys() & self.intake.progress[model].keys_of(loss.partition):
                        sent[key] = earlier(sent[key], cut)

    def _take(self, fetch: Fetch | None) -> None:
        items = self.intake.take(self.source, fetch, wall_clock())
        for item in items:
            if isinstance(item, RetentionGap):
                self._lost.setdefault(item.model, []).append(self._describe(item, items))
                continue
            model, stream, decoded, messages = item
            self._with_records.add(messages.topic)
            self._batches.setdefault((model, stream), []).append(PlacedEvents.of(decoded, messages))
            if self._dead_letters:
                for reason, detail, rows in decoded.rejects:
                    self._dead_letters.send(messages, rows, reason, detail, model, stream)

    def _describe(self, gap: RetentionGap, items: list[Delivery | RetentionGap]) -> Lost:
        topic, number = gap.partition
        batches = [
            i.messages for i in items if isinstance(i, Delivery) and i.messages.topic == topic
        ]
        firsts = [int(at) for m in batches for at in m.offsets[m.partitions == number][:1]]
        resumed_at = min(firsts, default=self.source.partitions()[gap.partition].position.offset)
        start = self.sent[gap.model].get((gap.stream, gap.partition), UNREAD)
        last = max(resumed_at - 1, start.offset, 0)
        return Lost(gap.stream, topic, number, last, gap.until, retains_records=bool(firsts))

    def _send(self, swamped: bool) -> None:
        if self._dead_letters:  # a shard may store a checkpoint as soon as it has this block
            self._dead_letters.flush()
        head = {
            "kind": "block",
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
        """What the next block says of this model, beside its events."""
        spans, sent = [], self.sent[model]
        for key, end in self.intake.progress[model].positions.items():
            if end.offset >= 0:
                start = sent.get(key, UNREAD)
                cuts = [cut for cut in self._cuts if cut[:3] == (*key[1], end.topic_id)]
                spans.append(Span(*key, start, end, not same_topic(start, end), cuts))
                sent[key] = end
        return {
            "fingerprint": self._fingerprints[model],
            "spans": spans,
            "times": [
                (*partition, *times) for partition, times in self.intake.times(model).items()
            ],
            "lost": self._lost.pop(model, []),
            "with_records": sorted(self._with_records),
        }
