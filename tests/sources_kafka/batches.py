"""Record batches built by kafka-python, and what its own reader makes of them."""

import struct
from types import SimpleNamespace

from crc32c import crc32c
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.structs import TopicPartition

from monitor.sources.kafka.reader import Chunk, read
from monitor.sources.kafka.wire import headers_of

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
FAR_END = 2**40


def batch(first, records, codec=0, producer=-1, flags=0, span=None):
    """`records` are (offset delta, milliseconds, key, value, headers). `span` is the last delta."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    for record in records:
        builder.append(*record)
    data = builder.build()
    struct.pack_into(">q", data, 0, first)
    data[22] |= flags
    if span is not None:
        struct.pack_into(">i", data, 23, span)
    return sealed(data)


def plain(first, count=3, **options):
    records = [(i, 1000 + i, None, b"value %d " % (first + i) * 9, []) for i in range(count)]
    return batch(first, records, **options)


def marker(offset, producer, commit):
    return batch(offset, [(0, 0, struct.pack(">hh", 0, commit), b"", [])], 0, producer, 0x20)


def with_payload(data, payload, codec):
    """The batch with other bytes for its records."""
    return sealed(data[:22] + bytes([codec]) + data[23:61] + payload)


def sealed(data):
    """With its length and checksum made right."""
    data = bytearray(data)
    struct.pack_into(">i", data, 8, len(data) - 12)
    struct.pack_into(">I", data, 17, crc32c(data[21:]))
    return bytes(data)


def rows_of(messages):
    """(partition, offset, milliseconds, key, value, headers) for each record."""

    def field(start, length):
        assert 0 <= start <= start + max(length, 0) <= len(messages.buffer)
        return None if length < 0 else messages.buffer[start : start + length].tobytes()

    return [
        (
            int(messages.partitions[row]),
            int(messages.offsets[row]),
            int(messages.times[row]) // 1000,
            field(*messages.keys[row]),
            field(*messages.values[row]),
            headers_of(messages.buffer[messages.headers[row, 0] :][: messages.headers[row, 1]]),
        )
        for row in range(len(messages))
    ]


def read_all(chunks, budget=1 << 20, **options):
    """Read until every chunk is finished. Returns rows, final positions and skipped ranges."""
    rows, positions, skipped = [], {}, []
    while chunks:
        messages, progresses = read("topic", chunks, budget, **options)
        rows += rows_of(messages)
        rest = []
        for chunk, progress in zip(chunks, progresses, strict=True):
            positions[chunk.partition] = progress.position
            skipped += [(first, count) for first, count, _ in progress.skipped]
            if not progress.finished:
                rest.append(chunk._replace(position=progress.position))
        assert rest != chunks, "no progress"
        chunks = rest
    return rows, positions, skipped


def chunk(*batches, position=0, end=FAR_END):
    return Chunk(0, position, end, b"".join(batches))


def library_reading(chunk):
    """The rows and the next position, by kafka-python's consumer."""
    aborted = [SimpleNamespace(producer_id=p, first_offset=first) for p, first in chunk.aborted]
    reading = Fetcher.PartitionRecords(
        chunk.position,
        TopicPartition("topic", chunk.partition),
        MemoryRecords(chunk.data),
        isolation_level=IsolationLevel.READ_COMMITTED,
        aborted_transactions=aborted,
    )
    rows = [
        (
            r.partition,
            r.offset,
            r.timestamp,
            r.key,
            r.value,
            [(k.encode(), v) for k, v in r.headers],
        )
        for r in reading.take()
    ]
    return rows, max(reading.next_fetch_offset, chunk.position)
