"""Reads a JSON string inside a kernel, undoing its escapes and checking its UTF-8."""

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64
from monitor.native.intrinsics import STRIDE, copy_bytes, plain_bytes

_QUOTE, _BACKSLASH, _U = b'"\\u'
_ESCAPES = np.full(256, -1, np.int8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1, np.int8)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_HIGH, _LOW, _LAST = 0xD800, 0xDC00, 0x10FFFF  # where surrogates start, and the last character


@kernel
def read_string(line: Array, at: int, text: Array, end: int) -> tuple[int, int]:
    """Copy the string whose quote is at `at` to `text[end:]`, which needs `STRIDE` bytes to spare.

    Returns the end of each. The second is -1 if the string is not sound.
    """
    at += 1
    while True:
        copy_bytes(text, end, line, at, STRIDE)
        plain = plain_bytes(line, at)
        at, end = at + plain, end + plain
        if line[u64(at)] == _QUOTE:
            return at + 1, end
        while plain < STRIDE:
            if line[u64(at)] == _BACKSLASH:
                code, after = _escaped(line, at)
            else:
                code, after = _encoded(line, at)
            if not 0 <= code <= _LAST or _HIGH <= code < _HIGH + 0x800:
                return at, -1
            at, end = after, _write(code, text, end)
            if line[u64(at)] < 0x80 and line[u64(at)] != _BACKSLASH:
                break


@kernel
def _escaped(line: Array, at: int) -> tuple[Any, int]:
    """The character, which is negative if there is none, and where it ends."""
    if line[u64(at + 1)] != _U:
        return np.int64(_ESCAPES[line[u64(at + 1)]]), at + 2
    code = _hexadecimal(line, at + 2)
    if _HIGH <= code < _LOW and line[u64(at + 6)] == _BACKSLASH and line[u64(at + 7)] == _U:
        second = _hexadecimal(line, at + 8) - _LOW
        return 0x10000 + (code - _HIGH << 10) + second if 0 <= second < 0x400 else -1, at + 12
    return code, at + 6


@kernel
def _hexadecimal(line: Array, at: int) -> int:
    code = 0
    for place in range(at, at + 4):
        code = code << 4 | _HEX[line[u64(place)]]
    return code


@kernel
def _encoded(line: Array, at: int) -> tuple[Any, Any]:
    """As `_escaped`, for a character of several bytes. It must not be longer than it needs."""
    first = np.int64(line[u64(at)])
    more = 1 + (first >= 0xE0) + (first >= 0xF0)
    code, sound = first & 0x3F >> more, 0xC0 <= first < 0xF8
    for place in range(at + 1, at + 1 + more):
        code = code << 6 | line[u64(place)] & 0x3F
        sound &= line[u64(place)] >> 6 == 2
    return code if sound and _more_bytes(code) == more else -1, at + 1 + more


@kernel
def _more_bytes(code: Any) -> Any:
    return np.int64(code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@kernel
def _write(code: int, text: Array, end: int) -> Any:
    more = _more_bytes(code)
    for place in range(end + more, end, -1):
        text[u64(place)], code = 0x80 | code & 0x3F, code >> 6
    text[u64(end)] = 0xFF80 >> more & 0xFF | code if more else code
    return end + 1 + more
