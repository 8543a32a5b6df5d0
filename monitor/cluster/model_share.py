"""One model's share of one shard: the same counting as in one process, fed by blocks."""

import itertools
from collections.abc import Mapping, Sequence

from monitor.cluster.layout import REPORTING_SHARD, fingerprint
from monitor.cluster.placed import PlacedEvents, gather
from monitor.cluster.spans import UNREAD, LogTruncation, Lost, Positions, Span, same_topic
from monitor.config import ModelConfig
from monitor.core.messages import Partition
from monitor.core.parts import Part, Parts, Record, SavedParts, nest, new_revision, unnest
from monitor.core.reject_log import RejectLog
from monitor.core.times import NEVER, SECOND, wall_clock
from monitor.engine import Counting
from monitor.live import storage
from monitor.live.progress import Progress
from monitor.live.watermark import STALLED_AFTER, Watermark, is_caught_up

EVIDENCE = "evidence"

_GONE_AFTER = 10 * SECOND


class ModelShare:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint = fingerprint(model)
        self.counting = Counting(model.for_live())
        self.progress = Progress(model)
        self._model = model
        self._watermark = Watermark(model)
        self._caught_up_at: dict[Partition, int] = {}
        self._listed_at: dict[Partition, int] = {}
        self._moves: dict[Partition, tuple[int, int]] = {}  # the last time, and when it came
        self.caught_up = False
        self._with_records: set[str] = set()  # topics
        self._emptied: list[Lost] = []  # until every reader has told whether its topic is empty
        self._arrived: dict[str, list[PlacedEvents]] = {}
        # Evidence by the clock that closed it. It is kept until the judge has stored its verdict.
        self._unjudged: dict[int, Part] = {}
        self._closed_at = NEVER
        self.cuts: set[tuple[str, LogTruncation]] = set()  # that each stream has gone back for

    def expect(self, partition_counts: Mapping[str, int], now: int) -> None:
        """A partition that no reader has reported on yet holds the clock."""
        for topic in self._watermark.topics & partition_counts.keys():
            for number in range(partition_counts[topic]):
                self._caught_up_at.setdefault(Partition(topic, number), NEVER)
                self._listed_at[Partition(topic, number)] = now
        # A topic that is created again may have fewer partitions.
        for partition, listed_at in list(self._listed_at.items()):
            if partition.topic in partition_counts and now - listed_at > _GONE_AFTER:
                del self._listed_at[partition], self._caught_up_at[partition]

    def receive(self, news: Record, batches: Sequence[tuple[str, PlacedEvents]]) -> Positions:
        """Take what is new in a block. Returns where to read from, wherever it leaves a gap."""
        positions = self.progress.positions
        wanted: Positions = {}
        first_new: dict[tuple[str, str], dict[int, int]] = {}
        for span in map(Span.from_json, news["spans"]):
            key, (topic, number) = (span.stream, span.partition), span.partition
            self._go_back_for_cuts(span)
            counted = positions.get(key, UNREAD)
            if (first := span.first_new(counted)) is None:
                wanted[key] = counted
                continue
            first_new.setdefault((span.stream, topic), {})[number] = first
            if span.end.offset >= first:
                positions[key] = span.end
            if span.end.offset > counted.offset:  # its reader has measured any gap
                self.progress.gaps.discard(key)
        for stream, batch in batches:
            new = batch.since(first_new.get((stream, batch.topic), {}))
            self._arrived.setdefault(stream, []).append(new)
        self._with_records.update(news["with_records"])
        for lost in itertools.starmap(Lost, news["lost"]):
            self.progress.gaps.discard((lost.stream, Partition(lost.topic, lost.number)))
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
                if time != self._moves.get(partition, (NEVER, NEVER))[0]:
                    self._moves[partition] = time, wall_clock()
                self._watermark.observe({partition: time})
                self._caught_up_at[partition] = max(
                    caught_up_at, self._caught_up_at.get(partition, NEVER)
                )
        return wanted

    def behind(self, now: int) -> dict[Partition, int]:
        """The time of each partition whose backlog is being read."""
        return {
            partition: time
            for partition, (time, moved_at) in self._moves.items()
            if now - moved_at < STALLED_AFTER
            and not is_caught_up(self._caught_up_at.get(partition, now), now)
        }

    def count(self, rejects: RejectLog, now: int, at_once: bool = True) -> None:
        """Count all that was received, and then move the clock. A backlog waits for `at_once`."""
        time, caught_up = self._watermark.read(self._caught_up_at, now)
        if not (at_once or caught_up):
            self.caught_up = False
            return
        for stream, batches in self._arrived.items():
            for decoded in map(PlacedEvents.decoded, gather(batches)):
                refused = self.counting.add(stream, decoded)
                rejects.write(self._model.name, stream, refused, decoded.position)
        self._arrived.clear()
        self._emptied = [lost for lost in self._emptied if not self._settle(lost)]
        self.caught_up = caught_up
        self.counting.advance(time)

    def alert_inputs(self) -> Parts:
        """The part of the summary that the judge reads."""
        self._close_evidence()
        return {
            "closed": Part(None, {"clock": self.counting.watermark}.copy),
            **self._unjudged_parts(),
        }

    def summary(self) -> Parts:
        counting, aggregates = self.counting, self.counting.aggregates
        alert_inputs = nest(EVIDENCE, self.alert_inputs())
        counting.join.held.survey()
        status = {
            "fingerprint": self.fingerprint,
            "clock": counting.watermark,
            "caught_up": self.caught_up,
            "rejects": list(aggregates.rejects),
            "full_names": counting.join.full_names(),
        }
        own = {"status": Part(None, status.copy), "ledger": Part(None, aggregates.ledger.record)}
        return {**own, **aggregates.parts(), **alert_inputs}

    def judged(self, until: int) -> None:
        self._unjudged = {
            watermark: part for watermark, part in self._unjudged.items() if watermark > until
        }

    def parts(self) -> Parts:
        self._close_evidence()
        # Counters are state here: they count for the whole stream, whoever owns the shard.
        counts = self.counting.aggregates.ledger.record()["counts"]
        return {
            **storage.place(self._model, self.counting, self.progress),
            "cuts": Part(None, {"cuts": list(self.cuts)}.copy),
            "counts": Part(None, counts.copy),
            "emptied": Part(None, {"lost": list(self._emptied)}.copy),
            **self.counting.parts(),
            **self._unjudged_parts(),
        }

    def restore(self, saved: SavedParts) -> None:
        self.counting.restore(saved)
        self.progress.restore(saved["progress"].record)
        self._emptied = list(itertools.starmap(Lost, saved["emptied"].record["lost"]))
        if "cuts" in saved:  # format 1 has none
            self.cuts = {
                (stream, LogTruncation(*cut)) for stream, cut in saved["cuts"].record["cuts"]
            }
        self._closed_at = self.counting.watermark
        for stream, counts in self.counting.aggregates.ledger.counts.items():
            counts.update(saved["counts"].record.get(stream, {}))
        for watermark, (revision, record) in unnest("unjudged", saved).items():
            self._unjudged[int(watermark)] = Part(revision, dict(record).copy)

    def inherit(self, saved: SavedParts, shard: int, shards: int) -> None:
        """Take this shard's held events from a single process's state. One takes its summaries."""
        counting = self.counting
        self.progress.restore(saved["progress"].record)
        if shard == REPORTING_SHARD:
            counting.restore(saved)
        else:
            counting.join.restore(unnest("join", saved))
            counting.aggregates.stats.advance(counting.watermark)
            self._close_evidence()
        counting.join.held.keep_shard(shard, shards)
        self._closed_at = counting.watermark

    def _go_back_for_cuts(self, span: Span) -> None:
        key = span.stream, span.partition
        for cut in span.cuts:
            if (span.stream, cut) not in self.cuts:
                self.cuts.add((span.stream, cut))
                counted = self.progress.positions.get(key, UNREAD)
                if counted.offset > cut.offset and same_topic(counted, span.end):
                    self.progress.positions[key] = counted._replace(offset=cut.offset)

    def _settle(self, lost: Lost) -> bool:
        """As in one process, a gap reaches up to now only if no partition retains a record."""
        if lost.topic in self._with_records:
            return True
        heard = [at for p, at in self._caught_up_at.items() if p.topic == lost.topic]
        if not heard or NEVER in heard:
            return False
        self.counting.join.lose_history(lost.stream, lost.until)
        return True

    def _close_evidence(self) -> None:
        counting = self.counting
        if (watermark := counting.watermark) <= self._closed_at:
            return
        if counting.alert_inputs and (
            (steps := counting.alert_inputs.close(watermark)) or counting.retired
        ):
            about = {"opened_at": self._closed_at, "retired": list(counting.retired)}
            record = {**steps.packed().to_record(), **about}
            self._unjudged[watermark] = Part(new_revision(), record.copy)
        counting.retired.clear()
        self._closed_at = watermark

    def _unjudged_parts(self) -> Parts:
        return nest(
            "unjudged", {str(watermark): part for watermark, part in self._unjudged.items()}
        )
