"""One model in one process: counting and reporting together."""

from monitor.config import ModelConfig
from monitor.core.parts import Parts, SavedParts
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import FOREVER
from monitor.engine.counting import Counting
from monitor.engine.reporting import Reporting


class Engine(Counting):
    """Call `add` and `advance` as events come, and `snapshot` for the numbers."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self.reporting = Reporting(model)

    def advance(self, watermark: int, keep: int | None = None) -> None:
        """Move the watermark, and evaluate the alerts up to it."""
        super().advance(watermark, keep)
        self._hand("alerts", self._evaluate_alerts, self.watermark, self.watermark)

    def finish(self, complete: bool) -> None:
        super().finish(complete)
        self._hand("alerts", self._evaluate_alerts, FOREVER, self.watermark)

    def snapshot(self, thorough: bool = True) -> ModelSnapshot:
        """The numbers as of the watermark. See `Reporting.snapshot` for `thorough`."""
        if thorough:
            self.survey()
        return self.reporting.snapshot(self.aggregates, self.watermark, thorough)

    def parts(self) -> Parts:
        return {**super().parts(), **self.reporting.parts()}

    def restore(self, saved: SavedParts) -> None:
        super().restore(saved)
        self.reporting.restore(saved)

    def _evaluate_alerts(self, until: int, watermark: int) -> None:
        steps, retired = self.take_alert_inputs(until)
        self.reporting.evaluate_alerts([] if steps is None else [steps], watermark, retired)
