"""Kafka, read as columns through kafka-python."""

from monitor.sources.kafka.cursor import Loss, PartitionState, Position
from monitor.sources.kafka.dead_letters import DeadLetters
from monitor.sources.kafka.sample import sample_topic
from monitor.sources.kafka.source import Fetch, KafkaSource

__all__ = [
    "DeadLetters",
    "Fetch",
    "KafkaSource",
    "Loss",
    "PartitionState",
    "Position",
    "sample_topic",
]
