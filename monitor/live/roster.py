"""The models in one set of checkpoints: those that run, and the state of those that do not."""

from collections.abc import Callable, Mapping
from typing import Generic, Protocol, TypeVar

import numpy as np

from monitor.config import ModelConfig
from monitor.core.parts import Part, Parts, SavedPart, SavedParts, nest
from monitor.core.records import decode_record, encode_record
from monitor.state import model_folder, model_of


class HasParts(Protocol):
    def parts(self) -> Parts: ...


_Part = TypeVar("_Part")
_Model = TypeVar("_Model", bound=HasParts)


class Roster(Generic[_Model]):
    """`build` makes a running model from its stored parts, which are empty for a new one."""

    def __init__(
        self, build: Callable[[ModelConfig, SavedParts], _Model], saved: SavedParts
    ) -> None:
        self.running: dict[str, _Model] = {}
        kept = {n: Part(revision, dict(record).copy) for n, (revision, record) in saved.items()}
        self.dormant = by_model(kept)  # stays until the model starts again or is reset
        self._build = build

    def prepare(self, model: ModelConfig) -> _Model:
        """Build the model as a restart would. Nothing changes until `install`."""
        running = self.running.get(model.name)
        parts = _as_stored(running.parts()) if running else self.dormant.get(model.name, {})
        return self._build(model, {n: SavedPart(p.revision, p.read()) for n, p in parts.items()})

    def install(self, name: str, prepared: _Model) -> None:
        self.running[name] = prepared
        self.dormant.pop(name, None)

    def stop(self, name: str) -> None:
        if running := self.running.pop(name, None):
            self.dormant[name] = _as_stored(running.parts())

    def parts(self) -> dict[str, Part]:
        """Of every model, running or not."""
        own = {**self.dormant, **{name: model.parts() for name, model in self.running.items()}}
        folders = (nest(model_folder(name), parts) for name, parts in own.items())
        return {name: part for folder in folders for name, part in folder.items()}


def by_model(parts: Mapping[str, _Part]) -> dict[str, dict[str, _Part]]:
    """The parts in each model's folder, by their names within it."""
    models: dict[str, dict[str, _Part]] = {}
    for name, part in parts.items():
        if (model := model_of(name)) is not None:
            models.setdefault(model, {})[name.removeprefix(f"{model_folder(model)}/")] = part
    return models


def _as_stored(parts: Parts) -> dict[str, Part]:
    """Copies that no longer depend on their owner. Sealed parts are large and never change."""
    copies = {}
    for name, part in parts.items():
        record = part.read()
        if not part.adopt:
            record = decode_record(np.frombuffer(b"".join(encode_record(record)), np.uint8))
        copies[name] = part._replace(read=dict(record).copy)
    return copies
