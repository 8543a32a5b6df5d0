"""Which schema each message was written with, and a reader for it.

A registry's serializer puts a tag before the payload, or in a header: a 0 and a 4-byte id, or a 1
and a 16-byte GUID. For Protobuf, varints follow that say which message of the schema it is.
"""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from monitor.config import StreamConfig
from monitor.config.registry import RegistryConfig
from monitor.config.streams import SCHEMA_TYPES
from monitor.core.columns import Array, Rows
from monitor.core.errors import ConfigError
from monitor.core.messages import Messages
from monitor.decode.headers import header
from monitor.decode.names import group_rows
from monitor.decode.objects import to_bytes
from monitor.decode.paths import Projection
from monitor.decode.rejects import Rejection
from monitor.decode.values import CELL, NULL, Values

if TYPE_CHECKING:
    from monitor.decode.lookups import Lookups
    from monitor.decode.protobuf import ProtobufFile
    from monitor.decode.registry import Registry

# None is JSON. A reader gives None for a body that it cannot read.
BodyReader: TypeAlias = Callable[[Values], list[Any]] | Rejection | None
Part: TypeAlias = tuple[Rows, BodyReader, Values]

_TAG_HEADER = "__value_schema_id"
_ID_SIZE, _GUID_SIZE = 5, 17
_LONGEST_INDEXES = 32
RECHECK_SECONDS = 10  # a replica of the registry may hear of a new schema late
_MOST_SCHEMAS = 4096
_LONGEST_CAUSE = 300

_BAD_TAG = Rejection("unreadable", "the message has no valid schema id")
_NO_SCHEMA = Rejection("unknown_schema", "the registry has no schema with the message's id")
_NO_MESSAGE = Rejection("unknown_schema", "the Protobuf schema has no message at the given index")


class Schemas:
    def __init__(
        self,
        registry: RegistryConfig | None,
        stream: StreamConfig,
        projection: Projection,
        lookups: "Lookups | None" = None,
    ) -> None:
        self._stream, self._projection = stream, projection
        self._local = self._read_file() if stream.schema_file else None
        self._registry: Registry | Lookups | None = None
        if registry and not stream.schema_file:
            from monitor.decode import registry as client

            self._registry = lookups or client.Registry(registry, stream.topic)
        self.has_registry = registry is not None
        self._known: dict[bytes, tuple[BodyReader | ProtobufFile, float]] = {}  # and until when
        self._messages: dict[tuple[bytes, bytes], BodyReader] = {}

    def split(self, messages: Messages, payloads: Values) -> list[Part]:
        """The rows that share a reader, with their bodies. Raises `SchemaUnavailable`."""
        if self._registry and len(messages):
            return list(self._split_by_tag(header(messages, _TAG_HEADER), payloads))
        if not self._stream.schema_prefix:
            return [(slice(None), self._local, payloads)]
        bodies = _after(payloads, _ID_SIZE)
        if self._local_type == "PROTOBUF":
            bodies = _after(bodies, _index_sizes(bodies))
        tagged = (first_bytes(payloads) == 0) & (payloads.sizes > _ID_SIZE)
        good, bad = np.flatnonzero(tagged), np.flatnonzero(~tagged)
        return [(good, self._local, bodies[good]), (bad, _BAD_TAG, bodies[bad])]

    def _split_by_tag(self, headers: Values, payloads: Values) -> Iterator[Part]:
        inline, carriers, tags = _tags(headers, payloads)
        for tag, rows in _by_bytes(tags):
            schema = self._schema(tag) if tag else None
            bodies = _after(payloads[rows], inline[rows] * len(tag))
            if schema is None or isinstance(schema, Rejection) or callable(schema):
                yield rows, schema, bodies
                continue
            rest = _after(carriers[rows], len(tag))
            index_sizes = _index_sizes(rest)
            bodies = _after(bodies, inline[rows] * index_sizes)
            for indexes, some in _by_bytes(_before(rest, index_sizes)):
                yield rows[some], self._message(schema, tag, indexes), bodies[some]

    def _schema(self, tag: bytes) -> "BodyReader | ProtobufFile":
        if tag not in self._known or self._known[tag][1] < time.monotonic():
            schema = self._fetch(tag)
            if len(self._known) >= _MOST_SCHEMAS:
                self._known.clear()
                self._messages.clear()
            lasts = RECHECK_SECONDS if schema is _NO_SCHEMA else float("inf")
            self._known[tag] = schema, time.monotonic() + lasts
        return self._known[tag][0]

    def _fetch(self, tag: bytes) -> "BodyReader | ProtobufFile":
        from monitor.decode.registry import NoSuchSchema

        assert self._registry
        if not (path := _path(tag)):
            return _BAD_TAG
        try:
            kind, text, references = self._registry.fetch(path)
        except NoSuchSchema:
            return _NO_SCHEMA
        try:
            return _compiled(kind, text, references)
        except ValueError as error:
            cause = repr(str(error)[:_LONGEST_CAUSE])[1:-1]  # on one line
            return Rejection(
                "unknown_schema", f"the registry's schemas/{path} is unusable: {cause}"
            )

    def _message(self, file: "ProtobufFile", tag: bytes, indexes: bytes) -> BodyReader:
        from monitor.decode.protobuf import ProtobufReader

        if (tag, indexes) not in self._messages:
            if not indexes or (descriptor := file.at(_varints(indexes)[1:] or [0])) is None:
                return _NO_MESSAGE
            self._messages[tag, indexes] = ProtobufReader(descriptor, self._projection)
        return self._messages[tag, indexes]

    def _read_file(self) -> BodyReader:
        path, name = self._stream.schema_file, self._stream.schema_message
        assert path
        kind = self._local_type = SCHEMA_TYPES[path.suffix]
        try:
            with _extra(kind):
                if kind == "AVRO":
                    from monitor.decode.avro import AvroReader

                    return AvroReader(path.read_bytes())
                if kind == "PROTOBUF":
                    from monitor.decode.protobuf import ProtobufFile, ProtobufReader

                    file = ProtobufFile.from_path(path)
                    if (descriptor := file.named(name) if name else file.at([0])) is None:
                        raise ValueError(f"it has no message {name or ''}".strip())
                    return ProtobufReader(descriptor, self._projection)
        except (OSError, ValueError) as error:
            raise ConfigError(f"schema_file {path}: {getattr(error, 'strerror', error)}") from None
        return None


def _compiled(
    kind: str, text: str, references: list[tuple[str, str]]
) -> "BodyReader | ProtobufFile":
    with _extra(kind):
        if kind == "AVRO":
            from monitor.decode.avro import AvroReader

            return AvroReader(text, references)
        if kind == "PROTOBUF":
            from monitor.decode.protobuf import ProtobufFile

            return ProtobufFile.from_registry(text, references)
    if kind != "JSON":
        raise ValueError(f"its type is {kind}")
    return None


def registry_paths(messages: Messages) -> set[str]:
    """What decoding these messages may ask of the registry."""
    if not len(messages):
        return set()
    payloads = Values.strings(CELL, messages.buffer, *messages.values.T)
    *_, tags = _tags(header(messages, _TAG_HEADER), payloads)
    return {path for tag, _ in _by_bytes(tags) if tag and (path := _path(tag))}


def _tags(headers: Values, payloads: Values) -> tuple[Array, Values, Values]:
    """Whether each tag is in the payload, the text that it starts, and the tag, empty if none."""
    inline = headers.are(NULL)
    carriers = headers.put(rows := np.flatnonzero(inline), payloads[rows])
    first = first_bytes(carriers)
    tagged = np.where(inline, first == 0, payloads.are(CELL))
    sizes = np.where(tagged, np.where(first == 1, _GUID_SIZE, _ID_SIZE), 0)
    return inline, carriers, _before(carriers, sizes)


def _path(tag: bytes) -> str | None:
    if (tag[0], len(tag)) == (1, _GUID_SIZE):
        return f"guids/{uuid.UUID(bytes=tag[1:])}"
    if (tag[0], len(tag)) == (0, _ID_SIZE) and tag[1] < 0x80:  # ids are signed
        return f"ids/{int.from_bytes(tag)}"
    return None


@contextlib.contextmanager
def _extra(kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        install = f"in a clone, pip install '.[{kind.lower()}]'"
        raise ConfigError(f"reading {kind.title()} needs an extra: {install}") from None


def first_bytes(texts: Values, at: int = 0) -> Array:
    """Each text's byte at that place, or -1 if it is too short."""
    found, long = np.full(len(texts), -1), texts.lengths(CELL) > at
    found[long] = texts.heap.text[texts.data[long] + at]
    return found


def _before(texts: Values, sizes: Array) -> Values:
    return Values.strings(CELL, texts.heap.text, texts.data, np.minimum(texts.lengths(CELL), sizes))


def _after(texts: Values, sizes: Array | int) -> Values:
    return Values.strings(CELL, texts.heap.text, texts.data + sizes, texts.lengths(CELL) - sizes)


def _by_bytes(texts: Values) -> Iterator[tuple[bytes, Array]]:
    groups = group_rows(texts)
    return zip(to_bytes(texts[np.array([rows[0] for rows in groups])]), groups, strict=True)


def _index_sizes(texts: Values) -> Array:
    """The bytes that a count and then that many varints take; 0 if they are cut short."""
    sizes, left = np.ones(len(texts), np.int64), first_bytes(texts) >> 1
    for at in range(1, _LONGEST_INDEXES):
        if not (going := left > 0).any():
            break
        byte = first_bytes(texts, at)
        sizes += going
        left -= going & (byte >= 0) & (byte < 0x80)
    return np.where(left == 0, sizes, 0)


def _varints(encoded: bytes) -> list[int]:
    numbers, zigzag, shift = [], 0, 0
    for byte in encoded:
        zigzag, shift = zigzag | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(zigzag >> 1 ^ -(zigzag & 1))
            zigzag = shift = 0
    return numbers
