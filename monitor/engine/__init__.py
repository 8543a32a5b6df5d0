"""Batches and a clock in, a snapshot out. No I/O and no wall clock."""

from monitor.engine.counting import Counting
from monitor.engine.engine import Engine
from monitor.engine.reporting import Reporting
from monitor.engine.tally import Tally

__all__ = ["Counting", "Engine", "Reporting", "Tally"]
