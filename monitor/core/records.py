"""Converts columns to a record, and a record to bytes: a length, a JSON header and raw arrays."""

import json
import math
import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from monitor.core.columns import (
    Array,
    Categories,
    ClassLists,
    Columns,
    Lists,
    Probabilities,
    SparseProbabilities,
    narrowed,
)
from monitor.core.parts import Record

Chunk: TypeAlias = bytes | memoryview

ALIGNMENT = 64  # a cache line
_LENGTH_BYTES = 8
OFFSETS = "offsets:"
_VALUES, _CODES, _MATRIX, _NAMES = "values:", "codes:", "matrix:", "names:"
_SCORES = "scores:"


def flatten(columns: Columns) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, column in columns.items():
        if isinstance(column, Lists):
            record |= {OFFSETS + name: column.offsets, _VALUES + name: column.values}
        elif isinstance(column, Probabilities):
            record |= {_MATRIX + name: column.matrix, _NAMES + name: list(column.names)}
        elif isinstance(column, SparseProbabilities):
            record |= {**flatten({name: column.classes}), _SCORES + name: column.scores}
        elif isinstance(column, ClassLists):
            record |= {**flatten({name: column.flat}), OFFSETS + name: column.codes.offsets}
        elif isinstance(column, Categories):
            codes, names = column.codes, list(column.names)
            if len(names) > len(codes):  # drop the names that no row uses
                used, codes = np.unique(codes, return_inverse=True)
                names = [names[code] for code in used.tolist()]
            record |= {_CODES + name: narrowed(codes), _NAMES + name: names}
        else:
            record[name] = column
    return record


def unflatten(record: Record) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for key, value in record.items():
        name = key.partition(":")[2]
        if key.startswith(OFFSETS) and _CODES + name in record:
            codes = Lists(value, record[_CODES + name].astype(np.int32))
            columns[name] = ClassLists(codes, record[_NAMES + name])
            if _SCORES + name in record:
                columns[name] = SparseProbabilities(columns[name], record[_SCORES + name])
        elif key.startswith(OFFSETS):
            columns[name] = Lists(value, record[_VALUES + name])
        elif key.startswith(_MATRIX):
            columns[name] = Probabilities(value, record[_NAMES + name])
        elif key.startswith(_CODES) and OFFSETS + name not in record:
            columns[name] = Categories(value.astype(np.int32), record[_NAMES + name])
        elif not key.startswith((_VALUES, _NAMES, _CODES, _SCORES)):
            columns[key] = value
    return columns


def encode_record(record: Record) -> list[Chunk]:
    """The record's bytes, as chunks to write in order. Contiguous arrays are not copied."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    layouts = {name: (dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()}
    header = json.dumps([values, layouts], separators=(",", ":"), default=_plain).encode()
    chunks: list[Chunk] = [len(header).to_bytes(_LENGTH_BYTES, "little") + header]
    for array in arrays.values():
        chunks += [bytes(-len(chunks[-1]) % ALIGNMENT), array.ravel().view(np.uint8).data]
    return chunks


def decode_record(buffer: Array) -> Record:
    """The inverse of `encode_record`. The arrays are views of `buffer`, a uint8 array."""
    end = _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES].tobytes(), "little")
    values, layouts = json.loads(buffer[_LENGTH_BYTES:end].tobytes())
    record = dict(values)
    for name, (description, shape) in layouts.items():
        dtype = descr_to_dtype(description)
        start = end + -end % ALIGNMENT
        end = start + dtype.itemsize * math.prod(shape)
        record[name] = buffer[start:end].view(dtype).reshape(shape)
    return record


def page_out(record: Record) -> None:
    """If the arrays are views of a mapped file, drop its pages. Reading brings them back."""
    owner: Any = next((value for value in record.values() if isinstance(value, np.ndarray)), None)
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and isinstance(owner.obj, mmap.mmap):
        owner.obj.madvise(mmap.MADV_DONTNEED)


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a record holds arrays and JSON values, not a nested {type(value).__name__}")
