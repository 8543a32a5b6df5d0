"""What `monitor state` prints: YAML for both people and scripts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import yaml
from pydantic import ByteSize

from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.core.parts import Record, unnest
from monitor.core.records import decode_record
from monitor.core.times import format_instant
from monitor.state.filenames import REPORTER, model_folder, model_of
from monitor.state.history import History
from monitor.state.manifest import Damaged, Location, Manifest, newest_sound
from monitor.state.reading import check
from monitor.state.store import (
    Store,
    every_store,
    explained,
    open_store,
    read_requests,
    shard_store,
)

_ATTEMPTS = 3


def describe(config: Config) -> str:
    """One YAML document for each store that holds a checkpoint. It is safe beside a service."""
    documents = [found for found in map(_document, every_store(config)) if found["checkpoints"]]
    if not documents:
        return f"Nothing is stored in {config.state} yet.\n"
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=100)


def stored_meanings(config: Config) -> list[tuple[str, Mapping[str, Any]]]:
    """Each model with the settings that its state depends on, once for each store that has it."""
    models = (pair for store in every_store(config) for pair in _document(store)["models"].items())
    return [(name, about["meaning"]) for name, about in models if "meaning" in about]


def stored_records(config: Config, models: Sequence[str], part: str) -> dict[str, Record]:
    """One of the reporting parts of each model that has it. It is safe beside a service."""
    root = open_store(config)
    store, problem = shard_store(root, REPORTER) if config.cluster else root, None
    with explained(store):
        for _ in range(_ATTEMPTS):
            newest = newest_sound(list(History(store).stored()))
            entries = newest.entries if newest else {}
            found = {m: _about(store, f"{model_folder(m)}/{part}", entries) for m in models}
            if not (
                problem := next((r["damaged"] for r in found.values() if "damaged" in r), None)
            ):
                return {model: record for model, record in found.items() if record}
    raise MonitorError(f"cannot read the state in {store}: {problem}")


def _document(store: Store) -> dict[str, Any]:
    """Takes no lock, so it looks again when the service deletes a file meanwhile."""
    with explained(store):
        for _ in range(_ATTEMPTS):
            history = History(store)
            checkpoints = list(history.stored())
            newest = newest_sound(checkpoints)
            entries = newest.entries if newest else {}
            names = sorted({model for name in entries if (model := model_of(name))})
            models = {name: _model(store, name, entries) for name in names}
            if history.names <= store.names():
                break
        requests = list(read_requests(store, history.names).values())
    return {
        "state": str(store),
        "format": newest and newest.format,
        "checkpoints": [_checkpoint(checkpoint) for checkpoint in checkpoints],
        "models": models,
    } | ({"to accept": requests} if requests else {})


def _model(store: Store, model: str, entries: Mapping[str, Location]) -> dict[str, Any]:
    about = _about(store, f"{model_folder(model)}/about", entries)
    if "clock" in about:
        started = isinstance(about["clock"], int) and about["clock"] >= 0
        about["clock"] = _instant(about["clock"]) if started else "not started"
    own = unnest(model_folder(model), entries).values()
    return about | {
        "parts": len(own),
        "size": _size(sum(entry.size for entry in own)),
        "of which sealed": _size(sum(entry.size for entry in own if entry.sealed)),
    }


def _about(store: Store, name: str, entries: Mapping[str, Location]) -> dict[str, Any]:
    if not (entry := entries.get(name)):
        return {}
    try:
        content = np.frombuffer(store.read(entry.file, entry.start, entry.size), np.uint8)
        check(name, entry, content)
    except FileNotFoundError:
        return {"damaged": f"{entry.file} is missing"}
    except Damaged as damage:
        return {"damaged": str(damage)}
    return dict(decode_record(content))


def _checkpoint(found: Manifest | Damaged) -> dict[str, Any]:
    if isinstance(found, Damaged):
        return {"damaged": str(found)}
    return {
        "number": found.number,
        "written": _instant(found.written_at),
        "files": len(found.files),
        "size": _size(sum(found.sizes.values())),
    }


def _instant(microseconds: int) -> str:
    return f"{format_instant(microseconds)} UTC"


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
