"""One model's trouble with the registry, or with its own code, costs the others nothing."""

import json
import threading

from tests.decode.registry import MockRegistry
from tests.live.support import Monitor, binary_model, scores


def tagged(schema_id, event):
    return b"\0" + schema_id.to_bytes(4) + json.dumps(event).encode()


class StallingRegistry(MockRegistry):
    """It holds every lookup until `open` is set."""

    request_queue_size = 64

    def __init__(self):
        super().__init__()
        self.open = threading.Event()

    def find(self, *asked):
        self.open.wait()
        return super().find(*asked)


def test_a_topic_that_waits_for_schemas_waits_alone(kafka, tmp_path):
    (a, of_a, _), (b, of_b, _) = (binary_model(kafka, name=name) for name in "ab")

    def b_reads_on(monitor, ids):
        kafka.produce(of_b, scores(ids))
        series = monitor.until(lambda s: s.events("predictions", "b") == {"accepted": ids.stop})
        assert series("monitor_kafka_up") == 1
        return series

    with StallingRegistry() as registry:
        registry.register("scores", {"schemaType": "JSON", "schema": "{}"})
        registry.failure = 500, {}
        settings = {"url": registry.url, "timeout": "2m"}
        kafka.produce(of_a, [tagged(1, event) for event in scores(range(5))])
        with Monitor(tmp_path, kafka.address, a, b, schema_registry=settings) as monitor:
            monitor.until(lambda _: "cannot get a schema" in monitor.log.read_text())
            series = b_reads_on(monitor, range(3))
            assert series.events("predictions", "a") == {}
            assert series("monitor_caught_up", model="a") == 0

            registry.open.set()
            registry.failure = None
            monitor.until(lambda s: s.events("predictions", "a") == {"accepted": 5})

            registry.open.clear()
            registry.reads.clear()
            junk = [tagged(id, {}) for id in range(100, 400)]
            kafka.produce(
                of_a, [*junk, *junk, tagged(1, scores([5])[0])], config={"linger.ms": 200}
            )
            monitor.until(lambda _: len(registry.reads) > 1)  # several at once
            b_reads_on(monitor, range(3, 6))
            registry.open.set()
            expected = {"accepted": 6, "rejected": 600}
            monitor.until(lambda s: s.events("predictions", "a") == expected)
            assert len(registry.reads) == len(set(registry.reads)) == 600  # with a subject, and not
