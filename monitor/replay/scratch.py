"""Moves arrays to temporary files, since a replay has no state folder."""

import tempfile
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from monitor.core.errors import MonitorError
from monitor.core.events import Events
from monitor.core.parts import Record
from monitor.core.records import decode_record, encode_record
from monitor.join import Holdings, spill


def spill_held(held: Holdings, budget: int) -> None:
    if spill([held], budget)[1]:
        runs = [run for run in held.runs() if run.spilled and not run.mapped]
        for part in (part for run in runs for part in run.parts().values()):
            if part.adopt:
                part.adopt(_mapped(part.read()))


def size_of(events: Events) -> int:
    sizes: list[int] = []
    _each_array(events, lambda array: sizes.append(array.nbytes))
    return sum(sizes)


def spill_events(events: Events) -> Events:
    arrays: list[Any] = []
    _each_array(events, arrays.append)
    mapped = iter(_mapped({str(place): array for place, array in enumerate(arrays)}).values())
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


def _mapped(record: Record) -> Record:
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(encode_record(record))
            file.flush()
            return decode_record(np.asarray(np.memmap(file, mode="c")))
    except OSError as error:
        raise MonitorError(
            f"cannot hold events in {tempfile.gettempdir()}: {error.strerror}; "
            "point TMPDIR elsewhere, or raise `checkpoint.memory`"
        ) from None
