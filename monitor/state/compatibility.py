"""Which changes to a model's settings its stored state can outlive."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.config import ModelConfig
from monitor.config.model import USUAL_CLASSES
from monitor.core.errors import ConfigError


def meaning(model: ModelConfig) -> dict[str, Any]:
    """The settings under which stored events and counts were made and must be read, as JSON.

    Any other setting only decides what happens to events from now on.
    """
    settings: dict[str, Any] = {
        "task": model.task,
        "score_type": model.score_type,
        "sample": model.sample,
        "repeats": model.repeats,
        "default_label": model.default_value(),
        "whether there is feedback": bool(model.feedback),
    }
    if model.task == "binary":
        usual = not model.classes or [name.lower() for name in model.classes] in USUAL_CLASSES
        settings["classes"] = None if usual else model.classes
    if model.task == "regression":
        settings["whether the label is $elapsed"] = model.measures_elapsed
    # Ids are stored as hashes, so events read under another mapping would never meet them.
    for label, stream in model.streams:
        where = f" where {json.dumps(stream.where, sort_keys=True)}" if stream.where else ""
        paths = stream.fields.get("id", "id")
        settings[f"the id of {label} in topic {stream.topic}{where}"] = (
            [paths] if isinstance(paths, str) else paths
        )
    return settings


def require_compatible(model: ModelConfig, stored: Mapping[str, Any], config_path: Path) -> None:
    """A setting that only one side has, such as the id of an added stream, is no conflict."""
    changes = [
        f"{setting} was {json.dumps(stored[setting])} and is now {json.dumps(value)}"
        for setting, value in meaning(model).items()
        if stored.get(setting, value) != value
    ]
    if changes:
        reset = shlex.join(["monitor", "state", "-c", str(config_path), "--reset", model.name])
        raise ConfigError(
            f"the stored state of model {model.name!r} does not fit its settings: "
            f"{'; '.join(changes)}. Change that back, or drop this model's state with: {reset}"
        )
