"""The reasons why events are rejected, and the record of them for one batch."""

from typing import Literal, NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.events import Rejects

Reason = Literal[
    "empty",
    "unreadable",
    "too_large",
    "unknown_schema",
    "missing_field",
    "wrong_type",
    "out_of_range",
    "unknown_class",
    "too_many_classes",
    "bad_timestamp",
    "future",
]


class SchemaUnavailable(MonitorError):
    """The schema registry gave no answer. Nothing was rejected: try the same batch again later."""


class Rejection(NamedTuple):
    """Why a whole message could not be read."""

    reason: Reason
    detail: str


TOMBSTONE = Rejection("empty", "the message has no value, or is a tombstone")


class Screen:
    """Sorts events into kept, filtered and rejected. An event is rejected at most once."""

    def __init__(self, count: int, rows: Array) -> None:
        """Of `count` messages, those that are not in `rows` are filtered."""
        self.rejects: list[Rejects] = []
        self.filtered = count - len(rows)
        self._count, self._selected = count, rows
        self._filtered_since: list[Array] = []
        self.start(rows)

    def start(self, rows: Array) -> None:
        """Go on to new events. `rows` gives the message that each came from."""
        self.rows = rows
        self.kept = np.ones(len(rows), np.bool_)

    def reject(self, faulty: Array, reason: Reason, detail: str) -> None:
        """Reject the events in the mask `faulty` that are still kept."""
        if np.count_nonzero(faulty) and (faulty := faulty & self.kept).any():
            self.kept &= ~faulty
            self.rejects.append(Rejects(reason, detail, self.rows[faulty]))

    def filter(self, wanted: Array) -> None:
        self._filtered_since.append(rows := self.rows[self.kept & ~wanted])
        self.filtered += len(rows)
        self.kept &= wanted

    def filtered_rows(self) -> Array:
        unselected = np.delete(np.arange(self._count), self._selected)
        return np.sort(np.concatenate([unselected, *self._filtered_since]))
