"""Finds the fields that hold the id, by the values that two streams share."""

import re
from itertools import combinations
from typing import NamedTuple

from monitor.inspect import names
from monitor.inspect.fields import SeenField
from monitor.inspect.streams import SampledStream, Source

_CANDIDATES = 8
_MOST_PARTS = 3
_POINTER = re.compile(r"(prediction|request|inference)[._ ]?id$", re.IGNORECASE)


class IdPaths(NamedTuple):
    predictions: Source
    answers: Source
    share: float  # of the answers' values that predictions have too


def find_ids(predictions: SampledStream, answers: SampledStream) -> list[IdPaths]:
    """The likeliest pair, and then any that is as likely but joins other events.

    With no values in common, the names alone decide.
    """
    # Several versions may predict one id, and one id may get many answers.
    left, right = _candidates(predictions, distinct=0.2), _candidates(answers, distinct=0.02)
    known, asked = _distinct(predictions, left), _distinct(answers, right)

    def merit(ours: SeenField, theirs: SeenField) -> tuple[float, float]:
        # Users and products are on both sides too, but they repeat among predictions.
        uniqueness = len(known[ours]) / max(1, *map(len, known.values()))
        named = _name_merit(ours) + _name_merit(theirs) + (ours.words == theirs.words)
        return len(known[ours] & asked[theirs]) * uniqueness**4 * (1 + named / 2), named

    def partners(ours: SeenField, theirs: SeenField) -> list[int | None]:
        rows = {text: row for row, text in enumerate(predictions.columns_at([ours.path])[0])}
        return [rows.get(text) if text else None for text in answers.columns_at([theirs.path])[0]]

    pairs = sorted(((o, t) for o in left for t in right), key=lambda p: merit(*p), reverse=True)
    best = merit(*pairs[0])[0] if pairs else 0
    rivals = [pair for pair in pairs[1:4] if merit(*pair)[0] > 0.9 * best]
    rivals = [pair for pair in rivals if _differ(partners(*pair), partners(*pairs[0]))]
    return [
        IdPaths(o.path, t.path, len(known[o] & asked[t]) / max(len(asked[t]), 1))
        for o, t in (*pairs[:1], *rivals)
    ]


def find_composite(predictions: SampledStream, answers: SampledStream) -> IdPaths | None:
    """The fewest fields of both streams that tell all answers apart, such as a store and a day."""
    parts = []
    for theirs in answers.fields.values():
        alike = [
            ours
            for ours in predictions.fields.values()
            if ours.path == theirs.path or (ours.is_time and theirs.is_time)
            if 2 * len(ours.texts.keys() & theirs.texts.keys())
            > min(len(ours.texts), len(theirs.texts))
        ]
        # A forecast's own date overlaps the answers' too, so only the name can choose.
        alike = [ours for ours in alike if ours.path == theirs.path] or alike
        roles = names.LABEL | names.TRUTH
        if len(alike) == 1 and not theirs.fractional and (theirs.is_time or not theirs.says(roles)):
            parts.append((alike[0], theirs))
    for size in range(1, _MOST_PARTS + 1):
        for chosen in combinations(parts[:_CANDIDATES], size):
            keys = list(zip(*(theirs.spelled for _, theirs in chosen), strict=True))
            if len(set(keys)) >= 0.98 * len(keys):
                left, right = (tuple(pair[side].path for pair in chosen) for side in (0, 1))
                known, asked = (
                    set(predictions.columns_at([left])[0]),
                    set(answers.columns_at([right])[0]),
                )
                return IdPaths(left, right, len(known & asked) / len(asked))
    return None


def _differ(first: list[int | None], second: list[int | None]) -> bool:
    return 10 * sum(a != b for a, b in zip(first, second, strict=True)) > len(first)


def _distinct(stream: SampledStream, fields: list[SeenField]) -> dict[SeenField, set[str]]:
    columns = stream.columns_at([field.path for field in fields])
    return {field: set(column) - {""} for field, column in zip(fields, columns, strict=True)}


def _name_merit(field: SeenField) -> float:
    """`prediction_id` beats `id`, which in feedback is often the feedback's own row number."""
    if field.path.startswith("$"):
        return 0.5
    return 3 if _POINTER.search(field.path) else field.is_id


def _candidates(stream: SampledStream, distinct: float) -> list[SeenField]:
    roles = names.LABEL | names.TRUTH | names.PREDICTED | names.SCORE
    fields = [
        field
        for field in stream.fields.values()
        if field.texts and field.share > 0.5 and not (field.fractional or field.is_time)
        if field.is_id or not (field.says(roles) or field.is_flag)
        if len(field.texts) >= distinct * len(field.values) or field.is_id
    ]
    fields.sort(key=lambda field: (not field.is_id, -len(field.texts)))
    return fields[:_CANDIDATES]
