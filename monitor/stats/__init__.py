"""Mergeable summaries of facts, in steps of time, and the windows over them."""

from monitor.stats.model import ModelStats

__all__ = ["ModelStats"]
