"""Hands the service events in a random order, on random partitions, in random batches."""

from dataclasses import replace

import numpy as np

from monitor.config import parse_config
from monitor.core.messages import Partition
from monitor.core.times import wall_clock
from monitor.live import Service
from monitor.sources.protocol import Fetch, PartitionState, Position
from tests.decode.support import messages
from tests.live.support import Series


class MemorySource:
    def __init__(self, topics, dice):
        self._dice = dice
        self._logs = {}
        for topic, events in topics.items():
            count = dice.randint(1, 4)
            self._logs |= {Partition(topic, number): [] for number in range(count)}
            for event in dice.sample(events, len(events)):
                self._logs[topic, dice.randrange(count)].append(event)
        self._read = dict.fromkeys(self._logs, 0)

    def poll(self, timeout_seconds, paused):
        partition = self._dice.choice(list(self._logs))
        start = self._read[partition]
        events = self._logs[partition][start : start + self._dice.choice([1, 5, 1000])]
        self._read[partition] += len(events)
        batch = replace(
            messages(events),
            topic=partition.topic,
            times=np.array([event["time"] * 1000 for event in events], np.int64),
            partitions=np.full(len(events), partition.number, np.int32),
            offsets=np.arange(start, start + len(events)),
        )
        return Fetch([batch], self.partitions())

    def partitions(self):
        lags = {
            partition: len(log) - self._read[partition] for partition, log in self._logs.items()
        }
        return {
            p: PartitionState(
                Position(self._read[p], None), lag, None if lag else wall_clock(), False
            )
            for p, lag in lags.items()
        }

    def drained(self):
        return not any(state.lag for state in self.partitions().values())


def run_on(model, topics, dice, outcomes=None):
    """The series once a service has read everything. Each topic is named for its stream."""
    streams = {name: {"topic": name} for name in topics}
    streams["outcomes"] = [{"name": name, "topic": name} for name in outcomes or ()]
    source = MemorySource(topics | (outcomes or {}), dice)
    service = Service(parse_config({"models": [{"name": "m", **streams, **model}]}), source)
    service.start()
    service.run(source.drained)
    service.step()
    [snapshot] = service.latest().models
    return Series.of([*snapshot.samples, *snapshot.sliced])
