"""Reads a config file, with its models' files, into validated settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.config.documents import expand, read_yaml, validate
from monitor.config.model import ModelConfig
from monitor.config.model_files import collect_models
from monitor.config.origin import Origin, stamps_of
from monitor.config.service import Config
from monitor.core.errors import ConfigError


def load_config(path: Path, lenient: bool = False) -> Config:
    """Raises ConfigError. If `lenient`, a bad model is only left out, and noted in `origin`."""
    origin = Origin(path, stamps=stamps_of([path]))
    document = read_document(path)
    try:
        config = _parse(document, origin)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    if not lenient:
        config.require_none_refused()
    return config


def read_document(path: Path) -> object:
    """The file's YAML with its `${...}` references filled in, not yet validated."""
    document = read_yaml(path)
    try:
        return expand(document, path.parent)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_config(document: object, folder: Path = Path()) -> Config:
    """As `load_config`, for settings that are not in a file."""
    config = _parse(document, origin := Origin(folder / "monitor.yaml"))
    try:
        config.require_none_refused()
    except ConfigError as error:
        raise ConfigError(str(error).replace(f"{origin.path}: ", "")) from None
    return config


def parse_model(settings: Mapping[str, Any]) -> ModelConfig:
    return validate(ModelConfig, dict(settings), Path())


def _parse(document: object, origin: Origin) -> Config:
    if not isinstance(document, dict):
        raise ConfigError("expected a map of settings with a `models` list")
    entries = document.get("models")
    listed = isinstance(entries, list)
    config = validate(Config, document | {"models": []} if listed else document, origin.path.parent)
    models = collect_models(document["models"], config.defaults, origin)
    if not models and not origin.refused:
        found = f", and none is in {', '.join(origin.patterns)}" if origin.patterns else ""
        raise ConfigError(f"models: at least one is needed{found}")
    return config.with_models(models, origin)
