"""Finds the fields that hold the id, by the values that two streams share."""

import re
from typing import NamedTuple

from monitor.inspect.fields import SeenField
from monitor.inspect.streams import SampledStream

_CANDIDATES = 8
_POINTER = re.compile(r"(prediction|request|inference)[._ ]?id$", re.IGNORECASE)


class IdPaths(NamedTuple):
    predictions: str
    answers: str
    share: float  # of the answers' values that predictions have too


def find_ids(predictions: SampledStream, answers: SampledStream) -> IdPaths | None:
    """The likeliest pair. With no values in common, the names alone decide."""
    # Several versions may predict one id, and one id may get many answers.
    left, right = _candidates(predictions, distinct=0.2), _candidates(answers, distinct=0.02)
    known = predictions.ids_at([field.path for field in left])
    asked = answers.ids_at([field.path for field in right])

    def share(ours: SeenField, theirs: SeenField) -> float:
        return len(known[ours.path] & asked[theirs.path]) / max(len(asked[theirs.path]), 1)

    def merit(ours: SeenField, theirs: SeenField) -> tuple[float, float]:
        # Users and products are on both sides too, but they repeat among predictions.
        uniqueness = len(known[ours.path]) / max(1, *map(len, known.values()))
        common = len(known[ours.path] & asked[theirs.path])
        names = _name_merit(ours) + _name_merit(theirs) + (ours.name == theirs.name)
        return common * uniqueness**4 * (1 + names / 2), names

    pairs = [(ours, theirs) for ours in left for theirs in right]
    if not pairs:
        return None
    ours, theirs = max(pairs, key=lambda pair: merit(*pair))
    return IdPaths(ours.path, theirs.path, share(ours, theirs))


def named_like_id(field: SeenField) -> bool:
    return field.name.rpartition("_")[2] in ("id", "uuid", "key", "puid")


def _name_merit(field: SeenField) -> float:
    """`prediction_id` beats `id`, which in feedback is often the feedback's own row number."""
    if field.path.startswith("$"):
        return 0.5
    return 3 if _POINTER.search(field.path) else named_like_id(field)


def _candidates(stream: SampledStream, distinct: float) -> list[SeenField]:
    fields = [
        field
        for field in stream.fields.values()
        if field.texts
        and field.share > 0.5
        and len(field.texts) >= distinct * len(field.values)
        and not (field.fractional or field.is_time)
    ]
    fields.sort(key=lambda field: (not named_like_id(field), -len(field.texts)))
    return fields[:_CANDIDATES]
