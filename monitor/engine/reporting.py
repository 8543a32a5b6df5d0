"""The half of the engine that sees only summaries. A cluster has one, for all shards."""

from collections.abc import Iterator, Sequence

from monitor.alerts import Judge
from monitor.config import ModelConfig
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.core.times import FOREVER, NEVER, SECOND
from monitor.engine.tally import Tally
from monitor.metrics import evaluate, evaluate_slices, views
from monitor.metrics.custom import CustomMetrics


class Reporting:
    def __init__(self, model: ModelConfig) -> None:
        self.judge = Judge(model) if model.alerts.enabled else None
        self._model = model
        self._custom = CustomMetrics(model)
        self._custom_samples: list[Sample] = []
        self._sliced: Sequence[Sample] = ()

    def snapshot(self, tally: Tally, clock: int, thorough: bool = True) -> ModelSnapshot:
        """Unless `thorough`, slices and users' own metrics are those of the last one that was."""
        model = self._model
        if thorough:
            sliced = evaluate_slices(model, tally.stats, clock)
            sliced = [*sliced, *(self.judge.slice_samples(sliced) if self.judge else ())]
            if sliced != self._sliced:  # the exporter renders them again only when they are new
                self._sliced = sliced
            self._custom_samples = self._custom.evaluate(tally.newest)
        measured = evaluate(model, tally.stats, clock)
        samples = [
            *measured,
            *self._custom_samples,
            *(self.judge.samples(measured) if self.judge else ()),
            *self._settings(clock),
            *tally.ledger.samples(model.name, clock),
        ]
        plots = views(model, tally.stats, clock)
        rejects = tuple(tally.rejects)
        return ModelSnapshot(model.name, model.task, clock, samples, self._sliced, plots, rejects)

    def parts(self) -> Parts:
        return nest("judge", self.judge.parts()) if self.judge else {}

    def restore(self, saved: SavedParts) -> None:
        if self.judge and (judge := unnest("judge", saved)):
            self.judge.restore(judge)

    def _settings(self, clock: int) -> Iterator[Sample]:
        model, labels = self._model, {"model": self._model.name}
        yield Sample("monitor_model_info", labels | {"task": model.task}, 1)
        if clock > NEVER:
            yield Sample("monitor_clock_timestamp_seconds", labels, clock / SECOND)
        for stream in model.answer_streams:
            if (wait := model.wait_for(stream)) < FOREVER:
                yield Sample("monitor_wait_seconds", labels | {"stream": stream}, wait / SECOND)
