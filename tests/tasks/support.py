"""One model's engine, fed with JSON events."""

import numpy as np

from monitor.config import parse_model
from monitor.core.parts import freeze
from monitor.decode import Decoder
from monitor.engine import Engine
from tests.decode.support import messages
from tests.live.support import Series
from tests.stats.support import START


class Model:
    def __init__(self, task, **settings):
        usual = {"name": "m", "task": task, "wait": "1h", "alerts": {"enabled": False}}
        self.config = parse_model(usual | settings)
        self.engine = Engine(self.config)

    def add(self, events, stream="predictions", time=START):
        """The reason for each rejected event, by its place."""
        times = np.broadcast_to(time, len(events)).tolist()
        streams = [(self.config, *own) for own in self.config.streams if own[0] == stream]
        [decoded] = Decoder(None, streams).decode(messages(events, times=times), None)
        rejects = self.engine.add(stream, decoded)
        return {int(row): reject.reason for reject in rejects for row in reject.rows}

    def resume_from(self, other):
        self.engine.restore(freeze(other.engine.parts()))
        return self

    def series(self, watermark=START):
        self.engine.advance(watermark)
        snapshot = self.engine.snapshot()
        return Series.of([*snapshot.samples, *snapshot.sliced])
