"""One model in one process: counting and reporting together."""

from monitor.config import ModelConfig
from monitor.core.events import Decoded, Rejects
from monitor.core.parts import Parts, SavedParts
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import FOREVER
from monitor.engine.counting import Counting
from monitor.engine.reporting import Reporting


class Engine:
    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        self.counting = Counting(model)
        self.reporting = Reporting(model)

    def add(self, stream: str, decoded: Decoded) -> list[Rejects]:
        return self.counting.add(stream, decoded)

    def advance(self, watermark: int) -> None:
        """Nothing older than `clock`, less the grace, is still to come."""
        self.counting.advance(watermark)
        self._judge(self.counting.watermark)

    def finish(self, complete: bool) -> None:
        """No more events will come. End the unlimited waits, or if `complete` all of them."""
        self.counting.join.finish(complete)
        self._judge(FOREVER)

    def snapshot(self, thorough: bool = True) -> ModelSnapshot:
        if thorough:
            self.counting.join.held.survey()
        return self.reporting.snapshot(self.counting.aggregates, self.counting.watermark, thorough)

    def parts(self) -> Parts:
        return {**self.counting.parts(), **self.reporting.parts()}

    def restore(self, saved: SavedParts) -> None:
        self.counting.restore(saved)
        self.reporting.restore(saved)

    def _judge(self, until: int) -> None:
        alert_inputs, evaluator = self.counting.alert_inputs, self.reporting.evaluator
        if alert_inputs and evaluator:
            evaluator.update(alert_inputs.close(until), self.counting.watermark)
            for column, name in self.counting.retired:
                evaluator.retire(column, name)
        self.counting.retired.clear()
