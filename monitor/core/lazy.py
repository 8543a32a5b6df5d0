"""Polars, imported on first use. Plain JSON from Kafka never needs it, and it is slow to load."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["pl"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # a tool that looks through a module's names is no use of it
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Module("polars")
