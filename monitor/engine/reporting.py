"""The half of the engine that sees only aggregates. A cluster has one, for all shards."""

from collections.abc import Iterable, Iterator, Sequence

from monitor.alerts import AlertEvaluator, Steps
from monitor.alerts.judged import DroppedEvents, judged_sample
from monitor.config import ModelConfig
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.core.times import FOREVER, NEVER, SECOND
from monitor.engine.aggregates import Aggregates
from monitor.metrics import compare, evaluate, evaluate_slices, views
from monitor.metrics.custom import CustomMetrics


class Reporting:
    """Turns aggregates into gauges, and alert inputs into alerts."""

    def __init__(self, model: ModelConfig) -> None:
        self.evaluator = AlertEvaluator(model) if model.alerts.enabled else None
        self._model = model
        self._dropped = DroppedEvents()
        self.custom = CustomMetrics(model)
        self._custom_samples: list[Sample] = []
        self._compared: list[Sample] = []
        self._sliced: Sequence[Sample] = ()

    def evaluate_alerts(
        self, steps: Iterable[Steps], watermark: int, retired: Iterable[tuple[str, str]]
    ) -> None:
        """Take what `Counting.take_alert_inputs` handed over, oldest first."""
        if self.evaluator:
            for some in steps:
                self.evaluator.update(some, watermark)
            for column, name in retired:
                self.evaluator.retire(column, name)

    def snapshot(
        self, aggregates: Aggregates, watermark: int, thorough: bool = True
    ) -> ModelSnapshot:
        """Unless `thorough`, slices, comparisons and users' own metrics stay as they were."""
        model = self._model
        if thorough:
            sliced = evaluate_slices(model, aggregates.stats, watermark)
            sliced = [*sliced, *(self.evaluator.slice_samples(sliced) if self.evaluator else ())]
            if sliced != self._sliced:  # the exporter renders them again only when they are new
                self._sliced = sliced
            self._compared, standings = compare(aggregates.stats)
            if self.evaluator:
                self.evaluator.judge_versions(standings)
            self._custom_samples = self.custom.evaluate(aggregates.newest)
        measured = [
            *evaluate(model, aggregates.stats, watermark),
            *self._compared,
            *self._custom_samples,
        ]
        blind = self.evaluator.why_not_judged() if self.evaluator else "alerts_off"
        samples = [
            *measured,
            *(self.evaluator.samples(measured) if self.evaluator else ()),
            judged_sample(model.name, self._dropped.explain(blind, aggregates.ledger.counts)),
            *self._settings(watermark),
            *aggregates.ledger.samples(model.name, watermark),
        ]
        plots = views(model, aggregates.stats, watermark)
        rejects = tuple(aggregates.rejects)
        incidents = self.evaluator.incidents if self.evaluator else ()
        contents = samples, self._sliced, plots, rejects, incidents
        settings = model.limits.series, tuple(model.shadow)
        return ModelSnapshot(model.name, model.task, watermark, *contents, *settings)

    def parts(self) -> Parts:
        return nest("alerts", self.evaluator.parts()) if self.evaluator else {}

    def restore(self, saved: SavedParts) -> None:
        if self.evaluator and (evaluator := unnest("alerts", saved)):
            self.evaluator.restore(evaluator)

    def _settings(self, watermark: int) -> Iterator[Sample]:
        model, labels = self._model, {"model": self._model.name}
        yield Sample("monitor_model_info", labels | {"task": model.task} | model.labels, 1)
        if watermark > NEVER:
            yield Sample("monitor_clock_timestamp_seconds", labels, watermark / SECOND)
        for stream in model.answer_streams:
            if (wait := model.wait_for(stream)) < FOREVER:
                yield Sample("monitor_wait_seconds", labels | {"stream": stream}, wait / SECOND)
