import random

from tests.cluster.support import Cluster
from tests.inspect.support import write
from tests.live.support import now_ms


def test_pairs_that_come_after_their_step_was_judged_raise_the_alert(kafka, tmp_path):
    topic, dice = kafka.create_topic(partitions=2), random.Random(0)

    def pairs(right):
        wrong = [dice.random() > right for _ in range(3000)]
        return [{"prediction": (n + wrong[n]) % 2, "label": n % 2} for n in range(3000)]

    normal = write(tmp_path / "normal.jsonl", pairs(0.9))
    model = {"name": "m", "task": "binary", "predictions": {"topic": topic}}
    model |= {"alerts": {"step": "2s"}, "reference": {"predictions": normal}}
    kafka.produce(topic, pairs(0.9))
    with Cluster(tmp_path, kafka.address, model, shards=2) as cluster:
        cluster.add(), cluster.add()
        cluster.until(
            lambda s: s("monitor_caught_up") and s("model_degraded", metric="accuracy") == 0
        )
        long_ago = now_ms() - 400_000  # too long for the watermark to wait for
        kafka.produce(topic, pairs(0.4), times_ms=range(long_ago, long_ago + 30_000, 10))
        cluster.until(lambda series: series("model_degraded", metric="accuracy") == 1)
