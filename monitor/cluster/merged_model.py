"""One model's numbers for the whole stream, from the summaries of every shard."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from monitor.alerts import Steps, merge_steps, step_length
from monitor.cluster.layout import fingerprint
from monitor.cluster.model_share import ALERT_INPUTS
from monitor.cluster.stats_merger import StatsMerger
from monitor.config import ModelConfig
from monitor.core.parts import Part, Parts, Record, SavedParts, unnest
from monitor.core.snapshot import ModelSnapshot, RejectNote, Sample
from monitor.core.times import NEVER
from monitor.engine import Aggregates, Reporting
from monitor.live.combined_health import is_counter
from monitor.stats.newest import NewestPairs


class MergedModel:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint = fingerprint(model)
        self.model = model.for_live()
        self.reporting = Reporting(self.model)
        self.reporting.custom.isolate()
        self.evaluated_until = NEVER  # alerts have been evaluated up to this watermark
        self.merged_at = NEVER  # wall clock
        self.caught_up = False
        self._aggregates = Aggregates(self.model)
        self._watermark = NEVER
        self._stats = StatsMerger(self.model)
        self._counters: dict[tuple[str, ...], float] = {}

    def merge(self, shards: Sequence[SavedParts]) -> None:
        """Takes every shard's summary of this model."""
        statuses = [shard["status"].record for shard in shards]
        self._watermark = min(status["clock"] for status in statuses)
        self.caught_up = all(status["caught_up"] for status in statuses)
        aggregates = Aggregates(self.model)
        for shard, status in zip(shards, statuses, strict=True):
            aggregates.ledger.absorb(shard["ledger"].record)
            aggregates.rejects.extend(RejectNote(*note) for note in status["rejects"])
            newest = NewestPairs(self.model)
            newest.restore(unnest("newest", shard))
            aggregates.newest.merge(newest)
        aggregates.stats = self._stats.merge([unnest("stats", shard) for shard in shards])
        # A shard at its limit pools the names it has no room for, so their counts are partial.
        for status in statuses:
            for column, names in status["full_names"].items():
                aggregates.stats.pool(column, set(names))
        self._aggregates = aggregates

    def evaluate_alerts(self, shards: Sequence[SavedParts]) -> None:
        """Evaluate the alerts as far as every shard has closed its steps."""
        offers = [unnest(ALERT_INPUTS, shard) for shard in shards]
        watermark = min(offer["closed"].record["clock"] for offer in offers)
        if watermark <= self.evaluated_until:
            return
        closed = [
            (int(closed_at), part.record)
            for offer in offers
            for closed_at, part in unnest("unjudged", offer).items()
            if int(closed_at) > self.evaluated_until
        ]
        unseen = merge_steps([self._unseen(record, watermark) for _, record in closed])
        retired = [name for at, record in closed if at <= watermark for name in record["retired"]]
        # The empty steps at the end move the evaluator's windows even when nothing is new.
        steps = itertools.chain(unseen, [Steps(step_length(self.model))])
        self.reporting.evaluate_alerts(steps, watermark, retired)
        self.evaluated_until = watermark

    def snapshot(self, thorough: bool = True) -> ModelSnapshot:
        snapshot = self.reporting.snapshot(self._aggregates, self._watermark, thorough)
        return replace(snapshot, samples=[self._rising(sample) for sample in snapshot.samples])

    def parts(self) -> Parts:
        return {"about": Part(None, {"clock": self.evaluated_until}.copy), **self.reporting.parts()}

    def restore(self, saved: SavedParts) -> None:
        """From a reporter's parts, or from a single process's."""
        self.reporting.restore(saved)
        if (watermark := saved["about"].record["clock"]) is not None:
            self.evaluated_until = watermark

    def _unseen(self, record: Record, watermark: int) -> Steps:
        """Of the steps that a shard closed together, those to evaluate now."""
        opened_at = record["opened_at"]
        if opened_at >= watermark:
            return Steps(record["length"])
        ended, _ = Steps.from_record(record, unpack=False).split(watermark)
        # Read for the first time, its early steps are late changes. Otherwise they were evaluated
        # before, or are offered again by a shard that resumed from a checkpoint.
        return ended if self.evaluated_until <= opened_at else ended.split(self.evaluated_until)[1]

    def _rising(self, sample: Sample) -> Sample:
        """Prometheus would read a counter that falls, while a shard catches up, as a restart."""
        if not is_counter(sample):
            return sample
        series = (sample.name, *sample.labels.values())
        value = self._counters[series] = max(sample.value, self._counters.get(series, 0))
        return sample._replace(value=value)
