"""What workers send each other, split into records that fit a broker's default size limit."""

import secrets
import struct
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xxhash

from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.core.records import ALIGNMENT, Chunk, decode_record, encode_record

_FRAGMENT_BYTES = 960_000
_ABANDONED_AFTER_SECONDS = 60
_VERSION = b"mon3"
_KEY = struct.Struct("<4s8sIIQ")  # version, sender, fragment, fragments, the envelope's checksum


class DamagedEnvelope(Exception):
    """It is not as a worker wrote it. Dropping it is safe: what it held is asked for again."""


class Envelope(NamedTuple):
    head: Record
    records: Sequence[Record] = ()


class Fragmenter:
    def __init__(self) -> None:
        self._sender = secrets.token_bytes(8)
        self._serial = 0

    def split(self, envelope: Envelope) -> Iterator[tuple[bytes, memoryview]]:
        """The key and value of each fragment."""
        data = memoryview(_encode(envelope))
        starts = range(0, len(data), _FRAGMENT_BYTES)
        checksum = xxhash.xxh3_64_intdigest(data)
        self._serial += 1
        for fragment, start in enumerate(starts):
            key = _KEY.pack(_VERSION, self._sender, fragment, len(starts), checksum)
            yield key + b"%d" % self._serial, data[start : start + _FRAGMENT_BYTES]


@dataclass
class _Partial:
    serial: bytes
    offset: int
    since: float = field(default_factory=time.monotonic)
    fragments: list[Array] = field(default_factory=list)


class Assembler:
    """Puts together the envelopes of one partition. One that lacks a fragment is dropped."""

    def __init__(self, offset: int) -> None:
        self._next_offset = offset
        self._partial: dict[bytes, _Partial] = {}

    @property
    def offset(self) -> int:
        """Where to read from so as to miss no envelope."""
        oldest = time.monotonic() - _ABANDONED_AFTER_SECONDS
        self._partial = {sender: p for sender, p in self._partial.items() if p.since > oldest}
        return min((p.offset for p in self._partial.values()), default=self._next_offset)

    def add(self, offset: int, key: bytes, value: Array) -> Envelope | None:
        """The envelope that this record completes, if any. Raises DamagedEnvelope."""
        self._next_offset = offset + 1
        if len(key) <= _KEY.size or not key.startswith(_VERSION):
            return None
        _, sender, fragment, fragments, checksum = _KEY.unpack_from(key)
        serial = key[_KEY.size :]
        partial = _Partial(serial, offset) if fragment == 0 else self._partial.get(sender)
        self._partial.pop(sender, None)
        if partial is None or (partial.serial, len(partial.fragments)) != (serial, fragment):
            return None
        partial.fragments.append(value)
        if fragment + 1 < fragments:
            self._partial[sender] = partial
            return None
        data = np.concatenate(partial.fragments)
        if xxhash.xxh3_64_intdigest(data.data) != checksum:
            raise DamagedEnvelope("its checksum does not match")
        return _decode(data)


def _encode(envelope: Envelope) -> bytes:
    """Each record after its size, and both padded so that the arrays stay aligned."""
    chunks: list[Chunk] = []
    for record in (envelope.head, *envelope.records):
        encoded = encode_record(record)
        size = sum(map(len, encoded))
        chunks += [size.to_bytes(ALIGNMENT, "little"), *encoded, bytes(-size % ALIGNMENT)]
    return b"".join(chunks)


def _decode(buffer: Array) -> Envelope:
    records = []
    while len(buffer):
        size = int.from_bytes(buffer[:ALIGNMENT].tobytes(), "little")
        records.append(decode_record(buffer[ALIGNMENT : ALIGNMENT + size]))
        buffer = buffer[ALIGNMENT + size + -size % ALIGNMENT :]
    return Envelope(records[0], records[1:])
