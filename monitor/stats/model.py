"""One model's statistics."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from monitor.config import ModelConfig, Window
from monitor.config.kinds import all_kinds
from monitor.config.model import ALL
from monitor.core.buckets import UNIT
from monitor.core.columns import MISSING, OTHER, Probabilities, size_of
from monitor.core.events import (
    AHEAD,
    CLASSES,
    PREDICTIONS,
    SEGMENT,
    VERSION,
    Changes,
    gather_changes,
)
from monitor.core.parts import Part, Parts, SavedParts, freeze, nest, unnest
from monitor.core.times import FOREVER, FUTURE_LIMIT, NEVER
from monitor.stats.accumulators import Accumulator
from monitor.stats.kind import KindStats
from monitor.stats.retired_classes import RetiredClasses
from monitor.stats.units import Bucket
from monitor.stats.vocabulary import Group, Numbering, Vocabulary

# Bytes summarised at once: enough to hide the cost of a call, and few enough to stay in cache.
_CHUNK_BYTES = 1 << 23
_WORTH_SUMMARISING, _MOST_QUEUED = _CHUNK_BYTES // 8, 64  # bytes, and batches
# With a sketch for each class, it takes this many rows to fill them. Full ones are cheap to merge.
_SKETCHED_ROWS, _SKETCHED_BYTES = 1 << 15, 20 << 20
_GROUPING = (AHEAD, VERSION, SEGMENT, UNIT, "predicted_at")
_UNNAMED = Group(VERSION, "")


class ModelStats:
    """Changes in, summaries by window out. Results do not depend on the order of the changes."""

    def __init__(self, model: ModelConfig, queue: bool = True) -> None:
        """With `queue`, small batches wait for more, which costs memory and saves time."""
        self.model, self._queue = model, queue
        self.vocabulary = Vocabulary(Numbering(), Numbering(), Numbering(model.spec.classes))
        kinds = {kind.name: kind for kind in all_kinds(model)}
        self._kinds = {name: KindStats(model, own, self.vocabulary) for name, own in kinds.items()}
        self._queued: dict[str, list[Changes]] = {kind: [] for kind in kinds}
        self._queued_size = dict.fromkeys(kinds, 0)
        self._watermark, self._untimed = NEVER, False
        self._newest, self._all_windows = NEVER, model.all_windows
        self._reached = NEVER  # the real watermark, where `skip_to` has gone ahead of it
        self._retired_classes = RetiredClasses(self.vocabulary)
        self._retired: dict[int, int] = {}  # groups that are yet to be merged into another

    @property
    def now(self) -> int:
        """Where time windows end. Events far ahead of the watermark move it forward."""
        return max(self._watermark, self._newest - FUTURE_LIMIT)

    @property
    def windows(self) -> list[Window]:
        """The windows to report. Changes with no time count only in `all`.

        Nor do the others mean anything while they end after all that has been read.
        """
        read_to = max(self._reached, self._newest)
        return [ALL] if self._untimed or self._watermark > read_to else self._all_windows

    @property
    def timed(self) -> bool:
        return not self._untimed

    def add(self, kind: str, changes: Changes) -> None:
        if not len(changes):
            return
        kept = self._kinds[kind]
        kept.newest = max(kept.newest, int(changes.times.max()))
        self._newest = max(self._newest, kept.newest)
        self._untimed |= bool(changes.times.min() <= NEVER)
        if kind == PREDICTIONS:
            read = (*_GROUPING, *(n for own in kept.accumulators.values() for n in own.reads))
            columns = {n: c for n, c in changes.columns.items() if n.startswith(read)}
            changes = replace(changes, columns=columns)
        self._queued[kind].append(changes)
        self._queued_size[kind] += size_of(changes.columns)
        enough = max(_WORTH_SUMMARISING, _to_fill_sketches(kind, changes))
        if self._queued_size[kind] >= enough or len(self._queued[kind]) >= _MOST_QUEUED:
            self._summarise(kind)
        if not self._queue:
            self.catch_up()

    def advance(self, watermark: int) -> None:
        self._reached = max(self._reached, watermark)
        self.skip_to(watermark)

    def skip_to(self, end: int) -> None:
        """Make the panes that `end` needs, though the watermark has yet to get there."""
        self._watermark = max(self._watermark, end)

    def retire(self, column: str, name: str) -> None:
        """Free the name of an idle version, slice or class. Pooled series keep its counts."""
        self.catch_up()
        groups = self.vocabulary.groups
        if column == CLASSES:
            self._retired_classes.add(name, self._accumulators())
        elif (group := Group(column, name)) in groups.numbers and group != _UNNAMED:
            number = groups.numbers.pop(group)
            if column != VERSION:  # where the join puts a correction to one of its rows
                self._retired[number] = groups.number(Group(column, OTHER))
            else:
                self._retired[number] = -1 if name in self.model.shadow else groups.number(_UNNAMED)
                self._retire_buckets(name, None if name in self.model.shadow else "")

    def of_kind(self, kind: str) -> KindStats:
        """The timelines of one kind of change, up to date and ready to read."""
        self._purge()
        self._summarise(kind)
        self._kinds[kind].catch_up(self.now)
        return self._kinds[kind]

    def pool(self, column: str, keep: Container[str]) -> None:
        """Fold a column's other names into `__other__`, for a merge that has too many."""
        self.catch_up()
        groups = self.vocabulary.groups
        exempt = ("", OTHER, *self.model.shadow) if column == VERSION else (OTHER, MISSING)
        for group in list(groups.numbers):
            if group.column == column and group.name not in keep and group.name not in exempt:
                self._retired[groups.numbers.pop(group)] = groups.number(Group(column, OTHER))
                if column == VERSION:
                    self._retire_buckets(group.name, OTHER)
        self._purge()

    def merge(self, other: "ModelStats") -> None:
        """Count the other's changes too. It stays usable."""
        self.absorb(freeze(other.parts()))

    def absorb(self, *others: SavedParts) -> None:
        """Merge in stored parts, leaving out what this config does not keep."""
        for saved in others:
            self.advance(saved["head"].record["now"])
            self._untimed |= saved["head"].record["untimed"]
        for kind, kept in self._kinds.items():
            kept.absorb([parts for saved in others if (parts := unnest(kind, saved))], self.now)
            self._newest = max(self._newest, kept.newest)

    def parts(self) -> Parts:
        head = {"now": self.now, "untimed": self._untimed}
        parts = {"head": Part(None, lambda: head)}
        for kind in self._kinds:
            parts |= nest(kind, self.of_kind(kind).parts(self.now))
        return parts

    def restore(self, saved: SavedParts, watermark: int = FOREVER) -> None:
        """Resume from parts that were saved at `watermark`. Nothing may have been counted yet."""
        if saved:
            self.absorb(saved)
            self._reached = min(self._reached, watermark)

    def catch_up(self) -> None:
        """Summarise the queued changes."""
        for kind, kept in self._kinds.items():
            self._summarise(kind)
            kept.catch_up(self.now)

    def _summarise(self, kind: str) -> None:
        queued, self._queued[kind], self._queued_size[kind] = self._queued[kind], [], 0
        for changes in gather_changes(queued):
            size = max(_CHUNK_BYTES, _to_fill_sketches(kind, changes))
            chunks = min(max(1, round(size_of(changes.columns) / size)), len(changes))
            for chunk in range(chunks):
                first, end = (len(changes) * index // chunks for index in (chunk, chunk + 1))
                self._kinds[kind].add(changes if chunks == 1 else changes[first:end], self.now)

    def _retire_buckets(self, version: str, heir: str | None) -> None:
        """Its buckets of units pass to `heir`, if there is one. Its shared pairs are dropped."""
        groups = self.vocabulary.groups
        for group in [group for group in groups.numbers if group.column == UNIT]:
            if version in (bucket := Bucket.named(group.name))[:2]:
                number, into = groups.numbers.pop(group), -1
                if heir is not None and not bucket.rival:
                    into = groups.number(Group(UNIT, bucket._replace(version=heir).name))
                self._retired[number] = into

    def _accumulators(self) -> list[Accumulator]:
        return [own for kept in self._kinds.values() for own in kept.accumulators.values()]

    def _purge(self) -> None:
        """Rewrite the panes once for all the groups that were retired since the last read."""
        if fold := self._retired_classes.take(self._accumulators):
            for kept in self._kinds.values():
                kept.rewrite(fold, self.now)
        if not self._retired:
            return
        groups = np.arange(len(self.vocabulary.groups.names))
        groups[list(self._retired)] = list(self._retired.values())
        for kept in self._kinds.values():
            kept.regroup(groups, self.now)
        self.vocabulary.groups.free += self._retired
        self._retired = {}


def _to_fill_sketches(kind: str, changes: Changes) -> int:
    """The bytes of such changes that are best summarised together, if they score every class."""
    scores = changes.columns.get("probabilities")
    if kind == PREDICTIONS or not isinstance(scores, Probabilities):
        return 0
    return min(_SKETCHED_ROWS * scores.matrix[:1].nbytes, _SKETCHED_BYTES)
