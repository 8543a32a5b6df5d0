"""A look at a few of a topic's records."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from monitor.core.errors import MonitorError
from monitor.core.messages import Messages, Partition
from monitor.sources.kafka.clients import Settings
from monitor.sources.kafka.source import KafkaSource
from monitor.sources.protocol import PartitionState, Position

_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.02


def sample_topic(settings: Settings, topic: str, count: int, newest: bool) -> list[Messages]:
    """Up to `count` of the oldest or newest records, shared among the partitions that have any.

    Commits nothing. Raises MonitorError if the topic cannot be read.
    """
    settings = {"fetch_max_wait_ms": 20, "max_partition_fetch_bytes": 1 << 18, **settings}
    ranges = _ranges(settings, topic)
    wanted = _share(count, {key: len(offsets) for key, offsets in ranges.items()})
    positions = {
        key: Position(ranges[key][-share if newest else 0], None) for key, share in wanted.items()
    }
    sample = []
    source = KafkaSource(settings, [topic], positions, keep=positions.__contains__, quiet=True)
    with closing(source):
        for key, messages in _read(source, lambda key, state: not wanted[key] or state.lag == 0):
            if wanted[key]:
                sample.append(messages[: wanted[key]])
                wanted[key] -= len(sample[-1])
    return sample


def _ranges(settings: Settings, topic: str) -> dict[Partition, range]:
    """From each partition's first record to its end."""
    starts: dict[Partition, int] = {}
    with closing(KafkaSource(settings, [topic], {}, quiet=True)) as source:
        for key, messages in _read(source, lambda key, state: key in starts or state.lag == 0):
            starts.setdefault(key, int(messages.offsets[0]))
        ends = {key: s.position.offset + (s.lag or 0) for key, s in source.partitions().items()}
    return {key: range(start, ends[key]) for key, start in starts.items()}


def _read(
    source: KafkaSource, done: Callable[[Partition, PartitionState], bool]
) -> Iterator[tuple[Partition, Messages]]:
    """Each partition's records, until it is done."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    finished: set[Partition] = set()
    while time.monotonic() < deadline:
        for messages in source.poll(_POLL_SECONDS, finished).messages:
            for number in np.unique(messages.partitions).tolist():
                yield Partition(messages.topic, number), messages[messages.partitions == number]
        if source.problems():
            raise MonitorError(source.problems()[0])
        states = source.partitions()
        finished = {key for key, state in states.items() if done(key, state)}
        if len(finished) == len(states) and not source.missing_topics():
            return
    raise MonitorError(f"Kafka gave no sample within {_TIMEOUT_SECONDS} s")


def _share(count: int, sizes: dict[Partition, int]) -> dict[Partition, int]:
    """Equal shares, with what a small partition cannot fill left to the larger."""
    shares = {}
    for done, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        shares[key] = min(sizes[key], count // (len(sizes) - done))
        count -= shares[key]
    return {key: share for key, share in shares.items() if share}
