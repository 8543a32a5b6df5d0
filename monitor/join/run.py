"""A run: consecutive events of one stream with their index. It is dropped as a whole.

Rows are only appended, so a checkpoint writes each about once. All that changes is a byte of
flags for each row, which is stored in pages.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.core.columns import Array, Columns, select
from monitor.core.parts import Part, Parts, Record, SavedParts, new_revision, unnest
from monitor.core.records import flatten, unflatten
from monitor.core.times import NEVER
from monitor.join import index
from monitor.join.growing import Growing, GrowingTable
from monitor.native.compiled import read_only

DUPLICATE = 1
MATCHED = 2

_BLOCK = 4096  # rows that share an earliest and a latest time
_BLOCKS_AT_ONCE = 64
_PAGE_BITS = 18
_CHUNKS = (65536, 4096, 256)
_INDEX_ARRAYS = ("tags", "newest", "earlier", "earliest", "latest")
_NO_REPEATS = np.empty(0, np.uint32)


class Run:
    def __init__(self, expected_rows: int = 0) -> None:
        self.columns: Columns = {}  # with `id` and `time`
        self.opened_at = NEVER  # the watermark when it first held rows
        self.needed_for = NEVER  # the latest event time that depends on these rows
        self.spilled = False  # to be stored whole and then read from disk
        self.mapped = False
        self.has_duplicates = False
        self.size_bytes = 0
        self._table: GrowingTable | None = GrowingTable(expected_rows)
        self._flags = Growing(np.empty(0, np.uint8))
        self._page_revisions: dict[int, str | None] = {}
        self._revision = new_revision()
        self._tags, self._newest, self._earlier = index.empty_index(
            index.buckets_for(expected_rows)
        )
        self._repeats = False
        self._earliest: Array = np.empty(0, np.int64)
        self._latest: Array = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def flags(self) -> Array:
        return self._flags.array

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
        self.needed_for = max(self.needed_for, int(self._latest[first_block:].max()))

        if (buckets := index.buckets_for(len(self))) > len(self._tags):
            self._tags, self._newest, self._earlier = index.empty_index(buckets)
            start = 0
        ids = read_only(self.columns["id"])
        self._repeats |= index.insert(self._tags, self._newest, self._earlier, ids, start)
        self.size_bytes = len(self) + sum(array.nbytes for array in self._whole().values())

    def find(self, ids: Array) -> tuple[Array, Array]:
        arrays = self._tags, self._newest, self._chains(), self.columns["id"], ids
        return index.lookup(*map(read_only, arrays))

    def between(self, after: int, until: int) -> Iterator[Array]:
        """The rows whose time is past `after` and at most `until`, a bounded number at once."""
        blocks = np.flatnonzero((self._latest > after) & (self._earliest <= until))
        for stretch in np.split(blocks, np.flatnonzero(np.diff(blocks) > _BLOCKS_AT_ONCE // 4) + 1):
            if not len(stretch):
                continue
            end = (int(stretch[-1]) + 1) * _BLOCK
            for start in range(int(stretch[0]) * _BLOCK, end, _BLOCKS_AT_ONCE * _BLOCK):
                times = self.columns["time"][start : min(start + _BLOCKS_AT_ONCE * _BLOCK, end)]
                if len(rows := np.flatnonzero((times > after) & (times <= until))):
                    yield rows + start

    def mark(self, rows: Array, flag: int | Array) -> None:
        self.flags[rows] |= flag
        self.has_duplicates |= bool(np.any(flag & DUPLICATE))
        changed = np.zeros((len(self) >> _PAGE_BITS) + 1, np.bool_)
        changed[rows >> _PAGE_BITS] = True
        self._page_revisions |= dict.fromkeys(np.flatnonzero(changed).tolist())

    def parts(self) -> Parts:
        about = {"rows": len(self), "opened_at": self.opened_at, "needed_for": self.needed_for}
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
    def restored(cls, saved: SavedParts) -> "Run":
        about = saved["about"].record
        run = cls(0 if "whole" in saved else about["rows"])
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
        run.opened_at, run.needed_for = about["opened_at"], about["needed_for"]
        return run

    def _chains(self) -> Array:
        return self._earlier[: len(self)] if self._repeats else _NO_REPEATS

    def _chunks(self) -> Iterator[tuple[int, int]]:
        """Ranges that stay the same as rows are added, but for a few small ones at the end."""
        start = 0
        for size in _CHUNKS:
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
        self._repeats = len(self._earlier) > 0
        self.columns = unflatten(arrays)
        self._table = None
        self.size_bytes = sum(array.nbytes for array in record.values())
        self.spilled = self.mapped = True
