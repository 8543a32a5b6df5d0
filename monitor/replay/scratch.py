"""Moves held events to temporary files, since a replay has no state folder."""

import tempfile

import numpy as np

from monitor.core.errors import MonitorError
from monitor.core.records import decode_record, encode_record
from monitor.join import Holdings, spill


def spill_to_scratch(held: Holdings, budget: int) -> None:
    if not spill([held], budget)[1]:
        return
    for run in held.runs():
        for part in run.parts().values() if run.spilled and not run.mapped else ():
            if part.adopt:
                try:
                    with tempfile.TemporaryFile() as file:
                        file.writelines(encode_record(part.read()))
                        file.flush()
                        part.adopt(decode_record(np.memmap(file, mode="r")))
                except OSError as error:
                    raise MonitorError(
                        f"cannot hold waiting events in {tempfile.gettempdir()}: {error.strerror}; "
                        "point TMPDIR elsewhere, or raise `checkpoint.memory`"
                    ) from None
