"""Splits a stream of text into chunks of whole lines."""

import codecs
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.events import Rejects

CHUNK_BYTES = 4 * 2**20
_TOO_LONG = "the line is over `limits.message_bytes`"
_RAGGED = "the row does not have one cell for each column of the header"


class Chunk(NamedTuple):
    data: bytes  # each line ends in a newline
    first_line: int
    lengths: Array  # of the lines
    too_long: Array  # the numbers of the lines that are past the limit
    last: bool


def read_head(name: str, stream: BinaryIO) -> bytes:
    """The start of the text, from which its format is told."""
    head = stream.read(CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    if b"\0" in head[:8]:
        raise not_utf8(name, 1)
    return head


def read_chunks(name: str, head: bytes, stream: BinaryIO, longest: int) -> Iterator[Chunk]:
    """Yields at least one chunk. A line over `longest` bytes is cut short, to bound memory."""
    data = head
    if b"\n" not in data and b"\r" in data[:-1].rstrip(b"\r"):
        if stream.read(1):
            raise MonitorError(f"{name} has lines that end in CR alone; save it with LF or CRLF")
        data = data.replace(b"\r", b"\n")
    line = 1
    while True:
        if data and not data.endswith(b"\n"):
            rest = stream.readline(longest + 1)
            data += rest if rest.endswith(b"\n") else rest + b"\n"
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(CHUNK_BYTES)
        following = stream.read(CHUNK_BYTES)
        lengths = line_lengths(data)
        too_long = line + np.flatnonzero(lengths > longest + 1)
        yield Chunk(data, line, lengths, too_long, not following)
        if not following:
            return
        data, line = following, line + len(lengths)


def line_lengths(data: bytes) -> Array:
    """The bytes in each line, with its newline."""
    return np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1)


def not_utf8(name: str, line: int) -> MonitorError:
    return MonitorError(f"{name} line {line} is not UTF-8 text; save the file as UTF-8")


def locate_rows(
    name: str, lines: Array, too_long: Array, ragged: Array
) -> tuple[Callable[[int], str], list[Rejects]]:
    """The position of each row of a table, and rejects for the lines that gave no row."""
    every = np.concatenate([lines, too_long, ragged])
    split = len(lines) + len(too_long)
    rejects = [
        Rejects("too_large", _TOO_LONG, np.arange(len(lines), split)),
        Rejects("unreadable", _RAGGED, np.arange(split, len(every))),
    ]
    return lambda row: f"{name} line {every[row]}", [group for group in rejects if len(group.rows)]
