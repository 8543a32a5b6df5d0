"""Against the real broker, with records written by librdkafka."""

import threading
from unittest.mock import ANY

import confluent_kafka
import pytest

from monitor.catalogue.health import HEALTH
from monitor.core.errors import MonitorError
from monitor.core.messages import Partition
from monitor.core.times import wall_clock
from monitor.sources.kafka import sample_topic, source
from monitor.sources.protocol import Loss, Position
from tests.services import free_port, wait_until
from tests.sources_kafka.batches import CODECS, rows_of
from tests.sources_kafka.watch import numbered


@pytest.mark.parametrize("compressor", ["producer", "broker"])
@pytest.mark.parametrize("codec", CODECS)
def test_every_field_arrives_under_every_codec(kafka, watch, codec, compressor):
    stored = {"producer": "producer", "broker": codec.replace("none", "uncompressed")}[compressor]
    topic = kafka.create_topic(config={"compression.type": stored})
    producer = kafka.producer({"compression.type": codec} if compressor == "producer" else {})
    sent = [
        (0, 0, 5, b"key", b"long " * 50_000, [(b"a", b"1"), (b"a", None)]),
        (0, 1, 2, None, b"", []),
        (0, 2, 2**41, b"", None, []),
    ]
    for _, _, time, key, value, headers in sent:
        named = [(name.decode(), content) for name, content in headers]
        producer.produce(topic, value, key, timestamp=time, headers=named)
    producer.flush()

    reading = watch(kafka.settings, [topic])
    reading.read(3)

    assert reading.rows == sent


def test_log_append_time_replaces_the_producers(kafka, watch):
    topic = kafka.create_topic(config={"message.timestamp.type": "LogAppendTime"})
    before = wall_clock() // 1000
    kafka.produce(topic, numbered(0, 2), times_ms=[1, 2**40])

    reading = watch(kafka.settings, [topic])
    reading.read(2)

    assert all(before <= row[2] <= wall_clock() // 1000 for row in reading.rows)


def test_only_committed_transactions_are_read_and_markers_leave_no_lag(kafka, watch):
    topic = kafka.create_topic()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.list_topics(topic)
    reading = watch(kafka.settings, [topic])
    for value, finish in [(b"aborted", producer.abort_transaction), (b"open", None)]:
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush()
        if finish:
            finish()
    reading.until(lambda: reading.states and reading.states[topic, 0][:2] == ((2, ANY, 0), 1))
    assert reading.rows == []

    producer.commit_transaction()
    reading.until(lambda: reading.positions[topic, 0].offset == 4)

    assert reading.read(1) == [b"open"]
    assert watch(kafka.settings, [topic]).read(1) == [b"open"]


def test_a_compacted_topic_has_gaps_and_no_losses(kafka, watch):
    eager = {"min.cleanable.dirty.ratio": "0", "segment.ms": "1", "cleanup.policy": "compact"}
    topic = kafka.create_topic(config=eager)
    kafka.produce(topic, numbered(0, 6), keys=list("abaccc"), times_ms=[1000] * 6)
    kafka.produce(topic, [b"6"], keys=["d"], times_ms=[9000])
    wait_until(lambda: sum(map(len, sample_topic(kafka.settings, topic, 9, newest=False))) == 4)

    reading = watch(kafka.settings, [topic])

    assert reading.read(4) == [b"1", b"2", b"5", b"6"]
    assert reading.losses == []


def test_each_record_comes_once_and_in_order_while_it_is_being_written(kafka, watch):
    topic, count = kafka.create_topic(partitions=20), 20_000
    small = {"fetch_min_bytes": 1, "fetch_max_bytes": 9000, "max_partition_fetch_bytes": 1000}
    reading = watch(kafka.settings | small, [topic])
    reading.read(0)
    options = {"partitions": [i % 20 for i in range(count)], "config": {"batch.num.messages": 7}}
    writer = threading.Thread(
        target=kafka.produce, args=(topic, numbered(0, count)), kwargs=options
    )
    writer.start()
    reading.read(count)
    writer.join()

    for number in range(20):
        assert [row[4] for row in reading.rows if row[0] == number] == numbered(0, count)[
            number::20
        ]
    assert reading.losses == []


def test_a_poll_is_bounded_when_data_expands_and_the_rest_follows(kafka, watch, monkeypatch):
    monkeypatch.setattr(source, "POLL_BYTES", 1 << 20)
    topic = kafka.create_topic()
    zstd = {"compression.type": "zstd", "batch.num.messages": 1}
    kafka.produce(topic, [bytes(400_000)] * 20, config=zstd)
    reading = watch(kafka.settings, [topic])

    while len(reading.rows) < 20:
        assert sum(map(len, reading.poll().messages)) <= 3
        assert reading.caught_up == (len(reading.rows) == 20)
    assert [row[1] for row in reading.rows] == list(range(20))


def test_a_batch_past_the_limit_is_counted_and_its_neighbours_are_read(kafka, watch, monkeypatch):
    monkeypatch.setattr(source.reader, "LARGEST_BATCH_BYTES", 1 << 20)
    topic = kafka.create_topic()
    zstd = {"compression.type": "zstd", "batch.num.messages": 1}
    kafka.produce(topic, [b"before", bytes(5 << 20), b"after"], config=zstd)

    reading = watch(kafka.settings, [topic])

    assert reading.read(2) == [b"before", b"after"]
    assert reading.losses == [Loss(Partition(topic, 0), "corrupt", 1, ANY)]
    assert reading.health("lost_records_total", cause="corrupt") == 1


def test_it_resumes_inside_a_batch_beside_a_topic_with_nothing_new(kafka, watch):
    busy, idle = kafka.create_topic(), kafka.create_topic()
    kafka.produce(busy, numbered(0, 100))
    kafka.produce(idle, numbered(0, 5))
    positions = {Partition(busy, 0): Position(20, None), Partition(idle, 0): Position(5, None)}

    assert watch(kafka.settings, [busy, idle], positions).read(80) == numbered(20, 100)


def test_an_idle_partition_stays_caught_up_to_the_present(kafka, watch):
    topic = kafka.create_topic()
    reading = watch(kafka.settings, [topic])
    reading.read(0)
    then = wall_clock()

    reading.until(lambda: reading.states[topic, 0].caught_up_at > then)

    assert reading.states[topic, 0].caught_up_at <= wall_clock()
    assert {sample.name for sample in reading.source.health()} <= {entry.name for entry in HEALTH}


def test_a_paused_partition_gives_nothing_until_it_resumes(kafka, watch):
    topic = kafka.create_topic(partitions=2)
    reading = watch(kafka.settings, [topic])
    reading.read(0)
    reading.paused = {Partition(topic, 0)}
    kafka.produce(topic, [b"paused"], partitions=[0])
    kafka.produce(topic, [b"free"], partitions=[1])
    reading.until(lambda: reading.rows)
    assert [row[4] for row in reading.rows] == [b"free"]

    reading.paused = set()

    assert reading.read(2) == [b"free", b"paused"]


def test_only_kept_partitions_are_read(kafka, watch):
    topic = kafka.create_topic(partitions=3)
    kafka.produce(topic, numbered(0, 3), partitions=range(3))

    reading = watch(kafka.settings, [topic], keep=lambda partition: partition.number == 1)

    assert reading.read(1) == [b"1"]
    assert reading.source.partition_counts() == {topic: 3}


def test_a_topic_and_partitions_that_appear_later_are_read(kafka, watch, caplog):
    topic = f"later-{wall_clock()}"
    reading = watch(kafka.settings, [topic])
    assert reading.problem() == f"topic {topic} does not exist"
    assert (reading.source.missing_topics(), reading.health("topic_up")) == ({topic}, 0)

    kafka.produce(kafka.create_topic(topic), [b"first"])
    reading.read(1)
    kafka.grow_topic(topic, 2)
    kafka.produce(topic, [b"second"], partitions=[1])

    assert reading.read(2) == [b"first", b"second"]
    assert (reading.source.problems(), reading.health("topic_up")) == ([], 1)
    assert caplog.messages.count(f"topic {topic} does not exist") == 1


@pytest.mark.parametrize(
    ("stored", "rewind", "first", "trimmed", "lost"),
    [
        (None, False, 6, True, 0),
        (2, False, 6, False, 4),
        (2, True, 6, True, 4),
        (8, True, 6, True, 0),
    ],
)
def test_retention_is_a_loss_only_past_a_position(
    kafka, watch, stored, rewind, first, trimmed, lost
):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 10))
    kafka.delete_records(topic, 0, before=6)
    partition = Partition(topic, 0)
    positions = {partition: Position(stored, None)} if stored else {}

    reading = watch(kafka.settings, [topic], positions, rewind={partition} if rewind else set())

    assert reading.read(4) == numbered(first, 10)
    assert reading.states[partition].trimmed == trimmed
    assert reading.losses == [Loss(partition, "retention", lost, 6)] * bool(lost)
    assert reading.health("lost_records_total", cause="retention") == lost


def test_a_position_past_the_end_is_truncation(kafka, watch, caplog):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 3))
    reading = watch(kafka.settings, [topic], {Partition(topic, 0): Position(10, None)})
    reading.read(0)
    kafka.produce(topic, [b"new"])

    assert reading.read(1) == [b"new"]
    assert reading.losses == [Loss(Partition(topic, 0), "truncation", 7, 3)]
    assert "lost the end of its log" in caplog.text


@pytest.mark.parametrize("restarted", [False, True])
def test_a_recreated_topic_is_read_from_its_start(kafka, watch, restarted):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [b"old"] * 3, partitions=[0] * 3)
    reading = watch(kafka.settings, [topic])
    reading.read(3)
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), numbered(0, 5))  # longer, so the old offset is valid
    if restarted:
        reading = watch(kafka.settings, [topic], reading.positions)
    reading.rows.clear()

    assert reading.read(5) == numbered(0, 5)
    assert [loss.cause for loss in reading.losses] == ["recreated"] * 2
    assert (list(reading.states), reading.health("topic_recreations_total")) == ([(topic, 0)], 1)


def test_offsets_are_committed_for_lag_tools_and_never_read_back(kafka, watch):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 5))
    settings = kafka.settings | {"group_id": topic}
    reading = watch(settings, [topic])
    reading.read(5)

    def committed():
        try:
            return kafka.committed(topic, topic, 0)
        except confluent_kafka.KafkaException:  # the broker is still making its offsets topic
            return None

    reading.source.commit({Partition(topic, 0): 3})
    wait_until(lambda: committed() == 3)
    reading.source.commit({Partition(topic, 0): 4})
    reading.source.close()

    assert committed() == 4
    assert watch(settings, [topic]).read(5) == numbered(0, 5)


@pytest.mark.parametrize(
    ("newest", "expected"), [(False, [0, 1, 2, 3, 100]), (True, [96, 97, 98, 99, 100])]
)
def test_a_sample_is_shared_among_the_partitions_that_have_records(kafka, newest, expected):
    topic = kafka.create_topic(partitions=3)
    kafka.produce(topic, numbered(0, 101), partitions=[0] * 100 + [1])

    sample = sample_topic(kafka.settings, topic, 5, newest)

    assert sorted(int(row[4]) for messages in sample for row in rows_of(messages)) == expected


def test_a_sample_of_nothing_says_why(kafka):
    assert sample_topic(kafka.settings, kafka.create_topic(), 5, newest=True) == []
    with pytest.raises(MonitorError, match="topic absent does not exist"):
        sample_topic(kafka.settings, "absent", 5, newest=True)
    with pytest.raises(MonitorError, match="is unreachable"):
        sample_topic({"bootstrap_servers": f"127.0.0.1:{free_port()}"}, "any", 5, newest=True)


def test_one_dead_bootstrap_address_does_not_matter(kafka, watch):
    topic = kafka.create_topic()
    kafka.produce(topic, [b"read"])
    servers = [f"127.0.0.1:{free_port()}" for _ in range(3)] + [kafka.address]

    assert watch({"bootstrap_servers": servers}, [topic]).read(1) == [b"read"]


def test_a_broker_too_old_for_topic_ids_is_read_by_name(kafka, watch):
    topic = kafka.create_topic()
    kafka.produce(topic, [b"read"])
    reading = watch(kafka.settings | {"api_version": (2, 3)}, [topic])

    assert reading.read(1) == [b"read"]
    assert reading.positions[topic, 0] == Position(1, None, 0)
