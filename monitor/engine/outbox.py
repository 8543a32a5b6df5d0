"""Accepted events on their way to the archive. They are part of the state until they are there.

That is what makes the archive exactly-once. Events are cut into chunks, and a plan says which
chunks go where in which file. The plan is checkpointed before any of it is carried out, and
carrying it out twice gives the same files, so a crash at any point loses and repeats nothing.
"""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Columns, factorize, select, size_of, stack
from monitor.core.parts import Part, Parts, Record, SavedParts, nest, new_revision, unnest
from monitor.core.records import flatten, page_out, unflatten
from monitor.core.times import DAY

TIME = "time"

_CHUNK_BYTES = 32 << 20
_LARGE_ROWS = 8192
_SEALED_BYTES = 1 << 20  # a chunk this large is read from disk once it is checkpointed
FILE_BYTES = 64 << 20  # a file is extended until its events take this much, uncompressed
# A damaged checkpoint is replaced by the one before it, so both must have the plan.
_CHECKPOINTS_BEFORE_WRITING = 2


class Write(NamedTuple):
    """Keep the first `start` rows of a file, and follow them with one day's rows of some chunks."""

    stream: str
    day: int  # since 1970
    file: int
    start: int
    chunks: list[int]


class _OpenFile(NamedTuple):
    number: int
    rows: int
    size: int


@dataclass
class Chunk:
    """Batches of one stream, in the order they were accepted."""

    record: Record
    revision: str
    mapped: bool

    @classmethod
    def of(cls, stream: str, batches: Sequence[Columns]) -> "Chunk":
        alike: list[Columns] = []
        for (_, large), group in itertools.groupby(batches, lambda b: (set(b), _is_large(b))):
            pieces = list(group)
            alike += pieces if large else [stack(pieces)]
        days: Counter[int] = Counter()
        for columns in alike:
            days.update(_rows_by_day(columns[TIME]))
        record = {
            "stream": stream,
            "days": [[day, rows] for day, rows in sorted(days.items())],
            "size": sum(map(size_of, alike)),
            "batches": len(alike),
        }
        for place, columns in enumerate(alike):
            record |= nest(str(place), flatten(columns))
        return cls(record, new_revision(), mapped=False)

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.record["days"])

    @property
    def sealed(self) -> bool:
        return bool(self.record["size"] >= _SEALED_BYTES)

    def size(self, day: int) -> int:
        """About how many bytes that day's rows take."""
        return int(self.record["size"] * dict(self.record["days"])[day] // self.rows)

    def batches(self, day: int | None = None) -> Iterator[Columns]:
        record = self.record  # `adopt` may replace it on another thread
        for place in range(record["batches"]):
            columns = unflatten(unnest(str(place), record))
            days = [day] if day is None else list(_rows_by_day(columns[TIME]))
            if days == [day]:
                yield columns
            elif day in days:
                yield select(columns, np.flatnonzero(columns[TIME] // DAY == day))

    def page_out(self) -> None:
        """Give back the memory that reading it from disk has taken."""
        page_out(self.record)

    def adopt(self, record: Record) -> None:
        self.record, self.mapped = record, True


def _is_large(batch: Columns) -> bool:
    """Whether copying it together with others would cost more than handling it alone."""
    return len(batch[TIME]) >= _LARGE_ROWS


def _rows_by_day(times: Array) -> dict[int, int]:
    if (first := int(times.min()) // DAY) == times.max() // DAY:
        return {first: len(times)}
    codes, days = factorize(times // DAY)
    counts = zip(days.tolist(), np.bincount(codes, minlength=len(days)).tolist(), strict=True)
    return {day: rows for day, rows in counts if rows}


class Plan(NamedTuple):
    writer: str
    writes: Sequence[Write]
    chunks: Mapping[int, Chunk]


class Outbox:
    """One model's, in one shard. It is empty, and stores nothing, until an archive is in use."""

    def __init__(self) -> None:
        self.writer: str | None = None  # names this state's files
        self._arrived: dict[str, list[Columns]] = {}
        self._arrived_bytes = self._arrived_rows = 0
        self._chunks: dict[int, Chunk] = {}
        self._next_chunk = self._next_file = 0
        self._writes: list[Write] = []
        self._checkpoints = 0  # that hold `_writes`
        self._being_saved = False
        # Not stored: a new owner starts new files, in case the old one is still writing.
        self._open: dict[tuple[str, int], _OpenFile] = {}

    def add(self, stream: str, times: Array, originals: Columns) -> None:
        self.writer = self.writer or secrets.token_hex(6)
        self._arrived.setdefault(stream, []).append({TIME: times, **originals})
        self._arrived_bytes += times.nbytes + size_of(originals)
        self._arrived_rows += len(times)
        if self._arrived_bytes >= _CHUNK_BYTES:
            self._cut()

    @property
    def pending(self) -> int:
        """The events that are not in the archive yet."""
        return self._arrived_rows + sum(chunk.rows for chunk in self._chunks.values())

    @property
    def unsaved_bytes(self) -> int:
        """The memory that a checkpoint would free."""
        chunks = (c for c in self._chunks.values() if c.sealed and not c.mapped)
        return sum(chunk.record["size"] for chunk in chunks)

    def begin_checkpoint(self, plan: bool) -> None:
        """Call just before `parts` are stored. With `plan`, plan for all that waits, if idle."""
        self._cut()
        if plan and not self._writes:
            self._writes, self._checkpoints = self._plan(), 0
        self._being_saved = True

    def saved(self) -> None:
        """The checkpoint that was begun last is stored."""
        self._checkpoints += self._being_saved
        self._being_saved = False

    def due(self) -> Plan | None:
        """What may be written now. Call `written` when all of it is."""
        if not (self.writer and self._writes) or self._checkpoints < _CHECKPOINTS_BEFORE_WRITING:
            return None
        return Plan(self.writer, self._writes, {n: self._chunks[n] for n in self._planned()})

    def written(self, extensible: bool) -> None:
        """Unless `extensible`, some file was not as planned, so the next plan starts new ones."""
        for number in self._planned():
            del self._chunks[number]
        self._writes = []
        if not extensible:
            self._open = {}

    def parts(self) -> Parts:
        if self.writer is None:
            return {}
        self._cut()
        head = {"writer": self.writer, "next_file": self._next_file, "writes": self._writes}
        parts = {"head": Part(None, head.copy)}
        for number, chunk in self._chunks.items():
            adopt = chunk.adopt if chunk.sealed else None
            parts[f"chunks/{number}"] = Part(chunk.revision, dict(chunk.record).copy, adopt)
        return parts

    def restore(self, saved: SavedParts) -> None:
        if not saved:
            return
        head = saved["head"].record
        self.writer, self._next_file = head["writer"], head["next_file"]
        self._writes = list(itertools.starmap(Write, head["writes"]))
        chunks = {int(number): part for number, part in unnest("chunks", saved).items()}
        for number, (revision, record) in sorted(chunks.items()):
            self._chunks[number] = Chunk(record, revision or new_revision(), mapped=True)
            self._next_chunk = number + 1

    def _planned(self) -> set[int]:
        return {number for write in self._writes for number in write.chunks}

    def _cut(self) -> None:
        planned = self._planned()
        for stream, batches in self._arrived.items():
            own = (n for n, c in reversed(self._chunks.items()) if c.record["stream"] == stream)
            last = next(own, None)
            # While the archive is down, small chunks must not pile up in memory.
            if last is not None and last not in planned and not self._chunks[last].sealed:
                batches = [*self._chunks.pop(last).batches(), *batches]
            self._chunks[self._next_chunk] = Chunk.of(stream, batches)
            self._next_chunk += 1
        self._arrived, self._arrived_bytes, self._arrived_rows = {}, 0, 0

    def _plan(self) -> list[Write]:
        writes: dict[int, Write] = {}
        for number, chunk in self._chunks.items():
            stream = chunk.record["stream"]
            for day, rows in chunk.record["days"]:
                file = self._open.pop((stream, day), None)
                if file is None:
                    file = _OpenFile(self._next_file, 0, 0)
                    self._next_file += 1
                write = Write(stream, day, file.number, file.rows, [])
                writes.setdefault(file.number, write).chunks.append(number)
                size = file.size + chunk.size(day)
                if size < FILE_BYTES:
                    self._open[stream, day] = _OpenFile(file.number, file.rows + rows, size)
        return list(writes.values())
