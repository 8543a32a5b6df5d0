"""What real registries hold and ask for: unions, built-in imports, contexts and OAuth."""

import base64
import io
import json
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry.protobuf import decimal_to_protobuf
from google.protobuf import descriptor_pb2
from google.type import date_pb2, decimal_pb2, money_pb2

from monitor.decode import SchemaUnavailable
from tests.decode.registry import MockRegistry
from tests.decode.support import column, decode, decoder, messages
from tests.decode.test_schemas import record

SCORED, OTHER = record("ml.Scored", id="int", score="double"), record("ml.Other", id="int")
JSON_SCHEMA = {"schema": "{}", "schemaType": "JSON"}


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server


def tag(schema):
    return b"\0" + schema["id"].to_bytes(4)


def avro(schema, value):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return body.getvalue()


def register_union(registry, context="", subject="t-value", scored=SCORED):
    for each in (OTHER, scored):
        registry.register(context + each["name"], {"schema": json.dumps(each)})
    names = [OTHER["name"], scored["name"]]
    references = [{"name": name, "subject": name, "version": 1} for name in names]
    body = {"schema": json.dumps(names), "references": references}
    return registry.register(context + subject, body)


def test_an_avro_union_of_references(registry):
    union, values = register_union(registry), [{"id": 1, "score": 0.25}, {"id": 2}]
    batch = [tag(union) + avro([OTHER, SCORED], value) for value in values]
    found = decode(batch, registry={"url": registry.url})
    assert column(found, "score") == [0.25, "missing_field"]


@pytest.mark.parametrize(("subject", "path"), [("t-value", ""), ("any", "/contexts/.linked")])
def test_an_id_is_looked_up_in_the_topic_s_context(registry, subject, path):
    decoy = register_union(registry, "", "other-value", record("ml.Scored", id="int", x="double"))
    union = register_union(registry, ":.linked:", subject)
    assert decoy["id"] == union["id"]
    batch = [tag(union) + avro([OTHER, SCORED], {"id": 1, "score": 0.25})]
    found = decode(batch, registry={"url": registry.url + path}, predictions={"topic": "t"})
    assert column(found, "score") == [0.25]


@pytest.mark.parametrize("dot", ["", "."])
@pytest.mark.parametrize(
    ("file", "value", "expected"),
    [
        ("google/type/money.proto", money_pb2.Money(units=-3, nanos=-250_000_000), -3.25),
        ("google/type/decimal.proto", decimal_pb2.Decimal(value="1.5"), 1.5),
        ("confluent/type/decimal.proto", decimal_to_protobuf(Decimal("-12.34"), 2), -12.34),
        ("google/type/date.proto", date_pb2.Date(year=2024), "wrong_type"),
    ],
)
def test_protobuf_imports_that_a_registry_does_not_store(registry, dot, file, value, expected):
    schema = descriptor_pb2.FileDescriptorProto(package="ml", dependency=[file], syntax="proto3")
    fields = schema.message_type.add(name="Paid").field
    fields.add(name="id", number=1, type="TYPE_STRING")
    fields.add(name="amount", number=2, type_name=dot + value.DESCRIPTOR.full_name)
    text = base64.b64encode(schema.SerializeToString()).decode()
    known = registry.register("t-value", {"schema": text, "schemaType": "PROTOBUF"})
    inner = value.SerializeToString()
    batch = [tag(known) + b"\0" + b"\x0a\x01a\x12" + bytes([len(inner)]) + inner]
    for stream, prediction in (
        ({"fields": {"prediction": "amount"}}, expected),
        ({"constants": {"prediction": 7}}, 7),
    ):
        found = decode(batch, "regression", registry={"url": registry.url}, predictions=stream)
        assert column(found, "prediction") == [prediction]


def test_a_schema_that_cannot_be_used_is_rejected_with_its_cause(registry):
    known = registry.register("t-value", {"schema": json.dumps(record(a="ml.Absent"))})
    [decoded] = decoder(registry={"url": registry.url}).decode(messages([tag(known)]), None)
    [(reason, detail, _)] = decoded.rejects
    assert reason == "unknown_schema" and "ids/1" in detail and "ml.Absent" in detail


def test_oauth_tokens_are_kept_until_they_expire_or_are_refused(registry):
    oauth = {"token_url": f"{registry.url}/token", "client_id": "c", "client_secret": "hush"}
    cloud = {"logical_cluster": "lsrc-1", "identity_pool": "pool-2"}
    reader = decoder(registry={"url": registry.url, "oauth": {**oauth, "scope": "sr"}, **cloud})

    def grants_after_a_new_schema():
        known = registry.register(f"s{len(registry.schemas)}", JSON_SCHEMA)
        [decoded] = reader.decode(messages([tag(known) + b'{"id":1,"score":1}']), None)
        assert len(decoded.events) == 1
        return len(registry.grants)

    assert [grants_after_a_new_schema() for _ in range(2)] == [1, 1]
    assert registry.grants == [
        ("Basic YzpodXNo", {"grant_type": "client_credentials", "scope": "sr"})
    ]
    assert registry.headers["target-sr-cluster"] == "lsrc-1"
    assert registry.headers["Confluent-Identity-Pool-Id"] == "pool-2"
    registry.authorization, registry.token_seconds = "revoked", 1e-9
    with pytest.raises(SchemaUnavailable, match="401"):
        grants_after_a_new_schema()
    assert [grants_after_a_new_schema() for _ in range(2)] == [2, 3]


def test_a_provider_that_gives_no_token_is_an_outage_that_names_it(registry):
    oauth = {"token_url": f"{registry.url}/token", "client_id": "c", "client_secret": "hush"}
    registry.RequestHandlerClass = type(
        "Refusing", (registry.RequestHandlerClass,), {"do_POST": lambda self: self.answer(400, {})}
    )
    with pytest.raises(SchemaUnavailable, match=r"no OAuth token from .*400") as refusal:
        decode([b"\0\0\0\0\1{}"], registry={"url": registry.url, "oauth": oauth})
    assert "hush" not in str(refusal.value)
