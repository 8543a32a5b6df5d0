"""The canonical text ("spelling") of ids, classes and other names, and their category codes."""

import hashlib
import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from monitor.config.base import as_text
from monitor.core.columns import Array, Categories, rows_by_code
from monitor.decode.objects import from_objects, to_bytes
from monitor.decode.values import BOOL, FLOAT, INT, NULL, STRING, Values
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import bytes_at, leading_zeros, prefetch

LONGEST_NAME = 200
EXACT_FLOATS = 2.0**53  # from here on, neighbouring whole numbers share a float

# As tools print large numbers. Without a point or a plus sign, 12e3 is likelier to be hexadecimal.
SCIENTIFIC = r"[1-9](?:\.[0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}"

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_FEW = 500
_ROWS_AHEAD = 96  # a column's texts lie far apart, and each takes much less time than a cache miss


def spell(value: object) -> str:
    """The spelling of one id or class. Tools that hold integers as floats write 7 as "7.0"."""
    text = as_text(value)
    if text[:1] > "9":
        return text
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else exact_digits(text) or text


def exact_digits(text: str) -> str | None:
    """The digits of a whole number in scientific notation, unless some may have been lost.

    >>> [exact_digits(text) for text in ("1e+05", "1.2345E7", "1.23457E+11", "1.23457e+06")]
    ['100000', '12345000', None, None]
    """
    if not re.fullmatch(SCIENTIFIC, text) or not (number := Decimal(text)) < int(EXACT_FLOATS):
        return None
    digits, written = str(int(number)), len(number.as_tuple().digits)
    # Spreadsheets and printf round to six digits. R shortens only what ends in zeros, and only to
    # save space. Java writes no plus sign, and every digit that is not a trailing zero.
    like_r = written < 6 and len(text) < len(digits)
    if "E" in text:  # a spreadsheet rounds from 12 digits on, or wherever its user asks
        like_r = like_r and written == 1 and len(digits) < 12
    exact = written >= len(digits) or like_r or "+" not in text
    return digits if exact and number == int(number) else None


def shorten(name: str) -> str:
    """Cut a name to the length allowed in a label. A hash keeps different names different."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def categories(values: Values, *, trim: bool = True) -> Categories:
    """Codes for the spellings; "" where there is none. Without `trim`, text stays as written."""
    if values.seen == NULL:
        return Categories.constant("", len(values))
    codes, firsts = distinct(values)
    found = spelled(values[firsts])
    names = [text.decode(errors="backslashreplace") for text in to_bytes(found)]
    if trim:
        names = [spell(name) if "." in name or "+" in name else name for name in names]
    if found.seen & INT:
        for code in np.flatnonzero(found.are(INT)).tolist():
            names[code] = str(found.data[code].view(u64) if found.sizes[code] else found.data[code])
    return rename(codes, names)


def rename(codes: Array, names: Sequence[str]) -> Categories:
    """Categories from names that may repeat."""
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    if len(places) < len(names):
        codes = np.array([places[name] for name in names], np.int32)[codes]
    return Categories(codes, list(places))


def group_rows(texts: Values) -> list[Array]:
    """The rows of each distinct run of bytes."""
    codes, firsts = distinct(texts)
    return rows_by_code(codes, len(firsts))


def distinct(values: Values) -> tuple[Array, Array]:
    """A code for each row, equal for the same kind and content, and the first row of each code."""
    codes, firsts = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
    columns = values.kinds, values.data, values.sizes, values.heap.text
    for most in (_FEW, len(values)):  # a small table stays in the cache, and is often enough
        table = np.zeros(4 << most.bit_length(), np.int32)
        keys = np.empty(len(table) // 2, u64)
        if (count := _factorize(*columns, table, keys, codes, firsts)) >= 0:
            break
    return codes, firsts[:count]


def spelled(values: Values) -> Values:
    """Turn booleans and floats into the integers or text that they are spelled as."""
    if values.seen & BOOL:
        rows = np.flatnonzero(values.are(BOOL))
        values = values.put(rows, from_objects(["false", "true"])[values.data[rows]])
    if values.seen & FLOAT:
        rows = np.flatnonzero(values.are(FLOAT))
        numbers = values.data[rows].view(np.float64)
        whole = (np.abs(numbers) < EXACT_FLOATS) & (numbers == np.floor(numbers))
        turned = Values.scalars(INT, np.where(whole, numbers, 0).astype(np.int64))
        if len(rest := np.flatnonzero(~whole)):
            unique, places = np.unique(numbers[rest], return_inverse=True)
            texts = [as_text(number) if number == number else None for number in unique.tolist()]
            turned = turned.put(rest, from_objects(texts)[places])
        values = values.put(rows, turned)
    return values


@kernel
def _factorize(
    kinds: Array, data: Array, sizes: Array, text: Array,
    table: Array, keys: Array, codes: Array, firsts: Array,
) -> int:  # fmt: skip
    """Number the values in order of appearance; -1 if `table`, of codes plus one, is too small."""
    mask, count = u64(len(table) - 1), 0
    for row in range(len(kinds)):
        kind, start = kinds[row], data[row]
        size = sizes[row] if kind & STRING else 0
        prefetch(text, data[min(row + _ROWS_AHEAD, len(kinds) - 1)] if size else 0)
        key = u64(start) if kind & (BOOL | INT | FLOAT) else u64(kind)
        if size:
            key = bytes_at(text, start, size)
        if size > 8:
            for done in range(8, size, 8):
                key = (key ^ key >> u64(29)) * u64(0x100000001B3)
                key += bytes_at(text, start + done, size - done)
        slot = (key ^ key >> u64(32)) * u64(0x9E3779B97F4A7C15) >> leading_zeros(mask)
        while table[slot]:
            code = u64(table[slot] - 1)
            first = u64(firsts[code])
            same = (keys[code] == key) & (kinds[first] == kind)  # a key is all of a short value
            if kind & (STRING | BOOL | INT | FLOAT):
                same &= sizes[first] == sizes[row]
            if size > 8:
                for done in range(0, size if same else 0, 8):
                    own = bytes_at(text, start + done, size - done)
                    same &= own == bytes_at(text, data[first] + done, size - done)
            if same:
                break
            slot = slot + u64(1) & mask
        else:
            if 2 * count >= len(table):
                return -1
            firsts[count], keys[count] = row, key
            count += 1
            table[slot] = count
        codes[row] = table[slot] - 1
    return count
