"""Kafka's four codecs, each writing into a buffer that it cannot outgrow."""

from collections.abc import Callable

import cramjam
import zstandard

FAILURES = (cramjam.DecompressionError, zstandard.ZstdError, ValueError)

_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER_BYTES = 16


def decompressors() -> dict[int, Callable[[memoryview, memoryview], int]]:
    """By Kafka's codec number. Each returns the size written. For use by one thread."""
    context = zstandard.ZstdDecompressor()  # cramjam makes one a call, at 4x the cost when small

    def zstd(data: memoryview, into: memoryview) -> int:
        reader = context.stream_reader(data, read_across_frames=True)
        size: int = reader.readinto(into)
        if size == len(into) and reader.read(1):
            raise ValueError("the output is full")
        return size

    return {1: cramjam.gzip.decompress_into, 2: _snappy, 3: cramjam.lz4.decompress_into, 4: zstd}


def _snappy(data: memoryview, into: memoryview) -> int:
    """librdkafka writes one raw block, and Java a header and then blocks with their lengths."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        return cramjam.snappy.decompress_raw_into(data, into)
    at, size = _XERIAL_HEADER_BYTES, 0
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4], "big")
        size += cramjam.snappy.decompress_raw_into(data[at + 4 : end], into[size:])
        at = end
    return size
