"""The demo with a broker: the simulated traffic is written to Kafka."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from kafka.errors import KafkaError

from monitor.config import load_config
from monitor.core.errors import MonitorError
from monitor.core.messages import Messages
from monitor.core.times import DAY, MILLISECOND
from monitor.demo import CONFIG_PATH
from monitor.demo.script import Script
from monitor.live.signals import stop_on_signals
from monitor.sources.kafka import clients

log = logging.getLogger(__name__)

_STARTED = "demo.started"  # see the demo's config
_PAUSE_SECONDS = 0.25
_TOPIC = {"num_partitions": 2, "configs": {"retention.ms": str(DAY // MILLISECOND)}}


def write_to_kafka(script: Script, address: str) -> None:
    topics = load_config(CONFIG_PATH).topics
    settings = {"bootstrap_servers": address}
    stopped = stop_on_signals()
    try:
        with (
            closing(clients.producer(settings, linger_ms=50, batch_size=2**18)) as producer,
            closing(clients.admin(settings)) as admin,
        ):
            existing = admin.list_topics()
            _create(admin, [t for t in topics if t not in existing and t != _STARTED])
            if _STARTED in existing:
                log.info("the demo has run here before, so no simulated past is written")
                script.skip_history()
            else:
                log.info("writing the simulated past to %s", address)
                while not (script.caught_up or stopped()):
                    _send(producer, script.step())
                _create(admin, [_STARTED])
            log.info("writing simulated traffic; `monitor demo --print-config` has its config")
            while not (script.over or stopped()):
                _send(producer, script.step())
                time.sleep(_PAUSE_SECONDS)
    except KafkaError as error:
        raise MonitorError(f"cannot write to Kafka at {address}: {type(error).__name__}") from None


def _create(admin: Any, topics: Sequence[str]) -> None:
    if topics:
        admin.create_topics(dict.fromkeys(topics, _TOPIC), wait_for_metadata=True)


def _send(producer: Any, batches: Sequence[Messages]) -> None:
    sent = []
    for messages in batches:
        text, times = messages.buffer.tobytes(), (messages.times // MILLISECOND).tolist()
        for (start, length), at in zip(messages.values.tolist(), times, strict=True):
            sent.append(
                producer.send(messages.topic, text[start : start + length], timestamp_ms=at)
            )
    producer.flush()
    for record in sent:
        if record.failed():
            raise record.exception
