"""Reads and checks the parts of a stored checkpoint. Nothing here changes the store."""

import functools
from collections.abc import Mapping

from monitor.core.columns import Array
from monitor.core.parts import SavedPart
from monitor.core.records import decode_record
from monitor.state.manifest import Damaged, Location, checksum
from monitor.state.store import Store


def read_parts(store: Store, entries: Mapping[str, Location]) -> dict[str, SavedPart]:
    """Packed parts are checked and copied. Sealed ones are only mapped: see `check_sealed`."""
    mapped = functools.cache(store.map)
    parts = {}
    for name, entry in entries.items():
        try:
            content = mapped(entry.file)[entry.start : entry.start + entry.size]
        except FileNotFoundError:
            raise Damaged(f"{entry.file} is missing", name) from None
        if not entry.sealed:
            content = content.copy()  # a view would keep the pack on disk after its deletion
            check(name, entry, content)
        try:
            parts[name] = SavedPart(entry.revision, decode_record(content))
        except (ValueError, TypeError, AttributeError, SyntaxError):
            check(name, entry, content)
            raise
    return parts


def check_sealed(store: Store, entries: Mapping[str, Location]) -> None:
    for name, entry in entries.items():
        if entry.sealed:
            try:
                check(name, entry, store.map(entry.file))
            except FileNotFoundError:
                raise Damaged(f"{entry.file} is missing", name) from None


def check(name: str, entry: Location, content: Array) -> None:
    if checksum([content.data]) != entry.checksum:
        raise Damaged(f"{name} in {entry.file} does not match its checksum", name)
