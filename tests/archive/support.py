"""One model with real checkpoints and a real archive, fed by hand."""

import contextlib
import json

import polars as pl

from monitor.config import parse_config
from monitor.core.parts import Part, nest, unnest
from monitor.decode import Decoder
from monitor.engine import Engine
from monitor.live.checkpoint_loop import CheckpointLoop
from monitor.state import Checkpoints
from tests.decode.support import messages

DAY = 86400
MONDAY = 1_700_438_400  # 2023-11-20


def configured(folder, model, **settings):
    places = {"state": str(folder / "state"), "archive": str(folder / "archive")}
    checkpoint = {"every": "1ms", **settings.pop("checkpoint", {})}
    given = {"models": [{"name": "m", **model}], "checkpoint": checkpoint, **places, **settings}
    (folder / "monitor.yaml").write_text(json.dumps(given))
    return parse_config(given)


def archived(folder, stream="predictions"):
    files = sorted((folder / "archive/m" / stream).glob("*/*.parquet"))
    return pl.read_parquet(files) if files else pl.DataFrame({"id": []})


class Owner(contextlib.ExitStack):
    """Closing it without `finish` is a crash. `position` is stored with the rest."""

    number = 0

    def __init__(self, config):
        super().__init__()
        self.config, self.model = config, config.models[0]
        self.checkpoints = self.enter_context(Checkpoints.open(config))
        self.engine, self.position = Engine(self.model), 0
        if saved := self.checkpoints.load():
            self.engine.restore(unnest("m", saved))
            self.position = saved["position"].record["at"]
        self.loop = CheckpointLoop(config, contextlib.nullcontext)
        self.callback(self.loop.close)

    def add(self, stream, rows):
        settings = dict(self.model.streams)[stream]
        decoder = Decoder(self.config, [(self.model, stream, settings)], originals=True)
        self.engine.add(stream, decoder.decode(messages(rows), None)[0])

    def step(self):
        self.loop.step([self])

    def finish(self):
        self.loop.finish([self])

    def health(self, name):
        return {s.name: s.value for s in self.loop.health()}[f"monitor_archive_{name}"]

    def countings(self):
        return [self.engine]

    def parts(self):
        return {
            "position": Part(None, {"at": self.position}.copy),
            **nest("m", self.engine.parts()),
        }

    def saved(self):
        pass
