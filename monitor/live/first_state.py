"""`monitor replay --save-state`: a model's first state, made from files."""

import functools
import logging
import shlex

from monitor.config import Config, ModelConfig
from monitor.core.errors import MonitorError
from monitor.core.parts import Parts, nest
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import format_instant
from monitor.live import storage
from monitor.live.live_model import LiveModel
from monitor.live.offsets import Progress
from monitor.live.roster import Roster
from monitor.replay import Files
from monitor.replay.head_start import head_start
from monitor.state import Checkpoints, model_folder
from monitor.state.upkeep import require_unused

log = logging.getLogger(__name__)


def save_state(config: Config, model: ModelConfig, files: Files) -> ModelSnapshot:
    """Store the model beside the others, and return its numbers. It has read no topic yet."""
    config.require_runnable(model)
    alone = config.model_copy(update={"cluster": None})  # a new cluster shares such state out
    require_unused(alone)
    with Checkpoints.open(alone) as checkpoints:
        stored = Roster(functools.partial(LiveModel, config), checkpoints.load())
        if model.name in stored.dormant:
            reset = ["monitor", "state", "-c", str(config.origin.path), "--reset", model.name]
            raise MonitorError(
                f"model {model.name!r} has state in {config.state} already; "
                f"to replace it, first run: {shlex.join(reset)}"
            )
        engine, snapshot = head_start(config, model, files)
        own: Parts = {**storage.reading_parts(engine, Progress(model)), **engine.parts()}
        checkpoints.begin({**stored.parts(), **nest(model_folder(model.name), own)})
        checkpoints.poll(wait=True)
        checkpoints.require_saved()
    log.info(
        "model %r is saved in %s; `monitor run` carries on from %s UTC",
        *(model.name, config.state, format_instant(engine.watermark)),
    )
    return snapshot
