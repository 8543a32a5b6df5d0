"""Avro messages as Python objects."""

import io
import json
from collections.abc import Sequence
from typing import Any

import fastavro

from monitor.decode.objects import to_bytes
from monitor.decode.values import Values

_WHOLE = "_whole_message"


class AvroReader:
    """Reads with the writer's own schema. Raises `ValueError` for one that is not valid."""

    def __init__(self, text: str | bytes, references: Sequence[tuple[str, str]] = ()) -> None:
        named: dict[str, Any] = {}
        try:
            *others, own = (
                json.loads(each, object_hook=_without_conversions)
                for each in (*(text for _, text in references), text)
            )
            # fastavro keeps the referenced types only beside a record, and a union of them is the
            # usual way to put several kinds of event on a topic. A record adds no bytes.
            whole = {"type": "record", "name": _WHOLE, "fields": [{"name": _WHOLE, "type": own}]}
            for schema in (*others, whole):
                self._schema = fastavro.parse_schema(schema, named, _ignore_default_error=True)
        except Exception as error:  # fastavro's have no common base
            raise ValueError(f"not an Avro schema: {error}") from None

    def __call__(self, bodies: Values) -> list[Any]:
        read, schema = fastavro.schemaless_reader, self._schema
        documents = []
        for body in to_bytes(bodies):
            stream = io.BytesIO(body)
            try:
                document = read(stream, schema)[_WHOLE]  # type: ignore[call-overload,index]
            except Exception:  # wrong bytes fail in many ways
                document = None
            documents.append(document if stream.tell() == len(body) else None)
        return documents


def _without_conversions(node: dict[str, Any]) -> dict[str, Any]:
    """Times stay the numbers, and UUIDs the text, that they were written as."""
    if node.get("type") in ("long", "string") or node.get("logicalType") == "time-millis":
        node.pop("logicalType", None)
    return node
