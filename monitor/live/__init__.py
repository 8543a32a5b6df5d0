"""The running service: it reads a source, writes checkpoints and publishes snapshots."""

from monitor.live.service import Service, run

__all__ = ["Service", "run"]
