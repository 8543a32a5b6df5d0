"""The columns of an outcome's events."""

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.decode.fields import Fields
from monitor.decode.names import spell
from monitor.decode.values import BOOL, NULL, NUMERIC, STRING, Values


def read_outcome(fields: Fields, columns: dict[str, Any]) -> None:
    values, mapping = fields.get("value"), fields.mapping
    if mapping.needs_value:
        fields.require(value=values)
    elif mapping.is_rating:  # a field of the predictions' own events, which not all of them have
        fields.screen.filter(~values.are(NULL))
    if values.seen != NULL:
        columns["value"] = np.where(values.are(NULL), 0, _amounts(fields, values))
    if (event_ids := fields.identity("event_id", required=False)[:, 0]).any():
        columns["event_id"] = np.ascontiguousarray(event_ids)


def _amounts(fields: Fields, values: Values) -> Array:
    """Numbers, with true as 1 and false as 0, and the words under `values` as it says."""
    if not values.seen & ~(NULL | NUMERIC):
        return fields.numbers("value", values)
    words = {"true": 1.0, "false": 0.0}
    words |= {spell(word).lower(): amount for word, amount in fields.mapping.words.items()}
    worded = values.keep(values.are(BOOL | STRING))
    found = fields.names("value", worded)
    named = np.array([words.get(name.lower(), np.nan) for name in found.names])[found.codes]
    rest = np.isnan(named)
    return np.where(rest, fields.numbers("value", values.keep(rest)), named)
