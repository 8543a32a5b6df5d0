"""Kafka, read as columns through kafka-python."""

from monitor.sources.kafka.dead_letters import DeadLetters
from monitor.sources.kafka.sample import sample_topic
from monitor.sources.kafka.source import KafkaSource

__all__ = ["DeadLetters", "KafkaSource", "sample_topic"]
