"""Summaries in panes of time.

Panes are held in immutable blocks: one large pane, or many small ones. So no Python runs for each
pane, a checkpoint writes only the blocks that changed, and any thread may read a block.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from monitor.core.columns import Array
from monitor.core.parts import new_revision
from monitor.core.times import NEVER
from monitor.stats import summary as summaries
from monitor.stats.grid import DROPPED, Grid, distinct
from monitor.stats.summary import SLOT_SHIFT, Summary
from monitor.stats.tables import Resolution

_Item = TypeVar("_Item")

_BLOCK_ROWS = 8192
# Bounds on what waits to be merged, and on what is merged at once.
_PENDING_BLOCKS = 32
_MERGE_ROWS = 1_000_000


@dataclass(eq=False)
class Block:
    starts: Array  # of the pane in each slot, rising
    summary: Summary
    revision: str = field(default_factory=new_revision)
    total: Summary | None = None  # the merge of its panes, once that has been needed

    def panes(self, first: int, end: int) -> "Block":
        """Some of the panes, in the same memory."""
        if end - first == len(self.starts):
            return self
        low, high = first << SLOT_SHIFT, end << SLOT_SHIFT
        part = {form: table.between(low, high) for form, table in self.summary.items()}
        return Block(self.starts[first:end], summaries.rekey(part, lambda keys: keys - low))

    def since(self, start: int) -> Summary:
        """The panes from `start` on, all in slot 0 and yet to be merged."""
        block = self.panes(int(self.starts.searchsorted(start)), len(self.starts))
        return summaries.rekey(block.summary, lambda keys: keys & ((1 << SLOT_SHIFT) - 1))


def gather(blocks: Sequence[Block], place: Callable[[Array], Array], limit: Resolution) -> Block:
    """One block, with each pane merged into the one whose start `place` gives for it."""
    placed = place(np.concatenate([block.starts for block in blocks]))
    starts, slots = distinct(placed)
    if len(starts) and starts[0] == DROPPED:
        starts, slots = starts[1:], slots - 1
    moved, first = [], 0
    for block in blocks:
        moved.append(summaries.move_slots(block.summary, slots[first : first + len(block.starts)]))
        first += len(block.starts)
    return Block(starts, summaries.merge(moved, limit))


class Timeline:
    def __init__(self, resolution: Callable[[], Resolution]) -> None:
        self.blocks: list[Block] = []  # in order of time; complete only after `settle`
        self._resolution = resolution
        self._grid = Grid()
        self._pending: list[Block] = []
        self._pending_rows = 0
        self._windows: dict[int, Summary] = {}  # by start; kept current as changes come

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    @property
    def overdue(self) -> bool:
        """Whether to settle now. It rewrites the windows, so large ones wait for more rows."""
        if len(self._pending) >= _PENDING_BLOCKS:
            return True
        held = map(summaries.size, self._windows.values())
        return (rows := self._pending_rows) >= _MERGE_ROWS // 16 and rows >= min(
            sum(held), _MERGE_ROWS
        )

    def add(self, block: Block) -> None:
        self._pending.append(block)
        self._pending_rows += summaries.size(block.summary)

    def settle(self, grid: Grid) -> None:
        """Join the panes that this grid joins, and merge in what was added."""
        if grid != self._grid:
            self._grid = grid
            self._coarsen()
        if not self._pending:
            return
        fresh = self._gather(self._pending)
        self._pending, self._pending_rows = [], 0
        self._insert(fresh)
        # `all` is not kept current, because one merge rebuilds it from the longest window.
        self._windows = {
            start: summaries.merge([window, fresh.since(start)], self._resolution())
            for start, window in self._windows.items()
            if start in grid.edges
        }

    def windows(self, starts: Sequence[int]) -> list[Summary]:
        """The merge of the panes from each start on: the same object until they change."""
        known, self._windows = self._windows, {}
        inner: Summary = {}
        end = -NEVER
        for start in sorted(set(starts), reverse=True):
            inner = known[start] if start in known else self._extend(inner, start, end)
            self._windows[start], end = inner, start
        return [self._windows[start] for start in starts]

    def regroup(self, groups: Array) -> None:
        """Merge each group i into `groups[i]`, or drop it if that is negative. Settle first."""

        def change(keys: Array) -> Array:
            slots, old, fields = summaries.unpack(keys)
            return summaries.pack(slots, groups[old], fields).clip(-1)

        def regrouped(summary: Summary) -> Summary:
            moves = any((change(table.keys) != table.keys).any() for table in summary.values())
            return summaries.rekey(summary, change) if moves else summary

        self.rewrite(regrouped)

    def rewrite(self, change: Callable[[Summary], Summary]) -> None:
        """Replace each block's summary, unless `change` gives the same object. Settle first."""
        for index, block in enumerate(self.blocks):
            if (changed := change(block.summary)) is not block.summary:
                self.blocks[index] = self._gather([Block(block.starts, changed)])
                self._windows = {}
        self.blocks = [block for block in self.blocks if block.summary]

    def _gather(self, blocks: Sequence[Block]) -> Block:
        return gather(blocks, self._grid.place, self._resolution())

    def _coarsen(self) -> None:
        grid, blocks, self.blocks = self._grid, self.blocks, []
        self._windows = {s: w for s, w in self._windows.items() if s in (grid.oldest, *grid.edges)}
        moving: list[Block] = []
        for block, (kept, moves) in zip(blocks, _fates(blocks, grid), strict=True):
            if kept:
                (moving if moves else self.blocks).append(block)
        del blocks
        while moving:
            self._insert(self._gather(_take_some(moving, lambda block: block.summary)))

    def _insert(self, fresh: Block) -> None:
        """Merge each pane into the block that covers its time."""
        if not self.blocks:
            self.blocks = list(_split(fresh))
            return
        cuts = fresh.starts.searchsorted([block.starts[0] for block in self.blocks[1:]]).tolist()
        for index, (first, end) in reversed([*enumerate(pairwise([0, *cuts, len(fresh.starts)]))]):
            if first == end:
                continue
            block, part = self.blocks[index], fresh.panes(first, end)
            overlap = int(part.starts.searchsorted(block.starts[-1], "right"))
            later = part.panes(overlap, len(part.starts))
            if max(summaries.size(b.summary) for b in (block, later)) <= _BLOCK_ROWS / 2:
                self.blocks[index : index + 1] = _split(self._gather([block, part]))
                continue
            self.blocks[index + 1 : index + 1] = _split(later)
            if overlap:
                joined = self._gather([block, part.panes(0, overlap)])
                self.blocks[index : index + 1] = _split(joined)

    def _extend(self, inner: Summary, start: int, end: int) -> Summary:
        """A window with the panes from `start` up to `end` merged in."""
        parts = []
        for block in self.blocks:
            first, last = block.starts.searchsorted((start, end)).tolist()
            if last - first == len(block.starts):
                parts.append(self._total(block))
            elif first < last:
                parts.append(block.panes(first, last).since(start))
        while parts:
            inner = summaries.merge([inner, *_take_some(parts, lambda s: s)], self._resolution())
        return inner

    def _total(self, block: Block) -> Summary:
        if len(block.starts) == 1:
            return block.summary
        if block.total is None:
            block.total = summaries.merge([block.since(NEVER)], self._resolution())
        return block.total


def _fates(blocks: Sequence[Block], grid: Grid) -> Iterable[tuple[bool, bool]]:
    """Whether the grid keeps any of each block's panes, and whether it moves any.

    A block is not rewritten just to drop some of its panes.
    """
    if not blocks:
        return ()
    starts = np.concatenate([block.starts for block in blocks])
    firsts = [*accumulate((len(block.starts) for block in blocks[:-1]), initial=0)]
    kept = (placed := grid.place(starts)) != DROPPED
    fates = np.logical_or.reduceat((kept, kept & (placed != starts)), firsts, axis=1)
    return zip(*fates.tolist(), strict=True)


def _take_some(items: list[_Item], summary_of: Callable[[_Item], Summary]) -> list[_Item]:
    """Remove and return the first items, as many as may be merged at once."""
    rows = [*accumulate(summaries.size(summary_of(item)) for item in items)]
    taken = items[: max(1, bisect_left(rows, _MERGE_ROWS))]
    del items[: len(taken)]
    return taken


def _split(block: Block) -> Iterator[Block]:
    """Blocks of a bounded size, or of one pane, that each own their memory."""
    cuts = []
    if summaries.size(block.summary) > _BLOCK_ROWS:
        slots = np.arange(1, len(block.starts) + 1) << SLOT_SHIFT
        ends = np.sum([t.offsets[t.keys.searchsorted(slots)] for t in block.summary.values()], 0)
        cuts = (np.flatnonzero(np.diff(ends // _BLOCK_ROWS)) + 1).tolist()
    for first, end in pairwise([0, *cuts, len(block.starts)]):
        part = block.panes(first, end)
        owned = {
            form: table if table.rows.base is None else replace(table, rows=table.rows.copy())
            for form, table in part.summary.items()
            if len(table.keys)
        }
        if owned:
            yield Block(part.starts.copy(), owned)
