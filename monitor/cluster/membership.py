"""Which shards this worker owns: those of the shuffle topic's partitions that its group assigns."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterable
from typing import Any

from kafka import ConsumerRebalanceListener, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from monitor.cluster.internal_topics import create_topics
from monitor.cluster.layout import Layout
from monitor.core.errors import ConfigError
from monitor.core.times import MILLISECOND, SECOND
from monitor.sources.kafka import clients

log = logging.getLogger(__name__)

_HEARTBEATS_A_SESSION = 10
_RETRY_SECONDS = 1.0
_POLL_MS = 500
_ABSENCES = 3


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """A consumer that never reads. It has its own thread, so slow work does not cost its place."""

    def __init__(self, settings: clients.Settings, layout: Layout) -> None:
        self.problem: str | None = "joining the consumer group"
        self.heartbeat_seconds = layout.session_timeout / SECOND / _HEARTBEATS_A_SESSION
        self._settings = {**settings, "group_instance_id": None}  # all replicas share the config
        self._layout = layout
        self._shards: frozenset[int] = frozenset()
        self._refusal: ConfigError | None = None
        self._consumer: Any = None
        self._closed = threading.Event()
        self._recheck = threading.Event()
        self._doubted = threading.Event()
        self._confirmed_at = 0.0
        self._thread = threading.Thread(target=self._stay, name="membership", daemon=True)
        self._thread.start()

    def shards(self) -> frozenset[int]:
        """As of the last rebalance. Where that is out of date, checkpoints fence this worker."""
        if self._refusal:
            raise self._refusal
        return self._shards

    def confirmed_since(self, moment: float) -> bool:
        """Whether the group has listed this worker since then. If not, it is asked."""
        if self._confirmed_at < moment:
            self._doubted.set()
        return self._confirmed_at >= moment

    def restore_topics(self) -> None:
        """Create the cluster's topics again, and join anew."""
        self._recheck.set()

    def close(self) -> None:
        """Leave, so that the others take over without waiting for the session to end."""
        self._closed.set()
        self._thread.join(5)

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._consumer.pause(*assigned)
        self._shards, self.problem = frozenset(p.partition for p in assigned), None

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        """Every rebalance starts by revoking all. Most come back, so work goes on meanwhile."""

    def on_partitions_lost(self, lost: Iterable[Any]) -> None:
        self._shards = frozenset()

    def _stay(self) -> None:
        while not self._closed.is_set():
            try:
                with contextlib.closing(clients.admin(self._settings)) as admin:
                    create_topics(admin, self._layout)
                    self._take_part(admin)
            except ConfigError as error:
                self._refusal = error
                return
            except Exception as error:
                if (problem := self._explain(error)) != self.problem:
                    log.error("%s", problem)
                self.problem = problem
                self._closed.wait(_RETRY_SECONDS)

    def _take_part(self, admin: Any) -> None:
        topic, session_ms = self._layout.shuffle_topic, self._layout.session_timeout // MILLISECOND
        self._consumer = consumer = clients.consumer(
            self._settings,
            group_id=self._layout.group,
            partition_assignment_strategy=[StickyPartitionAssignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // _HEARTBEATS_A_SESSION,
            max_poll_interval_ms=3 * session_ms,
            auto_offset_reset="latest",
        )
        try:
            consumer.subscribe([topic], listener=self)
            absences, checked_at = 0, time.monotonic()
            while not self._closed.is_set() and not self._recheck.is_set():
                consumer.poll(_POLL_MS)
                # A worker that is out of the group without knowing it would idle for ever.
                now = time.monotonic()
                if (due := now - checked_at > session_ms / 1000) or self._doubted.is_set():
                    self._doubted.clear()
                    if self._is_listed(admin):
                        absences, checked_at, self._confirmed_at = 0, now, now
                    elif due:
                        absences, checked_at = absences + 1, now
                if absences >= _ABSENCES:
                    log.warning("this worker has dropped out of its consumer group; joining again")
                    self._shards = frozenset()
                    return
        finally:
            self._recheck.clear()
            consumer.close(autocommit=False, timeout_ms=2000)

    def _is_listed(self, admin: Any) -> bool:
        members = admin.describe_groups([self._layout.group])[self._layout.group]["members"]
        return self._consumer.group_metadata().member_id in {m["member_id"] for m in members}

    def _explain(self, error: Exception) -> str:
        layout = self._layout
        if isinstance(error, errors.TopicAuthorizationFailedError):
            return (
                f"authorisation failed: a cluster needs the topics {layout.shuffle_topic} "
                f"({layout.shards} partitions) and {layout.summaries.topic} (1 partition)"
            )
        if isinstance(error, errors.BrokerResponseError):
            return f"cannot join the consumer group {layout.group}: {type(error).__name__}"
        return clients.explain(error, self._settings)
