"""What `monitor run` would make of a config, found out without running it."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.times import NEVER
from monitor.engine import Engine, Reporting
from monitor.inspect.streams import SampledStream
from monitor.live.fleet import require_startable
from monitor.replay.inputs import without_time
from monitor.replay.player import Player
from monitor.replay.reference import learn_reference
from monitor.state import require_compatible
from monitor.state.describe import stored_meanings


def require_all_start(config: Config, models: Iterable[ModelConfig], from_files: bool) -> list[str]:
    """Raise one ConfigError with the cause of every model that `run` would set aside.

    It writes nothing, so it is safe beside a service. Returns notes on what it could not check.
    """
    causes, notes = [refusal.cause for refusal in config.origin.refused.values()], []
    live = bool(config.kafka or config.topics) and not from_files
    try:
        stored = stored_meanings(config) if live else []
    except MonitorError as error:
        stored, notes = [], [f"The settings were not compared with the stored state: {error}"]
    for model in models:
        try:
            if live and config.kafka:
                config.require_runnable(model)
            require_startable(config, model, from_files)
            for meaning in (meaning for name, meaning in stored if name == model.name):
                require_compatible(model, meaning, config.origin.path)
            if model.reference:
                learn_reference(config, model.for_live(), Reporting(model.for_live()).evaluator)
        except MonitorError as error:
            causes.append(str(error))
    if causes:
        raise ConfigError("; ".join(dict.fromkeys(causes)))
    return notes


def expected_series(streams: Sequence[SampledStream]) -> int:
    """About how many series the model exports once every window holds what these samples do."""
    batches = [(s.label, replace(batch, rejects=())) for s in streams for batch in s.batches]
    untimed = {label for label, batch in batches if (batch.events.times == NEVER).any()}
    model = streams[0].model
    engine = Engine(without_time(model, untimed).model_copy(update={"windows": []}))
    player = Player(engine, memory=sys.maxsize)
    player.add(batches)
    player.finish(complete=True)
    snapshot = engine.snapshot()
    windows = len({"all", *(window.label for window in model.windows)})
    samples = [*snapshot.samples, *snapshot.sliced]
    return sum(windows if sample.labels.get("window") == "all" else 1 for sample in samples)
