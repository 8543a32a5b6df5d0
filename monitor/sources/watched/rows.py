"""A batch of a file's rows in the shape of messages, so that both take one way to the engine."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.core.columns import Array, Rows
from monitor.core.events import Decoded
from monitor.core.messages import Messages
from monitor.core.tables import FileBatch, RowDecoder
from monitor.core.times import NEVER


def unreadable_lines(batch: FileBatch) -> int:
    return sum(len(reject.rows) for reject in batch.rejects)


@dataclass(frozen=True, slots=True)
class FileRows(Messages):
    """They have offsets, and the file's time in place of a record's, but no keys or values."""

    batch: FileBatch
    rows: Array  # of the batch, ascending

    @classmethod
    def of(cls, topic: str, batch: FileBatch, rows: Array, offset: int, time: int) -> "FileRows":
        count, null = len(rows), np.broadcast_to(np.int64(-1), (len(rows), 2))
        places = np.zeros(count, np.int32), np.arange(offset, offset + count)
        times = np.full(count, time)
        return cls(topic, np.empty(0, np.uint8), null, null, null, times, *places, batch, rows)

    def __getitem__(self, rows: Rows) -> "FileRows":
        return replace(Messages.__getitem__(self, rows), rows=self.rows[rows])  # type: ignore[call-arg,return-value]

    def position(self, row: int) -> str:
        return self.batch.position(int(self.rows[row]))

    def decode(self, decoder: RowDecoder, now: int) -> list[Decoded]:
        """An event with no time of its own gets the file's."""
        numbers = np.full(len(self.batch.rows) + unreadable_lines(self.batch), -1)
        numbers[self.rows] = np.arange(len(self))
        return [self._own(decoded, numbers) for decoded in self.batch.decode(decoder, now)]

    def _own(self, decoded: Decoded, numbers: Array) -> Decoded:
        def own(rows: Array) -> Array:
            found: Array = numbers[rows]
            return found[found >= 0]

        events = decoded.events[np.flatnonzero(numbers[decoded.events.rows] >= 0)]
        rows = numbers[events.rows]
        times = np.where(events.times == NEVER, self.times[rows], events.times)
        rejects = [reject._replace(rows=own(reject.rows)) for reject in decoded.rejects]
        filtered = own(decoded.filtered_rows())
        return Decoded(
            replace(events, times=times, rows=rows),
            [reject for reject in rejects if len(reject.rows)],
            len(filtered),
            self.position,
            lambda: filtered,
            decoded.topic,
        )
