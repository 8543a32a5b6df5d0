"""A replicated topic is read while its brokers freeze and restart, one at a time."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.services import Broker, free_port, require, wait_until
from tests.sources_kafka.watch import numbered

PRODUCER = {
    "enable.idempotence": True,
    "socket.timeout.ms": 3000,
    "request.timeout.ms": 2000,
    "reconnect.backoff.max.ms": 200,
    "topic.metadata.refresh.interval.ms": 500,
}


def joining(first, folder, node):
    address = f"PLAINTEXT://127.0.0.1:{(port := free_port())}"
    settings = {
        "process.roles": "broker",
        "node.id": node,
        "controller.quorum.voters": f"1@127.0.0.1:{first.ports['CONTROLLER']}",
        "listeners": address,
        "advertised.listeners": address,
    }
    return Broker(folder / str(node), port, settings)


def test_a_frozen_broker_and_a_rolling_restart_are_no_outage(watch, tmp_path):
    with ExitStack() as stack, ThreadPoolExecutor(1) as operator:
        first = stack.enter_context(require(Broker, tmp_path / "1"))
        reading = watch(first.settings, ["replicated"])  # connected before the others exist
        reading.problem()
        brokers = [first, *(stack.enter_context(joining(first, tmp_path, n)) for n in (2, 3))]
        wait_until(lambda: len(first.admin.list_topics().brokers) == 3)
        topic = first.create_topic("replicated", 3, {"min.insync.replicas": "2"}, replicas=3)
        written, seen, errors = [], set(), []
        # One for the whole test: while the only controller restarts, a new one could get no id.
        producer = first.producer(PRODUCER)

        def partitions():
            return first.admin.list_topics(topic, timeout=30).topics[topic].partitions.values()

        def write():
            values = numbered(len(written), len(written) + 6)
            for row, value in enumerate(values):
                producer.produce(
                    topic, value, partition=row % 3, on_delivery=lambda e, _: errors.append(e)
                )
            assert (producer.flush(60), any(errors)) == (0, False)
            written.extend(values)

        def while_reading(action, *arguments):
            def finished():
                problems = [p for p in reading.source.problems() if "cannot be read" not in p]
                seen.add((reading.health("kafka_up"), *problems))
                return work.done() and (work.exception() or len(reading.rows) >= len(written))

            work = operator.submit(action, *arguments)
            reading.until(finished, timeout=150)
            work.result()

        def in_sync():
            wait_until(lambda: all(len(p.isrs) == 3 for p in partitions()))

        def write_while_frozen():
            cursors = reading.source._tracker.cursors.values()
            wait_until(lambda: all(cursor.leader in (1, 2) for cursor in cursors))
            write()

        def restart(broker):
            broker.stop()
            write()
            broker.start()
            in_sync()

        write()
        reading.read(6)
        assert {partition.leader for partition in partitions()} == {1, 2, 3}

        brokers[2].child.send_signal(signal.SIGSTOP)
        while_reading(write_while_frozen)
        brokers[2].child.send_signal(signal.SIGCONT)
        while_reading(in_sync)
        for broker in brokers:
            while_reading(restart, broker)

        assert sorted(reading.read(len(written))) == sorted(written)
        assert seen == {(1,)}
        assert (reading.losses, reading.health("consumer_restarts_total")) == ([], 0)
