"""Envelopes into and out of the cluster's topics. Neither side waits for Kafka or raises for it."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping, Set
from typing import Any

from kafka.errors import KafkaError

from monitor.cluster.envelopes import Assembler, DamagedEnvelope, Envelope, Fragmenter
from monitor.core.errors import MonitorError
from monitor.core.messages import Partition
from monitor.sources.kafka import KafkaSource, clients
from monitor.sources.protocol import Position

log = logging.getLogger(__name__)

_CONGESTED_BYTES = 64 << 20
_RECONNECT_SECONDS = 2.0
_PRODUCER = {
    # A lost or repeated envelope does no harm, so none is worth a wait for replicas.
    "acks": 1,
    "enable_idempotence": False,
    "retries": 0,
    "max_block_ms": 1000,
    "max_request_size": 8 << 20,
    "allow_auto_create_topics": False,
    "bootstrap_timeout_ms": 2000,
}
_CONSUMER = {"max_partition_fetch_bytes": 4 << 20, "fetch_max_bytes": 16 << 20}


@contextlib.contextmanager
def dropping_damage(inbox: Partition) -> Iterator[None]:
    try:
        yield
    except DamagedEnvelope as damage:
        log.error(
            "dropped a damaged record in topic %s partition %d: %s. No event is lost. "
            "Only the cluster's workers may write to that topic",
            *inbox,
            damage,
        )


class Outbox:
    def __init__(self, settings: clients.Settings) -> None:
        self.problem: str | None = None
        self._settings = settings
        self._fragmenter = Fragmenter()
        self._producer: Any = None
        self._retry_at = 0.0
        self._unsettled: deque[tuple[Any, int]] = deque()
        self._unsettled_bytes = 0

    def congested(self) -> bool:
        """Whether so much is still on its way that reading should wait."""
        while self._unsettled and self._unsettled[0][0].is_done:
            future, size = self._unsettled.popleft()
            self._unsettled_bytes -= size
            self._report(future.exception)
        return self._unsettled_bytes > _CONGESTED_BYTES

    def send(self, to: Partition, envelope: Envelope) -> None:
        if time.monotonic() < self._retry_at:
            return
        try:
            self._producer = self._producer or clients.producer(self._settings, **_PRODUCER)
            for key, value in self._fragmenter.split(envelope):
                future = self._producer.send(to.topic, value, key, partition=to.number)
                self._unsettled.append((future, len(value)))
                self._unsettled_bytes += len(value)
        except (MonitorError, KafkaError) as error:
            self._retry_at = time.monotonic() + _RECONNECT_SECONDS
            self._report(error)

    def close(self) -> None:
        if self._producer:
            with contextlib.suppress(KafkaError):
                self._producer.close(timeout=1)

    def _report(self, error: BaseException | None) -> None:
        cause = error if isinstance(error, MonitorError) else type(error).__name__
        problem = f"cannot write to the cluster's topics: {cause}" if error else None
        if problem and not self.problem:
            log.error("%s", problem)
        self.problem = problem


class Inbox:
    """Reads exactly these partitions."""

    def __init__(self, settings: clients.Settings, positions: Mapping[Partition, Position]) -> None:
        topics = {partition.topic for partition in positions}
        keep = set(positions).__contains__
        self.source = KafkaSource({**settings, **_CONSUMER}, topics, positions, keep=keep)
        self._assemblers = {p: Assembler(position.offset) for p, position in positions.items()}

    def receive(
        self, timeout_seconds: float, paused: Set[Partition]
    ) -> Iterator[tuple[Partition, Envelope]]:
        for messages in self.source.poll(timeout_seconds, paused, enough=1).messages:
            columns = messages.partitions, messages.offsets, messages.keys, messages.values
            for number, offset, *spans in zip(*(c.tolist() for c in columns), strict=True):
                key, value = (messages.buffer[at : at + max(size, 0)] for at, size in spans)
                partition = Partition(messages.topic, number)
                with dropping_damage(partition):
                    if envelope := self._assemblers[partition].add(offset, key.tobytes(), value):
                        yield partition, envelope

    def position(self, partition: Partition) -> Position:
        """Where another reader would have to start to miss nothing that is still to come."""
        state = self.source.partitions().get(partition)
        return Position(self._assemblers[partition].offset, state and state.position.topic_id)

    def lags(self) -> dict[Partition, int]:
        """Of the partitions whose end is known."""
        return {p: s.lag for p, s in self.source.partitions().items() if s.lag is not None}
