"""Several workers that share the load."""

from pydantic import Field

from monitor.config.base import Duration, Section
from monitor.core.times import SECOND


class ClusterConfig(Section):
    shards: int = Field(ge=1, le=1024)
    """How many shards the ids are split into, and so the most workers. Fixed once state exists."""
    session_timeout: Duration = Field(default=10 * SECOND, ge=SECOND)
    """How long a worker may be silent before Kafka gives its shards to others."""
