"""confluent-kafka and river, with msgspec for JSON and Confluent's deserializers for the rest."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from benchmarks.peers.consumers import batches
from benchmarks.peers.job import decoders, finish, start
from benchmarks.peers.river_join import RiverJoin


def reader(job: Any, stream: str) -> Any:
    decoder = decoders(job)[stream]
    if job.encoding in ("json", "pretty"):
        return decoder.decode

    from confluent_kafka.schema_registry import SchemaRegistryClient, avro, protobuf
    from confluent_kafka.serialization import MessageField, SerializationContext

    from benchmarks.peers.schemas import protobuf_class

    context = SerializationContext(job.topics[stream], MessageField.VALUE)
    if job.encoding == "protobuf":
        read = protobuf.ProtobufDeserializer(protobuf_class(stream))
        return lambda body: read(body, context)
    read = avro.AvroDeserializer(SchemaRegistryClient({"url": job.registry}))
    return lambda body: msgspec.convert(read(body, context), decoder.type)


def readable(read: Callable[[bytes], Any], bodies: list[bytes]) -> Iterator[Any]:
    for body in bodies:
        try:
            yield read(body)
        except msgspec.DecodeError:
            continue


job = start()
join, readers = RiverJoin(job), {stream: reader(job, stream) for stream in job.topics}
for stream, bodies in batches(job):
    join.add(stream, (readable if job.bad_every else map)(readers[stream], bodies))
finish(join.answers())
