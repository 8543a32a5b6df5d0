"""Segments: a field to slice by, or a crossing of several."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from monitor.config.base import Name, as_list, as_text


def crossed_name(parts: Iterable[str]) -> str:
    r"""The label value of a crossing, or of one of its slices.

    >>> print(crossed_name(["DE", "a,b"]))
    DE,a\,b
    """
    return ",".join(part.replace("\\", "\\\\").replace(",", "\\,") for part in parts)


class Crossing(str):
    """The name of a segment whose slices are the combinations of several fields' values."""

    fields: tuple[str, ...]

    @classmethod
    def of(cls, fields: Sequence[str]) -> Self:
        crossing = cls(crossed_name(fields))
        crossing.fields = tuple(fields)
        return crossing


def fields_of(segment: str) -> tuple[str, ...]:
    return segment.fields if isinstance(segment, Crossing) else (segment,)


def _segment(given: object) -> str:
    if isinstance(given, Crossing):
        return given
    fields = [as_text(field) for field in as_list(given)]
    if not fields or len(set(fields)) < len(fields):
        raise ValueError("a crossing lists different fields, as in [country, channel]")
    return Crossing.of(fields) if len(fields) > 1 else fields[0]


def _as_written(segment: str) -> str | list[str]:
    return list(segment.fields) if isinstance(segment, Crossing) else segment


Segments = Annotated[
    list[Annotated[str, PlainValidator(_segment), PlainSerializer(_as_written)]],
    BeforeValidator(as_list, json_schema_input_type=Name | list[Name | list[Name]]),
]
