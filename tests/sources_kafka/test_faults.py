"""The real broker is stopped, frozen and damaged under a running source."""

import signal
import threading
from unittest.mock import ANY

import pytest

from monitor.core.messages import Partition
from monitor.sources.kafka import requests, source, tracker
from monitor.sources.protocol import Loss
from tests.services import Broker, require, wait_until
from tests.sources_kafka.watch import numbered


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with require(Broker, folder, settings={"quota.window.num": 5}) as broker:
        broker.segment = lambda topic: next((folder / "data" / f"{topic}-0").glob("*.log"))
        yield broker


def test_a_restart_loses_and_repeats_nothing_and_says_what_the_broker_lost(broker, watch, caplog):
    whole, cut = broker.create_topic(), broker.create_topic()
    broker.produce(whole, numbered(0, 10))
    broker.produce(cut, [b"kept"])
    kept_bytes = broker.segment(cut).stat().st_size
    broker.produce(cut, [b"lost"] * 2)
    reading, truncated = watch(broker.settings, [whole]), watch(broker.settings, [cut])
    reading.read(10)
    truncated.read(3)
    stored = truncated.positions

    broker.kill()
    assert "is unreachable" in reading.problem()
    before = reading.states[whole, 0].caught_up_at
    late = watch(broker.settings, [whole], reading.positions)
    assert "is unreachable" in late.problem()
    assert reading.health("kafka_up") == 0
    assert late.positions == reading.positions
    reading.poll()
    assert reading.states[whole, 0].caught_up_at == before

    with broker.segment(cut).open("r+b") as segment:
        segment.truncate(kept_bytes)
    broker.start()
    broker.produce(whole, numbered(10, 20))
    broker.produce(cut, [b"new"] * 5)  # past the old position, so only the epochs tell

    assert reading.read(20) == numbered(0, 20)
    assert late.read(10) == numbered(10, 20)
    assert (reading.losses, reading.source.problems(), reading.health("kafka_up")) == ([], [], 1)
    assert reading.health("consumer_restarts_total") >= 1
    assert truncated.read(8) == [b"kept", b"lost", b"lost"] + [b"new"] * 5
    assert truncated.losses == [Loss(Partition(cut, 0), "truncation", 2, ANY)]
    # A monitor that was stopped all the while notices too, also if a new model makes it rewind.
    for rewind, expected in [(set(), []), (set(stored), [b"kept"])]:
        resumed = watch(broker.settings, [cut], stored, rewind=rewind)
        assert resumed.read(5 + len(expected)) == expected + [b"new"] * 5
        assert resumed.losses == truncated.losses
    assert not any(record.exc_info or record.name.startswith("kafka") for record in caplog.records)


def test_a_frozen_broker_is_reported_and_its_dropped_connection_replaced(
    broker, watch, monkeypatch
):
    monkeypatch.setattr(source, "PATIENCE_SECONDS", 0.3)
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 5))
    reading = watch(broker.settings | {"request_timeout_ms": 1000}, [topic])
    reading.read(5)

    broker.child.send_signal(signal.SIGSTOP)
    try:
        assert reading.problem().endswith("it does not answer")
        assert reading.health("kafka_up") == 0
        reading.until(lambda: reading.health("consumer_restarts_total"))
    finally:
        broker.child.send_signal(signal.SIGCONT)
    broker.produce(topic, numbered(5, 10))

    assert reading.read(10) == numbered(0, 10)


def test_a_batch_damaged_on_disk_is_counted_and_passed(broker, watch, caplog):
    topic = broker.create_topic()
    for values in ([b"before"], [b"damage"] * 2, [b"after"]):
        broker.produce(topic, values, config={"linger.ms": 100})
    with broker.segment(topic).open("r+b") as segment:
        segment.seek(segment.read().index(b"damage"))
        segment.write(b"D")

    reading = watch(broker.settings, [topic])

    assert reading.read(2) == [b"before", b"after"]
    assert reading.losses == [Loss(Partition(topic, 0), "corrupt", 2, ANY)]
    assert "offset 1 was skipped: its checksum is wrong" in caplog.text


def test_a_consumer_that_stops_moving_with_lag_is_replaced(broker, watch, monkeypatch):
    monkeypatch.setattr(source, "PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(source, "STALL_SECONDS", 1.0)
    monkeypatch.setattr(source, "RECONNECT_SECONDS", 0)
    fetch, used = requests.fetch, []

    async def empty_for_the_first_consumer(connections, **options):
        used.append(connections)
        parts = await fetch(connections, **options)
        for part in parts.values() if connections is used[0] else ():
            part.records = b""
        return parts

    monkeypatch.setattr(requests, "fetch", empty_for_the_first_consumer)
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 5))
    reading = watch(broker.settings, [topic])

    reading.until(lambda: any("none of its records" in p for p in reading.source.problems()))
    assert (reading.health("lag_records"), reading.health("topic_up")) == (5, 0)
    assert reading.read(5) == numbered(0, 5)
    assert reading.health("consumer_restarts_total") == 1


def test_closing_leaves_no_thread(broker, watch):
    before = set(threading.enumerate())
    reading = watch(broker.settings, [broker.create_topic()])
    reading.read(0)
    assert set(threading.enumerate()) - before

    reading.source.close()

    wait_until(lambda: set(threading.enumerate()) <= before, timeout=10)


def test_old_news_of_a_deleted_topic_does_not_restart_the_new_one():
    partition = Partition("topic", 0)
    state = tracker.Tracker(["topic"], {}, set(), lambda _: True)
    for topic_id in ("old", "new", "old", "new"):
        state.described({"topic": requests.TopicMetadata(0, topic_id, {0: (1, 0)})})

    assert state.take_losses() == [Loss(partition, "recreated", 0)]
    assert state.cursors[partition].topic_id == "new"


def test_throttling_is_reported_as_throttling(broker, watch, monkeypatch, caplog):
    monkeypatch.setattr(source, "PATIENCE_SECONDS", 2.0)
    topic = broker.create_topic()
    broker.produce(topic, [bytes(100_000)] * 30, config={"batch.num.messages": 1})
    broker.limit_reading("slow", 100_000)
    reading = watch(broker.settings | {"client_id": "slow"}, [topic])
    seen = set()

    def throttled_and_read_on():
        if reading.rows:
            seen.add((reading.health("kafka_up"), *reading.source.problems()))
        if reading.health("kafka_throttled_seconds_total") < 3:
            before[:] = reading.rows
        return len(reading.rows) > len(before)

    before = []
    reading.until(throttled_and_read_on)
    assert seen == {(1,)}
    assert reading.health("consumer_restarts_total") == 0
    assert caplog.text.count("Kafka is throttling client slow") == 1
