"""The cluster's own topics."""

import contextlib
from typing import Any

from kafka import errors

from monitor.cluster.layout import Layout
from monitor.core.errors import ConfigError

# What these topics lose is sent again, so they need only outlast a handover.
TOPIC_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": 15 * 60_000,
    "retention.bytes": 1 << 30,
    "segment.ms": 10 * 60_000,
    "segment.bytes": 128 << 20,
}


def create_topics(admin: Any, layout: Layout) -> None:
    """Create those that are missing, and refuse a shuffle topic of another size."""
    sizes = {layout.shuffle_topic: layout.shards, layout.summaries.topic: 1}
    existing = set(admin.list_topics())
    for topic in sizes.keys() - existing:
        settings = {key: str(value) for key, value in TOPIC_SETTINGS.items()}
        with contextlib.suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({topic: {"num_partitions": sizes[topic], "configs": settings}})
    admin.wait_for_topics(list(sizes))
    [shuffle] = admin.describe_topics([layout.shuffle_topic])
    if (found := len(shuffle["partitions"])) != layout.shards:
        raise ConfigError(
            f"`cluster.shards` is {layout.shards}, but topic {layout.shuffle_topic} has "
            f"{found} partitions. Set it to that, or start anew with another `group_id` and "
            "`state`"
        )
