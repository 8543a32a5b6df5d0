"""Reads a JSON number inside a kernel. A float is the nearest one, exactly as Python's would be."""

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.decode.values import FLOAT, INT
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import high_product, leading_zeros, trailing_zeros, word_at

DECLINED = 0  # in place of a kind

_ZERO, _POINT, _MINUS, _PLUS, _E = b"0.-+e"
_LOWER = 0x20
_EACH = 0x0101010101010101
_MOST_DIGITS = 19  # that always fit in a word
_TENS = 10 ** np.arange(9, dtype=u64)
_EXACT_TENS = np.array([float(10**power) for power in range(23)])
_LEAST_POWER, _MOST_POWER = -327, 308
_MOST_EXACT_POWER = 27  # whose bits all fit in a word
_INFINITY = 0x7FF << 52


def _leading_words(power: int) -> tuple[int, int]:
    """The first 128 bits of ten to this power."""
    scaled: int = 10**power << 128 if power >= 0 else (1 << 128 - 4 * power) // 10**-power
    return divmod(scaled >> scaled.bit_length() - 128, 1 << 64)


_POWERS = np.array([_leading_words(n) for n in range(_LEAST_POWER, _MOST_POWER + 1)], u64)


@kernel
def read_number(line: Array, at: int, wanted: bool) -> tuple[int, Any, Any, int]:
    """Returns a value's kind, data and size, and its end. Unless `wanted`, it is only checked."""
    negative = line[u64(at)] == _MINUS
    start = at + negative
    digits, point = u64(0), start
    while u64(line[u64(point)] - _ZERO) < u64(10):
        digits, point = digits * u64(10) + u64(line[u64(point)] - _ZERO), point + 1
    sound = (point == start + 1) | (point > start) & (line[u64(start)] != _ZERO)
    end, power = point, 0
    if line[u64(point)] == _POINT:
        digits, end = _digits(line, point + 1, digits)
        power = point + 1 - end
        sound &= power < 0
    at, length = end, point - start - power
    if line[u64(end)] | _LOWER == _E:
        first = end + 1 + (line[u64(end + 1)] == _MINUS or line[u64(end + 1)] == _PLUS)
        exponent, at = _digits(line, first, u64(0))
        sound &= at > first
        size: Any = np.int64(exponent) if at - first < 10 else 1 << 40  # no text has so many digits
        power += -size if line[u64(end + 1)] == _MINUS else size
    if not sound or not wanted:
        return INT if sound else DECLINED, 0, 0, at
    if at == point:
        whole = -np.int64(digits) if negative else np.int64(digits)
        if length < _MOST_DIGITS:
            return INT, whole, 0, at
        # Twenty digits that start with a one look smaller only if they have overflowed.
        fits = length == _MOST_DIGITS or (length == 20 and line[start] == _ZERO + 1 and whole < 0)
        fits &= not negative or (length == _MOST_DIGITS and whole < 0)
        return INT if fits else DECLINED, whole, np.int64(whole < 0 and not negative), at
    if length <= _MOST_DIGITS:
        bits = _nearest(digits, power)
    else:
        bits = _nearest_to_many(line, start, end, power)
    return FLOAT if bits >= 0 else DECLINED, bits | np.int64(negative) << 63, 0, at


@kernel
def _digits(line: Array, at: int, number: Any) -> tuple[Any, int]:
    """Append digits to a number, eight at a time since a branch on each could not be predicted."""
    while True:
        word = word_at(line, at) ^ u64(_ZERO * _EACH)
        others = (word + u64(0x76 * _EACH) | word) & u64(0x80 * _EACH)  # the bytes above nine
        count = trailing_zeros(others) >> u64(3)
        half = u64(32) - u64(4) * count  # a shift by all 64 bits is undefined
        word = (word << half << half) * u64(10 << 8 | 1) >> u64(8) & u64(0x00FF00FF00FF00FF)
        word = word * u64(100 << 16 | 1) >> u64(16) & u64(0x0000FFFF0000FFFF)
        number = number * _TENS[count] + (word * u64(10_000 << 32 | 1) >> u64(32))
        at += int(np.int64(count))
        if others:
            return number, at


@kernel
def _nearest(digits: Any, power: int) -> Any:
    """The bits of `digits * 10**power`, or -1 if it may be a tie or is no normal float.

    Small ones take one exact operation. The others follow Eisel and Lemire.
    """
    if digits <= u64(1 << 53) and -len(_EXACT_TENS) < power <= 0:
        return np.float64(np.int64(digits) / _EXACT_TENS[u64(-power)]).view(np.int64)
    if not digits:
        return 0
    if not _LEAST_POWER <= power <= _MOST_POWER:
        return -1
    zeros, place = leading_zeros(digits), u64(power - _LEAST_POWER)
    digits, upper, lower = digits << zeros, _POWERS[place, 0], _POWERS[place, 1]
    low = digits * upper + high_product(digits, lower)  # short of the truth by less than two
    high = high_product(digits, upper) + u64(low < digits * upper)
    spare = u64(10) + (high >> u64(63))
    half = u64(1) << spare - u64(1)
    rest = high & u64(2) * half - u64(1)
    significand, tied = np.int64(high >> spare), (rest == half) & (low == u64(0))
    nearly_tied = (rest + u64(1) == half) & (~low < u64(2))
    if (tied or nearly_tied) and not 0 <= power <= _MOST_EXACT_POWER:
        return -1
    significand += significand & 1 if tied else np.int64(rest >= half)
    exponent = 1075 + np.int64(spare) - np.int64(zeros) + (217_706 * power >> 16)  # log2(10)
    bits = (exponent << 52) + significand
    return bits if 0 <= exponent < 2046 and bits < _INFINITY else -1


@kernel
def _nearest_to_many(line: Array, start: int, end: int, power: int) -> Any:
    """As `_nearest`, for more digits than a word holds, if the last ones make no difference."""
    digits, cut = u64(0), False
    for at in range(start, end):
        if line[u64(at)] == _POINT:
            continue
        if digits < u64(10 ** (_MOST_DIGITS - 1)):
            digits = digits * u64(10) + u64(line[u64(at)] - _ZERO)
        else:
            power, cut = power + 1, True
    bits = _nearest(digits, power)
    return bits if not cut or bits == _nearest(digits + u64(1), power) else -1
