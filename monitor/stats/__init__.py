"""Mergeable summaries of changes, in panes of time, and the windows over them."""

from monitor.stats.model import ModelStats

__all__ = ["ModelStats"]
