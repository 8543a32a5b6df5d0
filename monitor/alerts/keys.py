"""Values as small ordered integers, so that equal ones can be counted together.

A number keeps its sign, its exponent and 11 bits more: one part in 2,048 at any scale. Text is
hashed. A key is such a code with two flag bits below it.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from monitor.core.columns import MISSING, Array, Categories

ABSENT = 1 << 20  # above every number
TEXT = ABSENT + 1  # the first code of text
FLAG_BITS = 2
KEY_BITS = 23
# Slices keep 5 bits of the 11, which bounds a busy step with many slices.
SLICE_MASK = ~(0b111111 << FLAG_BITS)
CLASS_MASK = ~(0b111111111 << FLAG_BITS)  # each class of several keeps 2

_ZERO = 1 << 19
_DROPPED = 12
_HASHES = 1 << 18


def of_numbers(values: Array) -> Array:
    bits = np.add(values, 0, dtype=np.float32).view(np.int32)  # adding 0 turns -0.0 into 0.0
    codes: Array = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) >> _DROPPED) + _ZERO
    codes[np.isnan(values)] = ABSENT
    return codes


def of_scores(scores: Array, score_type: str) -> Array:
    """Probabilities go by their odds, which are as fine near 1 as near 0."""
    if score_type == "raw":
        return of_numbers(scores)
    with np.errstate(divide="ignore"):
        return of_numbers(scores / np.abs(1 - scores))


def of_text(column: Categories) -> Array:
    codes = [
        ABSENT if name == MISSING else TEXT + zlib.crc32(name.encode(errors="replace")) % _HASHES
        for name in column.names
    ]
    return np.array(codes, np.int32)[column.codes]


def places(column: Categories, names: Sequence[str]) -> Array:
    """Where each row's name is in `names`, or -1."""
    index = {name: place for place, name in enumerate(names)}
    return np.array([index.get(name, -1) for name in column.names])[column.codes]


def magnitudes(codes: Array) -> Array:
    """The numbers behind the codes of values that were at least 0."""
    bits: Array = ((codes - _ZERO) << _DROPPED).astype(np.int32)
    return bits.view(np.float32).astype(np.float64)
