"""Finds text that is not a plain value: a mark for no value, such as NA, or a printed list."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.core.notation import NO_VALUE
from monitor.decode.names import categories
from monitor.decode.values import STRING, Values
from monitor.native.compiled import kernel
from monitor.native.intrinsics import bytes_at

# {A1-B2} is a GUID and (0, 10] an interval. The last two are single values as Python prints them.
_PRINTED = re.compile(
    r"\[.*\]|\{(?![\dA-Fa-f]+-[\dA-Fa-f-]+\}$).*\}|(array|tensor|c|list|List|WrappedArray)\(.*\)"
    r"|np\.\w+\(.*\)|b'.*'",
    re.DOTALL,
)
_TOKEN = re.compile(r"\[[A-Z]+\]")  # such as [UNK]
_BRACKET, _BRACE, _PARENTHESIS, _QUOTE = b"]})'"


def byte_set(members: bytes) -> Array:
    """A table that says of each byte whether it is one of these."""
    return np.isin(np.arange(256), list(members))


def no_value_marks(values: Values, classes: Sequence[str]) -> Array:
    """A mask of the marks for no value. One that is among `classes` is a class."""
    found, words = np.empty(len(values), np.bool_), _words(NO_VALUE.difference(classes))
    _find_words(values.kinds, values.data, values.sizes, values.heap.text, words, found)
    return found


def printed_objects(values: Values, classes: Sequence[str], tokens: bool) -> Array:
    """A mask of the texts that look like a list or another printed object.

    Those among `classes` are spared, and so with `tokens` is a word in capitals and brackets.
    """
    found = np.empty(len(values), np.bool_)
    if _find_closers(values.kinds, values.data, values.sizes, values.heap.text, found):
        texts = categories(values[found])
        spared = {*classes, *filter(_TOKEN.fullmatch, texts.names if tokens else ())}
        table = [bool(_PRINTED.fullmatch(name)) and name not in spared for name in texts.names]
        found[found] = np.array(table).take(texts.codes)
    return found


@functools.cache
def _words(marks: frozenset[str]) -> Array:
    return np.array([int.from_bytes(mark.encode(), "little") for mark in marks], np.uint64)


@kernel
def _find_words(
    kinds: Array, data: Array, sizes: Array, text: Array, words: Array, found: Array
) -> None:
    for row in range(len(kinds)):
        same = False
        if kinds[row] & STRING and sizes[row] <= 8:
            word = bytes_at(text, data[row], sizes[row])
            for place in range(len(words)):
                same |= word == words[place]
        found[row] = same


@kernel
def _find_closers(kinds: Array, data: Array, sizes: Array, text: Array, found: Array) -> int:
    """Marks and counts the texts that end in a bracket or a quote."""
    count = 0
    for row in range(len(kinds)):
        last = text[np.uint64(data[row] + sizes[row] - 1)] if kinds[row] & STRING else 0
        found[row] = (
            (last == _BRACKET) | (last == _BRACE) | (last == _PARENTHESIS) | (last == _QUOTE)
        )
        count += found[row]
    return count
