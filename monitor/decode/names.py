"""Ids, classes and other names: their one spelling, their hash, and their codes.

The hash is MurmurHash3 x64 128, seed 0, of the spelling in UTF-8. It is stored in checkpoints, so
it must never change.
"""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from monitor.config.base import as_text
from monitor.core.columns import Array, Categories
from monitor.core.compiled import kernel
from monitor.decode.packing import pack, to_bytes
from monitor.decode.values import BOOL, FLOAT, INT, NULL, STRING, TEXT, Values

LONGEST_NAME = 200
EXACT_FLOATS = 2.0**53  # from here on, neighbouring whole numbers share a float

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_ZERO, _NINE, _POINT, _MINUS = b"09.-"
_U = np.uint64
_C1, _C2 = _U(0x87C37B91114253D5), _U(0x4CF5AD432745937F)


def spell(value: object) -> str:
    """The spelling of one id or class. Tools that hold integers as floats write 7 as "7.0"."""
    text = as_text(value)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def shorten(name: str) -> str:
    """Bound a name that becomes a label value, keeping different names different."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def hashes(values: Values) -> Array:
    """The (n, 2) hash of each value's spelling; 0 where it has none."""
    return _hashes(_spelled(values), trim=True)


def combine(parts: Sequence[Array]) -> Array:
    """One hash of several. A last part of 0 adds nothing, so row 0 has its message's id."""
    combined = parts[0]
    for place, part in enumerate(parts[1:], 2):
        pairs = np.hstack([combined, part]).astype("<u8").view(np.uint8).ravel()
        starts = np.arange(0, len(pairs), 32)
        both = _hashes(Values.strings(TEXT, pairs, starts, np.full(len(part), 32)), trim=False)
        if place == len(parts):
            zero = (part == hashes(pack([0]))).all(axis=1)
            both[zero] = combined[zero]
        combined = both
    return combined


def categories(values: Values, *, trim: bool = True) -> Categories:
    """Codes for the spellings; "" where there is none. Without `trim`, text stays as written."""
    if values.seen == NULL:
        return Categories.constant("", len(values))
    spelled = _spelled(values)
    codes, firsts = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
    table = np.zeros(2 << len(values).bit_length(), np.int32)
    found = spelled[firsts[: _factorize(_hashes(spelled, trim), table, codes, firsts)]]
    names = [text.decode(errors="backslashreplace") for text in to_bytes(found)]
    if trim:
        names = [spell(name) if name.endswith("0") else name for name in names]
    if found.seen & INT:
        for code in np.flatnonzero(found.are(INT)).tolist():
            names[code] = str(found.data[code].view(_U) if found.sizes[code] else found.data[code])
    # Bytes that are not UTF-8 can read the same as text that has a backslash.
    return Categories(codes, names) if len(set(names)) == len(names) else rename(codes, names)


def rename(codes: Array, names: Sequence[str]) -> Categories:
    """Categories from names that may repeat."""
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    if len(places) < len(names):
        codes = np.array([places[name] for name in names], np.int32)[codes]
    return Categories(codes, list(places))


def _spelled(values: Values) -> Values:
    """Turn booleans and floats into the integers or text that they are spelled as."""
    if values.seen & BOOL:
        rows = np.flatnonzero(values.are(BOOL))
        values = values.put(rows, pack(["false", "true"])[values.data[rows]])
    if values.seen & FLOAT:
        rows = np.flatnonzero(values.are(FLOAT))
        numbers = values.data[rows].view(np.float64)
        whole = (np.abs(numbers) < EXACT_FLOATS) & (numbers == np.floor(numbers))
        spelled = Values.scalars(INT, np.where(whole, numbers, 0).astype(np.int64))
        if len(rest := np.flatnonzero(~whole)):
            distinct, places = np.unique(numbers[rest], return_inverse=True)
            texts = [as_text(number) if number == number else None for number in distinct.tolist()]
            spelled = spelled.put(rest, pack(texts)[places])
        values = values.put(rows, spelled)
    return values


def _hashes(values: Values, trim: bool) -> Array:
    out = np.zeros((len(values), 2), _U)
    digits = np.empty(20, np.uint8)
    _hash_all(values.kinds, values.data, values.sizes, values.heap.text, trim, digits, out)
    return out


@kernel
def _hash_all(
    kinds: Array, data: Array, sizes: Array, text: Array, trim: bool, digits: Array, out: Array
) -> None:
    for row in range(len(kinds)):
        if kinds[row] & STRING:
            start, size = data[row], sizes[row]
            if trim and text[_U(start + size - 1)] == _ZERO:
                size = _without_zero_fraction(text, start, size)
            out[row, 0], out[row, 1] = _murmur(text, start, size)
        elif kinds[row] == INT:
            negative = data[row] < 0 and sizes[row] == 0
            rest = _U(0) - _U(data[row]) if negative else _U(data[row])
            start = len(digits)
            while rest or start == len(digits):
                start -= 1
                digits[_U(start)] = _U(_ZERO) + rest % _U(10)
                rest //= _U(10)
            if negative:
                start -= 1
                digits[start] = _MINUS
            out[row, 0], out[row, 1] = _murmur(digits, start, len(digits) - start)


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
    low = high = _U(0)
    at, end = start, start + size
    while end - at >= 16:
        first = second = _U(0)
        for byte in range(8):
            first |= _U(text[_U(at + byte)]) << _U(8 * byte)
            second |= _U(text[_U(at + byte + 8)]) << _U(8 * byte)
        low = (_rotate(low ^ _rotate(first * _C1, 31) * _C2, 27) + high) * _U(5) + _U(0x52DCE729)
        high = (_rotate(high ^ _rotate(second * _C2, 33) * _C1, 31) + low) * _U(5) + _U(0x38495AB5)
        at += 16
    first = second = _U(0)
    while end > at:  # the tail, from its last byte
        end -= 1
        second = second << _U(8) | first >> _U(56)
        first = first << _U(8) | _U(text[_U(end)])
    low ^= _rotate(first * _C1, 31) * _C2 ^ _U(size)
    high ^= _rotate(second * _C2, 33) * _C1 ^ _U(size)
    low += high
    low, high = _mix(low), _mix(high + low)
    low += high
    return low, high + low


@kernel
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << _U(bits) | word >> _U(64 - bits)


@kernel
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ word >> _U(33)) * _U(0xFF51AFD7ED558CCD)
    word = (word ^ word >> _U(33)) * _U(0xC4CEB9FE1A85EC53)
    return word ^ word >> _U(33)


@kernel
def _factorize(keys: Array, table: Array, codes: Array, firsts: Array) -> int:
    """Number the distinct keys in order of appearance. `table` holds a code plus one."""
    mask, count = _U(len(table) - 1), 0
    for row in range(len(keys)):
        slot = keys[row, 0] & mask
        while table[slot]:
            first = _U(firsts[_U(table[slot] - 1)])
            if keys[first, 0] == keys[row, 0] and keys[first, 1] == keys[row, 1]:
                break
            slot = slot + _U(1) & mask
        else:
            firsts[count] = row
            count += 1
            table[slot] = count
        codes[row] = table[slot] - 1
    return count
