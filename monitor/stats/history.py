"""Panes that have left the longest window, kept coarsely so that `all` has a trend.

Only plots read them. The gauges of `all` come from the one pane that holds everything older.
"""

from collections.abc import Callable, Sequence

import numpy as np

from monitor.core.times import DAY, NEVER
from monitor.stats.grid import Grid, window_grid
from monitor.stats.summary import move_slots
from monitor.stats.tables import Resolution
from monitor.stats.timeline import Block, Timeline

BY_AGE = "history"

_REACH = 3650 * DAY
_GROWTH = 4  # panes this many times as old are this many times as long


def history_grid(lengths: Sequence[int], now: int) -> Grid:
    """The windows' grid, continued into the past with ever longer panes."""
    lengths = list(lengths)
    while lengths and lengths[-1] < _REACH:
        lengths.append(_GROWTH * lengths[-1])
    return window_grid(lengths, now)


class AgingTimeline(Timeline):
    """A timeline that copies each pane into `history` before merging it into the oldest one."""

    def __init__(self, resolution: Callable[[], Resolution], history: Timeline) -> None:
        super().__init__(resolution)
        self._history = history

    def settle(self, grid: Grid) -> None:
        moving = (*self.blocks, *self._pending) if grid != self._grid else self._pending
        for block in moving if grid.edges else ():
            if (old := (block.starts > NEVER) & (block.starts < grid.edges[0])).any():
                slots = np.where(old, old.cumsum() - 1, -1)
                self._history.add(Block(block.starts[old], move_slots(block.summary, slots)))
        super().settle(grid)
