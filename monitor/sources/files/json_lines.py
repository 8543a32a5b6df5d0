"""JSON files as messages, so that files and topics share one JSON decoder."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from monitor.core.columns import Array, offsets_of
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch
from monitor.sources.files.chunks import line_lengths, locate_rows, read_chunks
from monitor.sources.files.json_documents import needs_splitting, split_documents

_OBJECT_START = re.compile(rb"^[ \t]*\{", re.MULTILINE)


def read_json(
    name: str, head: bytes, stream: BinaryIO, longest: int, keep_lists: bool,
    partitions: Mapping[str, str | None],
) -> Iterator[FileBatch]:  # fmt: skip
    """`head` is what has been read of `stream`. Each event gets the `partitions` that it lacks."""
    if needs_splitting(head, keep_lists):
        for data, lines in split_documents(name, head, stream, longest, keep_lists):
            yield _batch(name, data, line_lengths(data), lines, longest, partitions)
        return
    for chunk in read_chunks(name, head, stream, longest):
        lines = chunk.first_line + np.arange(len(chunk.lengths))
        yield _batch(name, chunk.data, chunk.lengths, lines, longest, partitions)


def _batch(
    name: str, data: bytes, lengths: Array, lines: Array, longest: int,
    partitions: Mapping[str, str | None],
) -> FileBatch:  # fmt: skip
    too_long = lengths > longest + 1
    if partitions:  # of two members with one name the last counts, which is the event's own
        start = json.dumps(partitions).encode()[:-1] + b","
        lengths = line_lengths(data := _OBJECT_START.sub(lambda _: start, data))
    buffer = np.frombuffer(data, np.uint8)
    starts, lengths = offsets_of(lengths)[:-1], lengths - 1
    keep = (lengths > 0) & ~too_long
    for row in np.flatnonzero(keep & (buffer[starts] <= ord(" "))):
        keep[row] = not data[starts[row] : starts[row] + lengths[row]].isspace()
    values, untimed = np.column_stack([starts[keep], lengths[keep]]), np.full(keep.sum(), -1)
    messages = Messages.of_values(name, buffer, values, untimed, lines[keep])
    return FileBatch(messages, *locate_rows(name, lines[keep], lines[too_long], lines[:0]))
