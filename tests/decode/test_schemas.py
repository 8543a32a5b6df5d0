"""Avro, Protobuf and JSON Schema, as Confluent's own serializers write them."""

import io
import json
import random
import ssl
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
import trustme
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory

from monitor.config import parse_config
from monitor.core.errors import ConfigError
from monitor.decode import SchemaUnavailable, read_documents, schemas
from monitor.sources.kafka import sample_topic
from tests.decode.registry import MockRegistry
from tests.decode.support import column, decode, decoder, id_hash, messages, results

WHEN = datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)
SCHEMA_ID = {"prefix": prefix_schema_id_serializer, "header": header_schema_id_serializer}
PROTO = {
    "request.proto": """
        syntax = "proto3";
        package ml;
        message Request { int64 id = 1; Request parent = 2; }""",
    "scored.proto": """
        syntax = "proto3";
        package ml;
        import "request.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/struct.proto";
        message Flat { string id = 1; double score = 2; }
        message Outer {
          message Scored {
            enum Tier { FREE = 0; PAID = 1; }
            Request request = 1;
            optional double score = 2;
            Tier user_tier = 3;
            google.protobuf.Timestamp at = 4;
            map<string, double> probabilities = 5;
            repeated string items = 6;
            google.protobuf.Struct extra = 7;
          }
        }""",
}


def record(name="Scored", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


SIMPLE = record(id="string", score="double")


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server


@pytest.fixture(scope="module")
def proto(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proto")
    for name, text in PROTO.items():
        (folder / name).write_text(text)
    command = ["-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oall.binpb", "scored.proto"]
    subprocess.run([sys.executable, *command], cwd=folder, check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString((folder / "all.binpb").read_bytes()).file
    classes = message_factory.GetMessages(files)
    nested = classes["ml.Outer"].DESCRIPTOR.nested_types_by_name["Scored"]
    return folder, classes["ml.Flat"], message_factory.GetMessageClass(nested)


def write(registry, serializer, schema, value, form="prefix"):
    """The value and the headers of one message."""
    client = SchemaRegistryClient({"url": registry.url})
    conf = {
        "schema.id.serializer": SCHEMA_ID[form],
        "subject.name.strategy": topic_subject_name_strategy,
    }
    if serializer is AvroSerializer:
        written = serializer(
            client, schema if isinstance(schema, Schema) else json.dumps(schema), conf=conf
        )
    else:
        written = serializer(schema, client, conf=conf)
    context = SerializationContext("t", MessageField.VALUE, [])
    return written(value, context), context.headers


def batch_of(written):
    return messages([value for value, _ in written], headers=[headers for _, headers in written])


def test_formats_and_schemas_change_in_the_middle_of_a_topic(registry, proto):
    _, flat, _ = proto
    newer = record(version=["null", "string"], score="float", id="long")
    written = [(b'{"id": "7", "score": 0.25}', [])]
    for form in SCHEMA_ID:
        written += [
            write(registry, AvroSerializer, SIMPLE, {"id": "7", "score": 0.25}, form),
            write(registry, AvroSerializer, newer, {"id": 7, "score": 0.25}, form),
            write(registry, ProtobufSerializer, flat, flat(id="7", score=0.25), form),
            write(registry, JSONSerializer, '{"title": "t"}', {"id": 7, "score": 0.25}, form),
        ]
    reader, batch = decoder(registry={"url": registry.url}), batch_of(written * 2)
    found = results(reader.decode(batch, None)[0], len(batch))
    assert found == decode([{"id": 7, "score": 0.25}] * len(batch))
    registry.reads.clear()
    reader.decode(batch, None)
    assert not registry.reads
    config = parse_config(
        {"models": [{"name": "m", "task": "binary"}], "schema_registry": {"url": registry.url}}
    )
    assert read_documents(batch, config)[1:4:2] == [{"id": "7", "score": 0.25}] * 2


def test_avro_references_and_logical_types(registry):
    request = record("ml.Request", id={"type": "string", "logicalType": "uuid"})
    registry.register("a/b", {"schema": json.dumps(request)})
    schema = record(
        request="ml.Request",
        at={"type": "long", "logicalType": "timestamp-millis"},
        prediction={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        day={"type": "int", "logicalType": "date"},
    )
    schema = Schema(json.dumps(schema), "AVRO", [SchemaReference("ml.Request", "a/b", 1)])
    name = "0f4c0036-04fb-4409-b2c6-7163a59f6b7d"
    value = {"request": {"id": name}, "at": WHEN, "prediction": Decimal("1.25"), "day": WHEN.date()}
    batch = batch_of([write(registry, AvroSerializer, schema, value)])
    stream = {"fields": {"id": "request.id", "timestamp": "at"}}
    found = decode(
        batch, "regression", registry={"url": registry.url}, predictions=stream, segments=["day"]
    )
    assert found == [
        {
            "id": id_hash(name),
            "time": WHEN.timestamp() * 1e6,
            "prediction": 1.25,
            "segment.day": "2024-01-02",
        }
    ]


@pytest.mark.parametrize("form", SCHEMA_ID)
def test_protobuf_imports_nested_messages_and_presence(registry, proto, form):
    _, flat, scored = proto
    full = scored(request={"id": 2**60}, score=0, user_tier=1, at=WHEN, extra={"f": 2})
    full.probabilities["a"], full.items[:] = 1, ["x", "y"]
    values = [full, scored(request={"id": 1}, at=WHEN)]
    batch = batch_of([write(registry, ProtobufSerializer, scored, each, form) for each in values])
    model = {
        "registry": {"url": registry.url},
        "predictions": {"fields": {"id": "request.id", "timestamp": "at"}},
        "segments": ["userTier", "extra.f", "items[1]", "probabilities.a"],
    }
    found, unscored = decode(batch, **model)
    assert list(found.values()) == [
        id_hash(str(2**60)),
        WHEN.timestamp() * 1e6,
        0,
        0,
        "PAID",
        "2",
        "y",
        "1",
    ]
    assert unscored == "missing_field"
    zero = batch_of([write(registry, ProtobufSerializer, flat, flat(id="a", score=0), form)])
    assert column(decode(zero, registry=model["registry"]), "score") == [0]


def test_avro_that_would_never_end_is_refused(tmp_path):
    schema = record(id="int", nothing={"type": "array", "items": "null"}, next=["null", "Scored"])
    (path := tmp_path / "s.avsc").write_text(json.dumps(schema))
    batch = [b"\2\xfe\xff\xff\xff\x0f\0\0", b"\2\0\2" * 10**6, b"\2\0\0"]
    found = decode(batch, predictions={"schema_file": path, "constants": {"score": 1}})
    assert column(found, "score") == ["unreadable", "unreadable", 1]


def test_messages_from_a_real_broker(kafka, registry):
    topic, producer = kafka.create_topic(), kafka.producer()
    for form in SCHEMA_ID:
        value, headers = write(registry, AvroSerializer, SIMPLE, {"id": "a", "score": 0.25}, form)
        producer.produce(topic, value, key=b"7", headers=[("nil", None), *headers, ("v", form)])
    producer.flush()
    [batch] = sample_topic(kafka.settings, topic, 10, newest=False)
    stream = {"fields": {"id": "$key", "version": "$header.v"}}
    found = decode(batch, registry={"url": registry.url}, predictions=stream)
    assert [(each["id"], each["version"], each["score"]) for each in found] == [
        (id_hash("7"), form, 0.25) for form in SCHEMA_ID
    ]


def test_damaged_messages_are_rejected_alone(registry, proto):
    _, flat, scored = proto
    goods = [
        write(registry, AvroSerializer, SIMPLE, {"id": "a", "score": 0.25})[0],
        write(registry, ProtobufSerializer, flat, flat(id="a", score=0.25))[0],
    ]
    settings = {"registry": {"url": registry.url}}
    for good in goods:
        found = decode(
            [good[:-1], good, good + b"\7", good[:3], None, b"\0\0\0\0\x63x", good], **settings
        )
        assert column(found, "score") == [
            "unreadable", 0.25, "unreadable", "unreadable", "empty", "unknown_schema", 0.25
        ]  # fmt: skip
    rng, reader = random.Random(1), decoder(**settings)
    starts = [*goods, write(registry, ProtobufSerializer, scored, scored(score=1, at=WHEN))[0]]
    noisy = [s[: rng.randrange(5, len(s))] + rng.randbytes(rng.randrange(9)) for s in starts * 100]
    alone = [results(reader.decode(messages([each]), None)[0], 1)[0] for each in noisy]
    assert results(reader.decode(messages(noisy), None)[0], len(noisy)) == alone


def test_limits_hold_for_binary_formats(registry):
    schema = record(id="string", score="double", x={"type": "array", "items": "int"})
    written = [
        write(registry, AvroSerializer, schema, {"id": "a", "score": 1, "x": [0] * n})
        for n in (3, 4)
    ]
    found = decode(batch_of(written), registry={"url": registry.url}, limits={"list_items": 3})
    assert column(found, "score") == [1, "too_large"]


@pytest.mark.parametrize("failure", [(500, {"error_code": 50001}), (404, {}), (200, {}), (429, {})])
def test_an_outage_rejects_nothing(registry, failure):
    batch = batch_of([write(registry, AvroSerializer, SIMPLE, {"id": "a", "score": 1})])
    reader, registry.failure = decoder(registry={"url": registry.url}), failure
    with pytest.raises(SchemaUnavailable):
        reader.decode(batch, None)
    registry.failure = None
    assert len(reader.decode(batch, None)[0].events) == 1


def test_a_registry_that_does_not_answer_is_an_outage():
    server = MockRegistry()  # bound, but not serving
    with server.socket, pytest.raises(SchemaUnavailable, match="timed out"):
        decode([b"\0\0\0\0\1x"], registry={"url": server.url, "timeout": "50ms"})


def test_a_schema_that_appears_later_is_found(registry, monkeypatch):
    monkeypatch.setattr(schemas, "RECHECK_SECONDS", -1)
    reader, batch = (
        decoder(registry={"url": registry.url}),
        messages([b'\0\0\0\0\1{"id":1,"score":1}']),
    )
    assert results(reader.decode(batch, None)[0], 1) == ["unknown_schema"]
    registry.register("t", {"schema": "{}", "schemaType": "JSON"})
    assert len(reader.decode(batch, None)[0].events) == 1


@pytest.mark.parametrize(
    ("credentials", "header"),
    [({"username": "u", "password": "hush"}, "Basic dTpodXNo"), ({"token": "hush"}, "Bearer hush")],
)
def test_authentication_over_mutual_tls(tmp_path, credentials, header):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "client.pem"}
    authority.cert_pem.write_to_path(files["ca_file"])
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(files["cert_file"])
    batch = [b'\0\0\0\0\1{"id":1,"score":1}']
    with MockRegistry(context) as registry:
        registry.register("t", {"schema": "{}", "schemaType": "JSON"})
        settings = {"url": registry.url, **credentials}
        with pytest.raises(SchemaUnavailable, match="CERTIFICATE_VERIFY_FAILED"):
            decode(batch, registry=settings)
        registry.authorization = "another"
        with pytest.raises(SchemaUnavailable, match="401; check the credentials") as refusal:
            decode(batch, registry=settings | files)
        assert "hush" not in str(refusal.value)
        registry.authorization = header
        assert column(decode(batch, registry=settings | files), "score") == [1]


def test_local_schema_files(tmp_path, registry, proto):
    folder, flat, scored = proto
    (avsc := tmp_path / "s.avsc").write_text(json.dumps(SIMPLE))
    fastavro.schemaless_writer(bare := io.BytesIO(), SIMPLE, value := {"id": "a", "score": 0.25})
    nested = scored(request={"id": 1}, score=0.25)
    inner = {"schema_message": "Outer.Scored", "fields": {"id": "request.id"}}
    prefix = {"schema_prefix": True}
    for path, settings, message in [
        (avsc, {}, bare.getvalue()),
        (avsc, prefix, write(registry, AvroSerializer, SIMPLE, value)[0]),
        (folder / "scored.proto", {}, flat(**value).SerializeToString()),
        (folder / "all.binpb", inner, nested.SerializeToString()),
        (
            folder / "all.binpb",
            inner | prefix,
            write(registry, ProtobufSerializer, scored, nested)[0],
        ),
        (tmp_path / "s.json", prefix, write(registry, JSONSerializer, '{"title": "t"}', value)[0]),
    ]:
        found = decode([b"\xff", message, None], predictions={"schema_file": path, **settings})
        assert column(found, "score") == ["unreadable", 0.25, "empty"]


@pytest.mark.parametrize("name", ["s.avsc", "s.proto", "s.binpb"])
def test_a_bad_schema_file_is_a_config_error(tmp_path, name):
    stream = {"schema_file": tmp_path / name}
    with pytest.raises(ConfigError, match="No such file"):
        decoder(predictions=stream)
    (tmp_path / name).write_text("nonsense")
    with pytest.raises(ConfigError, match=name):
        decoder(predictions=stream)


def test_a_missing_extra_or_registry_is_named(registry, monkeypatch):
    batch = batch_of([write(registry, AvroSerializer, SIMPLE, {"id": "a", "score": 1})])
    assert "schema_registry" in decoder().decode(batch, None)[0].rejects[0].detail
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "monitor.decode.avro", raising=False)
    with pytest.raises(ConfigError, match=r"\[avro\]"):
        decode(batch, registry={"url": registry.url})
