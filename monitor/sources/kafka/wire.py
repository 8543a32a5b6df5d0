"""Kernels that walk Kafka's record batches (format 2). They trust no length that they read.

batch   offset:8 length:4 epoch:4 magic:1 crc:4 attributes:2 last_delta:4 time:8 max_time:8
        producer:8 producer_epoch:2 sequence:4 count:4 records
record  length attributes:1 time_delta offset_delta key value headers, in zigzag varints
"""

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import FOREVER, MILLISECOND
from monitor.native.compiled import kernel
from monitor.native.intrinsics import copy_bytes, prefetch

CRC_START = 21
HEADER_BYTES = 61
CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20

# What is wrong with a batch.
SOUND, BAD_HEADER, BAD_CRC, BAD_RECORDS, TOO_LARGE = range(5)

_FIELDS = "chunk start end first last epoch crc attributes time producer count fault"
# `start` and `end` enclose the records. `first` and `last` are offsets.
BATCH = np.dtype([(name, np.int64) for name in _FIELDS.split()])

_SMALLEST_RECORD = 7
_BYTES_AHEAD = 2048
_LAST_OFFSET = 2**62
_LAST_TIME = FOREVER // MILLISECOND


@kernel
def _integer(buffer: Array, at: int, size: int) -> int:
    value = np.int64(np.int8(buffer[at]))
    for index in range(at + 1, at + size):
        value = (value << 8) | np.int64(buffer[index])
    return int(value)


@kernel
def _varint(buffer: Array, at: int, end: int) -> tuple[int, int]:
    """The value and where it ends. Past `end` means that it is broken, as are all that follow."""
    value = shift = 0
    while at < end and shift < 64:
        byte = np.int64(buffer[np.uint64(at)])
        at += 1
        value |= int(byte & 0x7F) << shift
        if byte < 0x80:
            return ((value >> 1) & (2**63 - 1)) ^ -(value & 1), at
        shift += 7
    return 0, end + 1


@kernel
def _field(buffer: Array, at: int, end: int) -> tuple[int, int]:
    """The length of the bytes or null that come next, and where they end."""
    length, at = _varint(buffer, at, end)
    if length < -1 or length > end - at:
        return 0, end + 1
    return length, at + max(length, 0)


@kernel
def find_batches(buffer: Array, starts: Array, ends: Array, batches: Array) -> int:
    """Describe the whole batches in each chunk, up to `len(batches)`. Returns how many."""
    found = 0
    for chunk in range(len(starts)):
        at, limit = starts[chunk], ends[chunk]
        while at + CRC_START <= limit and found < len(batches):
            end = at + 12 + _integer(buffer, at + 8, 4)
            first = _integer(buffer, at, 8)
            if not (at + CRC_START <= end <= limit and 0 <= first < _LAST_OFFSET):
                break
            batch = batches[found]
            found += 1
            batch.chunk, batch.start, batch.end = chunk, at + HEADER_BYTES, end
            batch.first = batch.last = first
            batch.attributes = batch.count = 0
            batch.fault = BAD_HEADER
            if end >= batch.start and buffer[at + 16] == 2:
                batch.epoch = _integer(buffer, at + 12, 4)
                batch.crc = _integer(buffer, at + 17, 4) & 0xFFFFFFFF
                batch.attributes = _integer(buffer, at + 21, 2)
                batch.last = first + max(_integer(buffer, at + 23, 4), 0)
                stamped = batch.attributes & LOG_APPEND_TIME
                batch.time = _integer(buffer, at + (35 if stamped else 27), 8)
                batch.producer = _integer(buffer, at + 43, 8)
                batch.count = _integer(buffer, at + 57, 4)
                if 0 <= batch.count <= batch.last - first + 1:
                    batch.fault = SOUND
            at = end
    return found


@kernel
def chain_checksums(buffer: Array, batches: Array, saved: Array) -> None:
    """Overwrite the unchecked start of each header, so that one CRC call checks a whole chunk.

    After a sound batch the CRC register holds the complement of its checksum. Feeding it that value
    clears it, zeros keep it clear, and the last word sets it to its initial value. So a chunk's CRC
    is that of its last batch, and any damage before carries through to the end.
    """
    for index in range(1, len(batches)):
        before, batch = batches[index - 1], batches[index]
        at = batch.start - HEADER_BYTES
        copy_bytes(saved, index * CRC_START, buffer, at, CRC_START)
        if before.chunk == batch.chunk:
            for byte in range(4, CRC_START - 4):
                buffer[at + byte] = 0
            for byte in range(4):
                buffer[at + byte] = (~before.crc >> (8 * byte)) & 0xFF
                buffer[at + CRC_START - 4 + byte] = (0x641F6454 >> (8 * byte)) & 0xFF


@kernel
def restore_headers(buffer: Array, batches: Array, saved: Array) -> None:
    for index in range(1, len(batches)):
        copy_bytes(buffer, batches[index].start - HEADER_BYTES, saved, index * CRC_START, CRC_START)


@kernel
def order_batches(batches: Array, positions: Array, ends: Array) -> None:
    """Make each chunk's batches ascend below its end, since no checksum covers the first offset.

    A damaged batch is taken to fill the gap between its neighbours, as far as it claims to. One
    written after the broker noted the end has no gap to fill, and so is left for the next fetch.
    """
    floor = 0
    for index in range(len(batches)):
        batch = batches[index]
        if index == 0 or batches[index - 1].chunk != batch.chunk:
            floor = 0
        end = ceiling = ends[batch.chunk]
        if index + 1 < len(batches) and batches[index + 1].chunk == batch.chunk:
            ceiling = min(end, batches[index + 1].first)
        if batch.first < floor or batch.last >= end or floor < ceiling < batch.first:
            batch.fault = max(batch.fault, BAD_HEADER)
        if batch.fault != SOUND:
            first = batch.first
            if not floor <= first < ceiling:
                first = floor if floor else positions[batch.chunk]
            batch.last = max(min(first + batch.last - batch.first, ceiling - 1), floor - 1)
            batch.first = first
        floor = batch.last + 1


@kernel
def find_records(
    buffer: Array,
    batches: Array,
    positions: Array,
    spans: Array,
    times: Array,
    offsets: Array,
    counts: Array,
) -> int:
    """Fill a row for each record at or past its chunk's position, and return how many.

    The outputs have room for the `count` of every sound batch. `spans` is (3, rows, 2) for keys,
    values and headers, and `counts` gets the rows of each chunk. A broken batch gives no rows.
    """
    rows = 0
    for index in range(len(batches)):
        batch = batches[index]
        if batch.fault != SOUND or batch.count == 0:
            continue
        row, at, previous, remaining = rows, batch.start, -1, batch.count
        while remaining:
            prefetch(buffer, at + _BYTES_AHEAD)
            prefetch(buffer, at + _BYTES_AHEAD + 64)
            length, at = _varint(buffer, at, batch.end)
            if not _SMALLEST_RECORD - 1 <= length <= batch.end - at:
                break
            end = at + length
            elapsed, at = _varint(buffer, at + 1, end)
            delta, at = _varint(buffer, at, end)
            for part in range(2):
                length, at = _field(buffer, at, end)
                spans[part, row, 0], spans[part, row, 1] = at - max(length, 0), length
            spans[2, row, 0], spans[2, row, 1] = at, end - at
            headers, at = _varint(buffer, at, end)
            while headers > 0 and at < end:
                length, at = _field(buffer, at, end)
                _, at = _field(buffer, at if length >= 0 else end, end)
                headers -= 1
            if headers or at != end or not previous < delta <= batch.last - batch.first:
                break
            time = batch.time if batch.attributes & LOG_APPEND_TIME else batch.time + elapsed
            times[row] = min(time, _LAST_TIME) * MILLISECOND if time >= 0 else -1
            offsets[row] = batch.first + delta
            row += offsets[row] >= positions[batch.chunk]
            previous, at = delta, end
            remaining -= 1
        if remaining or at != batch.end:
            batch.fault = BAD_RECORDS
        else:
            counts[batch.chunk] += row - rows
            rows = row
    return rows


def headers_of(data: Array) -> list[tuple[bytes, bytes | None]]:
    """The names and values in a headers span."""
    count, at = _varint(data, 0, len(data))
    fields = []
    for _ in range(2 * count):
        length, at = _field(data, at, len(data))
        fields.append(data[at - length : at].tobytes() if length >= 0 else None)
    return [(name or b"", value) for name, value in zip(fields[::2], fields[1::2], strict=True)]
