"""Moves arrays to temporary files, since a replay has no state folder."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import IO, Any

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.events import Events
from monitor.core.parts import Record
from monitor.core.records import ALIGNMENT, decode_record, encode_record
from monitor.join import Run, spill, spilling

_FILE_BYTES = 256 * 2**20


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Around writes to a temporary file."""
    try:
        yield
    except OSError as error:
        raise MonitorError(
            f"cannot hold events in {tempfile.gettempdir()}: {error.strerror}; "
            "point TMPDIR elsewhere, or raise `checkpoint.memory`"
        ) from None


class _Scratch:
    """Many records share a file, because each mapped file takes one of a few descriptors.

    A file takes disk space as it is written, and goes with the last array that is in it.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._free: Array = np.empty(0, np.uint8)  # the mapped rest of the file

    def hold(self, record: Record) -> Record:
        chunks = encode_record(record)
        chunks.append(bytes(-sum(map(len, chunks)) % ALIGNMENT))
        size = sum(map(len, chunks))
        with explained():
            file = self._file_with_room(size)
            file.writelines(chunks)  # through the mapping, a full disk would be a crash
            file.flush()
        written, self._free = self._free[:size], self._free[size:]
        return decode_record(written)

    def _file_with_room(self, size: int) -> IO[bytes]:
        if self._file is None or size > len(self._free):
            if self._file:
                self._file.close()
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.truncate(max(size, _FILE_BYTES))
            self._free = np.asarray(np.memmap(self._file, mode="r+"))
            self._file.seek(0)
        return self._file


_scratch = _Scratch()


def spill_held(runs: list[Run], budget: int) -> None:
    spill(runs, budget)
    for part in (part for run in spilling(runs) for part in run.parts().values()):
        if part.adopt:
            part.adopt(_scratch.hold(part.read()))


def spill_events(events: Events) -> Events:
    arrays: list[Any] = []
    _each_array(events, arrays.append)
    mapped = iter(_scratch.hold({str(place): array for place, array in enumerate(arrays)}).values())
    spilled: Events = _each_array(events, lambda _: next(mapped))
    return spilled


def _each_array(value: Any, change: Any) -> Any:
    if isinstance(value, np.ndarray):
        return change(value)
    if isinstance(value, dict):
        return {name: _each_array(column, change) for name, column in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        own = {
            field.name: _each_array(getattr(value, field.name), change) for field in fields(value)
        }
        return replace(value, **own)
    return value
