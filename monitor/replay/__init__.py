"""The engine on files."""

from monitor.replay.inputs import Files
from monitor.replay.replay import replay

__all__ = ["Files", "replay"]
