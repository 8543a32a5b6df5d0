"""A model's watermark: the event time that its slowest partition has reached."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, offsets_of, run_offsets, spans
from monitor.core.events import AHEAD, Decoded
from monitor.core.messages import Partition
from monitor.core.times import FUTURE_LIMIT, NEVER, SECOND

_RECENT_EVENTS = 64
_CLOCK_SKEW = 2 * SECOND
_CAUGHT_UP_WITHIN = 10 * SECOND
_STALLED_AFTER = 5 * SECOND  # a partition that stands still for this long holds no other back


def reached(topic: str, partitions: Array, times: Array) -> dict[Partition, int]:
    """How far a batch shows each partition to have come.

    That is the earliest of its last few times, so that one event dated too late ends no waits.
    """
    if not len(times):
        return {}
    bounds = run_offsets(partitions)
    ends, lengths = bounds[1:], np.minimum(np.diff(bounds), _RECENT_EVENTS)
    earliest = np.minimum.reduceat(times[spans(ends - lengths, lengths)], offsets_of(lengths)[:-1])
    numbers = partitions[ends - 1].tolist()
    return {Partition(topic, n): time for n, time in zip(numbers, earliest.tolist(), strict=True)}


class Watermark:
    """Whoever reads the partitions keeps the public fields up to date."""

    def __init__(self, model: ModelConfig) -> None:
        self.topics = frozenset(stream.topic for _, stream in model.streams if stream.topic)
        # Each known partition, and when it was last read to its end: NEVER until it has been.
        self.caught_up_at: dict[Partition, int] = {}
        self.with_records: set[str] = set()  # topics
        self._reached: dict[Partition, tuple[int, int]] = {}  # event time, and when it was seen

    def observe(self, times: Mapping[Partition, int], now: int) -> None:
        """Note how far these partitions have come."""
        self._reached |= {partition: (time, now) for partition, time in times.items()}

    def time_of(self, partition: Partition) -> int:
        """The partition has nothing unread from before this, grace aside."""
        time, _ = self._reached.get(partition, (NEVER, NEVER))
        return max(time, self.caught_up_at.get(partition, NEVER))

    def read(self, now: int) -> tuple[int, bool]:
        """The watermark, and whether the model is caught up. A missing topic holds both back."""
        if {partition.topic for partition in self.caught_up_at} != self.topics:
            return NEVER, False
        caught_up = now - min(self.caught_up_at.values()) < _CAUGHT_UP_WITHIN
        return min(*map(self.time_of, self.caught_up_at), now), caught_up

    def mark_ahead(self, batch: Decoded, topic: str, now: int) -> Decoded:
        """Give events dated in the future a place in count windows: where the topic has got to.

        At their own times they would stay the newest, and keep every other event out.
        """
        events = batch.events
        if (newest := events.times.max(initial=NEVER)) <= now + _CLOCK_SKEW:
            return batch
        times = (self.time_of(p) for p in self.caught_up_at if p.topic == topic)
        place = max(min(times, default=NEVER), now - FUTURE_LIMIT)
        ahead = (events.times > now + _CLOCK_SKEW) * (newest - place)
        return replace(batch, events=replace(events, columns={**events.columns, AHEAD: ahead}))

    def behind(self, now: int) -> dict[Partition, int]:
        """The time of each partition whose backlog is being read. Others wait for these."""
        return {
            partition: self.time_of(partition)
            for partition, (_, seen_at) in self._reached.items()
            if now - seen_at < _STALLED_AFTER
            and now - self.caught_up_at.get(partition, now) >= _CAUGHT_UP_WITHIN
        }

    def emptied_until(self, topic: str) -> int | None:
        """Up to when history is lost, given a partition that retention has left empty.

        Retention cuts a topic's partitions alike, so if any has records, their first ones mark the
        gap, and this returns NEVER. It returns None until all have been read to their ends.
        """
        if topic in self.with_records:
            return NEVER
        ends = [at for partition, at in self.caught_up_at.items() if partition.topic == topic]
        return min(ends) if ends and NEVER not in ends else None
