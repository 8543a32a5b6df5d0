"""The cluster's topics on brokers that refuse something."""

import uuid
from contextlib import closing

import pytest
from confluent_kafka.admin import ConfigResource

from monitor.cluster import internal_topics
from monitor.cluster.layout import Layout
from monitor.config import parse_config
from monitor.core.errors import MonitorError
from monitor.sources.kafka import clients


def create(kafka, group, **settings):
    settings |= kafka.settings | {"group_id": group}
    models = [{"name": "m", "task": "binary"}]
    config = parse_config({"kafka": settings, "cluster": {"shards": 2}, "models": models})
    with closing(clients.admin(config.kafka)) as admin:
        internal_topics.create_topics(admin, Layout(config))


def test_refused_segment_settings_are_left_out(kafka, monkeypatch):
    monkeypatch.setitem(internal_topics.TOPIC_SETTINGS, "segment.bytes", 1)
    create(kafka, group := uuid.uuid4().hex)
    [found] = kafka.admin.describe_configs([ConfigResource("topic", f"{group}-shuffle")]).values()
    own = {name for name, entry in found.result().items() if entry.source == 1}  # set on the topic
    assert own == {"cleanup.policy", "retention.ms", "retention.bytes"}


def test_a_refusal_gives_the_brokers_words(kafka):
    with pytest.raises(MonitorError, match=r"cannot create topic x+-\w+: InvalidTopic.*length"):
        create(kafka, "x" * 245)


def test_an_old_broker_is_named_as_the_cause(kafka):
    with pytest.raises(MonitorError, match=r"needs Kafka 2\.4"):
        create(kafka, uuid.uuid4().hex, api_version="2.3")
