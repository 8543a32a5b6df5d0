"""A JSON array of events, or events spread over several lines each, as JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.sources.files import chunks

_ARRAY_OF_EVENTS = re.compile(rb'\s*\[\s*(\{|"\{|\])')
_BETWEEN_DOCUMENTS, _BETWEEN_ITEMS = re.compile(r"\s*"), re.compile(r"[\s,\[\]]*")
# Only the end of each value is wanted. The decoder applies the rules.
_end_of = json.JSONDecoder(strict=False, parse_float=bool, parse_int=bool).raw_decode


def needs_splitting(head: bytes, keep_lists: bool) -> bool:
    """Whether a file that starts so is other than one event a line."""
    if not keep_lists and _ARRAY_OF_EVENTS.match(head):
        return True
    line, _, rest = head.lstrip().partition(b"\n")
    # JSON Lines whose first line is cut short goes on with a new event.
    return line.strip() in (b"[", b"{", b"[{") or (
        line.rstrip().endswith(b",") and rest.lstrip()[:1] == b'"'
    )


def split_documents(
    name: str, head: bytes, stream: BinaryIO, longest: int, keep_lists: bool
) -> Iterator[tuple[bytes, Array]]:
    """Runs of events, one a line, with the line of the file on which each began.

    After a syntax error nothing shows where the next event starts, so it raises `MonitorError`.
    """
    skip = (_BETWEEN_DOCUMENTS if keep_lists else _BETWEEN_ITEMS).match
    text, line = head.decode("latin-1"), 1  # which turns any bytes into text, and back
    while True:
        following = stream.read(chunks.CHUNK_BYTES)
        events, lines, done = [], [], 0
        while (gap := skip(text, done)) and (start := gap.end()) < len(text):
            line, done = line + text.count("\n", done, start), start
            try:
                _, done = _end_of(text, start)
            except (ValueError, RecursionError):
                if following and len(text) - start <= longest:
                    break  # the rest of it may be still to come
                problem = "is not valid JSON, or is over `limits.message_bytes`"
                raise MonitorError(f"{name} line {line}: the value there {problem}") from None
            events.append(text[start:done].replace("\n", " ") + "\n")
            lines.append(line)
            line += text.count("\n", start, done)
        yield "".join(events).encode("latin-1"), np.array(lines, np.int64)
        if not following:
            return
        text = text[done:] + following.decode("latin-1")
