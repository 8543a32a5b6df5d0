"""JSON Lines as messages, so that files and topics share one JSON decoder."""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.core.columns import offsets_of
from monitor.core.errors import MonitorError
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch
from monitor.sources.files.blocks import Block, account


def read_json_lines(name: str, blocks: Iterable[Block]) -> Iterator[FileBatch]:
    for block in blocks:
        if block.first_line == 1:
            _refuse_document(name, block.data[: block.data.find(b"\n")].strip())
        buffer = np.frombuffer(block.data, np.uint8)
        starts, lengths = offsets_of(block.lengths)[:-1], block.lengths - 1
        keep = lengths > 0
        for row in np.flatnonzero(keep & (buffer[starts] <= ord(" "))):
            keep[row] = not block.data[starts[row] : starts[row] + lengths[row]].isspace()
        keep[block.too_long - block.first_line] = False
        rows = np.flatnonzero(keep)
        lines = block.first_line + rows
        values = np.column_stack([starts[rows], lengths[rows]])
        messages = Messages.of_values(name, buffer, values, np.full(len(rows), -1, np.int64), lines)
        position, rejects = account(name, lines, block.too_long, lines[:0])
        yield FileBatch(messages, position, rejects)


def _refuse_document(name: str, first_line: bytes) -> None:
    if first_line in (b"[", b"{", b"[{"):
        convert = "jq -c ." if first_line == b"{" else "jq -c '.[]'"
        raise MonitorError(
            f"{name} spreads JSON over several lines; write one event a line with `{convert}`"
        )
