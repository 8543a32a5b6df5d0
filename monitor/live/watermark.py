"""A model's clock: the event time of its slowest partition."""

from collections.abc import Mapping

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, offsets_of, spans
from monitor.core.messages import Partition
from monitor.core.times import NEVER, SECOND

_RECENT_EVENTS = 64
_CAUGHT_UP_WITHIN = 10 * SECOND
STALLED_AFTER = 5 * SECOND  # a partition that stands still for this long holds no other back


def reached(topic: str, partitions: Array, times: Array) -> dict[Partition, int]:
    """How far a batch shows each partition to have come.

    That is the earliest of its last few times, so that one event dated too late ends no waits.
    """
    if not len(times):
        return {}
    ends = np.append(np.flatnonzero(partitions[1:] != partitions[:-1]) + 1, len(times))
    lengths = np.minimum(np.diff(ends, prepend=0), _RECENT_EVENTS)
    earliest = np.minimum.reduceat(times[spans(ends - lengths, lengths)], offsets_of(lengths)[:-1])
    numbers = partitions[ends - 1].tolist()
    return {Partition(topic, n): time for n, time in zip(numbers, earliest.tolist(), strict=True)}


def is_caught_up(last_at: int, now: int) -> bool:
    return now - last_at < _CAUGHT_UP_WITHIN


class Watermark:
    def __init__(self, model: ModelConfig) -> None:
        self.topics = frozenset(stream.topic for _, stream in model.streams if stream.topic)
        self._reached: dict[Partition, int] = {}

    def observe(self, times: Mapping[Partition, int]) -> None:
        self._reached.update(times)

    def has_seen(self, topic: str) -> bool:
        return any(partition.topic == topic for partition in self._reached)

    def times(self, caught_up_at: Mapping[Partition, int]) -> dict[Partition, int]:
        """Each of the model's partitions has nothing unread from before this, grace aside."""
        return {
            partition: max(self._reached.get(partition, NEVER), at)
            for partition, at in caught_up_at.items()
            if partition.topic in self.topics
        }

    def read(self, caught_up_at: Mapping[Partition, int], now: int) -> tuple[int, bool]:
        """The time, and whether the model is caught up. A topic that is not there holds both."""
        times = self.times(caught_up_at)
        if {partition.topic for partition in times} != self.topics:
            return NEVER, False
        caught_up = all(is_caught_up(caught_up_at[partition], now) for partition in times)
        return min(*times.values(), now), caught_up
