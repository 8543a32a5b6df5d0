"""CPU time to decode one simulated event, by shape and format: `python -m benchmarks.decode`.

Ours runs from bytes to validated columns with hashed ids. Confluent's deserializers only make an
object of each message.
"""

import json
import random
import time
from functools import partial

import numpy as np
import polars as pl
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory

from monitor.config import parse_config
from monitor.decode import Decoder
from tests.decode.registry import MockRegistry
from tests.decode.support import RECORDED, decoder, messages

ROWS, WIDE_ROWS = 32_768, 4_096
TYPES = {"id": "string", "version": "string", "score": "double", "country": "string"}
TYPES |= {"ts": "long", "amt": "double"}
CLASSES = [f"c{n}" for n in range(100)]
rng = random.Random(1)
binary = partial(decoder, segments=["country"])


def event(**more):
    return {
        "id": f"req-{rng.getrandbits(64):016x}",
        "version": rng.choice(["v1", "v2"]),
        "score": round(rng.random(), 6),
        "country": rng.choice(["DE", "US", "FR"]),
        "ts": RECORDED // 1000 + rng.randrange(10**6),
        "amt": 12.5,
        **more,
    }


def text(document, indent=None):
    return json.dumps(document, indent=indent, separators=(",", ":")).encode()


def report(name, work, rows):
    """The best of several runs, after one to warm up."""
    work()
    best = float("inf")
    for _ in range(7 if rows > 100 else 200):
        start = time.process_time_ns()
        work()
        best = min(best, time.process_time_ns() - start)
    print(f"{name:44}{best / rows:10,.0f} ns")


def run(name, reader, values):
    batch = messages(values)
    accepted = sum(len(stream.events) for stream in reader.decode(batch, None))
    assert accepted >= 0.99 * len(values) - 1, name
    report(name, partial(reader.decode, batch, None), len(values))


def json_shapes():
    def many(make, rows=ROWS):
        return [text(make()) for _ in range(rows)]

    def chances():
        return {name: round(rng.random() / 50, 6) for name in CLASSES}

    plain = many(event)
    run(f"JSON, {len(plain[0])} bytes", binary(), plain)
    run(
        "  its feedback", binary(stream="feedback"), many(lambda: {"id": event()["id"], "label": 1})
    )
    run("  in batches of 10", binary(), plain[:10])
    run("  pretty-printed", binary(), [text(event(), 2) for _ in range(ROWS)])
    bad = [b"{bad", None, text(event(score=float("nan"))), text(event(score="high"))]
    run("  1% bad", binary(), [v if n % 100 else rng.choice(bad) for n, v in enumerate(plain)])
    timed = binary(predictions={"fields": {"timestamp": "ts"}})
    run("  with ISO times", timed, many(lambda: event(ts="2026-01-02T03:04:05.678Z")))
    ten = CLASSES[:10]
    features = many(lambda: event(**{name: round(rng.random(), 4) for name in ten}))
    run("  with 10 features", binary(features=ten), features)
    unused = many(lambda: event(x={name: rng.random() for name in CLASSES[:76]}), WIDE_ROWS)
    run(f"  with unused fields, {len(unused[0]):,} bytes", binary(), unused)

    model = {"task": "binary", "feedback": {}, "segments": ["country"]}
    models = [{**model, "name": n, "predictions": {"where": {"model": n}}} for n in CLASSES[:50]]
    config = parse_config({"models": models})
    shared = Decoder(config, [(each, *each.streams[0]) for each in config.models])
    run("  50 models on the topic", shared, many(lambda: event(model=rng.choice(CLASSES[:50]))))

    classifier = decoder("multiclass", classes=CLASSES)
    lists = many(lambda: {"id": 1, "probabilities": [*chances().values()]}, WIDE_ROWS)
    run("JSON, 100 probabilities in a list", classifier, lists)
    maps = many(lambda: {"id": 1, "probabilities": chances()}, WIDE_ROWS)
    run("JSON, 100 probabilities in a map", classifier, maps)
    items = many(
        lambda: {"id": 1, "items": [f"sku-{rng.getrandbits(20)}" for _ in CLASSES]}, WIDE_ROWS
    )
    run("JSON, 100 items", decoder("ranking"), items)


def frames():
    numbers, rows = np.random.default_rng(1), 8 * ROWS
    frame = pl.DataFrame(
        {
            "id": np.arange(rows) + 10**7,
            "timestamp": pl.Series(np.arange(rows) + RECORDED).cast(pl.Datetime),
            "version": numbers.choice(["v1", "v2"], rows),
            "country": pl.Series(numbers.choice(["DE", "US"], rows), dtype=pl.Categorical),
            "score": numbers.random(rows),
            "label": numbers.integers(0, 2, rows),
        }
    )
    reader = binary(feedback=[], from_files=True)
    for name, columns in (("Typed frame", frame), ("  score and label", frame["score", "label"])):
        report(name, partial(reader.decode_frame, columns, None, str), rows)


def protobuf_class():
    file = descriptor_pb2.FileDescriptorProto(name="scored.proto", syntax="proto3")
    message = file.message_type.add(name="Scored")
    for number, (name, kind) in enumerate(TYPES.items(), 1):
        message.field.add(
            name=name, number=number, type=f"TYPE_{kind.replace('long', 'int64').upper()}"
        )
    return message_factory.GetMessages([file])["Scored"]


def binary_formats():
    context = SerializationContext("t", MessageField.VALUE)
    conf = {"subject.name.strategy": topic_subject_name_strategy}
    fields = [{"name": name, "type": kind} for name, kind in TYPES.items()]
    schema, scored = (
        json.dumps({"type": "record", "name": "Scored", "fields": fields}),
        protobuf_class(),
    )

    def compare(name, values, theirs):
        run(name, binary(registry={"url": registry.url}), values)
        report(
            "  Confluent's deserializer",
            lambda: all(theirs(v, context) for v in values),
            len(values),
        )

    with MockRegistry() as registry:
        client = SchemaRegistryClient({"url": registry.url})
        write = AvroSerializer(client, schema, conf=conf)
        values = [write(event(), context) for _ in range(2 * WIDE_ROWS)]
        compare("Avro", values, AvroDeserializer(client, conf=conf))
        write = ProtobufSerializer(scored, client, conf=conf)
        values = [write(scored(**event()), context) for _ in range(2 * WIDE_ROWS)]
        compare("Protobuf", values, ProtobufDeserializer(scored, conf))


if __name__ == "__main__":
    json_shapes()
    frames()
    binary_formats()
