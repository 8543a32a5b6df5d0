"""One model's trouble with the registry costs the others nothing in a cluster either."""

from tests.cluster.support import Cluster
from tests.decode.registry import MockRegistry
from tests.live.support import binary_model, labels, scores
from tests.live.test_isolation import tagged


def test_a_plain_json_model_goes_on_while_the_registry_is_down(kafka, tmp_path):
    (a, of_a, _), (b, of_b, labels_of_b) = (binary_model(kafka, (2, 2), name=name) for name in "ab")
    with MockRegistry() as registry:
        registry.register("scores", {"schemaType": "JSON", "schema": "{}"})
        registry.failure = 500, {}
        kafka.produce(of_a, [tagged(1, own) for own in scores(range(6))], partitions=[0, 1] * 3)
        settings = {"shards": 2, "schema_registry": {"url": registry.url}}
        with Cluster(tmp_path, kafka.address, a, b, **settings) as cluster:
            workers = cluster.add(), cluster.add()
            cluster.until(lambda _: all("cannot get a" in own.log.read_text() for own in workers))
            kafka.produce(of_b, scores(range(20)))
            kafka.produce(labels_of_b, labels(range(20)))
            series = cluster.until(
                lambda s: s("model_samples", model="b") == 20 and s("monitor_caught_up", model="b"),
                timeout=30,
            )
            assert not series.events("predictions", "a")
            assert not series("monitor_caught_up", model="a")
            assert all(own.scrape()("monitor_kafka_up") == 1 for own in workers)

            registry.failure = None
            cluster.until(lambda s: s.events("predictions", "a") == {"accepted": 6})
