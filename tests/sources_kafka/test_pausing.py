from monitor.core.background import in_background
from monitor.core.messages import Partition
from tests.sources_kafka.watch import numbered


def test_a_source_whose_partitions_are_all_paused_still_returns(kafka, watch):
    """With no request in flight, nothing would ever wake a wait that has no limit."""
    topic = kafka.create_topic()
    reading = watch(kafka.settings, [topic])
    reading.read(0)
    paused = {Partition(topic, 0)}
    kafka.produce(topic, numbered(0, 5))
    timeouts = [0.1, 0, -0.001, 1e-9, 1e-4] * 4
    polls = in_background(lambda: [reading.source.poll(t, paused).messages for t in timeouts])
    assert not any(polls.result(30))
    assert reading.read(5) == numbered(0, 5)
