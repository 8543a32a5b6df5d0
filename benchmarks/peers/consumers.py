"""confluent-kafka at its cheapest: a consumer for each topic, so no message is asked for it."""

from collections.abc import Iterator
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from benchmarks.peers.job import librdkafka

# Small batches and queues stay in the CPU's cache, and were the cheapest of those tried.
_BATCH = 500
_SETTINGS = {"queued.min.messages": "5000", "max.partition.fetch.bytes": str(128 * 1024)}


def batches(job: Any) -> Iterator[tuple[str, list[Any]]]:
    """The streams by turns, each with a batch of message bodies, until all are read."""
    consumers = {}
    for stream, topic in job.topics.items():
        consumers[stream] = Consumer(librdkafka(job) | _SETTINGS)
        places = [TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(job.partitions)]
        consumers[stream].assign(places)
    left = job.messages
    while left:
        for stream, consumer in consumers.items():
            if bodies := list(map(Message.value, consumer.consume(_BATCH, 0.01))):
                left -= len(bodies)
                yield stream, bodies
