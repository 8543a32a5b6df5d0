"""Holds a topic back, alone, while the schemas of its messages are being looked up."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from monitor.config import Config, StreamConfig
from monitor.core.messages import Partition
from monitor.sources.protocol import Fetch, PartitionState

if TYPE_CHECKING:
    from monitor.decode.lookups import Lookups

log = logging.getLogger(__name__)


def schema_lookups(config: Config, streams: Iterable[StreamConfig]) -> dict[str, "Lookups"]:
    """One for each topic that is read with the registry, so that none waits behind another."""
    if not config.schema_registry:
        return {}
    from monitor.decode.lookups import Lookups

    topics = {stream.topic for stream in streams if stream.topic and not stream.schema_file}
    return {topic: Lookups(config.schema_registry, topic) for topic in topics}


class SchemaGate:
    """To what comes after it, a held topic looks like one that the source is behind on."""

    def __init__(self, lookups: Mapping[str, "Lookups"]) -> None:
        self.problems: dict[str, str] = {}  # by topic
        self._lookups = lookups
        self._held: dict[str, deque[Fetch]] = defaultdict(deque)  # each of one topic
        self._passed: dict[Partition, PartitionState] = {}

    def holds(self, partition: Partition) -> bool:
        return bool(self._held.get(partition.topic))

    def filter(self, fetch: Fetch) -> Fetch:
        """The fetch without what cannot be decoded yet, and with what now can."""
        if not self._lookups:
            return fetch
        messages = [batch for batch in fetch.messages if batch.topic not in self._lookups]
        losses = [loss for loss in fetch.losses if loss.partition.topic not in self._lookups]
        states = {p: s for p, s in fetch.partitions.items() if p.topic not in self._lookups}
        for topic in self._lookups:
            own = self._next(topic, _of_topic(fetch, topic))
            messages += own.messages
            losses += own.losses
            states |= own.partitions
        self._passed = states
        return fetch._replace(messages=messages, partitions=states, losses=losses)

    def _next(self, topic: str, new: Fetch) -> Fetch:
        held, lookups = self._held[topic], self._lookups[topic]
        if new.messages or new.losses or not held:
            held.append(new)
        if lookups.ready(held[0].messages):
            self.problems.pop(topic, None)
            return held.popleft()
        if lookups.problem and lookups.problem != self.problems.get(topic):
            log.warning("%s; topic %s is paused until it answers", lookups.problem, topic)
            self.problems[topic] = lookups.problem
        waiting = sum(map(len, held[0].messages))
        states = {p: state for p, state in self._passed.items() if p.topic == topic}
        for partition, state in states.items():
            if state.lag is not None:
                states[partition] = state._replace(lag=state.lag or waiting, caught_up_at=None)
        return Fetch((), states)


def _of_topic(fetch: Fetch, topic: str) -> Fetch:
    return Fetch(
        [batch for batch in fetch.messages if batch.topic == topic],
        {p: state for p, state in fetch.partitions.items() if p.topic == topic},
        [loss for loss in fetch.losses if loss.partition.topic == topic],
    )
