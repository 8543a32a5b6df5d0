"""Numbers and instants, from values that hold them as numbers or as text."""

import numpy as np
import polars as pl

from monitor.core.columns import Array
from monitor.core.times import DAY, MILLISECOND, NEVER, SECOND
from monitor.decode.values import FLOAT, INT, NUMERIC, STRING, Values

LARGEST = 1e30
LATEST = 84_006 * DAY  # the year 2200

# Dates since 1973 tell their unit by their size: below each bound, seconds, ms and µs.
_UNIT_BOUNDS = np.array([10**11, 10**14, 10**17])
_UNIT_SCALES = np.array([SECOND, MILLISECOND, 1, 1])
# The quickest to refuse come first. Text with no zone is UTC.
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%SZ", "%+", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")
_RARE_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d")


def ascii_series(values: Values) -> pl.Series:
    """The text of values that are all text, for reading numbers: other characters become DEL."""
    first, end = int(values.data.min()), int((values.data + values.sizes).max())
    text = pl.lit(np.minimum(values.heap.text[first:end], 0x7F).tobytes())
    spans = pl.DataFrame({"start": values.data - first, "size": values.sizes})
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
    return floats, readable


def instants(values: Values) -> Array:
    """Microseconds since the epoch, or NEVER for what is not a time from 1970 to 2199."""
    if values.seen == INT:
        times = _from_whole(values.data)
    else:
        times = np.where(values.are(INT), _from_whole(values.data), NEVER)
    if values.seen & FLOAT:
        rows = np.flatnonzero(values.are(FLOAT))
        times[rows] = _from_floats(values.data[rows].view(np.float64))
    if values.seen & STRING:
        rows = np.flatnonzero(values.are(STRING))
        times[rows] = _from_text(ascii_series(values[rows]))
    return np.where((times >= 0) & (times < LATEST), times, NEVER)


def _from_whole(stamps: Array) -> Array:
    stamps = np.maximum(stamps, -1)
    bounds = np.array([stamps.min(initial=2**62), stamps.max(initial=0)])
    low, high = np.searchsorted(_UNIT_BOUNDS, bounds, "right")
    units = low if low == high else np.searchsorted(_UNIT_BOUNDS, stamps, "right")
    scaled: Array = stamps * _UNIT_SCALES[units]
    return np.where(units == 3, stamps // 1_000, scaled) if high == 3 else scaled


def _from_floats(stamps: Array) -> Array:
    stamps = np.where((stamps >= 0) & (stamps < 2.0**63), stamps, -1)
    whole = stamps.astype(np.int64)
    scales = _UNIT_SCALES[np.searchsorted(_UNIT_BOUNDS, whole, "right")]
    times: Array = _from_whole(whole) + np.rint((stamps - whole) * scales).astype(np.int64)
    return times


def _from_text(texts: pl.Series) -> Array:
    times = np.full(len(texts), NEVER)
    rows = np.arange(len(texts))
    for form in (pl.Int64, *_ISO_FORMATS, pl.Float64, *_RARE_FORMATS):
        if isinstance(form, str):
            parsed = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        else:
            parsed = texts.cast(form, strict=False)
        if parsed.null_count() == len(parsed):
            continue
        found = parsed.drop_nulls().to_physical().to_numpy()
        if not isinstance(form, str):
            found = _from_whole(found) if form is pl.Int64 else _from_floats(found)
        left = parsed.is_null()
        times[rows[~left.to_numpy()]] = found
        if not left.any():
            break
        texts, rows = texts.filter(left), rows[left.to_numpy()]
    return times
