"""One model's numbers for the whole stream, from the summaries of every shard."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.alerts import Steps, merge_steps
from monitor.alerts.steps import step_length
from monitor.cluster.layout import fingerprint
from monitor.cluster.merger import StatsMerger
from monitor.config import ModelConfig
from monitor.core.parts import Part, Parts, SavedParts, unnest
from monitor.core.snapshot import ModelSnapshot, RejectNote, Sample
from monitor.core.times import NEVER
from monitor.engine import Reporting, Tally
from monitor.stats.newest import NewestPairs


class Merged:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint = fingerprint(model)
        self.model = model.for_live()
        self.reporting = Reporting(self.model)
        self.judged = NEVER  # the judge has had all evidence up to this clock
        self.caught_up = False
        self._tally = Tally(self.model)
        self._clock = NEVER
        self._stats = StatsMerger(self.model)
        self._counters: dict[tuple[str, ...], float] = {}

    def merge(self, shards: Sequence[SavedParts]) -> None:
        """Takes every shard's summary of this model."""
        statuses = [shard["status"].record for shard in shards]
        self._clock = min(status["clock"] for status in statuses)
        self.caught_up = all(status["caught_up"] for status in statuses)
        tally = Tally(self.model)
        for shard, status in zip(shards, statuses, strict=True):
            tally.ledger.absorb(shard["ledger"].record)
            tally.rejects.extend(RejectNote(*note) for note in status["rejects"])
            newest = NewestPairs(self.model)
            newest.restore(unnest("newest", shard))
            tally.newest.merge(newest)
        tally.stats = self._stats.merge([unnest("stats", shard) for shard in shards])
        # A shard at its limit pools the names it has no room for, so their counts are partial.
        for status in statuses:
            for column, names in status["full_names"].items():
                tally.stats.pool(column, set(names))
        self._tally = tally
        self._judge(shards)

    def snapshot(self, thorough: bool = True) -> ModelSnapshot:
        snapshot = self.reporting.snapshot(self._tally, self._clock, thorough)
        return replace(snapshot, samples=[self._rising(sample) for sample in snapshot.samples])

    def parts(self) -> Parts:
        return {"about": Part(None, {"clock": self.judged}.copy), **self.reporting.parts()}

    def restore(self, saved: SavedParts) -> None:
        """From a reporter's parts, or from a single process's."""
        self.reporting.restore(saved)
        if (clock := saved["about"].record["clock"]) is not None:
            self.judged = clock

    def _judge(self, shards: Sequence[SavedParts]) -> None:
        """A shard that resumed from a checkpoint offers some steps again, so those are cut off."""
        if self._clock <= self.judged:
            return
        if judge := self.reporting.judge:
            steps, retired = [Steps(step_length(self.model))], []
            for shard in shards:
                for closed_at, (_, record) in unnest("unjudged", shard).items():
                    if int(closed_at) <= self.judged:
                        continue
                    unseen = Steps.from_record(record).split(self.judged)[1]
                    steps.append(unseen.split(self._clock)[0])
                    if int(closed_at) <= self._clock:
                        retired += record["retired"]
            judge.update(merge_steps(steps), self._clock)
            for column, name in retired:
                judge.retire(column, name)
        self.judged = self._clock

    def _rising(self, sample: Sample) -> Sample:
        """Prometheus would read a counter that falls, while a shard catches up, as a restart."""
        if not sample.name.endswith("_total"):
            return sample
        series = (sample.name, *sample.labels.values())
        value = self._counters[series] = max(sample.value, self._counters.get(series, 0))
        return sample._replace(value=value)
