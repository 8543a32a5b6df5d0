"""How state is kept."""

from pydantic import Field

from monitor.config.base import Duration, Section, Size
from monitor.core.times import SECOND


class CheckpointConfig(Section):
    every: Duration = Field(default=10 * SECOND, gt=0)
    """The time between checkpoints."""
    memory: Size = Field(default=Size(512 * 2**20), ge=2**16)
    """Memory for waiting events, over all models. The rest live on disk."""
