"""CPU that the Kafka source takes, socket reads included: `python -m benchmarks.kafka_source`."""

import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import click

from monitor.sources.kafka import KafkaSource
from tests.services import Broker, Kafka

# Partitions, records, records in a producer's batch, codec.
SHAPES = (
    (6, 1_500_000, 10_000, "none"),
    (200, 1_000_000, 100, "none"),
    (6, 500_000, 10, "none"),
    (6, 60_000, 1, "none"),
    (6, 1_000_000, 10_000, "lz4"),
    (6, 1_000_000, 10_000, "zstd"),
    (6, 500_000, 10, "lz4"),
)
TRICKLE_SECONDS = 4


def simulated(number):
    """A 110-byte message."""
    start = b'{"id":"req-%09d","score":0.%06d,"version":"v1",' % (number, number * 7919 % 10**6)
    return start + b'"note":"%s"}' % (b"x" * (100 - len(start)))


def nanoseconds_a_record(kafka, topic, records):
    started = time.process_time()
    with closing(KafkaSource(kafka.settings, [topic], {})) as source:
        left = records
        while left:
            left -= sum(map(len, source.poll(0.1).messages))
    return (time.process_time() - started) / records * 1e9


def share_of_a_core(kafka, partitions, rate):
    """The producer runs in this process, so its cost is counted too."""
    topic = kafka.create_topic(partitions=partitions)
    producer = kafka.producer()
    with closing(KafkaSource(kafka.settings, [topic], {})) as source:
        source.poll(2)
        started = time.process_time()
        for _ in range(TRICKLE_SECONDS * 10):
            for number in range(rate // 10):
                producer.produce(topic, simulated(number), str(number))
            source.poll(0.1)
            source.partitions()
        return (time.process_time() - started) / TRICKLE_SECONDS


@click.command()
@click.option("--kafka", "address", help="A running broker to use, as HOST:PORT.")
def main(address):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = Kafka(address) if address else stack.enter_context(Broker(folder))
        for partitions, records, batch, codec in SHAPES:
            topic = kafka.create_topic(partitions=partitions)
            kafka.produce(
                topic,
                map(simulated, range(records)),
                partitions=[number // 50 % partitions for number in range(records)],
                config={"batch.num.messages": batch, "compression.type": codec, "linger.ms": 200},
            )
            cost = sorted(nanoseconds_a_record(kafka, topic, records) for _ in range(3))[1]
            print(f"{partitions} partitions, batches of up to {batch}, {codec}: {cost:.0f} ns")
            kafka.delete_topic(topic)
        for partitions, rate in ((6, 0), (200, 0), (6, 100), (200, 100)):
            share = share_of_a_core(kafka, partitions, rate)
            print(f"{partitions} partitions, {rate} records/s: {share:.1%} of a core")


if __name__ == "__main__":
    main()
