"""Exact sums of floats, so that order does not matter and a retraction leaves nothing behind.

A float is cut into whole-number limbs on a fixed grid of powers of two, and limbs add without
rounding. In a table of sums, a row's position is its cell times `LIMBS` plus its limb's number.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64
from monitor.stats import tables
from monitor.stats.tables import Table

LIMB_BITS = 7
LIMBS = 1 << LIMB_BITS
UNITS = 42  # the limb that counts ones
_BITS = 26  # three limbs hold a float's 53 bits wherever they fall
_MASK = (1 << _BITS) - 1
_SHIFT = UNITS * _BITS - 1075  # from a float's exponent field to its lowest bit on the grid
_CARRY_AT = 2.0**42  # leaves room to add thousands of tables within a float's 53 bits


def limb_range(terms: Array) -> range:
    """The limbs that the terms touch."""
    low, high = _exponent_range(terms.view(np.int64))
    return range((low + _SHIFT) // _BITS, (high + _SHIFT) // _BITS + 3) if high else range(0)


def add_up(terms: Array, limbs: range, codes: Array, cells: Array, width: int, size: int) -> Array:
    """A row of limbs for each `code * width + cell`. `terms` is indexed by term, then by change.

    With no `cells`, each change's is 0. Those and `terms` are `read_only`.
    """
    totals, places = np.zeros((size, len(limbs)), np.int64), (codes, cells, width)
    if terms.dtype.kind == "i":
        _add_counts(terms[0], *places, totals.ravel())
    else:
        _add_limbs(terms.view(np.int64), *places, limbs.start, len(limbs), totals.ravel())
    return totals


def merge(parts: Sequence[Table]) -> Table:
    table = tables.merge(parts)
    amounts = table.rows[:, 1]
    if np.abs(amounts).max(initial=0) < _CARRY_AT:
        return table
    positions, carry = table.rows[:, 0], np.trunc(amounts / 2**_BITS)
    kept = np.column_stack((positions, amounts - carry * 2**_BITS))
    carried = np.column_stack((positions + 1, carry))
    return merge([Table(table.keys, table.offsets, rows) for rows in (kept, carried)])


def cells_and_terms(rows: Array) -> tuple[Array, Array]:
    """Each row's cell, and what it adds to that cell's sum."""
    positions = rows[:, 0].astype(np.int64)
    exponents = ((positions & (LIMBS - 1)) - UNITS) * _BITS
    return positions >> LIMB_BITS, np.ldexp(rows[:, 1], exponents.astype(np.int32))


def exact(rows: Array) -> Fraction:
    limbs = rows.astype(np.int64).tolist()
    total = sum(amount << (position % LIMBS * _BITS) for position, amount in limbs)
    return Fraction(total, 1 << (UNITS * _BITS))


def exact_product(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded product and what the rounding lost (Dekker's method)."""
    product = left * right
    (a, a_rest), (b, b_rest) = _halves(left), _halves(right)
    return product, a * b - product + a * b_rest + a_rest * b + a_rest * b_rest


def _halves(values: Array) -> tuple[Array, Array]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


@kernel
def _exponent_range(bits: Array) -> tuple[int, int]:
    low, high = 2047, 0
    for term in range(bits.shape[0]):
        for change in range(bits.shape[1]):
            exponent = (bits[term, change] >> 52) & 2047
            low = min(low, exponent if exponent else 2047)
            high = max(high, exponent)
    return low, high


@kernel
def _place(codes: Array, cells: Array, width: int, change: int) -> int:
    return int(codes[change] * width + cells[change] if len(cells) else codes[change])


@kernel
def _add_counts(counts: Array, codes: Array, cells: Array, width: int, totals: Array) -> None:
    for change in range(len(counts)):
        totals[u64(_place(codes, cells, width, change))] += counts[change]


@kernel
def _add_limbs(
    bits: Array, codes: Array, cells: Array, width: int, lowest: int, limbs: int, totals: Array
) -> None:
    for term in range(bits.shape[0]):
        for change in range(bits.shape[1]):
            word = bits[term, change]
            exponent = (word >> 52) & 2047
            if exponent == 0:  # zero, or below 1e-307
                continue
            sign = (word >> 63) | 1
            mantissa = (word & (2**52 - 1)) | 2**52
            limb = np.int64(u64(exponent + _SHIFT) // u64(_BITS))
            shift = exponent + _SHIFT - limb * _BITS
            upper = mantissa >> (_BITS - shift)
            at = _place(codes, cells, width, change) * limbs + limb - lowest
            totals[u64(at)] += sign * ((mantissa << shift) & _MASK)
            totals[u64(at + 1)] += sign * (upper & _MASK)
            totals[u64(at + 2)] += sign * (upper >> _BITS)
