"""What outlives the process, against a real broker."""

import resource
import subprocess

from tests.live.support import MONITOR, Monitor, binary_model, labels, now_ms, scores
from tests.services import wait_until


def test_a_kill_after_a_checkpoint_counts_nothing_twice(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    kafka.produce(predictions, scores(range(10)))
    kafka.produce(feedback, labels(range(6)))
    with Monitor(tmp_path, kafka.address, model, checkpoint={"every": "1h"}) as monitor:
        monitor.caught_up()
        monitor.stop()
        assert monitor.child.returncode == 0
        assert kafka.committed(monitor.group, feedback, 0) == 6

        monitor.start()
        kafka.produce(feedback, labels(range(6, 10)))
        monitor.until(lambda series: series("model_samples") == 10)
        monitor.kill()

        kafka.delete_records(predictions, 0, before=10)
        monitor.start()
        series = monitor.caught_up()
    assert series("model_samples") == 10
    assert (series.events("predictions"), series.events("feedback")) == ({}, {"accepted": 4})


def test_a_quiet_feedback_topic_stalls_nothing_after_a_restart(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka, (2, 2))
    kafka.produce(feedback, labels([0]))
    with Monitor(tmp_path, kafka.address, model) as monitor:
        monitor.caught_up()
        monitor.stop()
        kafka.produce(predictions, scores(range(80)))
        written = now_ms() / 1000
        monitor.start()
        series = monitor.caught_up()
    assert series.events("predictions") == {"accepted": 80}
    assert series("monitor_clock_timestamp_seconds") > written


def test_added_models_windows_and_segments_lose_nothing(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka, (2, 1))
    kafka.produce(predictions, scores(range(100)), partitions=[id % 2 for id in range(100)])
    kafka.produce(feedback, labels(range(40)))
    with Monitor(tmp_path, kafka.address, model) as monitor:
        monitor.caught_up()
        monitor.stop()
        kafka.produce(feedback, labels(range(40, 100)))
        wider = model | {"windows": ["1h", "3h"], "segments": ["country"], "wait": "2h"}
        monitor.config["models"] = [wider, model | {"name": "new"}]
        monitor.start()
        series = monitor.caught_up()
        assert series("model_samples", window="3h") == series("model_samples", model="new") == 100
        assert (series.events("predictions"), series.events("feedback")) == ({}, {"accepted": 60})

        monitor.stop()
        monitor.config["models"] = [model | {"name": "new"}]
        monitor.start()
        monitor.caught_up()
        monitor.stop()
        monitor.config["models"] = [wider]
        monitor.start()
        series = monitor.caught_up()
    assert (series("model_samples"), series.events("feedback")) == (100, {})


def test_a_change_of_meaning_is_refused_until_the_model_is_reset(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    kafka.produce(predictions, scores(range(10)))
    kafka.produce(feedback, labels(range(10)))

    def command(*words):
        return subprocess.run(
            [*MONITOR, *words, "-c", monitor.path], capture_output=True, text=True
        )

    with Monitor(tmp_path, kafka.address, model) as monitor:
        accuracy = monitor.caught_up()("model_accuracy")
        second = command("run")
        assert (second.returncode, "in use" in second.stderr) == (1, True), second.stderr
        monitor.stop()

        model["classes"] = [1, 0]
        monitor.write_config()
        refused = command("run")
        assert refused.returncode == 2
        assert "classes was" in refused.stderr
        assert f"monitor state -c {monitor.path} --reset m" in refused.stderr
        assert command("state", "--reset", "m").returncode == 0
        monitor.start()
        assert monitor.caught_up()("model_accuracy") == 1 - accuracy


def test_losses_while_stopped_are_logged_and_counted(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    kafka.produce(predictions, scores(range(5)))
    kafka.produce(feedback, labels(range(5)))
    with Monitor(tmp_path, kafka.address, model) as monitor:
        monitor.caught_up()
        monitor.stop()
        kafka.produce(predictions, scores(range(5, 20)))
        kafka.delete_records(predictions, 0, before=12)
        kafka.delete_topic(feedback)
        kafka.produce(kafka.create_topic(feedback), labels(range(12, 20)))
        monitor.config["models"].append(model | {"name": "new"})
        monitor.start()
        series = monitor.caught_up()
    assert series("monitor_lost_records_total", topic=predictions, cause="retention") == 7
    assert series("monitor_topic_recreations_total", topic=feedback) == 1
    assert [series("model_samples", model=name) for name in ("m", "new")] == [13, 8]
    assert "retention" in monitor.log.read_text()


def test_a_broker_restart_and_new_partitions_lose_nothing(own_broker, tmp_path):
    model, predictions, feedback = binary_model(own_broker)
    own_broker.produce(predictions, scores(range(50)))
    with Monitor(tmp_path, own_broker.address, model) as monitor:
        monitor.caught_up()
        own_broker.kill()
        monitor.until(lambda series: series("monitor_kafka_up") == 0)
        assert monitor.get("/readyz")[0] == 503
        own_broker.start()
        own_broker.grow_topic(feedback, 3)
        own_broker.produce(feedback, labels(range(50)), partitions=[id % 3 for id in range(50)])
        series = monitor.until(lambda series: series("model_samples") == 50)
        wait_until(lambda: monitor.get("/readyz")[0] == 200)
    assert series.events("predictions") == series.events("feedback") == {"accepted": 50}


def test_a_disk_that_refuses_writes_loses_nothing(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka)
    checkpoint = {"every": "200ms", "memory": "64KiB"}
    with Monitor(tmp_path, kafka.address, model, checkpoint=checkpoint) as monitor:
        monitor.caught_up()
        # No file may grow past the log, which fails writes as a full disk does, for root too.
        resource.prlimit(monitor.child.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        kafka.produce(predictions, scores(range(20_000)))
        monitor.until(lambda series: series("monitor_checkpoint_failing"))
        monitor.unready("cannot write a checkpoint")
        kafka.produce(feedback, labels(range(20_000)))

        resource.prlimit(monitor.child.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        monitor.until(lambda s: s("model_samples") == 20_000 and s("monitor_ready"))
        monitor.until(lambda series: series("monitor_held_bytes", place="disk"))
        monitor.kill()
        monitor.start()
        assert monitor.caught_up()("model_samples") == 20_000


def test_an_incident_outlives_a_restart_until_it_is_accepted(kafka, tmp_path):
    topic = kafka.create_topic()
    alerts = {"cycle": "10m", "step": "1m"}
    model = {"name": "m", "task": "binary", "predictions": {"topic": topic}, "alerts": alerts}
    seconds = range(7200)
    wrong = [s % (10 if s < 6000 else 2) == 0 for s in seconds]
    events = [{"prediction": s % 3 > 0, "label": (s % 3 > 0) != wrong[s]} for s in seconds]
    start = now_ms() - 7_300_000
    kafka.produce(topic, events, times_ms=[start + 1000 * second for second in seconds])
    with Monitor(tmp_path, kafka.address, model, checkpoint={"every": "200ms"}) as monitor:
        assert monitor.caught_up()("model_degraded", metric="accuracy") == 1
        monitor.stop()
        monitor.start()
        assert monitor.caught_up()("model_degraded", metric="accuracy") == 1
        subprocess.run([*MONITOR, "accept", "-c", monitor.path], check=True, capture_output=True)
        monitor.until(lambda series: not series("model_degraded", metric="accuracy"))
