"""Which pane of time a change belongs to."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, factorize, run_offsets
from monitor.core.times import DAY, HOUR, MINUTE, NEVER

PANES_PER_WINDOW = 30
DROPPED = NEVER - 1
VINTAGE_REACH = 120 * DAY
_REMEMBERED = 32  # grids; a snapshot asks for the same few many times
# Up to each age, predictions are in panes of this size.
_COHORT_TIERS = (
    *((3650 * DAY, 128 * DAY), (365 * DAY, 16 * DAY), (VINTAGE_REACH, DAY), (4 * DAY, 4 * HOUR)),
    *((DAY, HOUR), (8 * HOUR, 20 * MINUTE), (2 * HOUR, 5 * MINUTE), (30 * MINUTE, MINUTE)),
)


class Grid(NamedTuple):
    """From `edges[i]` on, panes are `sizes[i]` long. A pane is known by its start.

    Edges rise and sizes fall, each a multiple of the next, so as time passes panes only ever join.
    Before the first edge there is one pane, which starts at `oldest`.
    """

    edges: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    oldest: int = NEVER  # DROPPED to keep nothing there

    def place(self, times: Array) -> Array:
        edges, sizes, oldest = _tiers(self)
        tiers = edges.searchsorted(times, "right")
        return np.where(tiers, times - times % sizes.take(tiers), oldest)

    def panes(self, times: Array) -> tuple[Array, Array]:
        """A code for each time, and the start of each code's pane."""
        if not self.sizes or (newest := int(times.max())) < self.edges[0]:
            return np.zeros(len(times), np.int64), np.array([self.oldest])
        size = self.sizes[bisect_right(self.edges, newest) - 1]
        codes, finest = factorize(times // size)
        starts, joined = distinct(self.place(finest * size))
        return codes if len(starts) == len(finest) else joined.take(codes), starts


@lru_cache(_REMEMBERED)
def _tiers(grid: Grid) -> tuple[Array, Array, Array]:
    return np.array(grid.edges, np.int64), np.array((1, *grid.sizes)), np.array(grid.oldest)


def distinct(starts: Array) -> tuple[Array, Array]:
    """As `np.unique` with its inverse, and much quicker on a few that are nearly in order."""
    ordered = np.sort(starts, kind="stable")
    found = ordered.take(run_offsets(ordered)[:-1])
    return found, found.searchsorted(starts)


def window_grid(lengths: Iterable[int], now: int) -> Grid:
    """The grid whose edges are the starts of these windows, from the longest to the shortest."""
    return _window_grid(tuple(lengths), now)


@lru_cache(_REMEMBERED)
def _window_grid(lengths: tuple[int, ...], now: int) -> Grid:
    edges: list[int] = []
    sizes = [1]
    for length in sorted(set(lengths)):
        size = length // PANES_PER_WINDOW // sizes[-1] * sizes[-1]
        sizes.append(size)
        edges.append(max((now - length) // size * size, NEVER + 1))
    return Grid(tuple(reversed(edges)), tuple(reversed(sizes[1:])))


@lru_cache(_REMEMBERED)
def cohort_grid(now: int) -> Grid:
    """For prediction times: fine enough for a canary of a few minutes, whatever the windows."""
    edges = (max((now - age) // size * size, NEVER + 1) for age, size in _COHORT_TIERS)
    return Grid(tuple(edges), tuple(size for _, size in _COHORT_TIERS))
