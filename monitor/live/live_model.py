"""One model in a single process: its engine, and how far it has read."""

from monitor.config import Config, ModelConfig
from monitor.core.parts import Parts, SavedParts
from monitor.engine import Engine
from monitor.live import storage
from monitor.live.holdback import Holdback
from monitor.live.last_stretch import LastStretch
from monitor.live.offsets import Progress
from monitor.live.watermark import Watermark
from monitor.replay.reference import learn_reference


class LiveModel:
    def __init__(self, config: Config, model: ModelConfig, saved: SavedParts) -> None:
        """Raises MonitorError if the settings do not fit `saved`, or the reference is unusable."""
        self.engine = Engine(model.for_live())
        self.engine.reporting.custom.isolate()
        self.progress = Progress(model)
        self.holdback = Holdback()
        self.last_stretch = LastStretch()
        self.watermark = Watermark(model)
        if saved:
            storage.require_fit(config, model, saved)
            self.engine.restore(saved)
            self.progress.restore(saved["progress"].record)
        learn_reference(config, self.engine.model, self.engine.reporting.evaluator)

    def parts(self) -> Parts:
        return {**storage.reading_parts(self.engine, self.progress), **self.engine.parts()}
