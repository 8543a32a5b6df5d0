"""The ids of dropped predictions, which tell a label that is too late from one that is early."""

from collections.abc import Collection

import numpy as np

from monitor.core.columns import Array
from monitor.core.parts import Part, Parts, Record, SavedParts, new_revision
from monitor.join.feedback import FeedbackBuffer
from monitor.join.run import Run
from monitor.join.spill import WORTH_A_FILE


class Tombstone:
    """What is left of a run of predictions: half of each id's hash, sorted."""

    def __init__(self, revision: str | None, record: Record, stored: bool = False) -> None:
        self._revision = revision
        self.hashes: Array = np.asarray(record["hashes"])
        self.latest: int = record["latest"]
        self._large = self.hashes.nbytes >= WORTH_A_FILE
        self.mapped = stored and self._large

    def has(self, hashes: Array) -> Array:
        found: Array = self.hashes.take(self.hashes.searchsorted(hashes), mode="clip") == hashes
        return found

    def part(self) -> Part:
        record = {"hashes": self.hashes, "latest": self.latest}
        return Part(self._revision, record.copy, self._adopt if self._large else None)

    def _adopt(self, record: Record) -> None:
        self.hashes, self.mapped = np.asarray(record["hashes"]), True


class DroppedIds:
    """Events dated up to `final` are late by their date, so a tombstone lasts only one `wait`."""

    def __init__(self) -> None:
        self.tombstones: dict[int, Tombstone] = {}

    def add(self, run: Run) -> None:
        record = {"hashes": np.sort(run.columns["id"][:, 0]), "latest": run.latest}
        self.tombstones[max(self.tombstones, default=0) + 1] = Tombstone(new_revision(), record)

    def expire(self, streams: Collection[FeedbackBuffer]) -> None:
        self.tombstones = {
            number: tombstone
            for number, tombstone in self.tombstones.items()
            if any(tombstone.latest + answers.wait > answers.final for answers in streams)
        }

    def within(self, wait: int, ids: Array, times: Array) -> Array:
        """Which events have the id of a dropped prediction, and may be within its wait."""
        found = np.zeros(len(times), np.bool_)
        for tombstone in self.tombstones.values():
            rows = np.flatnonzero(times <= tombstone.latest + wait)
            found[rows] |= tombstone.has(ids[rows, 0])
        return found

    def parts(self) -> Parts:
        return {str(number): tombstone.part() for number, tombstone in self.tombstones.items()}

    def restore(self, saved: SavedParts) -> None:
        self.tombstones = {int(n): Tombstone(*part, stored=True) for n, part in saved.items()}
