"""Which pane of time a change belongs to."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, factorize
from monitor.core.times import DAY, HOUR, MINUTE, NEVER

PANES_PER_WINDOW = 30
DROPPED = NEVER - 1
VINTAGE_REACH = 120 * DAY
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


def cohort_grid(now: int) -> Grid:
    """For prediction times: fine enough for a canary of a few minutes, whatever the windows."""
    edges = (max((now - age) // size * size, NEVER + 1) for age, size in _COHORT_TIERS)
    return Grid(tuple(edges), tuple(size for _, size in _COHORT_TIERS))
