"""A run: consecutive events of one stream with their index. It is dropped as a whole.

Rows are only appended, so a checkpoint writes each about once. All that changes is a byte of
flags for each row, which is stored in pages.
"""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from monitor.core.columns import Array, Columns, Lists, select
from monitor.core.errors import DamagedState
from monitor.core.parts import Part, Parts, Record, SavedParts, new_revision, unnest
from monitor.core.records import flatten, unflatten
from monitor.core.times import FOREVER, NEVER
from monitor.join import index
from monitor.join.growing import Growing, GrowingTable
from monitor.native.compiled import read_only
from monitor.native.numbering import occurring

DUPLICATE = 1
MATCHED = 2

_BLOCK = 4096  # rows that share an earliest and a latest time
ROWS_AT_ONCE = 1 << 18
_FEW_BYTES, _BYTES_AT_ONCE = 4 << 20, 64 << 20
_BLOCKS_APART = 16  # fewer are read through
_PAGE_BITS = 18
_CHUNKS = (65536, 4096, 256)
_INDEX_ARRAYS = ("tags", "newest", "earlier", "earliest", "latest")
_TIMES = ("opened_at", "read_at", "needed_for")
_NO_REPEATS = np.empty(0, np.uint32)


def damaged(what: str, model: str) -> DamagedState:
    return DamagedState(
        f"{what} of model {model!r} is damaged on disk. The next start checks the stored files, "
        "and resumes from a sound checkpoint or says what to reset"
    )


class Run:
    def __init__(self, model: str, expected_rows: int = 0) -> None:
        self.model = model
        self.columns: Columns = {}  # with `id` and `time`
        self.earliest, self.latest = FOREVER, NEVER  # of its rows' times
        self.opened_at = NEVER  # the latest time among its first rows
        self.read_at = NEVER  # the watermark at the first advance after its last rows came
        self.needed_for = NEVER  # the latest event time that depends on these rows
        self.ended_at = FOREVER  # the watermark at which nothing in it waited any more
        self.evicted = False  # to be dropped, for the disk budget
        self.closed = False  # it takes no more rows
        self.spilled = False  # to be stored whole and then read from disk
        self.mapped = False
        self.has_duplicates = False
        self.has_repeats = False  # whether any id has several rows
        self.size_bytes = 0
        self._stored_rows = 0  # that were offered to a checkpoint, or came from one
        self._table: GrowingTable | None = GrowingTable(expected_rows)
        self._flags = Growing(np.empty(0, np.uint8))
        self._page_revisions: dict[int, str | None] = {}
        self._revision = new_revision()
        self._tags, self._newest, self._earlier = index.empty_index(
            index.buckets_for(expected_rows)
        )
        self._earliest: Array = np.empty(0, np.int64)
        self._latest: Array = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def flags(self) -> Array:
        return self._flags.array

    @property
    def rows_at_once(self) -> int:
        """How many of its rows to copy out at a time. Wide rows come in smaller batches."""
        return min(_BYTES_AT_ONCE * len(self) // max(self.size_bytes, 1) + 1, ROWS_AT_ONCE)

    def append(self, columns: Columns) -> None:
        assert self._table is not None
        start, added = len(self), len(columns["time"])
        self._table.extend(added, columns)
        self.columns = self._table.columns
        self._flags.extend(np.zeros(added, np.uint8))

        first_block = start // _BLOCK
        times = self.columns["time"][first_block * _BLOCK :]
        blocks = np.arange(0, len(times), _BLOCK)
        self._earliest = np.append(self._earliest[:first_block], np.minimum.reduceat(times, blocks))
        self._latest = np.append(self._latest[:first_block], np.maximum.reduceat(times, blocks))
        self._note_times()
        self.opened_at = self.opened_at if start else self.latest
        self.read_at, self.ended_at = NEVER, FOREVER

        if (buckets := index.buckets_for(len(self))) > len(self._tags):
            self._tags, self._newest, self._earlier = index.empty_index(buckets)
            start = 0
        ids = read_only(self.columns["id"])
        self.has_repeats |= index.insert(self._tags, self._newest, self._earlier, ids, start)
        self.size_bytes = len(self) + sum(array.nbytes for array in self._whole().values())

    def find(self, ids: Array) -> tuple[Array, Array]:
        arrays = self._tags, self._newest, self._chains(), self.columns["id"], ids
        try:
            return index.lookup(*map(read_only, arrays))
        except index.BrokenIndex:
            raise damaged("the join index", self.model) from None

    def take(self, rows: Array, names: Collection[str]) -> dict[str, Any]:
        """Those of the named columns that it has. A file's offsets are checked before a copy."""
        columns = {name: column for name, column in self.columns.items() if name in names}
        for column in columns.values():
            if self.mapped and isinstance(column, Lists):
                starts, ends = column.offsets.take(rows), column.offsets.take(rows + 1)
                if ((starts < 0) | (starts > ends) | (ends > len(column.values))).any():
                    raise damaged("a held event", self.model)
        return select(columns, rows)

    def first_after(self, time: int) -> int:
        """A row before which all times are at most `time`."""
        return int((self._latest > time).argmax()) * _BLOCK

    def between(self, after: int, until: int) -> Iterator[Array]:
        """The rows whose time is past `after` and at most `until`, a bounded number at once."""
        blocks = np.flatnonzero((self._latest > after) & (self._earliest <= until))
        for stretch in np.split(blocks, np.flatnonzero(np.diff(blocks) > _BLOCKS_APART) + 1):
            if not len(stretch):
                continue
            end = (int(stretch[-1]) + 1) * _BLOCK
            for start in range(int(stretch[0]) * _BLOCK, end, self.rows_at_once):
                times = self.columns["time"][start : min(start + self.rows_at_once, end)]
                if len(rows := np.flatnonzero((times > after) & (times <= until))):
                    yield rows + start

    def mark(self, rows: Array, flag: int | Array) -> None:
        self.flags.put(rows, self.flags.take(rows) | flag)
        self.has_duplicates |= bool(np.any(flag & DUPLICATE))
        changed = occurring(rows >> _PAGE_BITS, (len(self) >> _PAGE_BITS) + 1)
        self._page_revisions |= dict.fromkeys(np.flatnonzero(changed).tolist())

    def parts(self) -> Parts:
        # A backlog fills a run between checkpoints. In pieces now, it would be written twice.
        large = self.size_bytes >= _FEW_BYTES
        self.spilled |= self.closed and large and 2 * self._stored_rows < len(self)
        self._stored_rows = len(self)
        about = {"rows": len(self), **{name: getattr(self, name) for name in _TIMES}}
        parts = {"about": Part(f"{self._revision}.{list(about.values())}", lambda: about)}
        if self.spilled:
            parts["whole"] = Part(self._revision, self._whole, self._adopt)
        else:
            for start, end in self._chunks():
                parts[f"rows/{start}-{end}"] = Part(self._revision, partial(self._rows, start, end))
        for page, revision in self._page_revisions.items():
            self._page_revisions[page] = revision = revision or new_revision()
            parts[f"flags/{page}"] = Part(revision, partial(self._page, page))
        return parts

    @classmethod
    def restored(cls, model: str, saved: SavedParts) -> "Run":
        about = saved["about"].record
        run = cls(model, 0 if "whole" in saved else about["rows"])
        if "whole" in saved:
            run._adopt(saved["whole"].record)
            run._flags = Growing(np.zeros(about["rows"], np.uint8))
            run._revision = saved["whole"].revision or run._revision
        chunks = unnest("rows", saved)
        for span in sorted(chunks, key=lambda span: int(span.partition("-")[0])):
            run.append(unflatten(chunks[span].record))
            run._revision = chunks[span].revision or run._revision
        for page, (revision, record) in unnest("flags", saved).items():
            flags = run.flags[int(page) << _PAGE_BITS :][: record["rows"]]
            for name, flag in (("duplicate", DUPLICATE), ("matched", MATCHED)):
                flags |= np.unpackbits(record[name], count=len(flags)) * np.uint8(flag)
            run.has_duplicates |= bool(record["duplicate"].any())
            run._page_revisions[int(page)] = revision
        run._stored_rows = len(run)
        run.opened_at, run.read_at, run.needed_for = (about[name] for name in _TIMES)
        return run

    def _note_times(self) -> None:
        self.earliest, self.latest = int(self._earliest.min()), int(self._latest.max())
        self.needed_for = max(self.needed_for, self.latest)

    def _chains(self) -> Array:
        return self._earlier[: len(self)] if self.has_repeats else _NO_REPEATS

    def _chunks(self) -> Iterator[tuple[int, int]]:
        """Ranges that stay the same as rows are added, but for a few small ones at the end."""
        start = 0
        for size in _CHUNKS[:1] if self.closed else _CHUNKS:
            while start + size <= len(self):
                yield start, start + size
                start += size
        if start < len(self):
            yield start, len(self)

    def _rows(self, start: int, end: int) -> Record:
        return flatten(select(self.columns, slice(start, end)))

    def _page(self, page: int) -> Record:
        flags = self.flags[page << _PAGE_BITS : (page + 1) << _PAGE_BITS]
        return {
            "rows": len(flags),
            "duplicate": np.packbits(flags & DUPLICATE),
            "matched": np.packbits(flags & MATCHED),
        }

    def _whole(self) -> Record:
        arrays = self._tags, self._newest, self._chains(), self._earliest, self._latest
        return flatten(self.columns) | dict(zip(_INDEX_ARRAYS, arrays, strict=True))

    def _adopt(self, record: Record) -> None:
        arrays = {name: np.asarray(array) for name, array in record.items()}
        stored_index = map(arrays.pop, _INDEX_ARRAYS)
        self._tags, self._newest, self._earlier, self._earliest, self._latest = stored_index
        self.has_repeats = len(self._earlier) > 0
        self.columns = unflatten(arrays)
        self._note_times()
        self._table = None
        self.size_bytes = sum(array.nbytes for array in record.values())
        self.closed = self.spilled = self.mapped = True
