"""Collects a config's models from its own list and from the files that it names.

Each model is validated alone, so that one team's mistake is kept apart from the others' models.
"""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from monitor.config.base import as_text
from monitor.config.defaults import with_defaults
from monitor.config.documents import expand, read_yaml, validate
from monitor.config.labels import ModelLabels
from monitor.config.model import ModelConfig
from monitor.config.origin import Origin, Refusal, stamps_of
from monitor.core.errors import ConfigError


def collect_models(
    entries: list[Any], defaults: Mapping[str, Any], origin: Origin
) -> list[ModelConfig]:
    """The valid models. The rest, and every file that was read, are noted in `origin`."""
    models: dict[str, ModelConfig] = {}
    for file, place, given in _entries(entries, origin):
        name, settings = _name_of(given), given
        try:
            if file != origin.path:
                name = _name_of(settings := expand(given, file.parent))
            if isinstance(settings, dict):
                settings = with_defaults(settings, defaults)
            if name in origin.files:
                other = "" if origin.files[name] == file else f"; see {origin.files[name]}"
                raise ConfigError(f"two models are named {name!r}{other}")
            model = validate(ModelConfig, settings, file.parent, place)
        except ConfigError as error:
            models.pop(name or "", None)
            _refuse(origin, file, name, f"{file}: {error}", _labels_of(settings))
        else:
            models[model.name] = model
            origin.stamps |= stamps_of(model.named_files)
        if name:
            origin.files.setdefault(name, file)
    return list(models.values())


def _entries(
    entries: list[Any], origin: Origin
) -> Iterator[tuple[Path, tuple[str | int, ...], Any]]:
    """Each model as it is written, with its file and its place there."""
    read = set()
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            yield origin.path, ("models", index), entry
            continue
        origin.patterns.append(entry)
        for file in origin.matches(entry):
            if file in read:
                continue
            read.add(file)
            origin.stamps |= stamps_of([file])
            try:
                document = read_yaml(file)
                if not isinstance(document, dict | list):
                    raise ConfigError(f"{file}: expected a model, or a list of them")
            except ConfigError as error:
                _refuse(origin, file, None, str(error), {})
                continue
            if isinstance(document, dict):
                yield file, (), document
            else:
                yield from ((file, (place,), given) for place, given in enumerate(document))


def _refuse(
    origin: Origin, file: Path, name: str | None, cause: str, labels: Mapping[str, str]
) -> None:
    known_as = name or str(file).removeprefix(f"{origin.path.parent}/")
    origin.refused.setdefault(known_as, Refusal(cause, file, labels, named=bool(name)))


def _name_of(given: Any) -> str | None:
    with contextlib.suppress(TypeError, KeyError, ValueError):
        return as_text(given["name"])
    return None


def _labels_of(given: Any) -> dict[str, str]:
    with contextlib.suppress(TypeError, KeyError, ValueError):
        return TypeAdapter(ModelLabels).validate_python(given["labels"])
    return {}
