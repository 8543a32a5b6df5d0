"""kafka-python's records, the standard library's JSON, and river."""

import json
from types import SimpleNamespace

from kafka import KafkaConsumer, TopicPartition

from benchmarks.peers.job import finish, start
from benchmarks.peers.river_join import RiverJoin

job = start()
join, streams = RiverJoin(job), {topic: stream for stream, topic in job.topics.items()}
consumer = KafkaConsumer(
    bootstrap_servers=job.broker,
    auto_offset_reset="earliest",
    enable_auto_commit=False,
    check_crcs=False,
    max_poll_records=10_000,
)
consumer.assign([TopicPartition(topic, n) for topic in streams for n in range(job.partitions)])
decode, left = json.JSONDecoder().decode, job.messages
while left:
    for partition, records in consumer.poll(100).items():
        events = [SimpleNamespace(**decode(record.value.decode())) for record in records]
        join.add(streams[partition.topic], events)
        left -= len(records)
finish(join.answers())
