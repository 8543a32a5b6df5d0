"""Instants are whole microseconds since the epoch, and durations whole microseconds."""

import contextlib
import re
import time
from datetime import UTC, datetime, timedelta

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Both leave room to add or subtract one from the other within int64.
FOREVER = 2**60
NEVER = -(2**61)  # earlier than any event: the watermark before the first one

FUTURE_LIMIT = HOUR  # how far ahead of the wall clock an event's time may be

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*"
_LONGEST = 36_500 * DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def wall_clock() -> int:
    return time.time_ns() // 1_000


def format_instant(instant: int) -> str:
    """To the second, in UTC."""
    return f"{datetime.fromtimestamp(instant // SECOND, UTC):%Y-%m-%d %H:%M:%S}"


def parse_instant(text: str) -> int:
    """An ISO 8601 date or time, in UTC unless it has an offset; Unix seconds; or how long ago.

    >>> format_instant(parse_instant("2026-03-02 14:00+01:00"))
    '2026-03-02 13:00:00'
    >>> parse_instant("1700000000") // SECOND
    1700000000
    """
    text = text.strip().removesuffix(" UTC")
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return round(float(text) * SECOND)
    with contextlib.suppress(ValueError):
        return wall_clock() - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        forms = "2026-03-02, 2026-03-02T14:00 or, for that long ago, 6h"
        raise ValueError(f"{text!r} is not a time; write one like {forms}") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def parse_duration(text: object) -> int:
    """Read a duration such as `90s` or `1h30m`.

    >>> parse_duration("1m30s") == 90 * SECOND
    True
    """
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_TERM})+", text.strip()):
        raise ValueError(f"{text!r} is not a duration; write one like 30s, 10m, 1h or 7d")
    length = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_TERM, text))
    if length > _LONGEST:
        raise ValueError(f"{text!r} is longer than 100 years")
    return round(length)


def format_duration(length: int) -> str:
    """Write a duration in the largest unit that divides it."""
    for unit in ("d", "h", "m", "s"):
        if length % _UNITS[unit] == 0:
            return f"{length // _UNITS[unit]}{unit}"
    return f"{length / MILLISECOND:g}ms"
