"""From one process to a cluster, and through changes of config, on a real broker."""

import subprocess

from tests.cluster.support import Cluster
from tests.live.support import MONITOR, Monitor, binary_model, labels, scores
from tests.services import wait_until


def test_state_carries_over_and_outlives_a_new_model_and_a_lost_shuffle(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka, (1, 3))
    kafka.produce(predictions, scores(range(1000)))
    kafka.produce(feedback, labels(range(400)))
    with Cluster(tmp_path, kafka.address, model, shards=2, checkpoint={"every": "2s"}) as cluster:
        with Monitor(tmp_path, kafka.address, model) as single:
            single.until(lambda series: series("model_samples") == 400)
            single.stop()
        kafka.delete_records(predictions, 0, 1000)  # so that only the state has them

        cluster.add(), cluster.add()
        corrections = [{"id": id, "label": id % 10 >= 5} for id in range(400)]
        kafka.produce(feedback, [*labels(range(400, 900)), *corrections])
        seen = cluster.until(lambda series: series.events("feedback") == {"accepted": 900})
        assert seen("model_samples") == 900
        assert seen("model_accuracy") == (400 + 300) / 900
        assert seen("monitor_waiting", stream="predictions") == 100

        # A rolling change adds a model, which needs the history that the first has already read.
        cluster.models.append(model | {"name": "later"})
        for worker in list(cluster.workers):
            cluster.stop(worker)
            cluster.add()
        cluster.until(lambda series: series.events("feedback", "later") == {"accepted": 1300})

        kafka.admin.delete_topics([f"{cluster.group}-shuffle"])[f"{cluster.group}-shuffle"].result()
        kafka.produce(feedback, labels(range(900, 1000)))
        seen = cluster.until(lambda series: series("model_samples") == 1000)
        assert seen.events("feedback") == {"accepted": 1000}
        assert [bool(worker.scrape().gauges()) for worker in cluster.workers].count(True) == 1

        wait_until(lambda: kafka.committed(cluster.group, predictions, 0) == 1000)

        kafka.delete_topic(feedback)
        kafka.create_topic(feedback, partitions=1)
        kafka.produce(feedback, labels(range(50)))
        cluster.until(lambda series: series.events("feedback") == {"accepted": 1050})

        worker = cluster.workers[0]
        worker.config["cluster"] = {"shards": 3}
        worker.config["listen"] = "127.0.0.1:0"
        worker.write_config()
        refused = subprocess.run(
            [*MONITOR, "run", "-c", worker.path], capture_output=True, text=True
        )
        assert refused.returncode == 2 and "has 2 partitions" in refused.stderr


def test_a_merge_that_lacks_a_shard_is_not_shown_as_whole(kafka, tmp_path):
    model, predictions, feedback = binary_model(kafka, (2, 2))
    kafka.produce(predictions, scores(range(200)))
    kafka.produce(feedback, labels(range(100)))
    settings = {"shards": 2, "session_timeout": "20s", "checkpoint": {"every": "1s"}}
    with Cluster(tmp_path, kafka.address, model, **settings) as cluster:
        cluster.add(), cluster.add()
        cluster.until(lambda series: series("model_samples") == 100)
        reporter = cluster.reporter()
        subprocess.run([*MONITOR, "accept", "-c", reporter.path], check=True)
        with cluster.frozen(next(worker for worker in cluster.workers if worker is not reporter)):
            reporter.unready("from shard 1")
            kafka.produce(feedback, labels(range(100, 200)), partitions=[0, 1] * 50)
            now = reporter.scrape()("monitor_checkpoint_timestamp_seconds")
            seen = reporter.until(lambda s: s("monitor_checkpoint_timestamp_seconds") > now + 2)
            assert (seen("monitor_shards_missing"), seen("monitor_caught_up")) == (1, 0)
            assert seen("model_samples") == 100
        cluster.until(lambda series: series("model_samples") == 200 and series("monitor_caught_up"))
        assert reporter.log.read_text().count("is the new normal") == 1
