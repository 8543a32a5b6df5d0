"""Keeps a reader going from the right offsets, as shards come, go and ask for events again."""

import logging
import time
from collections.abc import Mapping, Sequence

from monitor.cluster import worker_health
from monitor.cluster.envelopes import Envelope
from monitor.cluster.offset_ranges import UNREAD, LogTruncation, earlier
from monitor.cluster.shard import Shard
from monitor.cluster.source_reader import SourceReader
from monitor.cluster.transport import Outbox
from monitor.config import Config
from monitor.core.messages import Partition
from monitor.core.snapshot import Sample
from monitor.core.times import wall_clock
from monitor.live.intake import Intake
from monitor.live.offsets import Positions
from monitor.sources.kafka import DeadLetters
from monitor.sources.protocol import Position

log = logging.getLogger(__name__)

_REQUESTS_GATHER_SECONDS = 0.5  # shards that lack the same events ask at about the same time
_PAUSE_SECONDS = 1.5  # longer than the time between the envelopes of a swamped worker


class ReaderSupervisor:
    def __init__(self, config: Config, outbox: Outbox) -> None:
        Intake(config)  # refuses a bad mapping before the worker joins its group
        self._config, self._outbox = config, outbox
        topic = config.dead_letter_topic
        self._dead_letters = DeadLetters(config.kafka, topic) if topic else None
        self._reader: SourceReader | None = None
        self._rewind: tuple[float, dict[str, Positions]] | None = None  # when, and where to
        self._shards: Sequence[Shard] = ()
        self._truncations: set[LogTruncation] = set()
        self._gaps: dict[str, Positions] = {}  # by model; a reader that starts there measures them
        self._paused_until = 0.0
        self._stored: dict[Partition, int] = {}
        self._past = [Sample("monitor_rewinds_total", {}, 0)]

    def follow(self, shards: Sequence[Shard]) -> None:
        """Read these shards' partitions, from as far as each has counted.

        Another shard that has counted further skips the repeats, and one that is behind asks.
        """
        starts: dict[str, Positions] = {model.name: {} for model in self._config.models}
        for model, positions in starts.items():
            for shard in shards:
                positions |= shard.positions(model)
        self._stored, self._shards = {}, shards
        shares = [share for shard in shards for share in shard.shares.values()]
        self._truncations |= {truncation for share in shares for _, truncation in share.truncations}
        self._gaps = {
            model: {key: positions.get(key, UNREAD) for s in shards for key in s.gaps(model)}
            for model, positions in starts.items()
        }
        self._start(frozenset(shard.number for shard in shards), starts)

    def hear(self, envelope: Envelope) -> None:
        head, reader = envelope.head, self._reader
        if head.get("swamped"):
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        if head.get("kind") == "rewind" and reader and head["reader"] == reader.id:
            if not self._rewind:
                starts = {model: dict(positions) for model, positions in reader.sent.items()}
                self._rewind = time.monotonic() + _REQUESTS_GATHER_SECONDS, starts
            for model, stream, partition, wanted in head["wanted"]:
                positions, key = self._rewind[1][model], (stream, Partition(*partition))
                positions[key] = earlier(positions.get(key, UNREAD), Position(*wanted))

    def step(self, seconds: float, congested: bool, swamped: bool) -> None:
        if not self._reader:
            time.sleep(seconds)
        elif self._rewind and time.monotonic() >= self._rewind[0]:
            log.info("reading again from earlier offsets, for a shard that lacks events")
            self._past.append(Sample("monitor_rewinds_total", {}, 1))
            self._start(self._reader.shards, self._rewind[1])
        else:
            waiting = bool(self._rewind) or time.monotonic() < self._paused_until
            self._reader.step(seconds, waiting or congested or swamped, swamped, self._elsewhere())

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        self._stored |= offsets
        if self._reader:
            self._reader.source.commit(self._stored)

    def health(self) -> list[Sample]:
        parts = filter(None, [self._reader.source if self._reader else None, self._dead_letters])
        return [*self._past, *(sample for part in parts for sample in part.health())]

    def problems(self) -> list[str | None]:
        reader = self._reader
        return [*reader.source.problems(), reader.intake.problem] if reader else []

    def close(self) -> None:
        self._start(frozenset(), {})
        if self._dead_letters:
            self._dead_letters.close()

    def _elsewhere(self) -> dict[str, int]:
        """Each model's time in the slowest partition that another worker is getting through."""
        assert self._reader is not None
        own, now = self._reader.source.partitions(), wall_clock()
        return {
            model: min(times)
            for model, share in self._shards[0].shares.items()
            if (times := [time for p, time in share.watermark.behind(now).items() if p not in own])
        }

    def _start(self, shards: frozenset[int], starts: Mapping[str, Positions]) -> None:
        if self._reader:
            self._past = worker_health.counters([*self._past, *self._reader.source.health()])
            self._reader.source.close()
        self._reader = self._rewind = None
        if not shards:
            return
        reader = SourceReader(
            self._config, shards, starts, self._truncations, self._outbox, self._dead_letters
        )
        for model, gaps in self._gaps.items():
            for key, at in gaps.items():
                if starts[model].get(key, UNREAD).offset <= at.offset:
                    reader.intake.progress[model].gaps.add(key)
        self._reader = reader
