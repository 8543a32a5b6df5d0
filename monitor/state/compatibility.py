"""Refuses a change of settings that would give a model's stored state another meaning."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monitor.config import ModelConfig, StreamConfig
from monitor.config.base import as_list
from monitor.core.errors import ConfigError

_IDS = "each id of"


def meaning(model: ModelConfig) -> dict[str, Any]:
    """The settings that stored events and counts depend on, as JSON.

    Any other setting only decides what happens to events from now on.
    """
    settings: dict[str, Any] = {
        "task": model.task,
        "score_type": model.score_type,
        "sample": model.sample,
        "repeats": model.repeats,
        "default_label": model.default_value(),
        **model.spec.meaning(),
    }
    if not model.unlabelled:  # labels may be wired up later, and then meet the held predictions
        settings["whether there is feedback"] = bool(model.feedback)
    # Ids are stored as hashes, so events read under another mapping would never meet them.
    for label, stream in model.streams:
        streams = settings.setdefault(f"{_IDS} {label} in topic {stream.topic}", [])
        where = json.dumps(stream.where, sort_keys=True)
        streams.append({"where": where, "id": _id_paths(model, label, stream)})
    return settings


def require_compatible(model: ModelConfig, stored: Mapping[str, Any], config_path: Path) -> None:
    """Raise ConfigError if a setting changed. One that is only new or only old is fine."""
    changes = []
    for setting, now in meaning(model).items():
        before = stored.get(setting, now)
        if _ids_moved(before, now) if setting.startswith(_IDS) else before != now:
            changes.append(f"{setting} was {json.dumps(before)} and is now {json.dumps(now)}")
    if changes:
        reset = shlex.join(["monitor", "state", "-c", str(config_path), "--reset", model.name])
        raise ConfigError(
            f"the stored state of model {model.name!r} does not fit its settings: "
            f"{'; '.join(changes)}. Change that back, or drop this model's state with: {reset}"
        )


def _ids_moved(before: Sequence[Mapping[str, Any]], now: Sequence[Mapping[str, Any]]) -> bool:
    """Whether an id path changed. Adding or removing a stream, or a new `where`, does not count."""
    before = [next((new for new in now if _extends(new, old)), old) for old in before]
    gone, come = [s for s in before if s not in now], [s for s in now if s not in before]
    old, new = ({tuple(stream["id"]) for stream in streams} for streams in (before, now))
    return bool(old - new and new - old) or any(
        one["where"] == other["where"] for one in gone for other in come
    )


def _extends(new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
    """Going from `a` to `a | b` leaves every id that was read before as it is."""
    kept = [f"{n} | ".startswith(f"{o} | ") for n, o in zip(new["id"], old["id"], strict=False)]
    return new["where"] == old["where"] and len(new["id"]) == len(old["id"]) and all(kept)


def _id_paths(model: ModelConfig, label: str, stream: StreamConfig) -> list[object]:
    from monitor.decode.mapping import preset_of  # slow to load, for commands that read no event

    fields = {**preset_of(stream, model.task, label)["fields"], **stream.fields}
    paths = as_list(fields.get("id", "id"))
    return [f"{stream.root}: {path}" if stream.root else path for path in paths]
