"""One run of scaling, killing and freezing under load. The soak benchmark repeats it."""

import random

from tests.cluster.support import Cluster, one_process, traffic


def settled(series):
    return series("monitor_waiting", model="silence", stream="predictions") == 0


def chaos(kafka, s3, folder, seed):
    """Raises unless the cluster ends on one process's numbers. Returns the count of pairs."""
    dice = random.Random(seed)
    topics = [kafka.create_topic(partitions=count) for count in (5, 3, 1)]
    common = {
        "task": "binary",
        "predictions": {"topic": topics[0], "where": {"env": "prod"}},
        "feedback": {"topic": topics[1]},
        "outcomes": [{"name": "sale", "topic": topics[2], "wait": "2s"}],
        "grace": "6s",
        "segments": ["country"],
        "alerts": {"step": "1d"},  # so that no step ends between the two readings
    }
    models = (
        common | {"name": "prompt", "wait": "1d"},
        common | {"name": "silence", "wait": "3s", "default_label": 0},
    )
    state = s3.new_state()
    state["checkpoint"] |= {"every": f"{dice.uniform(1, 4):.1f}s", "memory": "1MiB"}
    with Cluster(folder, kafka.address, *models, shards=6, **state) as cluster:

        def work_goes_on():
            def pairs(series):
                return series("model_samples", model="prompt") or 0

            before = pairs(cluster.until())
            cluster.until(lambda series: pairs(series) > before + dice.randrange(5000))

        cluster.add()
        cluster.until()
        with traffic(kafka, topics):
            work_goes_on()
            cluster.add(), cluster.add()
            work_goes_on()
            cluster.stop(dice.choice(cluster.workers))
            work_goes_on()
            cluster.kill(dice.choice(cluster.workers))
            cluster.add()
            work_goes_on()
            with cluster.frozen(cluster.reporter() if seed % 2 else dice.choice(cluster.workers)):
                work_goes_on()  # without it, so its session has run out
            work_goes_on()
        expected = one_process(folder / "single", kafka.address, *models, settled=settled)
        cluster.expect(expected)
        for worker in cluster.workers:
            assert "damaged" not in worker.log.read_text()
    assert set(expected.events("predictions", "prompt")) == {
        "accepted",
        "duplicate",
        "filtered",
        "rejected",
    }
    return int(expected("model_samples", model="prompt"))
