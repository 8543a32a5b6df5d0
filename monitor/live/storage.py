"""What a service keeps in its checkpoints, and when held events move to disk."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from monitor.config import ModelConfig
from monitor.core.parts import Part, Parts, SavedParts, unnest
from monitor.core.times import NEVER
from monitor.engine import Counting
from monitor.live.progress import Progress
from monitor.state import meaning, model_folder, require_compatible
from monitor.state.names import model_of

log = logging.getLogger(__name__)


def about(model: ModelConfig, counting: Counting, progress: Progress) -> Part:
    """A model's state in brief, for people and for the check on a changed config."""
    offsets: dict[str, dict[str, int]] = {}
    for partition, offset in sorted(progress.offsets().items()):
        offsets.setdefault(partition.topic, {})[str(partition.number)] = offset
    record = {
        "task": model.task,
        "clock": counting.clock if counting.clock > NEVER else None,
        "waiting": dict(counting.tally.ledger.waiting),
        "offsets": offsets,
        "meaning": meaning(model),
    }
    return Part(None, record.copy)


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
    """The state of models that left the config. It is kept, in case that was a slip."""
    names = {model.name for model in models}
    dormant = {name: part for name, part in saved.items() if model_of(name) not in names}
    for model in sorted({model for name in dormant if (model := model_of(name))}):
        log.warning("model %r is not in the config; its state stays until it is reset", model)
    return {name: Part(revision, dict(record).copy) for name, (revision, record) in dormant.items()}
