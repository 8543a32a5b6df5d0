"""Which pane of time a change belongs to."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, factorize
from monitor.core.times import NEVER

PANES_PER_WINDOW = 30
DROPPED = NEVER - 1


class Grid(NamedTuple):
    """From `edges[i]` on, panes are `sizes[i]` long. A pane is known by its start.

    Edges rise and sizes fall, each a multiple of the next, so as time passes panes only ever join.
    Before the first edge there is one pane, which starts at `oldest`.
    """

    edges: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    oldest: int = NEVER  # DROPPED to keep nothing there

    def place(self, times: Array) -> Array:
        tiers = np.searchsorted(np.array(self.edges, np.int64), times, "right")
        sizes = np.array((1, *self.sizes))[tiers]
        return np.where(tiers > 0, times // sizes * sizes, self.oldest)

    def panes(self, times: Array) -> tuple[Array, Array]:
        """A code for each time, and the start of each code's pane."""
        if not self.sizes or times.max() < self.edges[0]:
            return np.zeros(len(times), np.int64), np.array([self.oldest])
        codes, finest = factorize(times // self.sizes[-1])
        starts, joined = np.unique(self.place(finest * self.sizes[-1]), return_inverse=True)
        return codes if len(starts) == len(finest) else joined.take(codes), starts


def window_grid(lengths: Iterable[int], now: int) -> Grid:
    """The grid whose edges are the starts of these windows, from the longest to the shortest."""
    edges: list[int] = []
    sizes = [1]
    for length in sorted(set(lengths)):
        size = length // PANES_PER_WINDOW // sizes[-1] * sizes[-1]
        sizes.append(size)
        edges.append(max((now - length) // size * size, NEVER + 1))
    return Grid(tuple(reversed(edges)), tuple(reversed(sizes[1:])))
