"""Record headers, found in Kafka's encoding."""

import numpy as np

from monitor.core.columns import Array
from monitor.core.messages import Messages
from monitor.decode.values import CELL, Values
from monitor.native.compiled import kernel, read_only


def header(messages: Messages, name: str) -> Values:
    """The last header of that name in each message."""
    starts, sizes = np.zeros((2, len(messages)), np.int64)
    buffer = read_only(messages.buffer)
    key = np.frombuffer(name.encode(), np.uint8)
    _find_header(buffer, read_only(messages.headers), key, starts, sizes)
    return Values.strings(CELL, buffer, starts, sizes)


@kernel
def _find_header(buffer: Array, spans: Array, key: Array, starts: Array, sizes: Array) -> None:
    for row in range(len(spans)):
        at, end = spans[row, 0], spans[row, 0] + spans[row, 1]
        part, matches = 0, False  # the count comes first, then keys and values in turn
        while at < end:
            zigzag, shift, more = 0, 0, True
            while more and at < end:
                zigzag |= (buffer[at] & 0x7F) << shift
                more = buffer[at] >= 0x80
                at, shift = at + 1, shift + 7
            size = 0 if part == 0 or zigzag & 1 else max(min(zigzag >> 1, end - at), 0)
            if part & 1:
                matches = size == len(key)
                for byte in range(size if matches else 0):
                    matches &= buffer[at + byte] == key[byte]
            elif matches:
                starts[row], sizes[row] = at, size
            at, part = at + size, part + 1
