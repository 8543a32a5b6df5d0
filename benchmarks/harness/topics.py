"""Writes a scenario's traffic to Kafka, and finds it there again in later runs."""

import contextlib
import hashlib
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import confluent_kafka
import msgspec

from benchmarks.harness import encoding, oracle, traffic
from benchmarks.harness.process import BenchmarkError
from benchmarks.harness.scenario import Scenario
from tests.services import Kafka

_REUSE_SECONDS = 3 * 3600
_WRITERS = ("traffic.py", "encoding.py", "oracle.py")


class Loaded(msgspec.Struct):
    scenario: Scenario
    topics: dict[str, str]  # by stream
    messages: int
    answers: oracle.Answers


class Writer:
    """Keys are ids, which partitions the topics alike, as the stream processors need."""

    def __init__(self, kafka: Kafka, scenario: Scenario, linger_ms: int = 100) -> None:
        self._errors: list[object] = []
        self._producer = kafka.producer(
            {
                "batch.num.messages": scenario.batch,
                "linger.ms": linger_ms,
                "compression.type": scenario.codec,
                "queue.buffering.max.messages": 500_000,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._errors.append(error),
            }
        )

    def write(self, topic: str, records: Iterable[tuple[bytes, str | None, int]]) -> None:
        """Each record is a body, a key, and a time in milliseconds or 0 for now."""
        produce = self._producer.produce
        for body, key, time_ms in records:
            while True:
                try:
                    produce(topic, body, key, -1, None, None, time_ms)
                    break
                except BufferError:
                    self._producer.poll(0.05)

    def flush(self) -> None:
        if self._producer.flush(600) or self._errors:
            raise BenchmarkError(f"the broker did not take every record: {self._errors[:1]}")


def create(kafka: Kafka, scenario: Scenario) -> dict[str, str]:
    name = f"bench-{uuid.uuid4().hex[:12]}"
    return {s: kafka.create_topic(f"{name}.{s}", scenario.partitions) for s in scenario.streams}


def delete(kafka: Kafka, topics: dict[str, str]) -> None:
    for deletion in kafka.admin.delete_topics(list(topics.values())).values():
        try:
            deletion.result()
        except confluent_kafka.KafkaException as error:
            if error.args[0].code() != confluent_kafka.KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise


def write(kafka: Kafka, scenario: Scenario) -> Loaded:
    topics, writer, now = create(kafka, scenario), Writer(kafka, scenario), time.time()
    messages, end_ms = 0, int(now * 1000) - scenario.age // 1000
    for frames in traffic.in_time_order(traffic.chunks(scenario), end_ms):
        for stream, frame in frames.items():
            bodies = encoding.bodies(scenario, stream, frame)
            keys, times = frame["id"].to_list(), frame["timestamp"].to_list()
            records = list(zip(bodies, keys, times, strict=True))
            if every := scenario.bad_every:
                for row in reversed(range(0, len(records), every)):
                    bad = encoding.spoiled(bodies[row], row // every)
                    records.insert(row, (bad, keys[row], times[row]))
            writer.write(topics[stream], records)
            messages += len(records)
    writer.flush()
    return Loaded(scenario, topics, messages, oracle.expected(scenario))


@contextlib.contextmanager
def temporary(kafka: Kafka, scenario: Scenario) -> Iterator[Loaded]:
    loaded = write(kafka, scenario)
    try:
        yield loaded
    finally:
        delete(kafka, loaded.topics)


def load(kafka: Kafka, scenario: Scenario, folder: Path) -> Loaded:
    """The scenario's topics, written now unless `folder` has a note of recent ones.

    Old ones are deleted.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        if time.time() - old.stat().st_mtime > _REUSE_SECONDS:
            delete(kafka, msgspec.json.decode(old.read_bytes())["topics"])
            old.unlink()
    code = "".join(Path(__file__).with_name(name).read_text() for name in _WRITERS)
    note = folder / hashlib.sha256(f"{scenario}{code}".encode()).hexdigest()[:16]
    if note.exists():
        loaded = msgspec.json.decode(note.read_bytes(), type=Loaded)
        if set(loaded.topics.values()) <= set(kafka.admin.list_topics(timeout=30).topics):
            return loaded
    loaded = write(kafka, scenario)
    note.write_bytes(msgspec.json.encode(loaded))
    return loaded
