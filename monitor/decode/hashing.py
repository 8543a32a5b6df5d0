"""The hash of ids and items: MurmurHash3 x64 128, seed 0, of their spelling in UTF-8.

It is stored in checkpoints, so it must never change.
"""

from collections.abc import Callable, Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.decode.names import SCIENTIFIC, exact_digits, spelled
from monitor.decode.numbers import ascii_series
from monitor.decode.objects import from_objects
from monitor.decode.values import INT, STRING, TEXT, Values
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import bytes_at

_ZERO, _NINE, _POINT, _MINUS, _PLUS = b"09.-+"
_C1, _C2 = u64(0x87C37B91114253D5), u64(0x4CF5AD432745937F)


def hashes(values: Values, on_inexact: Callable[[Array], None] = lambda mask: None) -> Array:
    """The (n, 2) hash of each value's spelling; 0 where it has none.

    `on_inexact` gets a mask of the numbers in scientific notation that may have lost digits.
    """
    found, suspects = _hashes(spelled(values), trim=True)
    if suspects:
        rows = np.flatnonzero(values.are(STRING))
        texts = ascii_series(values[rows])
        scientific = texts.str.contains(f"^{SCIENTIFIC}$")
        rows = rows[scientific.to_numpy()]
        digits = list(map(exact_digits, texts.filter(scientific)))
        found[rows], _ = _hashes(from_objects(digits), trim=False)
        inexact = np.zeros(len(values), np.bool_)
        inexact[rows] = [each is None for each in digits]
        on_inexact(inexact)
    return found


def combine(parts: Sequence[Array]) -> Array:
    """One hash of several. A last part of 0 adds nothing, so row 0 has its message's id."""
    combined = parts[0]
    for place, part in enumerate(parts[1:], 2):
        pairs = np.hstack([combined, part]).astype("<u8").view(np.uint8).ravel()
        starts = np.arange(0, len(pairs), 32)
        both, _ = _hashes(Values.strings(TEXT, pairs, starts, np.full(len(part), 32)), trim=False)
        if place == len(parts):
            zero = (part == hashes(from_objects([0]))).all(axis=1)
            both[zero] = combined[zero]
        combined = both
    return combined


def _hashes(values: Values, trim: bool) -> tuple[Array, int]:
    out = np.empty((len(values), 2), u64)
    digits = np.empty(20, np.uint8)
    columns = values.kinds, values.data, values.sizes, values.heap.text
    return out, _hash_all(*columns, trim, digits, out)


@kernel
def _hash_all(
    kinds: Array, data: Array, sizes: Array, text: Array, trim: bool, digits: Array, out: Array
) -> int:
    """Returns how many texts start as scientific notation does: `1.` or `1e+`."""
    suspects = others = 0
    for row in range(len(kinds)):
        if not kinds[row] & STRING:
            others += 1
            continue
        start, size = data[row], sizes[row]
        if size > 2:
            first, second, third = text[u64(start)], text[u64(start + 1)], text[u64(start + 2)]
            before, last = text[u64(start + size - 2)], text[u64(start + size - 1)]
            suspects += (first <= _NINE) & ((second == _POINT) | (third == _PLUS))
            # One test that seldom holds, since a branch on the last digit could not be predicted.
            if trim and not last ^ _ZERO | (before - _POINT) & ~(_ZERO - _POINT):
                size = _without_zero_fraction(text, start, size)
        out[row, 0], out[row, 1] = _murmur(text, start, size)
    for row in range(len(kinds) if others else 0):
        if kinds[row] == INT:
            negative = data[row] < 0 and sizes[row] == 0
            rest = u64(0) - u64(data[row]) if negative else u64(data[row])
            start = len(digits)
            while rest or start == len(digits):
                start -= 1
                digits[u64(start)] = u64(_ZERO) + rest % u64(10)
                rest //= u64(10)
            if negative:
                start -= 1
                digits[start] = _MINUS
            out[row, 0], out[row, 1] = _murmur(digits, start, len(digits) - start)
        elif not kinds[row] & STRING:
            out[row, 0] = out[row, 1] = 0
    return suspects


@kernel
def _without_zero_fraction(text: Array, start: int, size: int) -> int:
    """The size of the text once `spell` has been applied to it."""
    point = start + size - 1
    while point > start and text[point] == _ZERO:
        point -= 1
    first = start + 1 if text[start] == _MINUS else start
    if text[point] != _POINT or point <= first or (text[first] == _ZERO and point > first + 1):
        return size
    for at in range(first, point):
        if not _ZERO <= text[at] <= _NINE:
            return size
    return point - start


@kernel
def _murmur(text: Array, start: int, size: int) -> tuple[np.uint64, np.uint64]:
    low = high = u64(0)
    at, end = start, start + size
    while end - at >= 16:
        first, second = bytes_at(text, at, 8), bytes_at(text, at + 8, 8)
        low = (_rotate(low ^ _rotate(first * _C1, 31) * _C2, 27) + high) * u64(5) + u64(0x52DCE729)
        high = (_rotate(high ^ _rotate(second * _C2, 33) * _C1, 31) + low) * u64(5) + u64(
            0x38495AB5
        )
        at += 16
    low ^= _rotate(bytes_at(text, at, end - at) * _C1, 31) * _C2 ^ u64(size)
    high ^= u64(size)
    if end - at > 8:
        high ^= _rotate(bytes_at(text, at + 8, end - at - 8) * _C2, 33) * _C1
    low += high
    low, high = _mix(low), _mix(high + low)
    low += high
    return low, high + low


@kernel
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << u64(bits) | word >> u64(64 - bits)


@kernel
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ word >> u64(33)) * u64(0xFF51AFD7ED558CCD)
    word = (word ^ word >> u64(33)) * u64(0xC4CEB9FE1A85EC53)
    return word ^ word >> u64(33)
