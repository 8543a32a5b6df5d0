"""Columns as they are held: text becomes small codes, within the model's limits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xxhash import xxh32_intdigest

from monitor.config import ModelConfig
from monitor.core.columns import (
    MISSING,
    OTHER,
    Array,
    Categories,
    Columns,
    Lists,
)
from monitor.core.events import CLASSES, NUMBER, SEGMENT, TEXT, VECTOR, Events
from monitor.core.parts import Parts, SavedParts
from monitor.join.bounded_names import FULL, BoundedNames
from monitor.join.classes import SCORED, ClassCodes
from monitor.join.run import damaged

# Tells apart the versions that share the code of OTHER, when looking for duplicates.
VERSION_HASH = "version_hash"
_OTHER_CODE = 1
_FEATURES = (NUMBER, TEXT, VECTOR)


def without_features(packed: Columns) -> dict[str, Any]:
    return {name: column for name, column in packed.items() if not name.startswith(_FEATURES)}


class Packer:
    def __init__(self, model: ModelConfig, retire: Callable[[str, str], None]) -> None:
        limits = model.limits
        self._model, self._retire = model, retire
        self.classes = ClassCodes(model, retire)
        self._groups = {"version": BoundedNames(limits.versions, ("", OTHER, *model.shadow))}
        for segment in model.segments:
            self._groups[SEGMENT + segment] = BoundedNames(limits.slices, (MISSING, OTHER))
        self._vocabularies = {
            CLASSES: self.classes.codes,
            "decided": self.classes.decided,
            **self._groups,
        }
        self.group_columns = [*self._groups, "weight", "unit"]

    def full_names(self) -> dict[str, tuple[str, ...]]:
        return {column: group.names for column, group in self._groups.items() if group.full}

    def pack(
        self, events: Events, watermark: int, idle_after: int, oldest_held: int
    ) -> tuple[dict[str, Any], Array]:
        """The events' columns, and which rows name a class that there is no room for."""
        packed: dict[str, Any] = {"id": events.ids, "time": events.times}
        refused = np.zeros(len(events), np.bool_)
        newest = max(int(events.times.max()), watermark)
        # In a backlog the events run ahead of the watermark.
        idle_until = max(int(events.times.min()), watermark) - idle_after
        for name, column in events.columns.items():
            if name in self._groups:
                packed |= self._pack_group(name, column, events.times, newest, idle_until)
            else:
                packed[name] = column
        # A held row must keep its classes, since a correction emits it again.
        packed |= self.classes.pack(events.columns, newest, min(idle_until, oldest_held), refused)
        return packed, refused

    def unpack(self, packed: Columns, rows: int) -> dict[str, Any]:
        if not self._sound(packed):
            raise damaged("a held event", self._model.name)
        columns = {n: c for n, c in packed.items() if n not in ("id", "time", VERSION_HASH)}
        for name, vocabulary in self._groups.items():
            codes = packed[name].astype(np.int32) if name in packed else np.zeros(rows, np.int32)
            # What a retired name had counted is now under no version, or in `__other__`.
            pooled = 0 if name == "version" else _OTHER_CODE
            codes[vocabulary.was_retired(codes, packed["time"])] = pooled
            columns[name] = Categories(codes, vocabulary.names)
        columns.pop(SCORED, None)
        return columns | self.classes.unpack(packed)

    def parts(self) -> Parts:
        return {name: vocabulary.part() for name, vocabulary in self._vocabularies.items()}

    def restore(self, saved: SavedParts) -> None:
        for name, (_, record) in saved.items():
            # A segment that left the config keeps its names, since held rows have its codes.
            self._vocabularies.setdefault(name, BoundedNames(0)).restore(record)

    def _sound(self, packed: Columns) -> bool:
        """Kernels trust codes and lengths, and these may have come from a damaged file."""
        spec = self._model.spec
        coded = self._groups | dict.fromkeys([*spec.class_columns, SCORED], self.classes.codes)
        for name in coded.keys() & packed.keys():
            codes = packed[name].values if isinstance(packed[name], Lists) else packed[name]
            if len(codes) and codes.max() >= len(coded[name].names):
                return False
        parallel = [packed[name].offsets for name in spec.gathered if name in packed]
        return all(np.array_equal(parallel[0], offsets) for offsets in parallel[1:])

    def _pack_group(
        self, name: str, column: Categories, times: Array, newest: int, idle_until: int
    ) -> dict[str, Array]:
        vocabulary = self._groups[name]
        codes = vocabulary.encode(column, newest, idle_until, partial(self._retire, name))
        codes[vocabulary.was_retired(codes, times)] = FULL
        packed = {}
        if (pooled := codes == FULL).any():
            codes[pooled] = _OTHER_CODE
            if name == "version":
                hashes = np.array([xxh32_intdigest(n.encode()) for n in column.names], np.uint32)
                packed[VERSION_HASH] = hashes[column.codes] * pooled
        return packed | {name: codes.astype(np.uint16)}
