"""JSON Lines as messages, so that files and topics share one JSON decoder."""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.core.columns import offsets_of
from monitor.core.errors import MonitorError
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch
from monitor.sources.files.chunks import Chunk, locate_rows


def read_json_lines(name: str, chunks: Iterable[Chunk]) -> Iterator[FileBatch]:
    for chunk in chunks:
        if chunk.first_line == 1:
            _refuse_document(name, chunk.data[: chunk.data.find(b"\n")].strip())
        buffer = np.frombuffer(chunk.data, np.uint8)
        starts, lengths = offsets_of(chunk.lengths)[:-1], chunk.lengths - 1
        keep = lengths > 0
        for row in np.flatnonzero(keep & (buffer[starts] <= ord(" "))):
            keep[row] = not chunk.data[starts[row] : starts[row] + lengths[row]].isspace()
        keep[chunk.too_long - chunk.first_line] = False
        rows = np.flatnonzero(keep)
        lines = chunk.first_line + rows
        values = np.column_stack([starts[rows], lengths[rows]])
        messages = Messages.of_values(name, buffer, values, np.full(len(rows), -1, np.int64), lines)
        position, rejects = locate_rows(name, lines, chunk.too_long, lines[:0])
        yield FileBatch(messages, position, rejects)


def _refuse_document(name: str, first_line: bytes) -> None:
    if first_line in (b"[", b"{", b"[{"):
        convert = "jq -c ." if first_line == b"{" else "jq -c '.[]'"
        raise MonitorError(
            f"{name} spreads JSON over several lines; write one event a line with `{convert}`"
        )
