"""A batch that is parsed once, so that a sample's fields can be looked at one by one."""

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.decode.batches import Batch
from monitor.decode.fields import Fields
from monitor.decode.mapping import StreamMapping
from monitor.decode.names import categories
from monitor.decode.objects import to_objects
from monitor.decode.selection import select_events


class Parsed:
    """One stream's events that `where` lets through, invalid ones included."""

    def __init__(self, mapping: StreamMapping, batch: Batch) -> None:
        view, screen = select_events(batch, mapping)
        self._mapping, self._fields = mapping, Fields(mapping, view, screen)
        self._kept = np.flatnonzero(screen.kept)
        self.rows: Array = view.messages[self._kept]  # the message or row that each came in

    def spellings(self, field: str) -> Array:
        """Each event's text, or "" for none. The parts of a composite id are joined with ", "."""
        if field not in self._mapping.fields:
            return np.full(len(self.rows), "", object)
        parts = map(categories, self._fields.parts(field))
        texts, *others = (np.array(part.names, object)[part.codes[self._kept]] for part in parts)
        for more in others:
            texts = texts + ", " + more
        return texts

    def objects(self, field: str) -> list[Any]:
        return to_objects(self._fields.get(field)[self._kept])
