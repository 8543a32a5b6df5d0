"""Stored state in words, as YAML that both people and scripts can read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import yaml
from pydantic import ByteSize

from monitor.config import Config
from monitor.core.parts import Record
from monitor.core.records import decode_record
from monitor.core.times import format_instant
from monitor.state.history import History
from monitor.state.manifest import Damaged, Location, Manifest, newest_sound
from monitor.state.names import model_folder, model_of
from monitor.state.reading import check
from monitor.state.requests import read_requests
from monitor.state.store import Store, every_store, explained

_ATTEMPTS = 3


class _StoredModel(NamedTuple):
    about: Record | Damaged
    parts: int
    size: int
    sealed_size: int


class _Contents(NamedTuple):
    checkpoints: list[Manifest | Damaged]  # newest first
    models: Mapping[str, _StoredModel]  # in the newest that can be read
    requests: list[str]


def describe(config: Config) -> str:
    documents = []
    for store in every_store(config):
        found = _contents(store)
        if found.checkpoints:
            newest = newest_sound(found.checkpoints)
            document = {
                "state": str(store),
                "format": newest and newest.format,
                "checkpoints": [_checkpoint(checkpoint) for checkpoint in found.checkpoints],
                "models": {name: _model(model) for name, model in found.models.items()},
            }
            documents.append(document | ({"to accept": found.requests} if found.requests else {}))
    if not documents:
        return f"Nothing is stored in {config.state} yet.\n"
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=100)


def _contents(store: Store) -> _Contents:
    """Takes no lock, so it looks again when the service deletes a file meanwhile."""
    with explained(store):
        for _ in range(_ATTEMPTS):
            history = History(store)
            checkpoints = list(history.stored())
            newest = newest_sound(checkpoints)
            models = _models(store, newest.entries if newest else {})
            if history.names <= store.names():
                break
        return _Contents(checkpoints, models, list(read_requests(store, history.names).values()))


def _models(store: Store, entries: Mapping[str, Location]) -> dict[str, _StoredModel]:
    by_model: dict[str, list[Location]] = {}
    for name, entry in entries.items():
        if (model := model_of(name)) is not None:
            by_model.setdefault(model, []).append(entry)
    return {
        model: _StoredModel(
            _about(store, f"{model_folder(model)}/about", entries),
            len(own),
            sum(entry.size for entry in own),
            sum(entry.size for entry in own if entry.sealed),
        )
        for model, own in sorted(by_model.items())
    }


def _about(store: Store, name: str, entries: Mapping[str, Location]) -> Record | Damaged:
    if not (entry := entries.get(name)):
        return {}
    try:
        content = np.frombuffer(store.read(entry.file, entry.start, entry.size), np.uint8)
        check(name, entry, content)
    except FileNotFoundError:
        return Damaged(f"{entry.file} is missing")
    except Damaged as damage:
        return damage
    return decode_record(content)


def _checkpoint(found: Manifest | Damaged) -> dict[str, Any]:
    if isinstance(found, Damaged):
        return {"damaged": str(found)}
    return {
        "number": found.number,
        "written": _instant(found.written_at),
        "files": len(found.files),
        "size": _size(sum(found.sizes.values())),
    }


def _model(model: _StoredModel) -> dict[str, Any]:
    about = {"damaged": str(model.about)} if isinstance(model.about, Damaged) else dict(model.about)
    if "clock" in about:
        watermark = about["clock"]
        about["clock"] = (
            _instant(watermark) if isinstance(watermark, int) and watermark >= 0 else "not started"
        )
    sizes = {"size": _size(model.size), "of which sealed": _size(model.sealed_size)}
    return about | {"parts": model.parts} | sizes


def _instant(microseconds: int) -> str:
    return f"{format_instant(microseconds)} UTC"


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
