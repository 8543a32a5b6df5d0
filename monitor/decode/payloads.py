"""Kafka messages as a batch: each payload is read as JSON, or with the schema that it names."""

from collections.abc import Sequence

import numpy as np

from monitor.config import Limits
from monitor.core.columns import Array, Rows
from monitor.core.messages import Messages
from monitor.core.notation import TimeNotation
from monitor.decode.batches import Batch
from monitor.decode.headers import header
from monitor.decode.json_text import MOST_NESTED, WHOLE_JSON, JsonParser, Route, extents_of
from monitor.decode.objects import from_object_chunks
from monitor.decode.paths import HEADER, KEY, PAYLOAD, Path, Step
from monitor.decode.rejects import TOMBSTONE, Rejection
from monitor.decode.schemas import BodyReader, Schemas, first_bytes
from monitor.decode.values import CELL, LIST, MAP, NESTED, NULL, STRING, Values, concat

_MOST_REENCODINGS = 2
_NOT_JSON = Rejection("unreadable", "the message is not a JSON object or list in UTF-8")
_NOT_BINARY = Rejection("unreadable", "the message does not match its schema")
_TOO_NESTED = Rejection("too_large", f"the message has more than {MOST_NESTED:,} lists and maps")
_NO_REGISTRY = Rejection(
    "unreadable", "the message starts like one from a schema registry; set `schema_registry`"
)


class MessageBatch(Batch):
    """`limits` are the lowest and the highest limits of the models that read it."""

    def __init__(
        self, messages: Messages, json: JsonParser, schemas: Schemas,
        limits: tuple[Limits, Limits], dates: TimeNotation,
    ) -> None:  # fmt: skip
        self._tightest, self._loosest = _, loosest = limits
        super().__init__(len(messages), loosest.depth, dates)
        self.times = messages.times
        self._messages = messages
        self._extents = np.zeros((3, self.count), np.int64)  # as from `extents_of`
        self._faults: list[tuple[Rejection, Array]] = []
        self._beyond: dict[tuple[int, int, int], list[tuple[Rejection, Array]]] = {}
        payloads = _cells(messages, messages.values)
        self._sizes = payloads.sizes
        if payloads.seen & NULL:
            self._faults.append((TOMBSTONE, payloads.are(NULL)))
        if self._sizes.max(initial=0) > loosest.message_bytes:
            payloads = payloads.keep(self._sizes <= loosest.message_bytes)

        parts = schemas.split(messages, payloads)
        if len(parts) == 1:
            self._documents = self._read(*parts[0], schemas.has_registry, json)
        else:
            columns = [self._read(*part, schemas.has_registry, WHOLE_JSON) for part in parts]
            rows = [np.arange(self.count)[rows] for rows, _, _ in parts]
            self._documents = concat(columns)[np.argsort(np.concatenate(rows), kind="stable")]

    def _read(
        self, rows: Rows, reader: BodyReader, bodies: Values, has_registry: bool, json: JsonParser
    ) -> Values:
        """Returns the documents, and caches the members that the JSON parser picked out."""
        if isinstance(reader, Rejection):
            documents, fault = Values.nulls(len(bodies)), reader
        elif reader is None:
            documents = (members := self._parse(rows, bodies, json)).pop(())
            for _ in range(_MOST_REENCODINGS):
                if documents.seen & STRING:  # JSON that was encoded as JSON again
                    quoted = np.flatnonzero(documents.are(STRING))
                    bodies = bodies.put(quoted, documents[quoted])
                    documents = (members := self._parse(rows, bodies, json)).pop(())
            for route, values in members.items():
                self._values[Path(PAYLOAD, tuple(Step("member", key) for key in route))] = values
            fault = _NOT_JSON
            if documents.seen & NULL and not has_registry:
                self._blame(_NO_REGISTRY, rows, first_bytes(bodies) == 0)
        else:
            documents, fault = from_object_chunks(map(reader, bodies.chunks())), _NOT_BINARY
            self._extents[:2, rows] = _depth_and_length(documents)
        if documents.seen & ~NESTED:
            self._blame(fault, rows, ~documents.are(NESTED))
            return documents.keep(documents.are(NESTED))
        return documents

    def _parse(self, rows: Rows, bodies: Values, json: JsonParser) -> dict[Route, Values]:
        tight, loose = self._tightest, self._loosest
        extents = extents_of(bodies, tight.depth, tight.list_items)
        if extents.any():
            self._extents[:, rows] = np.maximum(self._extents[:, rows], extents)
            most = np.array([loose.depth, loose.list_items, MOST_NESTED])
            bodies = bodies.keep(np.logical_and.reduce(extents <= most[:, None]))
        return json.members(bodies)

    def start(self, path: Path) -> Values | None:
        if path.steps:
            return None
        if path.origin == KEY:
            return _cells(self._messages, self._messages.keys)
        if path.origin.startswith(HEADER):
            return header(self._messages, path.origin.removeprefix(f"{HEADER}."))
        return self._documents

    def faults(self, limits: Limits) -> Sequence[tuple[Rejection, Array]]:
        key = (limits.message_bytes, limits.depth, limits.list_items)
        if key not in self._beyond:
            checks = (
                (self._sizes, "message_bytes", "is larger than {:,} bytes"),
                (self._extents[0], "depth", "is nested deeper than {:,}"),
                (self._extents[1], "list_items", "has a list of more than {:,} items"),
            )
            detail = "the message {}; raise `limits.{}`"
            self._beyond[key] = [
                (Rejection("too_large", detail.format(rule.format(most), name)), over)
                for (found, name, rule), most in zip(checks, key, strict=True)
                if (over := found > most).any()
            ]
            if (over := self._extents[2] > MOST_NESTED).any():
                self._beyond[key].append((_TOO_NESTED, over))
        return self._beyond[key] + self._faults

    def _blame(self, fault: Rejection, rows: Rows, faulty: Array) -> None:
        mask = np.zeros(self.count, np.bool_)
        mask[rows] = faulty
        self._faults.append((fault, mask))


def _cells(messages: Messages, spans: Array) -> Values:
    return Values.strings(CELL, messages.buffer, spans[:, 0], spans[:, 1])


def _depth_and_length(documents: Values) -> Array:
    """The deepest nesting and the longest list of each document, a level at a time."""
    extents = np.zeros((2, len(documents)), np.int64)
    if not (documents.seen & LIST or (documents.heap.kinds[len(documents) :] & NESTED).any()):
        return extents  # flat maps are within any limit
    level, owners = documents, np.arange(len(documents))
    while level.seen & NESTED:
        nested = np.flatnonzero(level.are(NESTED))
        level, owners = level[nested], owners[nested]
        extents[0, owners] += 1
        np.maximum.at(extents[1], owners, level.lengths(LIST))
        owners = np.concatenate([np.repeat(owners, level.lengths(kind)) for kind in (LIST, MAP)])
        level = concat([level.items(), level.entries()[1]])
    return extents
