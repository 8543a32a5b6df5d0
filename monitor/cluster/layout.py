"""What every worker must agree on without asking another."""

import json
import zlib
from pathlib import Path

import xxhash

from monitor.config import Config, ModelConfig
from monitor.core.messages import Partition
from monitor.state.manifest import FORMAT

REPORTING_SHARD = 0  # its owner also merges and exports


class Layout:
    def __init__(self, config: Config) -> None:
        assert config.cluster is not None
        name = config.kafka.get("group_id") or "monitor"
        self.shards = config.cluster.shards
        self.session_timeout = config.cluster.session_timeout
        # Not `group_id` itself, which takes the source offsets: a group with members would not.
        self.group = f"{name}-workers"
        self.shuffle_topic = f"{name}-shuffle"
        self.summaries = Partition(f"{name}-summaries", 0)

    def inbox(self, shard: int) -> Partition:
        return Partition(self.shuffle_topic, shard)

    def home(self, partition: Partition) -> int:
        """The shard whose owner reads this source partition."""
        return (zlib.crc32(partition.topic.encode()) + partition.number) % self.shards


def fingerprint(model: ModelConfig) -> str:
    """Workers exchange a model's data only when these match, so a rolling change mixes nothing."""
    settings = model.model_dump(exclude_defaults=True, warnings=False)
    return xxhash.xxh3_64_hexdigest(json.dumps([FORMAT, settings], default=_portable).encode())


def _portable(value: object) -> str:
    """Workers may keep the same file in different folders."""
    return value.name if isinstance(value, Path) else str(value)
