"""One model's share of one shard: the same counting as in one process, fed by blocks."""

import itertools
from collections.abc import Mapping, Sequence

from monitor.cluster.batches import Batch, gather
from monitor.cluster.layout import REPORTING_SHARD, fingerprint
from monitor.cluster.spans import UNREAD, Lost, Positions, Span
from monitor.config import ModelConfig
from monitor.core.messages import Partition
from monitor.core.parts import Part, Parts, Record, SavedParts, nest, new_revision, unnest
from monitor.core.reject_log import RejectLog
from monitor.core.times import NEVER, SECOND
from monitor.engine import Counting
from monitor.live import storage
from monitor.live.clock import Clock
from monitor.live.progress import Progress

_GONE_AFTER = 10 * SECOND


class Share:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint = fingerprint(model)
        self.counting = Counting(model.for_live())
        self.progress = Progress(model)
        self._model = model
        self._clock = Clock({stream.topic for _, stream in model.streams if stream.topic})
        self._caught_up_at: dict[Partition, int] = {}
        self._listed_at: dict[Partition, int] = {}
        self.caught_up = False
        self._with_records: set[str] = set()  # topics
        self._emptied: list[Lost] = []  # until every reader has told whether its topic is empty
        self._arrived: dict[str, list[Batch]] = {}
        # Evidence by the clock that closed it. It is kept until the judge has stored its verdict.
        self._unjudged: dict[int, Part] = {}

    def expect(self, partition_counts: Mapping[str, int], now: int) -> None:
        """A partition that no reader has reported on yet holds the clock."""
        for topic in self._clock.topics & partition_counts.keys():
            for number in range(partition_counts[topic]):
                self._caught_up_at.setdefault(Partition(topic, number), NEVER)
                self._listed_at[Partition(topic, number)] = now
        # A topic that is created again may have fewer partitions.
        for partition, listed_at in list(self._listed_at.items()):
            if partition.topic in partition_counts and now - listed_at > _GONE_AFTER:
                del self._listed_at[partition], self._caught_up_at[partition]

    def receive(self, news: Record, batches: Sequence[tuple[str, Batch]]) -> Positions:
        """Take what is new in a block. Returns where to read from, wherever it leaves a gap."""
        positions = self.progress.positions
        wanted: Positions = {}
        first_new: dict[tuple[str, str], dict[int, int]] = {}
        for span in map(Span.from_json, news["spans"]):
            key, (topic, number) = (span.stream, span.partition), span.partition
            counted = positions.get(key, UNREAD)
            if (first := span.first_new(counted)) is None:
                wanted[key] = counted
                continue
            first_new.setdefault((span.stream, topic), {})[number] = first
            if span.end.offset >= first:
                positions[key] = span.end
        for stream, batch in batches:
            new = batch.since(first_new.get((stream, batch.topic), {}))
            self._arrived.setdefault(stream, []).append(new)
        self._with_records.update(news["with_records"])
        for lost in itertools.starmap(Lost, news["lost"]):
            first = first_new.get((lost.stream, lost.topic), {}).get(lost.number)
            if first is None or first > lost.last_offset:
                continue
            if lost.retains_records:
                self.counting.join.lose_history(lost.stream, lost.until)
            else:
                self._emptied.append(lost)
        gapped = {partition for _, partition in wanted}
        for topic, number, time, caught_up_at in news["times"]:
            if (partition := Partition(topic, number)) not in gapped and time > NEVER:
                self._clock.observe({partition: time})
                self._caught_up_at[partition] = max(
                    caught_up_at, self._caught_up_at.get(partition, NEVER)
                )
        return wanted

    def count(self, rejects: RejectLog, now: int) -> None:
        """Count all that was received, and then move the clock."""
        for stream, batches in self._arrived.items():
            for decoded in map(Batch.decoded, gather(batches)):
                refused = self.counting.add(stream, decoded)
                rejects.write(self._model.name, stream, refused, decoded.position)
        self._arrived.clear()
        self._emptied = [lost for lost in self._emptied if not self._settle(lost)]
        clock, self.caught_up = self._clock.read(self._caught_up_at, now)
        self.counting.advance(clock)

    def summary(self) -> Parts:
        counting, tally = self.counting, self.counting.tally
        self._close_evidence()
        counting.join.held.survey()
        status = {
            "fingerprint": self.fingerprint,
            "clock": counting.clock,
            "caught_up": self.caught_up,
            "rejects": list(tally.rejects),
            "full_names": counting.join.full_names(),
        }
        own = {"status": Part(None, status.copy), "ledger": Part(None, tally.ledger.record)}
        return {**own, **tally.parts(), **self._unjudged_parts()}

    def judged(self, until: int) -> None:
        self._unjudged = {clock: part for clock, part in self._unjudged.items() if clock > until}

    def parts(self) -> Parts:
        # Counters are state here: they count for the whole stream, whoever owns the shard.
        counts = self.counting.tally.ledger.record()["counts"]
        return {
            "about": storage.about(self._model, self.counting, self.progress),
            "progress": Part(None, self.progress.record),
            "counts": Part(None, counts.copy),
            "emptied": Part(None, {"lost": list(self._emptied)}.copy),
            **self.counting.parts(),
            **self._unjudged_parts(),
        }

    def restore(self, saved: SavedParts) -> None:
        self.counting.restore(saved)
        self.progress.restore(saved["progress"].record)
        self._emptied = list(itertools.starmap(Lost, saved["emptied"].record["lost"]))
        for stream, counts in self.counting.tally.ledger.counts.items():
            counts.update(saved["counts"].record.get(stream, {}))
        for clock, (revision, record) in unnest("unjudged", saved).items():
            self._unjudged[int(clock)] = Part(revision, dict(record).copy)

    def inherit(self, saved: SavedParts, shard: int, shards: int) -> None:
        """Take this shard's held events from a single process's state. One takes its summaries."""
        counting = self.counting
        self.progress.restore(saved["progress"].record)
        if shard == REPORTING_SHARD:
            counting.restore(saved)
        else:
            counting.join.restore(unnest("join", saved))
            counting.tally.stats.advance(counting.clock)
            self._close_evidence()
        counting.join.held.keep_shard(shard, shards)

    def _settle(self, lost: Lost) -> bool:
        """As in one process, a gap reaches up to now only if no partition retains a record."""
        if lost.topic in self._with_records:
            return True
        if any(at == NEVER for p, at in self._caught_up_at.items() if p.topic == lost.topic):
            return False
        self.counting.join.lose_history(lost.stream, lost.until)
        return True

    def _close_evidence(self) -> None:
        counting = self.counting
        if counting.evidence and counting.clock not in self._unjudged:
            steps = counting.evidence.close(counting.clock)
            if steps or counting.retired:
                record = {**steps.to_record(), "retired": list(counting.retired)}
                self._unjudged[counting.clock] = Part(new_revision(), record.copy)
                counting.retired.clear()
        elif not counting.evidence:
            counting.retired.clear()

    def _unjudged_parts(self) -> Parts:
        return nest("unjudged", {str(clock): part for clock, part in self._unjudged.items()})
