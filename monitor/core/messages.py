"""What sources hand to decoders."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Rows

# Files that `monitor run` watches stand in for a topic, named by this and their pattern.
FILES = "files:"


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

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Rows) -> "Messages":
        per_record = ("keys", "values", "headers", "times", "partitions", "offsets")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_record})

    def position(self, row: int) -> str:
        return f"topic {self.topic} partition {self.partitions[row]} offset {self.offsets[row]}"
