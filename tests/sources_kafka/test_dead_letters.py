from contextlib import closing

import numpy as np

from monitor.core.events import Rejects
from monitor.sources.kafka import DeadLetters, dead_letters, sample_topic
from tests.services import free_port, wait_until
from tests.sources_kafka.watch import numbered

WHO = ("fraud", "predictions")


def unreadable(rows):
    return [Rejects("unreadable", "not JSON", rows)]


def failures(letters):
    return letters.health()[0].value


def test_a_letter_has_the_original_with_its_reason_and_position(kafka, watch):
    topic, dead = kafka.create_topic(), kafka.create_topic()
    producer = kafka.producer()
    producer.produce(topic, b"fine")
    producer.produce(topic, b"\xff{", b"key", headers=[("trace", b"7"), ("null", None)])
    producer.produce(topic, None)
    producer.flush()
    [messages] = sample_topic(kafka.settings, topic, 3, newest=False)

    with closing(DeadLetters(kafka.settings | {"group_id": "unused"}, dead)) as letters:
        letters.send(messages, unreadable(np.array([1, 2])), *WHO)
        reading = watch(kafka.settings, [dead])
        assert reading.read(2) == [b"\xff{", b""]

    assert reading.rows[0][3] == b"key"
    assert dict(reading.rows[0][5]) == {
        b"trace": b"7",
        b"null": b"",
        b"monitor.reason": b"unreadable",
        b"monitor.detail": b"not JSON",
        b"monitor.rejected": b"1",
        b"monitor.model": b"fraud",
        b"monitor.stream": b"predictions",
        b"monitor.topic": topic.encode(),
        b"monitor.partition": b"0",
        b"monitor.offset": b"1",
    }
    assert failures(letters) == 0


def test_a_full_queue_loses_nothing_while_the_topic_takes_letters(kafka, watch, monkeypatch):
    monkeypatch.setattr(dead_letters, "QUEUE_BYTES", 20_000)
    monkeypatch.setattr(dead_letters, "PATIENCE_SECONDS", 30)
    topic, dead = kafka.create_topic(), kafka.create_topic()
    kafka.produce(topic, numbered(0, 100))

    with closing(DeadLetters(kafka.settings, dead)) as letters:
        for messages in sample_topic(kafka.settings, topic, 100, newest=False):
            letters.send(messages, unreadable(np.arange(len(messages))), *WHO)

    assert watch(kafka.settings, [dead]).read(100) == numbered(0, 100)


def test_a_letter_too_large_for_the_topic_fails_alone(kafka, watch):
    topic, dead = kafka.create_topic(), kafka.create_topic(config={"max.message.bytes": "1048588"})
    kafka.produce(topic, [b"before", bytes(2 << 20), b"after"])

    with closing(DeadLetters(kafka.settings, dead)) as letters:
        for messages in sample_topic(kafka.settings, topic, 3, newest=False):
            letters.send(messages, unreadable(np.arange(len(messages))), *WHO)
        wait_until(lambda: failures(letters))
        assert failures(letters) == 1
        assert watch(kafka.settings, [dead]).read(2) == [b"before", b"after"]


def test_letters_that_cannot_be_written_are_counted_and_logged_once(kafka, monkeypatch, caplog):
    monkeypatch.setattr(dead_letters, "QUEUE_BYTES", 20_000)
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 100))
    nowhere = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}

    with closing(DeadLetters(nowhere, "dead")) as letters:
        for messages in sample_topic(kafka.settings, topic, 100, newest=False):
            letters.send(messages, unreadable(np.arange(len(messages))), *WHO)
        wait_until(lambda: failures(letters) == 100)

    [logged] = caplog.messages
    assert "is unreachable" in logged


def test_a_topic_that_may_not_be_created_is_named(kafka, monkeypatch, caplog):
    monkeypatch.setitem(dead_letters._PRODUCER, "max_block_ms", 300)
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 5))
    [messages] = sample_topic(kafka.settings, topic, 5, newest=False)
    settings = kafka.settings | {"allow_auto_create_topics": False}

    with closing(DeadLetters(settings, f"{topic}-dead")) as letters:
        letters.send(messages, unreadable(np.arange(5)), *WHO)
        wait_until(lambda: failures(letters) == 5, timeout=20)

    assert f"topic {topic}-dead: it does not exist" in caplog.text


def test_a_message_with_many_bad_rows_makes_one_letter(kafka, watch):
    topic, dead = kafka.create_topic(), kafka.create_topic()
    kafka.produce(topic, [b"many", b"one"])
    [messages] = sample_topic(kafka.settings, topic, 2, newest=False)
    rejects = [*unreadable(np.zeros(999, int)), Rejects("missing", "no id", np.array([0, 1]))]

    with closing(DeadLetters(kafka.settings, dead)) as letters:
        letters.send(messages, rejects, *WHO)
        reading = watch(kafka.settings, [dead])
        assert reading.read(2) == [b"many", b"one"]

    notes = [dict(row[5]) for row in reading.rows]
    assert [(n[b"monitor.reason"], n[b"monitor.rejected"]) for n in notes] == [
        (b"unreadable", b"1000"),
        (b"missing", b"1"),
    ]
