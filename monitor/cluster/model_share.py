"""One model's share of one shard: the same counting as in one process."""

import itertools
from collections.abc import Mapping, Sequence

from monitor.cluster.layout import REPORTING_SHARD, fingerprint
from monitor.cluster.offset_ranges import (
    UNREAD,
    DeletedRecords,
    LogTruncation,
    OffsetRange,
    same_topic,
)
from monitor.cluster.refetched_letters import Refused
from monitor.cluster.shuffle_batch import ShuffleBatch, gather
from monitor.config import ModelConfig
from monitor.core.messages import Partition
from monitor.core.parts import Part, Parts, Record, SavedParts, nest, new_revision, unnest
from monitor.core.reject_log import RejectLog
from monitor.core.times import NEVER, SECOND, wall_clock
from monitor.engine import Counting
from monitor.live import storage
from monitor.live.holdback import Holdback
from monitor.live.offsets import Positions, Progress
from monitor.live.watermark import Watermark
from monitor.sources.protocol import Position

ALERT_INPUTS = "evidence"

_GONE_AFTER = 10 * SECOND


class ModelShare:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint = fingerprint(model)
        self.counting = Counting(model.for_live())
        self.progress = Progress(model)
        self.watermark = Watermark(model)
        self.caught_up = False
        self._holdback = Holdback()
        self._listed_at: dict[Partition, int] = {}
        self._emptied: list[DeletedRecords] = []  # gaps in empty partitions, until they are settled
        self._arrived: dict[str, list[ShuffleBatch]] = {}
        # Alert inputs by the watermark that closed them, kept until the reporter has stored them.
        self._unevaluated: dict[int, Part] = {}
        self._closed_at = NEVER
        self.truncations: set[tuple[str, LogTruncation]] = set()  # already handled, by stream

    def expect(self, partition_counts: Mapping[str, int], now: int) -> None:
        """A partition that no reader has reported on yet holds the watermark back."""
        for topic in self.watermark.topics & partition_counts.keys():
            for number in range(partition_counts[topic]):
                self.watermark.caught_up_at.setdefault(Partition(topic, number), NEVER)
                self._listed_at[Partition(topic, number)] = now
        # A topic that is created again may have fewer partitions.
        for partition, listed_at in list(self._listed_at.items()):
            if partition.topic in partition_counts and now - listed_at > _GONE_AFTER:
                del self._listed_at[partition], self.watermark.caught_up_at[partition]

    def receive(self, news: Record, batches: Sequence[tuple[str, ShuffleBatch]]) -> Positions:
        """Take the events that are new. Returns where to read from, if earlier ones are missing."""
        positions = self.progress.positions
        wanted: Positions = {}
        first_new: dict[tuple[str, str], dict[int, int]] = {}
        for covered in map(OffsetRange.from_json, news["ranges"]):
            key, (topic, number) = (covered.stream, covered.partition), covered.partition
            self._go_back_for_truncations(covered)
            counted = positions.get(key, UNREAD)
            if (first := covered.first_new(counted)) is None:
                wanted[key] = counted
                continue
            first_new.setdefault((covered.stream, topic), {})[number] = first
            if covered.end.offset >= first:
                positions[key] = covered.end
            if covered.end.offset > counted.offset:  # its reader has measured any gap
                self.progress.gaps.discard(key)
        for stream, batch in batches:
            new = batch.since(first_new.get((stream, batch.topic), {}))
            self._arrived.setdefault(stream, []).append(new)
        self.watermark.with_records.update(news["with_records"])
        for lost in itertools.starmap(DeletedRecords, news["lost"]):
            self.progress.gaps.discard((lost.stream, Partition(lost.topic, lost.number)))
            first = first_new.get((lost.stream, lost.topic), {}).get(lost.number)
            if first is None or first > lost.last_offset:
                continue
            if lost.retains_records:
                self.counting.lose_history(lost.stream, lost.until)
            else:
                self._emptied.append(lost)
        gapped = {partition for _, partition in wanted}
        for topic, number, time, caught_up_at in news["times"]:
            if (partition := Partition(topic, number)) not in gapped and time > NEVER:
                if time != self.watermark.time_of(partition):  # a repeat is no sign of progress
                    self.watermark.observe({partition: time}, wall_clock())
                known = self.watermark.caught_up_at
                known[partition] = max(caught_up_at, known.get(partition, NEVER))
        return wanted

    def count(
        self, rejects: RejectLog, now: int, at_once: bool = True, engines: int = 1
    ) -> list[Refused]:
        """Count what was received, then move the watermark. A backlog waits for `at_once`.

        Returns the join's rejects. The reader has already made dead letters of the decoder's.
        """
        time, caught_up = self.watermark.read(now)
        if not (at_once or caught_up):
            self.caught_up = False
            return []
        name, by_join = self.counting.model.name, []
        for stream, batches in self._arrived.items():
            for batch in gather(batches):
                decoded = batch.decoded()
                self._holdback.see(self.counting, stream, decoded.events)
                refused = self.counting.add(stream, decoded)
                rejects.write(name, stream, refused, decoded.position)
                by_join += [
                    Refused(name, stream, batch.topic, reason, detail, batch.places(rows))
                    for reason, detail, rows in refused[len(decoded.rejects) :]
                ]
        self._arrived.clear()
        self._emptied = [lost for lost in self._emptied if not self._settle(lost)]
        self.caught_up = self._holdback.advance(self.counting, (time, caught_up), now, engines)
        return by_join

    def alert_inputs(self) -> Parts:
        """The part of the summary that alerts are evaluated on."""
        self._close_alert_inputs()
        closed = Part(None, {"clock": self.counting.watermark}.copy)
        return {"closed": closed, **self._unevaluated_parts()}

    def summary(self) -> Parts:
        counting, aggregates = self.counting, self.counting.aggregates
        alert_inputs = nest(ALERT_INPUTS, self.alert_inputs())
        status = {
            "fingerprint": self.fingerprint,
            "clock": counting.watermark,
            "caught_up": self.caught_up,
            "rejects": list(aggregates.rejects),
            "full_names": counting.survey(),
        }
        own = {"status": Part(None, status.copy), "ledger": Part(None, aggregates.ledger.record)}
        return {**own, **aggregates.parts(), **alert_inputs}

    def forget_evaluated(self, until: int) -> None:
        self._unevaluated = {at: part for at, part in self._unevaluated.items() if at > until}

    def parts(self) -> Parts:
        self._close_alert_inputs()
        # Counters are state here: they count for the whole stream, whoever owns the shard.
        counts = self.counting.ledger.record()["counts"]
        return {
            **storage.reading_parts(self.counting, self.progress),
            "cuts": Part(None, {"cuts": list(self.truncations)}.copy),
            "counts": Part(None, counts.copy),
            "emptied": Part(None, {"lost": list(self._emptied)}.copy),
            **self.counting.parts(),
            **self._unevaluated_parts(),
        }

    def restore(self, saved: SavedParts) -> None:
        self.counting.restore(saved)
        self.progress.restore(saved["progress"].record)
        self._emptied = list(itertools.starmap(DeletedRecords, saved["emptied"].record["lost"]))
        handled = saved["cuts"].record["cuts"]
        self.truncations = {(stream, LogTruncation(*fields)) for stream, fields in handled}
        self._closed_at = self.counting.watermark
        for stream, counts in self.counting.ledger.counts.items():
            counts.update(saved["counts"].record.get(stream, {}))
        for watermark, (revision, record) in unnest("unjudged", saved).items():
            self._unevaluated[int(watermark)] = Part(revision, dict(record).copy)

    def inherit(self, saved: SavedParts, shard: int, shards: int) -> None:
        """Take this shard's held events from a single process's state. Shard 0 gets the rest."""
        self.progress.restore(saved["progress"].record)
        self.counting.inherit(saved, shard, shards, aggregates=shard == REPORTING_SHARD)
        self._closed_at = self.counting.watermark

    def _go_back_for_truncations(self, covered: OffsetRange) -> None:
        key = covered.stream, covered.partition
        for truncation in covered.truncations:
            if (covered.stream, truncation) not in self.truncations:
                self.truncations.add((covered.stream, truncation))
                counted = self.progress.positions.get(key, UNREAD)
                if counted.offset > truncation.offset and same_topic(counted, covered.end):
                    self.progress.positions[key] = Position(truncation.offset, counted.topic_id)

    def _settle(self, lost: DeletedRecords) -> bool:
        """Whether an emptied partition's gap could be settled."""
        until = self.watermark.emptied_until(lost.topic)
        if until is not None and until > NEVER:
            self.counting.lose_history(lost.stream, lost.until)
        return until is not None

    def _close_alert_inputs(self) -> None:
        if (watermark := self.counting.watermark) <= self._closed_at:
            return
        steps, retired = self.counting.take_alert_inputs(watermark)
        if steps is not None and (steps or retired):
            about = {"opened_at": self._closed_at, "retired": retired}
            record = {**steps.packed().to_record(), **about}
            self._unevaluated[watermark] = Part(new_revision(), record.copy)
        self._closed_at = watermark

    def _unevaluated_parts(self) -> Parts:
        return {f"unjudged/{at}": part for at, part in self._unevaluated.items()}
