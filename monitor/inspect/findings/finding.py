"""One thing that a sample shows."""

from typing import NamedTuple

from monitor.core.times import SECOND
from monitor.export.text import format_value


class Finding(NamedTuple):
    text: str
    fix: str = ""
    serious: bool = True  # numbers would be missing or wrong


def span(length: float) -> str:
    return format_value(length / SECOND, "seconds")
