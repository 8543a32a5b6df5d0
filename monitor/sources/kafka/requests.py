"""Metadata, ListOffsets and Fetch requests. They run on the library's I/O thread.

The library's own fetcher hides what the source must know: the last stable offset of an idle
partition, why a topic is absent, and which incarnation of a topic some records came from.
"""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from kafka.errors import for_code
from kafka.protocol.consumer import FetchRequest, IsolationLevel, ListOffsetsRequest, OffsetSpec
from kafka.protocol.metadata import MetadataRequest

from monitor.core.messages import Partition
from monitor.sources.kafka.clients import Settings
from monitor.sources.kafka.hook import Connections

_FETCH_BY_NAME, _FETCH_BY_ID = 12, 13  # versions


class Target(NamedTuple):
    """A cursor as it was when a request was sent."""

    partition: Partition
    topic_id: str | None
    offset: int
    epoch: int
    leader_epoch: int


class TopicMetadata(NamedTuple):
    error: int
    id: str | None
    leaders: dict[int, tuple[int, int]]  # partition -> broker and its epoch


class Bounds(NamedTuple):
    error_code: int
    start: int
    end: int


class Throttled(Exception):
    """The broker sent no records because the client is over its quota (KIP-219)."""


async def describe(
    connections: Connections, node: int, topics: Sequence[str]
) -> dict[str, TopicMetadata]:
    wanted = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
    response = await connections.ask(
        MetadataRequest(topics=wanted, allow_auto_topic_creation=False), node
    )
    connections.cluster.update_metadata(response)  # so that it can reach brokers that are new
    return {
        topic.name: TopicMetadata(
            topic.error_code,
            str(topic.topic_id) if topic.topic_id else None,
            {p.partition_index: (p.leader_id, p.leader_epoch) for p in topic.partitions},
        )
        for topic in response.topics
    }


async def bounds(
    connections: Connections, node: int, targets: Sequence[Target]
) -> dict[Partition, Bounds]:
    async def offsets(which: int) -> dict[Partition, Any]:
        topics = defaultdict(list)
        for target in targets:
            topics[target.partition.topic].append(
                ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition(
                    partition_index=target.partition.number,
                    current_leader_epoch=target.leader_epoch,
                    timestamp=which,
                )
            )
        request = ListOffsetsRequest(replica_id=-1, isolation_level=0, topics=list(topics.items()))
        response = await connections.ask(request, node)
        return {
            Partition(t.name, p.partition_index): p for t in response.topics for p in t.partitions
        }

    starts, ends = await offsets(OffsetSpec.EARLIEST), await offsets(OffsetSpec.LATEST)
    return {
        key: Bounds(start.error_code or ends[key].error_code, start.offset, ends[key].offset)
        for key, start in starts.items()
    }


async def fetch(
    connections: Connections, node: int, targets: Sequence[Target], limits: Settings
) -> dict[Partition, Any]:
    """Each partition's part of the response. With no fetch session, none is left out."""
    topics = defaultdict(list)
    for target in targets:
        topics[target.partition.topic, target.topic_id].append(
            FetchRequest.FetchTopic.FetchPartition(
                partition=target.partition.number,
                current_leader_epoch=target.leader_epoch,
                fetch_offset=target.offset,
                last_fetched_epoch=target.epoch,
                partition_max_bytes=limits["max_partition_fetch_bytes"],
            )
        )
    ids = {name: uuid.UUID(topic_id) for name, topic_id in topics if topic_id}
    request = FetchRequest(
        max_wait_ms=limits["fetch_max_wait_ms"],
        min_bytes=limits["fetch_min_bytes"],
        max_bytes=limits["fetch_max_bytes"],
        isolation_level=IsolationLevel.READ_COMMITTED,
        topics=[
            FetchRequest.FetchTopic(topic=name, topic_id=ids.get(name), partitions=partitions)
            for (name, _), partitions in topics.items()
        ],
        forgotten_topics_data=[],
        min_version=5,
        max_version=_FETCH_BY_ID if len(ids) == len(topics) else _FETCH_BY_NAME,
    )
    response = await connections.ask(request, node)
    if response.error_code:
        raise for_code(response.error_code)()
    if response.throttle_time_ms and not response.responses:
        raise Throttled
    names = {topic_id: name for name, topic_id in ids.items()}
    return {
        Partition(topic.topic or names[topic.topic_id], part.partition_index): part
        for topic in response.responses
        for part in topic.partitions
    }
