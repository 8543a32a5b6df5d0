"""Stored state in words, as YAML that both people and scripts can read."""

from typing import Any

import yaml
from pydantic import ByteSize

from monitor.config import Config
from monitor.core.times import format_instant
from monitor.state.manifest import FORMAT, Damaged, Manifest
from monitor.state.upkeep import StoredModel, contents, every_store


def describe(config: Config) -> str:
    documents = []
    for store in every_store(config):
        found = contents(store)
        if found.checkpoints:
            document = {
                "state": str(store),
                "format": FORMAT,
                "checkpoints": [_checkpoint(checkpoint) for checkpoint in found.checkpoints],
                "models": {name: _model(model) for name, model in found.models.items()},
            }
            documents.append(document | ({"to accept": found.requests} if found.requests else {}))
    if not documents:
        return f"Nothing is stored in {config.state} yet.\n"
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=100)


def _checkpoint(found: Manifest | Damaged) -> dict[str, Any]:
    if isinstance(found, Damaged):
        return {"damaged": str(found)}
    return {
        "number": found.number,
        "written": _instant(found.written_at),
        "files": len(found.files),
        "size": _size(sum(found.sizes.values())),
    }


def _model(model: StoredModel) -> dict[str, Any]:
    about = {"damaged": str(model.about)} if isinstance(model.about, Damaged) else dict(model.about)
    if "clock" in about:
        clock = about["clock"]
        about["clock"] = _instant(clock) if isinstance(clock, int) and clock >= 0 else "not started"
    sizes = {"size": _size(model.size), "of which sealed": _size(model.sealed_size)}
    return about | {"parts": model.parts} | sizes


def _instant(microseconds: int) -> str:
    return f"{format_instant(microseconds)} UTC"


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
