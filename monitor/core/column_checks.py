"""Checks a column that came from outside this process, before a kernel trusts its offsets."""

import numpy as np

from monitor.core.columns import (
    Array,
    Categories,
    ClassLists,
    Lists,
    Probabilities,
    SparseProbabilities,
)


def is_well_formed(column: object, rows: int) -> bool:
    """Whether it has that many rows, and every offset and code in it points at something."""
    match column:
        case Categories(codes, names):
            return codes.shape == (rows,) and _within(codes, len(names))
        case Lists(offsets, values):
            return (
                (offsets.shape, offsets.dtype.kind, values.ndim) == ((rows + 1,), "i", 1)
                and (offsets[0], offsets[-1]) == (0, len(values))
                and bool((offsets[1:] >= offsets[:-1]).all())
            )
        case Probabilities(matrix, names):
            return matrix.shape == (rows, len(names))
        case ClassLists(codes, names):
            return is_well_formed(codes, rows) and _within(codes.values, len(names))
        case SparseProbabilities(classes, scores):
            return is_well_formed(classes, rows) and scores.shape == classes.codes.values.shape
    return isinstance(column, np.ndarray) and column.shape[:1] == (rows,)


def _within(codes: Array, count: int) -> bool:
    return not len(codes) or bool(codes.min() >= 0 and codes.max() < count)
