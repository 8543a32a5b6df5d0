"""Batches and a watermark in, a snapshot out. No I/O and no wall clock."""

from monitor.engine.aggregates import Aggregates
from monitor.engine.counting import Counting
from monitor.engine.engine import Engine
from monitor.engine.reporting import Reporting

__all__ = ["Aggregates", "Counting", "Engine", "Reporting"]
