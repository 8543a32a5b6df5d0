"""Timestamps, from epoch numbers in any unit, from ISO 8601, or from any `TimeNotation`."""

from __future__ import annotations

from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.core.lazy import pl
from monitor.core.notation import TimeNotation
from monitor.core.times import DAY, HOUR, MILLISECOND, MINUTE, NEVER, SECOND
from monitor.decode.names import categories
from monitor.decode.numbers import ascii_series
from monitor.decode.objects import from_objects
from monitor.decode.values import FLOAT, INT, STRING, Values
from monitor.native.compiled import kernel

# Dates since 1973 tell their unit by their size: below each bound, seconds, ms and µs.
_UNIT_BOUNDS = np.array([10**11, 10**14, 10**17])
_UNIT_SCALES = np.array([SECOND, MILLISECOND, 1, 1])
# The start of each month from December 1969, whose last hours can be 1970 in UTC.
_MONTHS = np.arange("1969-12", "2200-02", dtype="M8[M]").astype("M8[us]").astype(np.int64)
_LATEST = _MONTHS[-2]
_COMPACT_DAYS = 19700101 * SECOND, 20991231 * SECOND
_ZERO, _DASH, _PLUS, _COLON, _POINT, _COMMA, _SPACE, _T, _Z = b"0-+:., tz"
_LOWER = 0x20  # the bit that makes a letter lower case


def timestamps(values: Values, notation: TimeNotation) -> Array:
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
        times[rows] = _from_text(values if len(rows) == len(values) else values[rows])
    latest = times.max(initial=0)
    if _COMPACT_DAYS[0] <= latest <= _COMPACT_DAYS[1]:
        days = _from_notation(values, notation)
        if (days > NEVER)[times > NEVER].all():  # 20240213, and not some seconds in August 1970
            times = days
    if times.min(initial=0) < 0 or latest >= _LATEST:
        rows = np.flatnonzero(((times < 0) | (times >= _LATEST)) & values.are(STRING | INT))
        times[rows] = _from_notation(values[rows], notation)
        times[(times < 0) | (times >= _LATEST)] = NEVER
    return times


def _from_notation(values: Values, notation: TimeNotation) -> Array:
    if not len(values):
        return np.empty(0, np.int64)
    found = categories(values)
    iso = from_objects(notation.to_iso(pl.Series(found.names)).to_list())
    times = np.full(len(iso), NEVER)
    _from_iso(iso.heap.text, iso.data, iso.lengths(STRING), times)
    return times.take(found.codes)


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


def _from_text(texts: Values) -> Array:
    times = np.full(len(texts), NEVER)
    _from_iso(texts.heap.text, texts.data, texts.sizes, times)
    for dtype, convert in ((pl.Int64, _from_whole), (pl.Float64, _from_floats)):
        if len(rows := np.flatnonzero(times == NEVER)):
            parsed = ascii_series(texts[rows]).cast(dtype, strict=False)
            times[rows[parsed.is_not_null().to_numpy()]] = convert(parsed.drop_nulls().to_numpy())
    return times


@kernel
def _from_iso(text: Array, starts: Array, sizes: Array, times: Array) -> None:
    """Reads YYYY-MM-DD[THH:MM[:SS[.fraction]][zone]], as UTC where there is no zone.

    Polars, trying one format after another, took longer on this than all the rest of decoding.
    """

    def byte(at: int, end: int) -> Any:
        return np.int64(text[np.uint64(at)]) if at < end else 0

    def pair(at: int, end: int) -> Any:
        """Two digits, or else a number too large for any part of a date."""
        tens, ones = byte(at, end) - _ZERO, byte(at + 1, end) - _ZERO
        return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 10_000

    for row in range(len(starts)):
        at, end = starts[row], starts[row] + sizes[row]
        year, month = pair(at, end) * 100 + pair(at + 2, end), pair(at + 5, end)
        place, day = (year - 1970) * 12 + month, pair(at + 8, end)
        valid = byte(at + 4, end) == _DASH and byte(at + 7, end) == _DASH
        if not (valid and 1 <= month <= 12 and 0 <= place < len(_MONTHS) - 1 and day):
            continue
        time = _MONTHS[place] + (day - 1) * DAY
        valid = time < _MONTHS[place + 1]
        at += 10
        if at < end:
            hour, minute = pair(at + 1, end), pair(at + 4, end)
            valid &= byte(at, end) == _SPACE or byte(at, end) | _LOWER == _T
            valid &= byte(at + 3, end) == _COLON and hour < 24 and minute < 60
            time, at = time + hour * HOUR + minute * MINUTE, at + 6
        if byte(at, end) == _COLON:
            valid &= pair(at + 1, end) <= 60  # a leap second
            time, at = time + pair(at + 1, end) * SECOND, at + 3
            if byte(at, end) == _POINT or byte(at, end) == _COMMA:
                unit, at = SECOND, at + 1
                while 0 <= byte(at, end) - _ZERO <= 9:
                    unit //= 10
                    time, at = time + (byte(at, end) - _ZERO) * unit, at + 1
        if byte(at, end) | _LOWER == _Z:
            at += 1
        elif byte(at, end) == _PLUS or byte(at, end) == _DASH:
            sign, hour, minute = 1 if byte(at, end) == _DASH else -1, pair(at + 1, end), 0
            at += 3
            if at < end:
                at += byte(at, end) == _COLON
                minute, at = pair(at, end), at + 2
            valid &= hour < 24 and minute < 60
            time += sign * (hour * HOUR + minute * MINUTE)
        if valid and at == end:
            times[row] = time
