"""What an operator does to stored state from outside the service."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.config import Config
from monitor.config.base import unknown
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.parts import Record
from monitor.core.records import decode_record
from monitor.core.times import SECOND, wall_clock
from monitor.state.history import History
from monitor.state.manifest import Damaged, Entry, Manifest
from monitor.state.names import REPORTER, manifest_numbers, model_folder, model_of
from monitor.state.packing import Plan
from monitor.state.reading import check
from monitor.state.requests import read_requests, request_accept
from monitor.state.store import Store, explained, open_store, shard_store, shard_stores

_ATTEMPTS = 3


class StoredModel(NamedTuple):
    about: Record | Damaged
    parts: int
    size: int
    sealed_size: int


class Contents(NamedTuple):
    checkpoints: list[Manifest | Damaged]  # newest first
    models: Mapping[str, StoredModel]  # in the newest that can be read
    requests: list[str]


def every_store(config: Config) -> list[Store]:
    root = open_store(config)
    with explained(root):
        return [root, *shard_stores(root).values()]


def contents(store: Store) -> Contents:
    """Takes no lock, so it looks again when the service deletes a file meanwhile."""
    with explained(store):
        for _ in range(_ATTEMPTS):
            history = History(store)
            checkpoints = list(history.stored())
            newest = _newest(checkpoints)
            models = _models(store, newest.entries if newest else {})
            if history.names <= store.names():
                break
        return Contents(checkpoints, models, list(read_requests(store, history.names).values()))


def accept_model(config: Config, model: str) -> None:
    root = open_store(config)
    store = shard_store(root, REPORTER) if config.cluster else root
    with explained(store):
        # A relative `state` is another folder when the command is run from another place.
        if not manifest_numbers(store.names()):
            raise MonitorError(f"nothing is stored in {store}; is that where the monitor runs?")
        request_accept(store, model)


def reset_model(config: Config, model: str) -> bool:
    """Drop one model's parts without reading them, and say whether it had any."""
    root, *shards = every_store(config)
    with explained(root), root.lock(shared=False):
        histories = [History(store) for store in (root, *shards)]
        for history in histories:
            history.current = _newest(list(history.stored()))
        held = {model_of(part) for h in histories if h.current for part in h.current.entries}
        if model not in held:
            known = {*filter(None, held), *(configured.name for configured in config.models)}
            if model not in known:
                raise ConfigError(str(unknown("model", model, known)))
            return False
        if not root.locks:
            _require_stopped(histories, config.checkpoint.every)
        for history in histories:
            if current := history.current:
                kept = {n: entry for n, entry in current.entries.items() if model_of(n) != model}
                # Twice, so that the checkpoint to fall back on does not bring the model back.
                history.sweep([history.commit(Plan(kept, []), current.handled) for _ in range(2)])
    return True


def _require_stopped(histories: list[History], every: int) -> None:
    """A bucket has no lock, so watch it until a running service would have written."""
    last = max(history.current.written_at for history in histories if history.current)
    deadline = min(last, wall_clock()) + 2 * every + 2 * SECOND
    while wall_clock() < deadline:
        time.sleep(0.5)
        for history in histories:
            if history.store.names() - history.names:
                raise MonitorError(
                    f"the state in {history.store} is in use by a running monitor; stop it first"
                )


def _newest(checkpoints: list[Manifest | Damaged]) -> Manifest | None:
    return next((found for found in checkpoints if isinstance(found, Manifest)), None)


def _models(store: Store, entries: Mapping[str, Entry]) -> dict[str, StoredModel]:
    by_model: dict[str, list[Entry]] = {}
    for name, entry in entries.items():
        if (model := model_of(name)) is not None:
            by_model.setdefault(model, []).append(entry)
    return {
        model: StoredModel(
            _about(store, f"{model_folder(model)}/about", entries),
            len(own),
            sum(entry.size for entry in own),
            sum(entry.size for entry in own if entry.sealed),
        )
        for model, own in sorted(by_model.items())
    }


def _about(store: Store, name: str, entries: Mapping[str, Entry]) -> Record | Damaged:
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
