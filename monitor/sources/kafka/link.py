"""A consumer that connects in the background and takes requests without blocking."""

import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any

from kafka.structs import OffsetAndMetadata, TopicPartition

from monitor.core.messages import Partition
from monitor.sources.kafka import clients
from monitor.sources.kafka.hook import Connections, connections_of

log = logging.getLogger(__name__)

_COMMIT_TIMEOUT_MS = 5000
_CLOSE_SECONDS = 1.0


class Link:
    """One consumer, from connecting to closing. Callbacks run in `wait`, on the caller's thread."""

    def __init__(self, settings: clients.Settings, delay: float, failed: Callable[[Any], None]):
        self._settings = settings
        # Not a SimpleQueue, whose `get` can wait for ever when it wakes just past its timeout.
        self._answers: Queue[Callable[[], None]] = Queue()
        self._connections: Connections | None = None
        self._in_flight: dict[Hashable, float] = {"connect": time.monotonic() + delay}
        self._answered_at = 0.0
        self._offsets: dict[Any, Any] = {}
        self._closed = Event()
        self._wake = Event()
        self._thread = Thread(target=self._run, args=(delay, failed), daemon=True)
        self._thread.start()

    @property
    def connected(self) -> bool:
        return self._connections is not None

    @property
    def silence(self) -> float:
        """Seconds for which no broker at all has answered."""
        unanswered = [c for c, sent_at in self._in_flight.items() if sent_at >= self._answered_at]
        return max(map(self.waited, unanswered), default=0)

    @property
    def throttled_seconds(self) -> float:
        return self._connections.throttled_seconds if self._connections else 0

    def waited(self, channel: Hashable) -> float:
        """Seconds that the channel's request has been in flight since any throttling ended."""
        now = time.monotonic()
        throttled_until = self._connections.throttled_until if self._connections else 0
        return max(now - max(self._in_flight.get(channel, now), throttled_until), 0)

    def brokers(self) -> list[int]:
        known = self._connections.cluster.brokers() if self._connections else ()
        return sorted(broker.node_id for broker in known)

    def free(self, channel: Hashable) -> bool:
        return self.connected and channel not in self._in_flight

    def ask(
        self,
        channel: Hashable,
        request: Callable[[Connections], Awaitable[Any]],
        answered: Callable[[Any], None],
    ) -> None:
        """Send a request. Its `channel` is not `free` until `answered` has the result or error."""

        def deliver(answer: Any) -> None:
            del self._in_flight[channel]
            if not isinstance(answer, BaseException):
                self._answered_at = time.monotonic()
            answered(answer)

        assert self._connections is not None
        self._in_flight[channel] = time.monotonic()
        self._connections.start(
            request(self._connections), lambda answer: self._answers.put(lambda: deliver(answer))
        )

    def wait(self, seconds: float) -> None:
        """Run the callbacks of finished requests, waiting this long for the first."""
        with suppress(Empty):
            self._answers.get(timeout=max(seconds, 0))()
            while not self._closed.is_set():
                self._answers.get_nowait()()

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Commit in the background. Newer offsets replace those that have not been sent."""
        self._offsets = {
            TopicPartition(*p): OffsetAndMetadata(o, "", -1) for p, o in offsets.items()
        }
        self._wake.set()

    def close(self, wait: bool = False) -> None:
        self._closed.set()
        self._wake.set()
        if wait and self.connected:
            self._thread.join(_CLOSE_SECONDS)

    def _run(self, delay: float, failed: Callable[[Any], None]) -> None:
        """The background thread, which does everything that can block."""
        if self._closed.wait(delay):
            return
        try:
            consumer = clients.consumer(self._settings)
        except Exception as error:
            self._answers.put(lambda error=error: failed(error))  # type: ignore[misc]
            return
        self._answers.put(lambda: self._use(connections_of(consumer)))
        try:
            self._commit_until_closed(consumer)
        finally:
            consumer.close(autocommit=False, timeout_ms=0)

    def _use(self, connections: Connections) -> None:
        del self._in_flight["connect"]
        self._connections = connections

    def _commit_until_closed(self, consumer: Any) -> None:
        sent: dict[Any, Any] = {}
        failing = False
        while self._offsets is not sent or not self._closed.is_set():
            if self._offsets is sent:
                self._wake.wait()
                self._wake.clear()
            elif sent := self._offsets:
                try:
                    consumer.commit(sent, timeout_ms=_COMMIT_TIMEOUT_MS)
                    failing = False
                except Exception as error:
                    if not failing:
                        log.warning(
                            "offsets were not committed to the group (%s); "
                            "only lag tools depend on them",
                            type(error).__name__,
                        )
                    failing = True
