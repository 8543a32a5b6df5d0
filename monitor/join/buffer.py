"""The held events of one stream, as runs in the order they were read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.core.columns import Array, Columns, select
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.times import NEVER
from monitor.join.growing import stack_filled
from monitor.join.index import MOST_ROWS
from monitor.join.run import DUPLICATE, Run

_ROWS_AT_ONCE = 1 << 18


def shard_of(ids: Array, shards: int) -> Array:
    """The shard that owns each id. The index uses other bits."""
    top = (ids[:, 1] >> np.uint64(48)).astype(np.int32)
    owners: Array = top - top // shards * shards  # NumPy is far slower at remainders
    return owners


@dataclass(frozen=True)
class HeldRows:
    """Some rows of a buffer. Those of one id are in the order they were read."""

    pieces: list[tuple[Run, Array]]
    owners: Array  # for each row, which of the ids that were asked for it has

    def __len__(self) -> int:
        return len(self.owners)

    def __add__(self, newer: "HeldRows") -> "HeldRows":
        if not len(self):
            return newer
        return HeldRows(self.pieces + newer.pieces, np.concatenate([self.owners, newer.owners]))

    def where(self, keep: Array) -> "HeldRows":
        if keep.all():
            return self
        kept = ((run, rows[keep[span]]) for run, rows, span in self._spans())
        return HeldRows([piece for piece in kept if len(piece[1])], self.owners[keep])

    def originals(self) -> "HeldRows":
        """Without the duplicates."""
        if not any(run.has_duplicates for run, _ in self.pieces):
            return self
        return self.where(self.flags & DUPLICATE == 0)

    @cached_property
    def times(self) -> Array:
        return self.column("time", np.int64)

    @property
    def flags(self) -> Array:
        flags = [run.flags.take(rows) for run, rows in self.pieces]
        return np.concatenate(flags) if flags else np.empty(0, np.uint8)

    def column(self, name: str, dtype: Any) -> Array:
        column: Array | None = self.columns([name]).get(name)
        return np.zeros(len(self), dtype) if column is None else column

    def columns(self, names: Collection[str]) -> dict[str, Any]:
        """Those of the named columns that any of the rows has."""
        return stack_filled(
            [
                (len(rows), select({n: c for n, c in run.columns.items() if n in names}, rows))
                for run, rows in self.pieces
            ]
        )

    def mark(self, flag: int) -> None:
        for run, rows in self.pieces:
            run.mark(rows, flag)

    def keep_for(self, times: Array) -> None:
        """Keep each row for as long as an event at the matching time is kept."""
        for run, _, span in self._spans():
            run.needed_for = max(run.needed_for, int(times[span].max()))

    def _spans(self) -> Iterator[tuple[Run, Array, slice]]:
        start = 0
        for run, rows in self.pieces:
            yield run, rows, slice(start, start + len(rows))
            start += len(rows)


class EventBuffer:
    def __init__(self) -> None:
        self.runs: dict[int, Run] = {}
        self._open: Run | None = None
        self._next_number = 0
        self._expected_rows = 0

    def append(self, columns: Columns, owners: Array) -> HeldRows:
        if not len(owners):
            return HeldRows([], owners)
        if self._open is None or self._open.spilled or len(self._open) + len(owners) > MOST_ROWS:
            self._close()
            self._open = self.runs[self._next_number] = Run(self._expected_rows)
            self._next_number += 1
        start = len(self._open)
        self._open.append(columns)
        return HeldRows([(self._open, np.arange(start, len(self._open)))], owners)

    def find(self, ids: Array) -> HeldRows:
        pieces, owners = [], [np.empty(0, np.int64)]
        for run in self.runs.values():
            queries, rows = run.find(ids)
            if len(rows):
                pieces.append((run, rows))
                owners.append(queries)
        return HeldRows(pieces, owners[1] if len(pieces) == 1 else np.concatenate(owners))

    def between(self, after: int, until: int) -> Iterator[HeldRows]:
        """The rows in a span of time, duplicates aside. Each is its own owner."""
        for run in self.runs.values():
            for rows in run.between(after, until):
                if run.has_duplicates:
                    rows = rows[run.flags[rows] & DUPLICATE == 0]
                if len(rows):
                    yield HeldRows([(run, rows)], np.arange(len(rows)))

    def expire(self, watermark: int, ended: int) -> None:
        """Drop the runs that nothing after `ended` needs.

        A run takes rows for half the time they are held, which bounds both the space that waits
        to be freed and the number of runs to search.
        """
        if (run := self._open) is not None:
            if run.opened_at == NEVER:
                run.opened_at = watermark
            if run.needed_for <= ended or watermark - run.opened_at > (watermark - ended) // 2:
                self._close()
        self.runs = {n: run for n, run in self.runs.items() if run.needed_for > ended}

    def of_shard(self, shard: int, shards: int) -> "EventBuffer":
        buffer = EventBuffer()
        for run in self.runs.values():
            for start in range(0, len(run), _ROWS_AT_ONCE):
                ids = run.columns["id"][start : start + _ROWS_AT_ONCE]
                rows = start + np.flatnonzero(shard_of(ids, shards) == shard)
                for copy, copied in buffer.append(select(run.columns, rows), rows).pieces:
                    copy.mark(copied, run.flags[rows])
                    copy.needed_for = max(copy.needed_for, run.needed_for)
        return buffer

    def parts(self) -> Parts:
        return {
            name: part
            for number, run in self.runs.items()
            for name, part in nest(str(number), run.parts()).items()
        }

    def restore(self, saved: SavedParts) -> None:
        for number in sorted({int(name.partition("/")[0]) for name in saved}):
            self._open = self.runs[number] = Run.restored(unnest(str(number), saved))
            self._next_number = number + 1

    def _close(self) -> None:
        if self._open is not None:
            self._expected_rows = len(self._open)
        self._open = None
