"""Settles how the streams join, and lays each sampled prediction beside its feedback."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK
from monitor.inspect import names
from monitor.inspect.choices import Choices, Undecided, field_flag
from monitor.inspect.fields import SeenField
from monitor.inspect.ids import IdPaths, find_composite, find_ids
from monitor.inspect.streams import SampledStream, Source, spread

FEEDBACK_ID = "feedback.id"


def choose_ids(predictions: SampledStream, answers: SampledStream, choices: Choices) -> IdPaths:
    if ours := choices.fields.get("id"):
        return IdPaths(source_of(ours), source_of(choices.fields.get(FEEDBACK_ID, ours)), 1)
    found = find_ids(predictions, answers)
    if not found or not found[0].share or _both_repeat(predictions, answers, found[0]):
        composite = find_composite(predictions, answers)
        if composite and composite.share > 0.25:
            return composite
    if not found:
        raise MonitorError(
            "found no field that could be an id in both streams; name it with "
            f"{field_flag('id', 'PATH')} and {field_flag(FEEDBACK_ID, 'PATH')}"
        )
    if len(found) > 1:
        readings = {
            f"{ids.share:.0%} of `{ids.answers}` is in `{ids.predictions}`": " ".join(
                map(field_flag, ("id", FEEDBACK_ID), map(str, ids[:2]))
            )
            for ids in found
        }
        raise Undecided("which fields join feedback to its prediction", readings)
    return found[0]


def choose_own_id(stream: SampledStream) -> str:
    """An id for events whose ratings are in the events themselves."""
    unique = [f for f in stream.fields.values() if len(f.texts) >= 0.99 * len(f.cells)]
    if usable := [f for f in unique if f.is_time or not (f.is_prose or f.fractional)]:
        return min(usable, key=lambda found: (not found.is_id, found.is_time)).path
    raise Undecided(
        "which field tells the events apart", {"it has one": field_flag("id", "PATH+PATH")}
    )


def source_of(text: str) -> Source:
    """`a+b` is an id of two parts."""
    return tuple(text.split("+")) if "+" in text else text


def paths_of(source: Source) -> list[str]:
    return [source] if isinstance(source, str) else list(source)


def _both_repeat(predictions: SampledStream, answers: SampledStream, ids: IdPaths) -> bool:
    columns = (predictions.columns_at([ids.predictions])[0], answers.columns_at([ids.answers])[0])
    return all(len(set(column)) < 0.9 * np.count_nonzero(column != "") for column in columns)


def side_by_side(
    predictions: SampledStream, answers: SampledStream, ids: IdPaths
) -> tuple[list[SeenField], list[SeenField]]:
    """The fields of both streams, with one row for each of some predictions."""
    [ours], [theirs] = predictions.columns_at([ids.predictions]), answers.columns_at([ids.answers])
    partners, rows = partners_of(ours, theirs), predictions.surveyed_rows
    if 2 * np.count_nonzero(partners[rows] >= 0) < len(rows):
        rows = np.union1d(rows, spread(np.flatnonzero(partners >= 0)))
    rows = np.union1d(rows, np.flatnonzero(np.isin(partners, answers.rare_rows))[: len(rows)])
    return list(predictions.survey(rows).values()), fields_at(answers, partners[rows])


def partners_of(ours: Iterable[str], theirs: Iterable[str]) -> Array:
    """For each of our ids, the place of its last answer, or -1."""
    latest = {text: row for row, text in enumerate(theirs) if text}
    return np.array([latest.get(text, -1) for text in ours], int)


def fields_at(answers: SampledStream, partners: Array) -> list[SeenField]:
    """The answers' fields, with a cell for each of these rows."""
    asked = np.union1d(answers.surveyed_rows, partners[partners >= 0])
    places = np.where(partners >= 0, np.searchsorted(asked, partners), -1).tolist()
    return [
        replace(found, cells=[found.cells[place] if place >= 0 else None for place in places])
        for found in answers.survey(asked).values()
    ]


def choose_time(fields: list[SeenField], id_paths: list[str], label: str) -> SeenField | None:
    """When an event happened. A time that is part of its id says what it is about."""
    times = [found for found in fields if found.is_time]
    most = max((len(found.values) for found in fields), default=0)
    return min(
        (found for found in times if len(found.values) >= 0.9 * most),
        key=lambda f: (
            len(f.values) < 0.99 * most,
            f.path in id_paths,
            label == FEEDBACK and f.says(names.PREDICTED | {"scored"}),
            f.path != "timestamp",
            f.is_input,
            not f.says(names.WHEN),
        ),
        default=None,
    )
