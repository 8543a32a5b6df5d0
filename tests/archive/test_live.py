"""The archive of `monitor run`, against a real broker."""

from tests.archive.support import archived
from tests.cluster.support import Cluster
from tests.live.support import Monitor, binary_model, labels
from tests.services import wait_until

API = "/api/v1/metrics?model=m&slices=true"


def predictions(ids):
    return [{"id": f"secret-{id}", "score": 0.5, "note": f"private-{id % 3}"} for id in ids]


def named(ids):
    return sorted(f"secret-{id}" for id in ids)


def test_a_killed_process_archives_each_event_once_and_shows_no_values(kafka, tmp_path):
    model, topic, feedback = binary_model(kafka, features=["note"])
    settings = {"archive": str(tmp_path / "archive"), "checkpoint": {"every": "200ms"}}
    kafka.produce(topic, [*predictions(range(300)), {"id": "secret-x", "score": "private-0"}])
    kafka.produce(feedback, [row | {"id": f"secret-{row['id']}"} for row in labels(range(200))])
    with Monitor(tmp_path, kafka.address, model, **settings) as monitor:
        monitor.until(lambda series: series("monitor_archive_events_total") == 500)
        kafka.produce(topic, predictions(range(250, 600)))
        monitor.until(lambda series: series.events("predictions")["accepted"] == 600)
        monitor.kill()
        monitor.start()
        kafka.produce(topic, predictions(range(600, 700)))
        monitor.until(lambda series: series("model_predictions") == 700)
        shown = [monitor.get(path)[1] for path in ("/metrics", "/status.json", API)]
        monitor.stop()
    assert sorted(archived(tmp_path)["id"]) == named(range(700))
    assert sorted(archived(tmp_path, "feedback")["id"]) == named(range(200))
    for text in (*shown, monitor.log.read_text()):
        assert "secret-" not in text
        assert "private-" not in text


def test_a_cluster_continues_one_process_s_archive_through_a_kill(kafka, tmp_path):
    model, topic, _ = binary_model(kafka, (2, 1))
    settings = {"archive": str(tmp_path / "archive"), "checkpoint": {"every": "300ms"}}
    kafka.produce(topic, predictions(range(100)))
    with Monitor(tmp_path, kafka.address, model, **settings) as monitor:
        monitor.until(lambda series: series("monitor_archive_events_total"))
    with Cluster(tmp_path, kafka.address, model, shards=2, **settings) as cluster:
        first, _ = cluster.add(), cluster.add()
        cluster.until()
        kafka.produce(topic, predictions(range(50, 1000)), partitions=[n % 2 for n in range(950)])
        first.until(lambda series: series("monitor_archive_pending_events"))
        cluster.kill(first)
        kafka.produce(topic, predictions(range(1000, 1100)))
        wait_until(lambda: len(archived(tmp_path)) >= 1100, 120, 0.3)
        cluster.stop(cluster.workers[0])
    assert sorted(archived(tmp_path)["id"]) == named(range(1100))
