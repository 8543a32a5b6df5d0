"""A step's vectors as counts, in a space that does not grow with their number.

| key          | count
| n            | the sum of coordinate `n` of the usable vectors at length 1, where it is positive
| WIDTH + n    | minus that sum, where it is negative
| EMPTY        | vectors that are all zeros, or hold something that is not a finite number
| LENGTHS + n  | the usable vectors whose length has the exponent `n`
| SIZES + n    | vectors of `n` numbers
"""

from typing import NamedTuple

import numpy as np

from monitor.alerts.inputs.counts import Rows
from monitor.core.columns import Array, Lists, factorize
from monitor.native.compiled import kernel, read_only

WIDTH = 1024  # a longer vector is folded onto itself, which keeps distances on average
EMPTY = 2 * WIDTH
LENGTHS = EMPTY + 1
SIZES = LENGTHS + 256
KEYS = SIZES + 8193  # larger sizes share the last
_UNIT = 2**14  # sums are whole numbers, so that they are the same in any order
_SIGNS = np.array([1 - 2 * ((n * 0x9E3779B1).bit_count() % 2) for n in range(2 * WIDTH)], np.int32)


class Vectors(NamedTuple):
    """Some vectors, summed up."""

    sums: Array  # of the usable ones, at length 1
    empty: float
    lengths: Array  # how many have each exponent
    sizes: Array

    @classmethod
    def of(cls, totals: Array) -> "Vectors":
        """From the total count of each key."""
        sums = (totals[:WIDTH] - totals[WIDTH:EMPTY]) / _UNIT
        return cls(sums, float(totals[EMPTY]), totals[LENGTHS:SIZES], totals[SIZES:])


def count_vectors(vectors: Lists, steps: Array, chosen: Array | None) -> list[Rows]:
    """The rows of a table, for the vectors in the mask `chosen`, or all."""
    rows = np.flatnonzero(vectors.lengths if chosen is None else vectors.lengths * chosen)
    if not len(rows):
        return []
    steps, sizes = steps[rows], vectors.lengths[rows]
    places, distinct = factorize(steps)
    sums, kinds = np.zeros((len(distinct), min(sizes.max(), WIDTH)), np.int64), np.empty_like(rows)
    _add_up(
        read_only(vectors.offsets), read_only(vectors.values), rows, places, _SIGNS, sums, kinds
    )
    places, keys = sums.nonzero()
    totals = sums[places, keys]
    parts = (
        (distinct[places], keys + WIDTH * (totals < 0), np.abs(totals)),
        (steps, kinds, np.ones_like(rows)),
        (steps, (SIZES + sizes).clip(max=KEYS - 1), np.ones_like(rows)),
    )
    return [Rows(at, np.zeros_like(at), keys, counts, [""]) for at, keys, counts in parts]


@kernel
def _square(vector: Array, at: int) -> float:
    return float(np.float64(vector[np.uint64(at)]) ** 2)


@kernel
def _add_up(
    offsets: Array, values: Array, rows: Array, places: Array, signs: Array, sums: Array,
    kinds: Array,
) -> None:  # fmt: skip
    for index, row in enumerate(rows):
        vector, total = values[offsets[row] : offsets[row + 1]], sums[places[index]]
        a = b = c = d = 0.0  # four sums, which the CPU adds at once
        for at in range(0, len(vector) - 3, 4):
            a, b = a + _square(vector, at), b + _square(vector, at + 1)
            c, d = c + _square(vector, at + 2), d + _square(vector, at + 3)
        for at in range(len(vector) // 4 * 4, len(vector)):
            a += _square(vector, at)
        square = a + b + c + d
        if not 0 < square < np.inf:
            kinds[index] = EMPTY
            continue
        kinds[index] = LENGTHS + min(max(int(np.floor(np.log2(square) / 2 + 128.5)), 0), 255)
        scale = _UNIT / np.sqrt(square)
        for at in range(min(len(vector), WIDTH)):
            total[at] += np.int32(np.rint(vector[at] * scale))
        for at in range(WIDTH, len(vector)):
            sign = signs[(at + at // WIDTH * 331) % len(signs)]
            total[at % WIDTH] += sign * np.int64(np.rint(vector[at] * scale))
