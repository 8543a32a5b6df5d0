"""Keeps readers going from the right offsets, as shards come, go and ask for events again."""

import logging
import time
from collections.abc import Mapping, Sequence

from monitor.cluster.envelopes import Envelope
from monitor.cluster.offset_ranges import UNREAD, LogTruncation, earlier
from monitor.cluster.refetched_letters import RefetchedLetters
from monitor.cluster.shard import Shard
from monitor.cluster.source_reader import SourceReader
from monitor.cluster.transport import Outbox
from monitor.config import ModelConfig
from monitor.core.messages import Partition
from monitor.core.snapshot import Sample
from monitor.core.times import wall_clock
from monitor.live.fleet import Fleet
from monitor.live.lanes import Lanes, trailing
from monitor.live.offsets import Key, Positions
from monitor.sources.kafka import DeadLetters
from monitor.sources.protocol import Position

log = logging.getLogger(__name__)

_REQUESTS_GATHER_SECONDS = 0.5  # shards that lack the same events ask at about the same time
_PAUSE_SECONDS = 1.5  # longer than the time between the envelopes of a swamped worker


class ReaderSupervisor:
    """There is a reader for each lane of models. Usually that is one."""

    def __init__(self, fleet: Fleet, outbox: Outbox) -> None:
        self.lanes = Lanes(self._open_reader)
        self._fleet, self._outbox = fleet, outbox
        self._dead_letters: DeadLetters | None = None
        self.refetched_letters: RefetchedLetters | None = None
        if topic := fleet.config.dead_letter_topic:
            self._dead_letters = DeadLetters(fleet.config.kafka, topic)
            self.refetched_letters = RefetchedLetters(fleet.config.kafka, self._dead_letters)
        self._shards: Sequence[Shard] = ()
        self._truncations: set[LogTruncation] = set()
        self._wanted: dict[str, Positions] = {}  # by model: where a shard asked to go back to
        self._rewind_at = 0.0
        self._rewinds = 0
        self._paused_until = 0.0
        self._stored: dict[Partition, int] = {}

    def follow(self, shards: Sequence[Shard]) -> None:
        """Read these shards' partitions, from as far as each has counted.

        Another shard that has counted further skips the repeats, and one that is behind asks.
        """
        self.lanes.arrange({})
        self._stored, self._wanted, self._shards = {}, {}, shards
        if shards:
            stored = {n: (s.counting.watermark, s.progress) for n, s in shards[0].shares.items()}
            self.lanes.arrange(self._fleet.models, trailing(stored))

    def reload(self) -> None:
        """Follow the fleet's models, after they have changed."""
        self.lanes.arrange(self._fleet.models if self._shards else {})

    def hear(self, envelope: Envelope) -> None:
        head = envelope.head
        if head.get("swamped"):
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        if head.get("kind") == "rewind" and head["reader"] in (r.id for r in self.lanes.all):
            if not self._wanted:
                self._rewind_at = time.monotonic() + _REQUESTS_GATHER_SECONDS
            for model, stream, partition, fields in head["wanted"]:
                wanted, key = self._wanted.setdefault(model, {}), (stream, Partition(*partition))
                wanted[key] = earlier(wanted.get(key, Position(*fields)), Position(*fields))

    def step(self, seconds: float, congested: bool, swamped: bool) -> None:
        if not self._wanted:
            self.lanes.merge_caught_up()
        elif time.monotonic() >= self._rewind_at:
            log.info("reading again from earlier offsets, for a shard that lacks events")
            self._rewinds += 1
            self.lanes.arrange(self._fleet.models, set(self._wanted))
            self._wanted = {}
        crowded = swamped or time.monotonic() < self._paused_until
        for reader, share in self.lanes.turns(seconds):
            # Where there are several lanes, those with a backlog are what swamps the shards.
            waits = crowded and (reader.in_backlog or len(self.lanes.all) == 1)
            rewinding = not self._wanted.keys().isdisjoint(reader.sent)
            reader.step(share, waits or rewinding or congested, swamped, self._elsewhere(reader))

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        self._stored |= offsets
        for reader in self.lanes.all[:1]:
            reader.source.commit(self._stored)

    def health(self) -> list[Sample]:
        samples = [*self.lanes.health(), Sample("monitor_rewinds_total", {}, self._rewinds)]
        if self._dead_letters and self.refetched_letters:
            samples += [*self._dead_letters.health(), *self.refetched_letters.health()]
        return samples

    def close(self) -> None:
        self.lanes.arrange({})
        if self._dead_letters:
            self._dead_letters.close()

    def _elsewhere(self, reader: SourceReader) -> dict[str, int]:
        """Each model's time in the slowest partition that another worker is getting through."""
        own, now, shares = reader.intake.latest.partitions, wall_clock(), self._shards[0].shares
        behind = {model: shares[model].watermark.behind(now) for model in reader.sent}
        return {
            model: min(others)
            for model, times in behind.items()
            if (others := [time for partition, time in times.items() if partition not in own])
        }

    def _open_reader(
        self, models: list[ModelConfig], closed: Sequence[SourceReader]
    ) -> SourceReader:
        last = {id(model): reader for reader in closed for model in reader.intake.models}
        starts, gaps = {}, {}
        for model in models:
            starts[model.name], gaps[model.name] = self._start_of(model.name, last.get(id(model)))
        reader = SourceReader(
            self._fleet.config.with_models(models),
            frozenset(shard.number for shard in self._shards),
            starts,
            self._truncations,
            self._outbox,
            self._dead_letters,
            [reader.intake for reader in closed],
        )
        for name, keys in gaps.items():
            reader.intake.progress[name].gaps |= keys
        return reader

    def _start_of(self, model: str, last: SourceReader | None) -> tuple[Positions, set[Key]]:
        """Where to read from, and where the next record will mark the end of deleted ones.

        That is after what the model's last reader sent, or else after what the shards counted.
        """
        counted: Positions = {}
        for shard in self._shards:
            counted |= shard.positions(model)
            self._truncations |= {each for _, each in shard.shares[model].truncations}
        start = dict(last.sent[model] if last else counted)
        for key, wanted in self._wanted.get(model, {}).items():
            start[key] = earlier(start.get(key, UNREAD), wanted)
        gaps = {
            key
            for shard in self._shards
            for key in shard.gaps(model)
            if start.get(key, UNREAD).offset <= counted.get(key, UNREAD).offset
        }
        return start, gaps | (last.intake.progress[model].gaps if last else set())
