"""Several workers that share the load."""

from pydantic import Field

from monitor.config.base import Section


class ClusterConfig(Section):
    shards: int = Field(ge=1)
    """How many pieces the ids are split into: the most workers that can hold state."""
