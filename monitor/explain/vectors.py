"""A vector feature as a category, which says whether each vector looks sound."""

import numpy as np

from monitor.core.columns import Array, Categories, factorize
from monitor.core.events import ORIGINAL
from monitor.explain.bins import BEFORE
from monitor.replay.pairs import Originals

_FAULTS = ("", "all zeros or not finite", "far too short", "far too long")
_USUAL = (0.01, 0.99)  # quantiles of the normal lengths,
_FAR = 4.0  # and the factor beyond them


def occur(originals: Originals, name: str) -> bool:
    return f"{ORIGINAL}list_numbers.{name}" in originals.names


def described(
    originals: Originals, name: str, periods: Array, texts: Categories | None
) -> Categories:
    """Each vector's fault or else its size, and the `texts` of the rows that have no vector."""
    sizes, lengths = np.zeros(originals.rows, np.int64), np.zeros(originals.rows)
    for rows, columns in originals:
        if (vectors := columns.get(f"{ORIGINAL}list_numbers.{name}")) is not None:
            sizes[rows] = vectors.lengths
            given = np.flatnonzero(sizes[rows])
            with np.errstate(over="ignore"):
                squares = np.add.reduceat(np.square(vectors.values), vectors.offsets[given])
            lengths[rows.start + given] = np.sqrt(squares)
    sound = (lengths > 0) & np.isfinite(lengths)
    normal = lengths[sound & (periods == BEFORE)]
    low, high = np.quantile(normal, _USUAL) if len(normal) else (0, np.inf)
    codes, distinct = factorize(sizes)
    faults = [sizes == 0, ~sound, lengths < low / _FAR, lengths > high * _FAR]
    codes = np.select(faults, list(range(len(_FAULTS))), codes + len(_FAULTS)).astype(np.int32)
    names = [*_FAULTS, *(f"of size {size}" for size in distinct.tolist())]
    if texts is None:
        return Categories(codes, names)
    return Categories(np.where(sizes > 0, codes, texts.codes + len(names)), [*names, *texts.names])
