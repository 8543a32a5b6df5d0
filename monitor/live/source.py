"""What the service needs of Kafka, or of whatever stands in for it."""

from collections.abc import Mapping
from typing import Protocol

from monitor.core.messages import Partition
from monitor.core.snapshot import Sample
from monitor.sources.kafka import Fetch, PartitionState


class Source(Protocol):
    def poll(self, timeout_seconds: float, /) -> Fetch:
        """Blocks for at most about the timeout. Never raises for trouble with the broker."""

    def partitions(self) -> Mapping[Partition, PartitionState]:
        """As of the last poll."""

    def problems(self) -> list[str]: ...

    def health(self) -> list[Sample]: ...

    def pause(self, partitions: set[Partition], /) -> None:
        """Exactly these are paused from now on."""

    def commit(self, offsets: Mapping[Partition, int], /) -> None: ...
