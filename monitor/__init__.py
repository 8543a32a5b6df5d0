"""A streaming model monitor. `Monitor` is its Python interface."""

from typing import TYPE_CHECKING, Any

from monitor.core.errors import ConfigError, MonitorError

if TYPE_CHECKING:
    from monitor.api import Monitor, Results

__all__ = ["ConfigError", "Monitor", "MonitorError", "Results"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts quickly.
    if name in ("Monitor", "Results"):
        from monitor import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
