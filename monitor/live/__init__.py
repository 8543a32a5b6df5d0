"""The running service: Kafka in, checkpoints aside, snapshots out."""

from monitor.live.service import Service, run
from monitor.live.source import Source

__all__ = ["Service", "Source", "run"]
