"""Values as ordered integers, so that equal ones can be counted together.

A pair's key has three parts: the age of its label, a stratum within which pairs are alike, and
its result. A field's key stands for one number, one piece of text, or no value.
"""

import zlib
from typing import NamedTuple

import numpy as np

from monitor.core.columns import MISSING, Array, Categories, factorize
from monitor.core.times import SECOND
from monitor.native.compiled import kernel, read_only

RESULT_BITS, STRATUM_BITS = 13, 10
AGES = 64
SCORES = 644  # codes of scores. The last stands for no score.
NO_SCORE = SCORES - 1
PROBABILITIES = 130  # the codes that probabilities use

ZERO = 1 << 40
ABSENT = 1 << 41  # above every number
COARSE = ABSENT + 1  # `COARSE + n` says that the numbers beside it have lost their last `n` bits
TEXT = ABSENT + 64
TEXT_HASHES = 1 << 16

_UNSIGNED = 2**63 - 1
_DROPPED = 20  # of a float's 52 bits. The rest tell apart one part in four billion.
_SMALLEST = (1023 - 127) << 32  # the bits of the least number that is not taken for zero


def of_pairs(ages: Array | int, strata: Array | int, results: Array) -> Array:
    keys: Array = (ages << STRATUM_BITS | strata) << RESULT_BITS | results
    return keys


def parts(keys: Array) -> tuple[Array, Array, Array]:
    """The ages, strata and results of pairs' keys."""
    strata = keys >> RESULT_BITS & (1 << STRATUM_BITS) - 1
    return keys >> RESULT_BITS + STRATUM_BITS, strata, keys & (1 << RESULT_BITS) - 1


def kinds(keys: Array) -> "Coded":
    """A code for each pair's key, and the keys by code."""
    return Coded(*factorize(keys, tight=True)) if len(keys) else Coded(keys, keys)


def of_ages(ages: Array) -> Array:
    """Two codes to each doubling, from a second on."""
    return (of_sizes(ages * (1 / SECOND), 1) - (127 << 1)).clip(0, AGES - 1)


def ages(codes: Array) -> Array:
    """The least age that has each code."""
    return np.where(codes > 0, sizes(codes + (127 << 1), 1, middle=False) * SECOND, 0)


def of_sizes(values: Array, bits: int) -> Array:
    """The exponent of each value and `bits` more. The sign is left out."""
    codes: Array = values.astype(np.float32).view(np.int32) >> 23 - bits & (256 << bits) - 1
    return codes


def sizes(codes: Array, bits: int, middle: bool = True) -> Array:
    """The sizes that `of_sizes` gave these codes."""
    floats = (codes.astype(np.int32) << 23 - bits | middle << 22 - bits).view(np.float32)
    return np.where(codes > 0, floats.astype(np.float64), 0)


AGE_LENGTHS = ages(np.arange(AGES))


def of_scores(scores: Array, score_type: str) -> Array:
    """Four codes to each doubling of the odds, or of a raw score's size."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if score_type == "raw":
            steps = np.floor(4 * np.log2(np.abs(scores), dtype=np.float32)).clip(-160, 160) + 161
            codes = 321 + np.sign(scores) * steps.clip(max=320)
        else:
            odds = (scores / np.abs(1 - scores)).astype(np.float32)
            codes = np.floor(4 * np.log2(odds)).clip(-65, 64) + 65
    found: Array = np.fmin(codes, NO_SCORE).astype(np.int32)
    return found


def of_numbers(values: Array) -> Array:
    codes = np.empty(len(values), np.int64)
    _encode_numbers(read_only(np.asarray(values, np.float64)).view(np.int64), codes)
    return codes


@kernel
def _encode_numbers(bits: Array, codes: Array) -> None:
    for row in range(len(bits)):
        size = max(((bits[row] & _UNSIGNED) + (1 << _DROPPED - 1) >> _DROPPED) - _SMALLEST, 0)
        code = ZERO - size if bits[row] < 0 else ZERO + size
        codes[row] = ABSENT if size >= ZERO else code  # NaN


def numbers(codes: Array) -> Array:
    """The numbers that `of_numbers` gave these codes."""
    magnitudes = (np.abs(codes - ZERO) + _SMALLEST << _DROPPED).view(np.float64)
    values: Array = np.sign(codes - ZERO) * magnitudes
    return values


def hashes(column: Categories) -> Array:
    found = [zlib.crc32(name.encode(errors="replace")) % TEXT_HASHES for name in column.names]
    return np.array(found, np.int64)


class Coded(NamedTuple):
    """The keys of a column that has few values: row i has `keys[codes[i]]`."""

    codes: Array
    keys: Array


def of_column(column: Array | Categories) -> Array | Coded:
    if isinstance(column, Categories):
        missing = np.array([name == MISSING for name in column.names], bool)
        return Coded(column.codes, np.where(missing, ABSENT, TEXT + hashes(column)))
    if column.dtype == np.int8 and len(column) and column.min() >= 0:
        return Coded(column, of_numbers(np.arange(int(column.max()) + 1)))
    return of_numbers(column)


def by_row(found: Array | Coded) -> Array:
    return found.keys.take(found.codes) if isinstance(found, Coded) else found


def of_values(column: Array | Categories) -> Array:
    return by_row(of_column(column))
