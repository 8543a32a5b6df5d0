"""The engine for notebooks and tests."""

from monitor.api.monitor import Monitor
from monitor.api.results import Results

__all__ = ["Monitor", "Results"]
