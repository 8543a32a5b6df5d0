"""What sources hand to decoders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Rows, offsets_of

# Files that `monitor run` watches stand in for a topic, named by this and their pattern.
FILES = "files:"

_SPANS, _NUMBERS = ("keys", "values", "headers"), ("times", "partitions", "offsets")


class Partition(NamedTuple):
    topic: str
    number: int


@dataclass(frozen=True, slots=True)
class Messages:
    """Records of one topic, as spans of one buffer. Each partition's come in offset order.

    `keys`, `values` and `headers` are (n, 2) int64 arrays of start and length; a length of -1 is
    null. A headers span is in Kafka's encoding, starting at the count, and has been checked.
    """

    topic: str
    buffer: Array  # uint8
    keys: Array
    values: Array
    headers: Array
    times: Array  # int64 microseconds; negative when the record has none
    partitions: Array  # int32
    offsets: Array  # int64

    @classmethod
    def of_values(
        cls, topic: str, buffer: Array, values: Array, times: Array, offsets: Array
    ) -> "Messages":
        """Records of one partition that have no keys and no headers."""
        null = np.full((len(values), 2), -1, np.int64)
        return cls(
            topic, buffer, null, values, null, times, np.zeros(len(values), np.int32), offsets
        )

    @classmethod
    def concatenate(cls, batches: Sequence["Messages"]) -> "Messages":
        """Batches of one topic, in the order that they were read."""
        starts = offsets_of(np.array([len(batch.buffer) for batch in batches])).tolist()
        placed = list(zip(batches, starts, strict=False))
        spans = {n: [getattr(b, n) + (start, 0) for b, start in placed] for n in _SPANS}  # noqa: RUF005
        rest = {n: [getattr(batch, n) for batch in batches] for n in ("buffer", *_NUMBERS)}
        return cls(
            batches[0].topic, **{n: np.concatenate(own) for n, own in (spans | rest).items()}
        )

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Rows) -> "Messages":
        return replace(self, **{name: getattr(self, name)[rows] for name in _SPANS + _NUMBERS})

    def position(self, row: int) -> str:
        return f"topic {self.topic} partition {self.partitions[row]} offset {self.offsets[row]}"
