"""Protobuf messages as Python objects, with only the fields that are read."""

import base64
import functools
import importlib
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError

from monitor.core.errors import MonitorError
from monitor.decode.objects import map_or, to_bytes
from monitor.decode.paths import Projection
from monitor.decode.values import Values

_File = descriptor_pb2.FileDescriptorProto
_GOOGLE = "google/protobuf/"
# A registry does not store these imports. Amounts are read, and the other types are left as bytes.
_UNLISTED_FILES = ("confluent/", "google/type/")
_UNLISTED_TYPES = ("confluent.type.", "google.type.")
_AMOUNTS = {  # the types of each one's fields, by their numbers
    "confluent.type.Decimal": {"value": "BYTES", "precision": "UINT32", "scale": "INT32"},
    "google.type.Decimal": {"value": "STRING"},
    "google.type.Money": {"currency_code": "STRING", "units": "INT64", "nanos": "INT32"},
}
_WELL_KNOWN: dict[str, Callable[[Any], Any]] = {  # by a type's name or its file's
    f"{_GOOGLE}timestamp.proto": lambda stamp: stamp.seconds * 10**9 + stamp.nanos,
    f"{_GOOGLE}duration.proto": lambda length: length.seconds + length.nanos / 1e9,
    f"{_GOOGLE}wrappers.proto": attrgetter("value"),
    f"{_GOOGLE}struct.proto": json_format.MessageToDict,
    "confluent.type.Decimal": lambda d: float(f"{int.from_bytes(d.value, signed=True)}e{-d.scale}"),
    "google.type.Decimal": attrgetter("value"),
    "google.type.Money": lambda money: (money.units * 10**9 + money.nanos) / 10**9,
}


class ProtobufFile:
    """The last of `files`, which are in import order. Raises `ValueError` if they are not valid."""

    def __init__(self, files: Iterable[_File]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        try:
            for file in files:
                self._add(file)
                self._last = file
        except (TypeError, ImportError, DecodeError) as error:
            raise ValueError(f"not a Protobuf schema: {error}") from None

    @classmethod
    def from_registry(cls, text: str, references: Sequence[tuple[str, str]]) -> "ProtobufFile":
        if "{" in text:
            raise MonitorError(
                "the schema registry does not give Protobuf schemas with `format=serialized`; "
                "set `schema_file` and `schema_prefix` on the stream"
            )
        files = (*references, ("<message>", text))
        listed = (_registered(*each) for each in files if not each[0].startswith(_UNLISTED_FILES))
        return cls(itertools.chain(map(_amount_file, _AMOUNTS), listed))

    @classmethod
    def from_path(cls, path: Path) -> "ProtobufFile":
        compiled = _compile(path) if path.suffix == ".proto" else path.read_bytes()
        try:
            files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
        except DecodeError:
            raise ValueError("not a Protobuf descriptor set") from None
        return cls(files or [_File(name="<empty>")])

    def at(self, indexes: Sequence[int]) -> Any:
        """The message at these places of the file, outermost first; None if there is none."""
        names, inside = [self._last.package], self._last.message_type
        for index in indexes:
            if not 0 <= index < len(inside):
                return None
            names.append(inside[index].name)
            inside = inside[index].nested_type
        return self.named(".".join(filter(None, names)))

    def named(self, name: str) -> Any:
        for full_name in (name, f"{self._last.package}.{name}"):
            try:
                return self._pool.FindMessageTypeByName(full_name)
            except KeyError:
                continue
        return None

    def _add(self, file: _File) -> None:
        for name in file.dependency:
            if name.startswith(_GOOGLE) and name not in self._added:
                module = importlib.import_module(f"google.protobuf.{Path(name).stem}_pb2")
                self._add(_File.FromString(module.DESCRIPTOR.serialized_pb))
        if file.name not in self._added:
            self._added.add(file.name)
            self._pool.Add(file)


def _registered(name: str, text: str) -> _File:
    file = _File.FromString(base64.b64decode(text))
    file.name = name
    if any(each.startswith(_UNLISTED_FILES) for each in file.dependency):
        kept = [each for each in file.dependency if not each.startswith(_UNLISTED_FILES)]
        file.dependency[:] = [*kept, *_AMOUNTS]
        file.public_dependency[:] = range(len(file.dependency))
        messages = list(file.message_type)
        while messages:
            message = messages.pop()
            messages.extend(message.nested_type)
            for field in message.field:
                # A registry writes the name as its author did, with or without a leading dot.
                if (kind := field.type_name.removeprefix(".")) in _AMOUNTS:
                    field.type_name = f".{kind}"
                elif kind.startswith(_UNLISTED_TYPES):
                    field.type = (
                        field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.TYPE_BYTES
                    )
                    field.ClearField("type_name")
    return file


def _amount_file(kind: str) -> _File:
    package, _, name = kind.rpartition(".")
    file = _File(name=kind, package=package, syntax="proto3")
    fields = file.message_type.add(name=name).field
    for number, (field, scalar) in enumerate(_AMOUNTS[kind].items(), 1):
        fields.add(name=field, number=number, type=f"TYPE_{scalar}", label="LABEL_OPTIONAL")
    return file


def _compile(path: Path) -> bytes:
    """Imports are looked for from the file's own folder."""
    path = path.resolve(strict=True)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "schema.binpb")
        options = ["-I.", "--include_imports", f"--descriptor_set_out={output}", f"./{path.name}"]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options]
        done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(f"protoc failed: {done.stderr.strip()}")
        return output.read_bytes()


class ProtobufReader:
    def __init__(self, descriptor: Any, projection: Projection) -> None:
        self._one = message_factory.GetMessageClass(descriptor)
        self._raw, self._many = _batch_types(descriptor)
        self._record, self._getters = _plan(descriptor, projection)

    def __call__(self, bodies: Values) -> list[Any]:
        pieces = to_bytes(bodies)
        try:  # as a repeated field they parse in one call, and each within its own length
            batch = self._many.FromString(self._raw(each=pieces).SerializeToString())
            return self._records(batch.each, len(pieces))
        except DecodeError:
            messages = map_or(self._one.FromString, pieces, (DecodeError,), lambda _: None)
            parsed = [message for message in messages if message is not None]
            records = iter(self._records(parsed, len(parsed)))
            return [None if message is None else next(records) for message in messages]

    def _records(self, messages: Iterable[Any], count: int) -> list[Any]:
        columns = map(map, self._getters, itertools.tee(messages, len(self._getters)))
        return list(map(self._record, *columns)) if self._getters else [{}] * count


def _batch_types(descriptor: Any) -> list[Any]:
    """Two messages with the same encoding: one of repeated bytes, one of repeated `descriptor`."""
    package = f"batches_of.{descriptor.full_name}"
    file = _File(name=package, package=package, dependency=[descriptor.file.name])
    each = {"name": "each", "number": 1, "label": "LABEL_REPEATED"}
    file.message_type.add(name="Raw").field.add(**each, type="TYPE_BYTES")
    file.message_type.add(name="Many").field.add(**each, type_name=f".{descriptor.full_name}")
    types = descriptor.file.pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return [message_factory.GetMessageClass(types[name]) for name in ("Raw", "Many")]


def _plan(descriptor: Any, projection: Projection) -> tuple[Any, list[Callable[[Any], Any]]]:
    """A record type for the wanted fields of a message, and a getter for each."""
    fields = {name: field for field in descriptor.fields for name in (field.json_name, field.name)}
    wanted = projection or dict.fromkeys(field.name for field in descriptor.fields)
    names = {f"field{place}": name for place, name in enumerate(wanted) if name in fields}
    record = msgspec.defstruct("Fields", list(names), rename=names, gc=False)
    return record, [_getter(fields[name], wanted[name]) for name in names.values()]


def _getter(field: Any, projection: Projection) -> Callable[[Any], Any]:
    name, get = field.name, attrgetter(field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _converter(field.message_type.fields_by_name["value"], None)
        if each is None:
            return lambda message: dict(get(message))
        return lambda message: {key: each(value) for key, value in get(message).items()}
    convert = _converter(field, None if field.is_repeated else projection)
    if field.is_repeated:
        if convert is None:
            return lambda message: get(message)[:]
        return lambda message: list(map(convert, get(message)))
    value: Callable[[Any], Any] = get if convert is None else lambda message: convert(get(message))
    # A field that cannot tell unset from zero is zero: a label of 0 is not on the wire at all.
    if field.has_presence:
        return lambda message: value(message) if message.HasField(name) else None
    return value


def _converter(field: Any, projection: Projection) -> Callable[[Any], Any] | None:
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if not field.message_type:
        return None
    kind = field.message_type
    if known := _WELL_KNOWN.get(kind.full_name) or _WELL_KNOWN.get(kind.file.name):
        return functools.partial(_or_none, known)
    plan = functools.cache(lambda: _plan(field.message_type, projection))  # a type may hold itself

    def convert(message: Any) -> Any:
        record, getters = plan()
        return record(*[getter(message) for getter in getters])

    return convert


def _or_none(convert: Callable[[Any], Any], message: Any) -> Any:
    try:
        return convert(message)
    except (ValueError, json_format.Error):  # a Struct that holds NaN
        return None
