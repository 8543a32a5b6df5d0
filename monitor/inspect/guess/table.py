"""The fields to choose among, and how a choice is made."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitor.config.base import unknown
from monitor.core.columns import Array
from monitor.core.errors import ConfigError
from monitor.inspect import names
from monitor.inspect.choices import NONE, Choices, Undecided, field_flag
from monitor.inspect.evidence import determines, is_banding
from monitor.inspect.fields import SeenField

MOST_BANDS = 10
MANY_PAIRS = 100  # with fewer, a test that finds nothing says little


class Rating(NamedTuple):
    name: str
    path: str
    own: bool  # it is in the prediction's own event
    settings: dict[str, Any]  # more of the outcome's keys


@dataclass
class Guess:
    task: str
    outputs: dict[str, Any] = field(default_factory=dict)  # the predictions' paths, by role
    labels: dict[str, Any] = field(default_factory=dict)  # the same for the side that has labels
    settings: dict[str, Any] = field(default_factory=dict)  # more of the model's keys
    positives_only: bool = False  # feedback has no label, and each event stands for a positive
    unoriented: bool = False  # only the labels can tell which class the score is for
    ratings: list[Rating] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Table:
    """Sampled predictions, each beside its feedback, and the fields that have no role yet."""

    def __init__(
        self, outputs: Iterable[SeenField], answers: Iterable[SeenField] | None, choices: Choices
    ) -> None:
        """`answers` are the feedback's fields, or None if there is no feedback stream."""
        self.outputs = list(outputs)
        self.own = answers is None
        self.answers = self.outputs if answers is None else list(answers)
        self.choices = choices
        self.times: list[Array] = []  # the predictions' fields that hold times
        # Rows of one group share a threshold.
        self.groups = np.zeros(max((len(f.cells) for f in self.outputs), default=0), np.int64)

    def take(self, *used: SeenField | None) -> None:
        """Remove fields that have a role, with the members of those that are maps."""
        inside = tuple(f"{f.path}{joint}" for f in used if f and not f.texts for joint in ".[")
        for side in (self.outputs, self.answers):
            side[:] = [f for f in side if f not in used and not f.path.startswith(inside)]

    def group_by(self, found: SeenField) -> None:
        codes = np.unique(found.spelled, return_inverse=True)[1]
        self.groups = self.groups * (codes.max() + 1) + codes

    def told(self, role: str) -> bool:
        return role in self.choices.fields

    def given(self, role: str, among: Sequence[SeenField]) -> SeenField | None:
        """The field that the user named for a role. None if they named none."""
        path = self.choices.fields.get(role, NONE)
        firsts = (found.first for found in among if path != NONE and not found.texts)
        by_path = {found.path: found for found in (*firsts, *among) if found.values}
        if path != NONE and path not in by_path:
            raise ConfigError(f"--field {role}: {unknown('field', path, by_path)}")
        return by_path.get(path) if path != NONE else None

    def free(self, side: Iterable[SeenField]) -> list[SeenField]:
        """The fields of single values that could be an output or a label."""
        claimed = set(self.choices.fields.values())
        return [
            found
            for found in side
            if found.texts and found.path[0] != "$" and not (found.is_time or found.is_input)
            if not found.says(names.BOOKKEEPING) or found.says(names.PREDICTED | names.TRUTH)
            if not found.is_id or found.says(names.LABEL | names.TRUTH)
            if found.path not in claimed or not self.own
        ]

    def scores(self) -> list[SeenField]:
        """Numbers that are named like a model's output, and are not classes."""
        told = self.given("score", self.outputs)
        return ([told] if told else []) + [
            found
            for found in self.free(self.outputs)
            if found.is_amount and found.is_output and not found.says(names.BOUND | names.SHADOW)
        ]

    def banded_by(self, classes: SeenField) -> SeenField | None:
        """The score that these classes are ranges of, if there is one."""
        if len(classes.texts) > MOST_BANDS:
            return None
        scores = (score for score in self.scores() if score is not classes)
        return next((s for s in scores if is_banding(s.array, classes.spelled, self.groups)), None)


def narrow(
    candidates: Iterable[SeenField], *tests: Callable[[SeenField], object]
) -> list[SeenField]:
    """Those that pass each test in turn. A test that none passes is skipped."""
    left = list(candidates)
    for test in tests:
        left = [found for found in left if test(found)] or left
    return left


def twins(first: SeenField, second: SeenField) -> bool:
    """Whether two fields say the same, in whatever words."""
    if first.is_amount or second.is_amount:
        return np.allclose(first.array, second.array, rtol=1e-3, atol=1e-3, equal_nan=True)
    if len(first.texts) > max(MOST_BANDS, len(first.values) / 2):  # each would determine anything
        return bool(np.all(first.spelled == second.spelled))
    return determines(first.spelled, second.spelled) and determines(second.spelled, first.spelled)


def only(role: str, candidates: Sequence[SeenField], or_none: str = "") -> SeenField | None:
    """The one candidate, or the first of several twins. None if there are no candidates."""
    if not all(twins(candidates[0], other) for other in candidates[1:]):
        raise which(role, candidates, or_none)
    return candidates[0] if candidates else None


def which(
    role: str,
    candidates: Iterable[SeenField],
    or_none: str = "",
    why: str = "",
    or_output: Iterable[SeenField] = (),
) -> Undecided:
    """The question of which field has a role. `or_none` is the reading in which none has."""
    readings = {
        f"`{f.path}`, which holds {f.examples}": field_flag(role, f.path) for f in candidates
    }
    readings |= {
        f"the model's output is `{f.path}`": field_flag("prediction", f.path) for f in or_output
    }
    if or_none:
        readings[or_none] = field_flag(role, NONE)
    readings = readings or {"no field of the sample fits": field_flag(role, "PATH")}
    return Undecided(f"which field is the {role}{why and f': {why}'}", readings)


def which_output(table: Table, label: SeenField | None) -> Undecided:
    """The question for predictions in which nothing stands out as the output."""
    readings = {}
    fields = [f for f in table.free(table.outputs) if len(f.texts) > 1 and not f.is_prose]
    fields = [f for f in fields if not f.says(names.BOUND | names.VERDICT)]
    fields.sort(key=lambda f: not (f.is_probability or (label and label.shares_classes(f))))
    for found in fields:
        holds = f"`{found.path}`, which holds {found.examples}"
        if found.is_amount and (found.is_probability or not table.own or label):
            readings[f"the score is {holds}"] = field_flag("score", found.path)
        elif found.is_amount or 2 * len(found.texts) < len(found.values):
            readings[holds] = field_flag("prediction", found.path)
    readings["it has no output to score, only ratings"] = "--task rated"
    return Undecided("which field is the model's output", readings)
