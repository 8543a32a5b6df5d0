"""Settings that are passed to kafka-python."""

from typing import Any

KafkaSettings = dict[str, Any]
