"""The cluster's own topics."""

from typing import Any

from kafka import errors

from monitor.cluster.layout import Layout
from monitor.core.errors import ConfigError, MonitorError

# What these topics lose is sent again, so they need only outlast a handover.
_RETENTION = {"cleanup.policy": "delete", "retention.ms": 15 * 60_000, "retention.bytes": 1 << 30}
# Small segments make retention prompt, but MSK Serverless allows only the settings above.
TOPIC_SETTINGS = _RETENTION | {"segment.ms": 10 * 60_000, "segment.bytes": 128 << 20}


def create_topics(admin: Any, layout: Layout) -> None:
    """Create those that are missing, and refuse a shuffle topic of another size."""
    sizes = {layout.shuffle_topic: layout.shards, layout.summaries.topic: 1}
    existing = set(admin.list_topics())
    for topic in sizes.keys() - existing:
        if _create(admin, topic, sizes[topic], TOPIC_SETTINGS) and (
            refusal := _create(admin, topic, sizes[topic], _RETENTION)
        ):
            raise MonitorError(
                f"cannot create topic {topic}: {refusal}. Create it yourself, with "
                f"{sizes[topic]} partition(s) and `cleanup.policy` delete"
            )
    admin.wait_for_topics(list(sizes))
    [shuffle] = admin.describe_topics([layout.shuffle_topic])
    if (found := len(shuffle["partitions"])) != layout.shards:
        raise ConfigError(
            f"`cluster.shards` is {layout.shards}, but topic {layout.shuffle_topic} has "
            f"{found} partitions. Set it to that, or start anew with another `group_id` and "
            "`state`"
        )


def _create(admin: Any, topic: str, partitions: int, settings: dict[str, Any]) -> str | None:
    """The broker's answer if it refuses."""
    configs = {key: str(value) for key, value in settings.items()}
    wanted = {topic: {"num_partitions": partitions, "configs": configs}}
    try:
        [result] = admin.create_topics(wanted, raise_errors=False)["topics"]
    except errors.IncompatibleBrokerVersion:
        return "that needs Kafka 2.4 or newer"
    error = errors.for_code(result["error_code"])
    if error in (errors.NoError, errors.TopicAlreadyExistsError):
        return None
    return f"{error.__name__}: {result['error_message'] or error.description}".rstrip(".")
