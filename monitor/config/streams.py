"""Where a stream's events are and how their fields are named."""

from typing import Any

from pydantic import Field

from monitor.config.base import Duration, Name, Section, as_list

Where = dict[str, Any]

__all__ = ["Name", "OutcomeConfig", "StreamConfig", "Where", "as_list"]


class StreamConfig(Section):
    topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The Kafka topic. `replay` needs none."""
    where: Where = Field(default_factory=dict)
    """Keeps only events whose fields have these values."""
    fields: dict[str, str | list[str]] = Field(default_factory=dict)
    """Where each field is, when not under its own name."""
    constants: dict[str, Any] = Field(default_factory=dict)
    """Values for fields that the events lack."""


class OutcomeConfig(StreamConfig):
    name: str = Field(min_length=1, pattern=r"^[^/]+$")
    """The `outcome` label."""
    wait: Duration | None = None
    """How long after a prediction this outcome counts. The model's `wait` by default."""


class RegistryConfig(Section):
    url: str
    """The schema registry's address."""
