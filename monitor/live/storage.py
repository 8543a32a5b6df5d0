"""What a service keeps in its checkpoints."""

import logging
from collections.abc import Mapping
from typing import Protocol

from monitor.config import Config, ModelConfig
from monitor.core.parts import Part, Parts, SavedParts
from monitor.core.times import NEVER
from monitor.engine import Counting, Reporting
from monitor.live.offsets import Progress, lowest_offsets
from monitor.state import Checkpoints, meaning, require_compatible

log = logging.getLogger(__name__)


class HasReporting(Protocol):
    reporting: Reporting


def accept_requests(checkpoints: Checkpoints, models: Mapping[str, HasReporting]) -> None:
    """Carry out what `monitor accept` left in the store."""
    for name in checkpoints.requests():
        if name in models and (evaluator := models[name].reporting.evaluator):
            evaluator.accept()
            log.info("model %r: its current behaviour is the new normal", name)


def reading_parts(counting: Counting, progress: Progress) -> Parts:
    """How far a model has read, and an outline of its state for `monitor state` and `check`."""
    offsets: dict[str, dict[str, int]] = {}
    for partition, offset in sorted(lowest_offsets([progress.positions]).items()):
        offsets.setdefault(partition.topic, {})[str(partition.number)] = offset
    record = {
        "task": counting.model.task,
        "clock": counting.watermark if counting.watermark > NEVER else None,
        "waiting": dict(counting.ledger.waiting),
        "offsets": offsets,
        "meaning": meaning(counting.model),
    }
    return {"about": Part(None, record.copy), "progress": Part(None, progress.record)}


def require_fit(config: Config, model: ModelConfig, saved: SavedParts) -> None:
    """Raise ConfigError if the model's settings change the meaning of its stored parts."""
    require_compatible(model, saved["about"].record["meaning"], config.origin.path)
