"""What a service keeps in its checkpoints."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Protocol

from monitor.config import ModelConfig
from monitor.core.parts import Part, Parts, SavedParts, unnest
from monitor.core.times import NEVER
from monitor.engine import Counting, Reporting
from monitor.live.offsets import Progress, lowest_offsets
from monitor.state import Checkpoints, meaning, model_folder, model_of, require_compatible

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


def saved_models(
    saved: SavedParts, models: Iterable[ModelConfig], config_path: Path
) -> Mapping[str, SavedParts]:
    """The parts of each model that has any. Refuses a config that they no longer fit."""
    found = {}
    for model in models:
        if parts := unnest(model_folder(model.name), saved):
            require_compatible(model, parts["about"].record["meaning"], config_path)
            found[model.name] = parts
    return found


def dormant_parts(saved: SavedParts, models: Iterable[ModelConfig]) -> Parts:
    """The state of models that left the config. It is kept, in case that was a mistake."""
    names = {model.name for model in models}
    dormant = {name: part for name, part in saved.items() if model_of(name) not in names}
    for model in sorted({model for name in dormant if (model := model_of(name))}):
        log.warning("model %r is not in the config; its state stays until it is reset", model)
    return {name: Part(revision, dict(record).copy) for name, (revision, record) in dormant.items()}
