"""A record as bytes: the length of a JSON header, the header, and the raw arrays, aligned."""

import json
import math
from typing import TypeAlias

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from monitor.core.columns import Array
from monitor.core.parts import Record

Chunk: TypeAlias = bytes | memoryview

ALIGNMENT = 64  # a cache line
_LENGTH_BYTES = 8


def encode_record(record: Record) -> list[Chunk]:
    """Pieces to write end to end. Contiguous arrays are not copied."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    layouts = {name: (dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()}
    header = json.dumps([values, layouts], separators=(",", ":"), default=_plain).encode()
    chunks: list[Chunk] = [len(header).to_bytes(_LENGTH_BYTES, "little") + header]
    for array in arrays.values():
        chunks += [bytes(-len(chunks[-1]) % ALIGNMENT), array.ravel().view(np.uint8).data]
    return chunks


def decode_record(buffer: Array) -> Record:
    """The arrays are views of `buffer`, a uint8 array."""
    end = _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES].tobytes(), "little")
    values, layouts = json.loads(buffer[_LENGTH_BYTES:end].tobytes())
    record = dict(values)
    for name, (description, shape) in layouts.items():
        dtype = descr_to_dtype(description)
        start = end + -end % ALIGNMENT
        end = start + dtype.itemsize * math.prod(shape)
        record[name] = buffer[start:end].view(dtype).reshape(shape)
    return record


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a record holds arrays and JSON values, not a nested {type(value).__name__}")
