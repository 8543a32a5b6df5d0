"""From the bytes that a fetch returns to `Messages`, with no Python object for a record."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from crc32c import crc32c

from monitor.core.columns import Array, offsets_of
from monitor.core.messages import Messages
from monitor.sources.kafka import compression, wire
from monitor.sources.kafka.wire import CODEC, CONTROL, SOUND, TRANSACTIONAL

LARGEST_BATCH_BYTES = 64 << 20
ROW_BYTES = 64  # about what the columns take for a record

_CHECKED_HEADER_BYTES = wire.HEADER_BYTES - wire.CRC_START
_FAULTS = {
    wire.BAD_HEADER: "its header is damaged, or in a format older than Kafka 0.11",
    wire.BAD_CRC: "its checksum is wrong",
    wire.BAD_RECORDS: "its records are malformed",
    wire.TOO_LARGE: "it cannot be unpacked within {} MiB",
}


class Chunk(NamedTuple):
    """What a fetch returned for one partition. It may start early and stop inside a batch."""

    partition: int
    position: int  # the first offset that is wanted
    end: int  # the last stable offset
    data: bytes | memoryview
    aborted: Sequence[tuple[int, int]] = ()  # each transaction's producer and first offset


class ChunkResult(NamedTuple):
    """How far a chunk was read."""

    position: int
    epoch: int  # of the leader that wrote the last batch; -1 if unknown
    finished: bool  # if not, read the chunk again from `position`
    skipped: list[tuple[int, int, str]]  # first offset, count and cause of what was unreadable


def read(
    topic: str, chunks: Sequence[Chunk], budget: int, largest: int = LARGEST_BATCH_BYTES
) -> tuple[Messages, list[ChunkResult]]:
    """Unpack committed records until they take `budget` bytes, ending with a whole batch.

    A batch that is damaged, or that would take more than `largest`, is skipped alone.
    """
    buffer, starts = _one_buffer([chunk.data for chunk in chunks])
    positions = np.array([chunk.position for chunk in chunks], np.int64)
    batches = _find(buffer, starts, chunks)
    batches["fault"][batches["count"] > largest // ROW_BYTES] = wire.TOO_LARGE
    wire.order_batches(batches, positions, np.array([chunk.end for chunk in chunks], np.int64))

    # From here on, a batch that gives no records has a count of 0.
    for chunk, own in zip(chunks, _by_chunk(batches, len(chunks)), strict=True):
        if len(own) and chunk.aborted:
            own["count"][_aborted(own, chunk.aborted)] = 0
    returned = batches["last"] < positions[batches["chunk"]]
    is_marker = batches["attributes"] & CONTROL > 0
    batches["count"][returned | is_marker | (batches["fault"] != SOUND)] = 0

    buffer, taken = _expand(buffer, batches, budget, largest)
    room = int(batches["count"][:taken].sum())
    spans = np.empty((3, room, 2), np.int64)
    times, offsets = np.empty((2, room), np.int64)
    counts = np.zeros(len(chunks), np.int64)
    rows = wire.find_records(buffer, batches[:taken], positions, spans, times, offsets, counts)
    partitions = np.repeat(np.array([chunk.partition for chunk in chunks], np.int32), counts)
    keys, values, headers = spans[:, :rows]
    messages = Messages(
        topic, buffer, keys, values, headers, times[:rows], partitions, offsets[:rows]
    )

    unfinished = batches["chunk"][taken] if taken < len(batches) else len(chunks)
    return messages, [
        _progress(chunks[index], own, index < unfinished, largest)
        for index, own in enumerate(_by_chunk(batches[:taken], len(chunks)))
    ]


def _one_buffer(pieces: Sequence[bytes | memoryview]) -> tuple[Array, Array]:
    """A buffer, and where each piece starts in it. The pieces of one response are not copied."""
    lengths = np.array(list(map(len, pieces)))
    whole, *others = (getattr(piece, "obj", None) for piece in pieces)
    if whole is None or any(other is not whole for other in others):
        return np.frombuffer(bytearray().join(pieces), np.uint8), offsets_of(lengths)[:-1]
    places = np.array([np.frombuffer(piece, np.uint8).ctypes.data for piece in pieces])
    places -= whole.ctypes.data
    return whole[places.min() : (places + lengths).max()], places - places.min()


def _by_chunk(batches: Array, chunks: int) -> list[Array]:
    edges = np.searchsorted(batches["chunk"], np.arange(chunks + 1)).tolist()
    return [batches[edges[index] : edges[index + 1]] for index in range(chunks)]


def _find(buffer: Array, starts: Array, chunks: Sequence[Chunk]) -> Array:
    """The table of batches, with every checksum tested."""
    ends = starts + [len(chunk.data) for chunk in chunks]
    batches = np.empty(len(buffer) // wire.HEADER_BYTES + len(chunks), wire.BATCH)
    batches = batches[: wire.find_batches(buffer, starts, ends, batches)]
    headers = np.empty((len(batches), wire.CRC_START), np.uint8)
    wire.chain_checksums(buffer, batches, headers)

    def checksum(first: Array, last: Array) -> int:
        return crc32c(buffer[first["start"] - _CHECKED_HEADER_BYTES : last["end"]].data)

    for own in _by_chunk(batches, len(chunks)):
        if len(own) and checksum(own[0], own[-1]) != own[-1]["crc"]:
            for batch in own:
                if batch["fault"] == SOUND and checksum(batch, batch) != batch["crc"]:
                    batch["fault"] = wire.BAD_CRC
    wire.restore_headers(buffer, batches, headers)  # a chunk may be read again
    return batches


def _aborted(batches: Array, aborted: Sequence[tuple[int, int]]) -> Array:
    """Which batches lie between the start of an aborted transaction and its producer's marker."""
    starts = np.array(aborted, np.int64)
    is_marker = batches["attributes"] & CONTROL > 0
    producers = np.concatenate([starts[:, 0], batches["producer"]])
    # +1 opens an aborted transaction, -1 closes any, and 0 is data.
    steps = np.concatenate([np.ones(len(starts), np.int8), -is_marker.astype(np.int8)])
    order = np.lexsort((-steps, np.concatenate([starts[:, 1], batches["first"]]), producers))
    latest = order[np.maximum.accumulate(np.where(steps[order], np.arange(len(order)), 0))]
    inside = np.empty(len(order), bool)
    inside[order] = (steps[latest] > 0) & (producers[latest] == producers[order])
    result: Array = inside[len(starts) :] & (batches["attributes"] & TRANSACTIONAL > 0)
    return result


def _expand(buffer: Array, batches: Array, budget: int, largest: int) -> tuple[Array, int]:
    """Decompress onto the end of the buffer. Returns it, and how many batches fit the budget."""
    wanted = batches["count"] > 0
    costs = (batches["end"] - batches["start"]) * wanted + batches["count"] * ROW_BYTES
    spent = np.cumsum(costs) - costs
    taken = int(np.searchsorted(spent, budget))
    packed = np.flatnonzero((wanted & (batches["attributes"] & CODEC > 0))[:taken])
    if not len(packed):
        return buffer, taken

    grown = np.empty(len(buffer) + budget + largest, np.uint8)  # costs only the pages written
    grown[: len(buffer)] = buffer
    source, target = buffer.data, grown.data
    decompressors = compression.decompressors()
    edges = [at := len(buffer)]
    limit = at + budget
    columns = (batches["attributes"] & CODEC, batches["start"], batches["end"], spent)
    for codec, start, end, before in zip(*(c[packed].tolist() for c in columns), strict=True):
        if at + before >= limit:
            break
        try:
            at += decompressors[codec](source[start:end], target[at : at + largest])
        except (KeyError, *compression.FAILURES):
            batches["fault"][packed[len(edges) - 1]] = wire.TOO_LARGE
            limit = 0  # stop here: the failed attempt may have been slow
        edges.append(at)
    done = packed[: len(edges) - 1]
    batches["start"][done], batches["end"][done] = edges[:-1], edges[1:]
    return grown[:at], taken if len(done) == len(packed) else int(packed[len(done)])


def _progress(chunk: Chunk, batches: Array, finished: bool, largest: int) -> ChunkResult:
    if not len(batches):
        return ChunkResult(chunk.position, -1, finished, [])
    skipped = []
    for batch in batches[batches["fault"].nonzero()]:
        first = max(int(batch["first"]), chunk.position)
        if batch["last"] >= first:
            cause = _FAULTS[batch["fault"]].format(largest >> 20)
            skipped.append((first, int(batch["last"]) - first + 1, cause))
    last = batches[-1]
    epoch = int(last["epoch"]) if last["fault"] == SOUND else -1
    return ChunkResult(max(int(last["last"]) + 1, chunk.position), epoch, finished, skipped)
