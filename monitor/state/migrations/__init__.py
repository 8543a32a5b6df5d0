"""Upgrades stored state as it is loaded, so that all other code knows only the newest format.

The package `to_format_N` is the step from format N - 1. Each file in it upgrades one kind of part
with a function `upgrade(model: StoredModel) -> None`. They run in the order of their names.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Literal, NamedTuple, TypeAlias

from monitor.config import ModelConfig
from monitor.core.parts import Record, SavedPart, SavedParts, nest, new_revision, unnest
from monitor.core.records import encode_record
from monitor.state.filenames import model_folder, model_of
from monitor.state.manifest import FORMAT, Location, Manifest, checksum

Role: TypeAlias = Literal["process", "shard", "reporter"]


class StoredModel(NamedTuple):
    # By name within the model's folder. Add, replace, rename and delete entries in place. A record
    # that is left alone or only renamed keeps its revision, and is not written again.
    records: dict[str, Record]
    role: Role  # of whoever wrote the checkpoint
    config: ModelConfig | None  # today's settings, or None if the model has left the config


def migrate(
    saved: SavedParts, manifest: Manifest, role: Role, configs: Mapping[str, ModelConfig]
) -> tuple[SavedParts, Mapping[str, Location]]:
    """The parts in the newest format, and the places of those whose stored bytes still hold."""
    if manifest.format == FORMAT:
        return saved, manifest.entries
    records = {name: part.record for name, part in saved.items() if model_of(name) is None}
    for model in sorted({model for name in saved if (model := model_of(name))}):
        own = {name: part.record for name, part in unnest(model_folder(model), saved).items()}
        for module in _steps(manifest.format):
            module.upgrade(StoredModel(own, role, configs.get(model)))
        records |= nest(model_folder(model), own)

    origins = {id(part.record): manifest.entries[name] for name, part in saved.items()}
    unchanged = {
        name: entry
        for name, record in records.items()
        if (entry := origins.get(id(record)))
        and (entry.sealed or checksum(encode_record(record)) == entry.checksum)
    }
    return {
        name: SavedPart(unchanged[name].revision if name in unchanged else new_revision(), record)
        for name, record in records.items()
    }, unchanged


def _steps(stored_format: int) -> Iterator[ModuleType]:
    # Format 2 carried the parts of unconfigured models over from format 1 unchanged. So its step
    # runs on format 2 as well, and must leave alone what is already upgraded.
    for number in range(2 if stored_format == 2 else stored_format + 1, FORMAT + 1):
        step = importlib.import_module(f"{__name__}.to_format_{number}")
        for found in pkgutil.iter_modules(step.__path__, f"{step.__name__}."):
            yield importlib.import_module(found.name)
