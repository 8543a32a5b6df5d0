"""Kafka Connect's JSON envelope: a `payload`, and the `schema` that its decimals and dates need."""

import base64
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.core.times import DAY, SECOND
from monitor.decode.names import categories
from monitor.decode.numbers import numbers
from monitor.decode.objects import from_objects, to_objects
from monitor.decode.values import INT, LIST, MAP, STRING, Values, concat

_MOST_DIGITS = 400


def unwrap(messages: Values) -> Values:
    """Each envelope's payload. A message with no envelope (`schemas.enable=false`) stays as is."""
    schemas = messages.member("schema")
    rows = np.flatnonzero(schemas.are(MAP))
    return messages.put(rows, _convert(messages.member("payload")[rows], schemas[rows]))


def decimal_text(unscaled: bytes, scale: int) -> bytes | None:
    """The exact digits of a big-endian two's complement number, with its point moved left."""
    if len(unscaled) > _MOST_DIGITS or abs(scale) > _MOST_DIGITS:
        return None
    return f"{Decimal(f'{int.from_bytes(unscaled, signed=True)}e{-scale}'):f}".encode()


def _convert(values: Values, schemas: Values) -> Values:
    """Reads the values of logical types, at any depth. `schemas` has each value's own."""
    names = categories(schemas.member("name"))
    for code, name in enumerate(names.names):
        if convert := _LOGICAL_TYPES.get(name):
            rows = np.flatnonzero(names.codes == code)
            values = values.put(rows, convert(values[rows], schemas[rows]))
    if values.seen & MAP:
        rows = np.flatnonzero(values.are(MAP))
        values = values.put(rows, _structs(values[rows], schemas[rows].member("fields")))
    if values.seen & LIST:
        lists = values[rows := np.flatnonzero(values.are(LIST))]
        items = _convert(lists.items(), schemas[rows].member("items")[_owners(lists.sizes)])
        values = values.put(rows, Values.nested(LIST, lists.sizes, items))
    return values


def _structs(structs: Values, fields: Values) -> Values:
    (keys, contents), schemas = structs.entries(), fields.items()
    if not len(schemas):
        return structs
    # Find each member's schema, by the struct that it is in and its name.
    names = categories(concat([keys, schemas.member("field")]))
    owners = np.concatenate([_owners(structs.sizes), _owners(fields.lengths(LIST))])
    wanted, listed = np.split(owners * len(names.names) + names.codes, [len(keys)])
    order = np.argsort(listed, kind="stable")
    places = order[np.searchsorted(listed, wanted, sorter=order).clip(max=len(order) - 1)]
    converted = _convert(contents, schemas[places].keep(listed[places] == wanted))
    return structs if converted is contents else Values.maps(structs.sizes, keys, converted)


def _owners(lengths: Array) -> Array:
    return np.repeat(np.arange(len(lengths)), lengths)


def _decimals(encoded: Values, scales: Values) -> Values:
    def read(text: Any, scale: float) -> bytes | None:
        try:
            return decimal_text(base64.b64decode(text, validate=True), int(scale))
        except (ValueError, OverflowError):
            return None

    rows = np.flatnonzero(encoded.are(STRING))  # `decimal.format=NUMERIC` writes plain numbers
    digits = map(read, to_objects(encoded[rows]), numbers(scales[rows])[0].tolist())
    return encoded.put(rows, from_objects(list(digits)))


def _fixed_scale(values: Values, schemas: Values) -> Values:
    return _decimals(values, schemas.member("parameters").member("scale"))


def _own_scale(values: Values, _: Values) -> Values:
    return _decimals(values.member("value"), values.member("scale"))


def _dates(days: Values, _: Values) -> Values:
    return Values.scalars(INT, days.data * (DAY // SECOND)).keep(days.are(INT))


# Timestamps need nothing: their size tells their unit.
_LOGICAL_TYPES: dict[str, Callable[[Values, Values], Values]] = {
    "org.apache.kafka.connect.data.Decimal": _fixed_scale,
    "org.apache.kafka.connect.data.Date": _dates,
    "io.debezium.data.VariableScaleDecimal": _own_scale,
    "io.confluent.connect.jdbc.data.VariableScaleDecimal": _own_scale,
    "io.debezium.time.Date": _dates,
}
