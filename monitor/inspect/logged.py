"""Guesses for a logger that has a preset, from the outputs that the preset finds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.catalogue.tasks import load_tasks
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.decode.mapping import preset_of
from monitor.inspect.choices import Choices
from monitor.inspect.fields import SeenField
from monitor.inspect.guess import Guess, Table, guess_model
from monitor.inspect.pairing import FEEDBACK_ID, choose_ids, fields_at, partners_of, source_of
from monitor.inspect.presets import open_stream, reads_fields
from monitor.inspect.streams import SampledStream, Source, spread

_PLACE = {"row", "index", "idx", "position", "instance"}


def logged_side_by_side(
    predictions: SampledStream, answers: SampledStream | None, choices: Choices
) -> tuple[dict[str, list[SeenField]], dict[str, Source]]:
    """The logged outputs beside their feedback, and where the feedback's id is."""
    ids, outputs = _outputs(predictions)
    rows = spread(np.arange(len(ids)))
    seen, sources = {}, {}
    if answers and reads_fields(answers.settings.preset):
        seen[FEEDBACK] = logged_labels(answers, [ids[row] for row in rows])
    elif answers:
        source = sources[FEEDBACK] = _feedback_id(predictions, answers, set(ids), choices)
        theirs = (text.removesuffix(", 0") for text in answers.columns_at([source])[0])
        partners = partners_of(ids, theirs)
        rows = np.union1d(rows, spread(np.flatnonzero(partners >= 0)))
        seen[FEEDBACK] = fields_at(answers, partners[rows])
    taken = (SeenField.of(role, [cells[row] for row in rows]) for role, cells in outputs.items())
    return seen | {PREDICTIONS: [found for found in taken if found.values]}, sources


def logged_labels(answers: SampledStream, ids: Iterable[str]) -> list[SeenField]:
    """The label that a preset finds for each of these ids. A one-hot row gives its place."""
    cells = answers.cells("label")
    if all(_is_one_hot(cell) for cell in cells if cell is not None):
        cells = [cell and cell.index(1) for cell in cells]
    beside = [cells[row] if row >= 0 else None for row in partners_of(ids, answers.ids)]
    label = replace(SeenField.of("true_label", cells), cells=beside)
    return [label] if label.values else []


def guess_logged(table: Table) -> Guess:
    only_lists = all(found.path == "items" for found in table.outputs)
    guess = Guess("ranking") if only_lists and not table.answers else guess_model(table)
    # The preset reads the outputs, and its score is always the second of two.
    return replace(guess, outputs={}, unoriented=load_tasks()[guess.task].has_positive_class)


def _outputs(predictions: SampledStream) -> tuple[Sequence[str], dict[str, list[Any]]]:
    """Each event's id and outputs. A list is one event's if it adds up to 1, or names items."""

    def as_task(task: str) -> SampledStream:
        settings = predictions.settings.model_dump(exclude_unset=True)
        return open_stream(predictions.config, task, PREDICTIONS, settings, predictions.origin)

    if "prediction" in preset_of(predictions.settings, "multiclass", PREDICTIONS)["fields"]:
        stream = as_task("multiclass")
        outputs = {role: stream.cells(role) for role in ("prediction", "probabilities")}
        lists = SeenField.of("", outputs["probabilities"]).members
        if 2 * sum(map(_adds_up, lists)) >= len(lists):
            return stream.ids, outputs
        if any(amounts := predictions.cells("prediction")) and SeenField.of("", amounts).texts:
            return predictions.ids, {"prediction": amounts}
    stream = as_task("ranking")
    return stream.ids, {"items": stream.cells("items")}


def _adds_up(cells: list[Any]) -> bool:
    numbers = SeenField.of("", cells).numbers
    return bool(numbers) and min(numbers) >= 0 and abs(sum(numbers) - 1) <= 0.02


def _is_one_hot(cell: Any) -> bool:
    return isinstance(cell, list) and cell.count(1) == 1 and cell.count(0) == len(cell) - 1


def _feedback_id(
    predictions: SampledStream, answers: SampledStream, known: set[str], choices: Choices
) -> Source:
    """The request's id, and where it has one, the row of the batch."""
    if told := choices.fields.get(FEEDBACK_ID):
        return source_of(told)
    request = choose_ids(predictions, answers, choices).answers
    batched = isinstance(preset_of(predictions.settings, "", PREDICTIONS)["fields"].get("id"), list)
    if batched and isinstance(request, str):
        places = [f.path for f in answers.fields.values() if f.says(_PLACE) and f.numbers]

        def met(source: Source) -> int:
            return len(known & {t.removesuffix(", 0") for t in answers.columns_at([source])[0]})

        # A table's own row number meets next to nothing.
        placed: list[Source] = [(request, place) for place in places]
        return max([*placed, request], key=lambda source: met(source) * (1 + (source in placed)))
    return request
