"""The held events of one stream, as runs in the order they were read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns import Array, Columns
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.join.growing import stack_filled
from monitor.join.index import MOST_ROWS
from monitor.join.run import DUPLICATE, Run

_FULL_RUN_BYTES = 4 << 20
_RUNS_KEPT = 8  # of a quiet stream, over `allowed_lateness`


def shard_of(ids: Array, shards: int) -> Array:
    """The shard that owns each id. The index uses other bits."""
    top = (ids[:, 1] >> np.uint64(48)).astype(np.int32)
    owners: Array = top - top // shards * shards  # NumPy is far slower at remainders
    return owners


class Near(NamedTuple):
    """The events that a lookup is for. It skips the runs that are too far from them in time."""

    owners: Array  # which of the ids each has
    times: Array
    wait: int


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

    @property
    def may_share_ids(self) -> bool:
        return len(self.pieces) > 1 or any(run.has_repeats for run, _ in self.pieces)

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
        return stack_filled([(len(rows), run.take(rows, names)) for run, rows in self.pieces])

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
    """`horizon` is how long its events wait, and `keep` how long they are held after that."""

    def __init__(self, model: str, horizon: int, keep: int) -> None:
        self.runs: dict[int, Run] = {}
        self._model, self._horizon, self._keep = model, horizon, keep
        self._open: Run | None = None
        self._next_number = 0
        self._expected_rows = 0

    def append(self, columns: Columns, owners: Array) -> HeldRows:
        if not len(owners):
            return HeldRows([], owners)
        if self._open is None or not self._has_room(self._open, len(owners)):
            self._close()
            self._open = self.runs[self._next_number] = Run(self._model, self._expected_rows)
            self._next_number += 1
        start = len(self._open)
        self._open.append(columns)
        return HeldRows([(self._open, np.arange(start, len(self._open)))], owners)

    def find(self, ids: Array, near: Near | None = None) -> HeldRows:
        """The rows with these ids. With `near`, at least all that those events can affect."""
        pieces, owners = [], [np.empty(0, np.int64)]
        for run, asked in self._worth_searching(len(ids), near):
            queries, rows = run.find(ids if asked is None else ids.take(asked, axis=0))
            if len(rows):
                pieces.append((run, rows))
                owners.append(queries if asked is None else asked.take(queries))
        return HeldRows(pieces, owners[1] if len(pieces) == 1 else np.concatenate(owners))

    def between(self, after: int, until: int) -> Iterator[HeldRows]:
        """The rows in a span of time, duplicates aside. Each is its own owner."""
        for run in [r for r in self.runs.values() if r.latest > after and r.earliest <= until]:
            for rows in run.between(after, until):
                if run.has_duplicates:
                    rows = rows[run.flags[rows] & DUPLICATE == 0]
                if len(rows):
                    yield HeldRows([(run, rows)], np.arange(len(rows)))

    def drop(self, number: int) -> None:
        if self.runs.pop(number) is self._open:
            self._close()

    def keep_shard(self, shard: int, shards: int, ended: int) -> None:
        """Drop other shards' rows. Runs in which nothing waits stay whole, and on disk."""
        waiting = [self.runs.pop(n) for n, run in list(self.runs.items()) if run.latest > ended]
        self._close()
        self._expected_rows = 0
        for run in waiting:
            for start in range(0, len(run), run.rows_at_once):
                ids = run.columns["id"][start : start + run.rows_at_once]
                rows = start + np.flatnonzero(shard_of(ids, shards) == shard)
                for copy, copied in self.append(run.take(rows, run.columns), rows).pieces:
                    copy.mark(copied, run.flags[rows])
                    copy.needed_for = max(copy.needed_for, run.needed_for)

    def parts(self) -> Parts:
        return {
            name: part
            for number, run in self.runs.items()
            for name, part in nest(str(number), run.parts()).items()
        }

    def restore(self, saved: SavedParts) -> None:
        for number in sorted({int(name.partition("/")[0]) for name in saved}):
            self._close()
            self._open = self.runs[number] = Run.restored(self._model, unnest(str(number), saved))
            self._next_number = number + 1

    def _has_room(self, run: Run, rows: int) -> bool:
        """A run spans half the horizon, so a lookup visits few. A quiet stream's span longer."""
        span = run.latest - run.opened_at
        large = run.size_bytes >= _FULL_RUN_BYTES or span > self._keep // _RUNS_KEPT
        full = (large and span > self._horizon // 2) or len(run) + rows > MOST_ROWS
        return not (full or run.spilled)

    def _worth_searching(self, ids: int, near: Near | None) -> Iterator[tuple[Run, Array | None]]:
        """Each run with the ids to look for in it, or None for all of them."""
        if near is None or not len(near.times):
            yield from ((run, None) for run in self.runs.values())
            return
        oldest, newest = int(near.times.min()), int(near.times.max())
        for run in self.runs.values():
            # Backwards, `needed_for` covers the events that have met a prediction within reach.
            # Forwards, an event can displace a duplicate, whose prediction has other events.
            first, last = run.earliest - 3 * near.wait, run.needed_for + near.wait
            if first <= oldest and newest <= last:
                yield run, None
            elif first <= newest and oldest <= last:
                asked = np.zeros(ids, np.bool_)
                asked[near.owners[(near.times >= first) & (near.times <= last)]] = True
                if asked.any():
                    yield run, np.flatnonzero(asked)

    def _close(self) -> None:
        if self._open is not None:
            self._expected_rows, self._open.closed = len(self._open), True
        self._open = None
