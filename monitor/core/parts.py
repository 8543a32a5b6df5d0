"""State as named parts, so that a checkpoint writes only those that changed.

Every object with state has `parts() -> Parts` and `restore(saved: SavedParts)`.
"""

import itertools
import secrets
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

# Each value is a plain NumPy array or something that JSON can hold.
Record: TypeAlias = Mapping[str, Any]


class Part(NamedTuple):
    # The same name and revision always mean the same content. None is written every time.
    revision: str | None
    # Must be called before the owner changes again. The record that it returns is immutable.
    read: Callable[[], Record]
    # Set on a large part that will not change again. Once the part is stored, this is called with
    # read-only memory-mapped arrays, so that the owner can free its copy.
    adopt: Callable[[Record], None] | None = None


class SavedPart(NamedTuple):
    revision: str | None
    record: Record  # its arrays may be read-only


Parts: TypeAlias = Mapping[str, Part]
SavedParts: TypeAlias = Mapping[str, SavedPart]

_Value = TypeVar("_Value")
_process = secrets.token_hex(6)
_revisions = itertools.count()


def new_revision() -> str:
    """A revision that no process has used before."""
    return f"{_process}.{next(_revisions)}"


def nest(folder: str, parts: Mapping[str, _Value]) -> dict[str, _Value]:
    return {f"{folder}/{name}": part for name, part in parts.items()}


def unnest(folder: str, parts: Mapping[str, _Value]) -> dict[str, _Value]:
    prefix = f"{folder}/"
    return {name[len(prefix) :]: part for name, part in parts.items() if name.startswith(prefix)}


def freeze(parts: Parts) -> dict[str, SavedPart]:
    """The parts as a checkpoint would give them back."""
    return {name: SavedPart(part.revision, part.read()) for name, part in parts.items()}
