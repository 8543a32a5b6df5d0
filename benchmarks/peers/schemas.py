"""The Avro and Protobuf schemas of the binary task's messages."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_FIELDS = {
    "predictions": dict.fromkeys(["id", "model", "version", "country"], "string")
    | {"score": "double"},
    "feedback": {"id": "string", "label": "long"},
}


def avro(stream: str) -> dict[str, Any]:
    fields = [{"name": name, "type": kind} for name, kind in _FIELDS[stream].items()]
    return {"type": "record", "name": stream.title(), "fields": fields}


def protobuf_file(stream: str) -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name=f"{stream}.proto", syntax="proto3")
    message = file.message_type.add(name=stream.title())
    for number, (name, kind) in enumerate(_FIELDS[stream].items(), 1):
        kind = {"long": "int64"}.get(kind, kind).upper()
        message.field.add(name=name, number=number, type=f"TYPE_{kind}", label="LABEL_OPTIONAL")
    return file


def protobuf_class(stream: str) -> Any:
    return message_factory.GetMessages([protobuf_file(stream)])[stream.title()]
