"""Numbers, from values that hold them as numbers or as text."""

from __future__ import annotations

import re

import numpy as np

from monitor.core.columns import Array, offsets_of
from monitor.core.lazy import pl
from monitor.core.notation import unambiguous_numbers
from monitor.decode.names import categories
from monitor.decode.objects import to_lines
from monitor.decode.values import FLOAT, INT, NUMERIC, STRING, Values

_DECORATED = re.compile(r"[^\w.+-]|-$", re.ASCII)


def ascii_series(values: Values) -> pl.Series:
    """The text of values that are all text, for reading numbers: other characters become DEL."""
    text = pl.lit(np.minimum(to_lines(values), 0x7F).tobytes())
    spans = pl.DataFrame({"start": offsets_of(values.sizes + 1)[:-1], "size": values.sizes})
    return spans.select(text.bin.slice(pl.col("start"), pl.col("size")).cast(pl.String)).to_series()


def numbers(values: Values) -> tuple[Array, Array]:
    """Each value as a float, NaN if it is not a number; and a mask of those that are numbers."""
    readable = values.are(NUMERIC)
    if values.seen == FLOAT:
        return values.data.view(np.float64), readable
    floats = np.where(values.are(FLOAT), values.data.view(np.float64), np.nan)
    if values.seen & INT:
        floats = np.where(values.are(INT), values.data + values.sizes * 2.0**64, floats)
    if values.seen & STRING:
        rows = np.flatnonzero(values.are(STRING))
        parsed = ascii_series(values[rows]).cast(pl.Float64, strict=False)
        floats[rows], readable[rows] = parsed.to_numpy(), parsed.is_not_null().to_numpy()
        if parsed.has_nulls():
            rows = rows[~readable[rows]]
            floats[rows] = _from_notation(values[rows])
            readable[rows] = ~np.isnan(floats[rows])
    return floats, readable


def _from_notation(texts: Values) -> Array:
    """Numbers such as $1,234.50 or 25%, and NaN for other text."""
    found = categories(texts, trim=False)
    if not any(map(_DECORATED.search, found.names)):  # spares Polars' fixed cost
        return np.full(len(texts), np.nan)
    return unambiguous_numbers(pl.Series(found.names)).to_numpy().take(found.codes)
