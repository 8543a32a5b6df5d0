"""Where accepted events are kept for good."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from monitor.config.base import Duration, Section


class ArchiveConfig(Section):
    path: str = Field(min_length=1)
    """A folder, or `s3://bucket/prefix`, which is reached as `checkpoint.s3` says."""
    retention: Duration | None = Field(default=None, gt=0)
    """Days older than this are deleted. By default none is."""


Archive = Annotated[
    ArchiveConfig,
    BeforeValidator(
        lambda given: {"path": given} if isinstance(given, str) else given,
        json_schema_input_type=str | ArchiveConfig,
    ),
]
