"""The joining rules and their failures, against a real broker."""

import json
import subprocess

import confluent_kafka
import pytest

from tests.live.support import MONITOR, Monitor, binary_model, labels, now_ms, scores
from tests.services import Broker, free_port, require

MINUTE, DAY = 60_000, 86_400_000


def test_a_backlog_far_longer_than_the_wait_joins_whole(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka, (3, 2), wait="10m")
    ids = range(30_000)
    times = [now_ms() - 200 * MINUTE + id * 360 for id in ids]
    keys = [f"req-{id}" for id in ids]
    small = {"batch.num.messages": 100}
    java = small | {"partitioner": "murmur2"}
    kafka.produce(predictions, scores(ids), keys=keys, times_ms=times, config=java)
    kafka.produce(
        feedback, labels(ids), keys=keys, times_ms=[t + MINUTE for t in times], config=small
    )
    monitor = Monitor(tmp_path, kafka.address, model)
    monitor.config["kafka"]["max_partition_fetch_bytes"] = 20_000
    with monitor:
        series = monitor.caught_up()
    assert series("model_samples") == 30_000
    assert series("model_label_coverage") == 1
    assert series.events("predictions") == series.events("feedback") == {"accepted": 30_000}


def test_bad_messages_are_rejected_alone_logged_and_dead_lettered(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    dead = kafka.create_topic()
    bad = [None, b"", b"{bad", b'{"id": 7, "score": NaN}', b'{"id": 8, "score": 0.5}']
    times = [now_ms()] * 5 + [now_ms() + 365 * DAY, now_ms()]
    kafka.produce(predictions, [*scores([1]), *bad, *scores([2])], times_ms=times)
    kafka.produce(feedback, labels([1, 2, 7, 8]))
    with Monitor(tmp_path, kafka.address, model, dead_letter_topic=dead) as monitor:
        series = monitor.caught_up()
        monitor.stop()
    assert series("model_samples") == 2
    assert series.events("predictions") == {"accepted": 2, "rejected": 5}
    for offset in range(1, 6):
        assert f"topic {predictions} partition 0 offset {offset}" in monitor.log.read_text()

    reader = confluent_kafka.Consumer({"bootstrap.servers": kafka.address, "group.id": dead})
    reader.assign([confluent_kafka.TopicPartition(dead, 0, 0)])
    letters = reader.consume(5, timeout=30)
    reader.close()
    assert sorted(letter.value() for letter in letters) == sorted(value or b"" for value in bad)


def test_only_committed_transactions_count(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    producer = kafka.producer({"transactional.id": predictions})
    producer.init_transactions()
    for ids, end in ([1, 2], producer.commit_transaction), ([3], producer.abort_transaction):
        producer.begin_transaction()
        for event in scores(ids):
            producer.produce(predictions, json.dumps(event))
        producer.flush()
        end()
    kafka.produce(feedback, labels([1, 2, 3]))
    with Monitor(tmp_path, kafka.address, model) as monitor:
        series = monitor.caught_up()
    assert (series("model_samples"), series("monitor_waiting", stream="feedback")) == (2, 1)


def test_impressions_older_than_the_retained_clicks_are_left_out(kafka, tmp_path):
    model, impressions, clicks = binary_model(kafka, wait="1m", default_label=0)
    times = [now_ms() - 8 * DAY + id * DAY // 100 for id in range(700)]
    kafka.produce(impressions, scores(range(700)), times_ms=times)
    kafka.produce(clicks, [{"id": id, "label": 1} for id in range(0, 700, 4)], times_ms=times[::4])
    kafka.delete_records(clicks, 0, before=150)
    with Monitor(tmp_path, kafka.address, model) as monitor:
        series = monitor.caught_up()
    assert series("model_samples") == 100
    assert series("model_baseline_accuracy") == 0.75


def test_models_share_a_topic_and_waits_end_by_the_wall_clock(kafka, tmp_path):
    topic = kafka.create_topic(partitions=2)
    streams = {
        name: {
            "predictions": {"topic": topic, "where": {"kind": "score", "of": name}},
            "feedback": {"topic": topic, "where": {"kind": "click"}, "constants": {"label": 1}},
        }
        for name in "ab"
    }
    timing = {"task": "binary", "wait": "2s", "grace": "1s", "default_label": 0}
    models = [{"name": name, **timing, **own} for name, own in streams.items()]
    with Monitor(tmp_path, kafka.address, *models) as monitor:
        monitor.caught_up()
        events = [{"kind": "score", "of": of, "id": id, "score": 1} for id, of in enumerate("aab")]
        kafka.produce(topic, [*events, {"kind": "click", "id": 0}], partitions=[0] * 4)
        series = monitor.until(lambda series: series("model_samples", model="b"))
    assert [series("model_accuracy", model=name) for name in "ab"] == [0.5, 0]
    assert series.events("predictions", "a") == {"accepted": 2, "filtered": 2}


def test_a_broker_and_topics_that_appear_later_are_picked_up(tmp_path):
    port = free_port()
    model = {"name": "m", "task": "binary", "predictions": {"topic": "later"}}
    broker = require(Broker, tmp_path / "kafka", port)
    with Monitor(tmp_path / "monitor", broker.address, model) as monitor:
        monitor.unready(broker.address)
        assert monitor.get("/healthz")[0] == 200
        with broker:
            monitor.unready("later")
            broker.produce(broker.create_topic("later"), [{"score": 0.9, "label": 1}])
            monitor.until(lambda series: series("model_accuracy") == 1 and series("monitor_ready"))
    assert "Traceback" not in monitor.log.read_text()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"tsk": "binary"}, "unknown key 'tsk'; did you mean 'task'?"),
        ({"task": "binary", "feedback": {"topic": "b"}}, "needs `wait`"),
        ({"task": "binary", "feedback": {}, "wait": "1d"}, "feedback needs a `topic`"),
        ({"task": "binary", "wait": "soon"}, "models[0].wait: 'soon' is not a duration"),
    ],
)
def test_a_bad_config_gets_one_line(model, cause, tmp_path):
    kafka = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    models = [{"name": "m", "predictions": {"topic": "a"}, **model}]
    (path := tmp_path / "bad.yaml").write_text(json.dumps({"kafka": kafka, "models": models}))
    done = subprocess.run([*MONITOR, "run", "-c", path], capture_output=True, text=True)
    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1
