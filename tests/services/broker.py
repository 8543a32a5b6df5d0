"""Apache Kafka as one KRaft node, and a client for setting up what a test reads."""

import subprocess
import uuid
from contextlib import closing
from functools import cached_property

import confluent_kafka
import msgspec
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from kafka import KafkaAdminClient
from kafka.protocol.admin import AlterClientQuotasRequest

from tests.services.fetch import Unavailable, installed, kafka_jars
from tests.services.process import Process, accepts, free_port, wait_until

_QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # Tests write records with any time, and expect to find them again.
    "log.retention.ms": -1,
    "log.roll.ms": 2**62,
    "log.message.timestamp.after.max.ms": 2**63 - 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.cleaner.backoff.ms": 200,
    "log.initial.task.delay.ms": 0,
    "message.max.bytes": 64 << 20,
    # After a kill, the controller lets the broker back once its session has run out.
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 4000,
}


class Kafka:
    """Sets up topics through librdkafka, so that no test rests on the client under test."""

    def __init__(self, address):
        self.address = address
        self._client = {"bootstrap.servers": address, "log_level": 0, "enable.metrics.push": False}

    @property
    def settings(self):
        """The `kafka:` section of a config."""
        return {"bootstrap_servers": self.address}

    @cached_property
    def admin(self):
        return AdminClient(self._client | {"reconnect.backoff.max.ms": 200})

    def create_topic(self, name=None, partitions=1, config=None, replicas=1):
        """Create a topic, with a unique name by default, and return its name once it is served."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        topic = NewTopic(name, partitions, replicas, config=config or {})
        self.admin.create_topics([topic])[name].result()
        wait_until(lambda: self._partition_count(name) == partitions)
        return name

    def grow_topic(self, name, partitions):
        self.admin.create_partitions([NewPartitions(name, partitions)])[name].result()
        wait_until(lambda: self._partition_count(name) == partitions)

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: not self._partition_count(name))

    def delete_records(self, topic, partition, before):
        """Move the start of the log, as retention does."""
        start = confluent_kafka.TopicPartition(topic, partition, before)
        for deletion in self.admin.delete_records([start]).values():
            deletion.result()

    def limit_reading(self, client_id, bytes_a_second):
        """Set a quota. librdkafka has no call for that."""
        entry = AlterClientQuotasRequest.EntryData(
            entity=[("client-id", client_id)], ops=[("consumer_byte_rate", bytes_a_second, False)]
        )
        request = AlterClientQuotasRequest(entries=[entry], validate_only=False)
        with closing(KafkaAdminClient(**self.settings)) as client:
            [result] = client._manager.run(client._manager.send, request).entries
        assert not result.error_code, result.error_message

    def producer(self, config=None):
        """A confluent-kafka producer, with librdkafka settings."""
        large = {"message.max.bytes": 64 << 20, "queue.buffering.max.messages": 0}
        return confluent_kafka.Producer(self._client | large | (config or {}))

    def produce(self, topic, values, *, keys=None, times_ms=None, partitions=None, config=None):
        """Write the values and wait until they are stored. Dicts are sent as JSON.

        `keys`, `times_ms` and `partitions` each have one item for each value.
        """
        producer, errors = self.producer(config), []
        extras = {"key": keys, "timestamp": times_ms, "partition": partitions}
        extras = {name: column for name, column in extras.items() if column is not None}
        for row, value in enumerate(values):
            producer.produce(
                topic,
                msgspec.json.encode(value) if isinstance(value, dict) else value,
                on_delivery=lambda error, _: error and errors.append(error),
                **{name: column[row] for name, column in extras.items()},
            )
        assert producer.flush(60) == 0, "the broker did not take every record"
        assert not errors, errors[0]

    def committed(self, group, topic, partition):
        """The group's offset, or None."""
        wanted = [confluent_kafka.TopicPartition(topic, partition)]
        request = confluent_kafka.ConsumerGroupTopicPartitions(group, wanted)
        found = self.admin.list_consumer_group_offsets([request])[group].result()
        offset = found.topic_partitions[0].offset
        return offset if offset >= 0 else None

    def _partition_count(self, name):
        topic = self.admin.list_topics(timeout=30).topics.get(name)
        return topic and sum(partition.leader >= 0 for partition in topic.partitions.values())


class Broker(Kafka, Process):
    """A broker with its data in `folder`. It keeps its data and its ports over a restart.

    `listeners` adds listeners as name -> protocol, and `ports` tells where they are.
    """

    def __init__(self, folder, port=None, settings=None, listeners=None, jvm=_QUICK_JVM):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols} | {"PLAINTEXT": port or free_port()}
        urls = ",".join(f"{name}://127.0.0.1:{number}" for name, number in self.ports.items())
        own = {
            "log.dirs": folder / "data",
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
        }
        folder.mkdir(parents=True, exist_ok=True)
        properties = folder / "server.properties"
        everything = _SETTINGS | own | (settings or {})
        properties.write_text("".join(f"{key}={value}\n" for key, value in everything.items()))

        java = [installed("java"), *jvm, "-cp", kafka_jars() / "*"]
        storage = ["kafka.tools.StorageTool", "format", "--ignore-formatted", "-c", properties]
        done = subprocess.run(
            [*java, *storage, "-t", "model-monitor-testing0"], capture_output=True
        )
        if done.returncode:
            raise Unavailable(f"Kafka, which needs Java 17, did not run: {done.stderr[-500:]!r}")
        port = self.ports["PLAINTEXT"]
        Kafka.__init__(self, f"127.0.0.1:{port}")
        Process.__init__(self, [*java, "kafka.Kafka", properties], folder / "kafka.log", port)

    def ready(self):
        try:
            return accepts(self.port) and bool(self.admin.list_topics(timeout=1).brokers)
        except confluent_kafka.KafkaException:
            return False
