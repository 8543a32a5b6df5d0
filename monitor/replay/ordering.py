"""Sorts batches that come in any order by event time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from monitor.config import Limits
from monitor.core.events import SEGMENT, Decoded, Events
from monitor.replay.scratch import spill_events

_EVENTS_A_STEP = 400_000
_SAMPLED = 1000  # one event in this many shows where the steps fall
_FINE_STEPS = 200


@dataclass
class _Batch:
    stream: str
    events: Events  # sorted by time; those not yet given out
    position: Callable[[int], str]
    topic: str


class Ordering:
    def __init__(self, memory: int) -> None:
        self._room = memory
        self._batches: list[_Batch] = []

    def add(self, stream: str, batch: Decoded) -> None:
        if not len(events := batch.events):
            return
        if (events.times[1:] < events.times[:-1]).any():
            events = events[np.argsort(events.times, kind="stable")]
        self._room -= events.size_bytes
        events = events if self._room >= 0 else spill_events(events)
        self._batches.append(_Batch(stream, events, batch.position, batch.topic))

    def steps(self, limits: Limits, oldest: int, newest: int) -> list[int]:
        """Times that cut the events into large batches, or small ones if names must make room."""
        times = np.sort(np.concatenate([b.events.times[::_SAMPLED] for b in self._batches]))
        steps: list[int] = times[:: _EVENTS_A_STEP // _SAMPLED][1:].tolist()
        names = defaultdict(set)
        for batch in self._batches:
            for name, column in batch.events.columns.items():
                if name == "version" or name.startswith(SEGMENT):
                    most = limits.versions if name == "version" else limits.slices
                    names[name].update(column.names[: most + 1])
                    if len(names[name]) > most:
                        length = (newest - oldest) // _FINE_STEPS + 1
                        return [*steps, *range(oldest, newest, length)]
        return steps

    def take_before(self, time: int) -> Iterator[tuple[str, Decoded]]:
        for batch in self._batches:
            if batch.events.times[0] < time:
                end = int(batch.events.times.searchsorted(time))
                events = batch.events[:end]
                yield batch.stream, Decoded(events, (), 0, batch.position, topic=batch.topic)
                batch.events = batch.events[end:]
        self._batches = [batch for batch in self._batches if len(batch.events)]
