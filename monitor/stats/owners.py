"""Whose summary each row of a batch goes into.

Tracks group one batch in several ways: by version or by slice, in panes of one clock or another.
Rows that all of those ways keep together are a *lot*. An update adds up each lot once, and a track
then only has to add up the lots.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, factorize
from monitor.native.compiled import kernel, read_only
from monitor.stats.tables import UNPOOLED, Resolution

_ROWS_A_LOT = 16  # with fewer, sharing the lots saves nothing
# Additions to one total wait for each other, so rows are spread over at least this many lots.
_FEWEST_LOTS = 8


class Dimension(NamedTuple):
    codes: Array  # of each row, from 0 up to `size`
    size: int


class Lots:
    """Row i is in lot `codes[i]`, whose code in each dimension is `values[name][codes[i]]`."""

    def __init__(self, dimensions: Mapping[str, Dimension]) -> None:
        sizes = [dimension.size for dimension in dimensions.values()]
        rows = len(next(iter(dimensions.values())).codes)
        spread = _FEWEST_LOTS if math.prod(sizes) < _FEWEST_LOTS < rows // _ROWS_A_LOT**2 else 1
        codes = np.arange(rows) & spread - 1 if spread > 1 else np.zeros(rows, np.int64)
        for own, size in dimensions.values():
            if size > 1:
                _append_digit(codes, read_only(own), size)
        codes, found = factorize(codes, tight=True)
        self.codes, self.size = codes, len(found)
        self.values = dict(
            zip(dimensions, np.unravel_index(found, (spread, *sizes))[1:], strict=True)
        )


def shared_lots(
    wanted: Sequence[Sequence[str]], dimensions: Mapping[str, Dimension], rows: int
) -> Iterator[Lots]:
    """Lots for each choice of dimensions. Neighbours share theirs while the lots stay few."""
    names: dict[str, None] = {}
    sharing = 0
    for own in wanted:
        both = names | dict.fromkeys(own)
        if sharing and math.prod(dimensions[name].size for name in both) * _ROWS_A_LOT > 4 * rows:
            yield from [Lots({name: dimensions[name] for name in names})] * sharing
            both, sharing = dict.fromkeys(own), 0
        names, sharing = both, sharing + 1
    if sharing:
        yield from [Lots({name: dimensions[name] for name in names})] * sharing


class Owners:
    """Row i belongs to the owner `of_lot[lots[i]]`, whose slot and group are in `keys`."""

    def __init__(
        self, lots: Array, of_lot: Array, keys: Array, resolution: Resolution = UNPOOLED
    ) -> None:
        self.lots, self.of_lot, self.keys, self.resolution = lots, of_lot, keys, resolution

    @cached_property
    def of_row(self) -> Array:
        return self.of_lot.take(self.lots)


@kernel
def _append_digit(codes: Array, digits: Array, base: int) -> None:
    for row in range(len(codes)):
        codes[row] = codes[row] * base + digits[row]
