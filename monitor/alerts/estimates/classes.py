"""A multiclass model as several binary ones: each class against the rest."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.alerts.estimates import calibration
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Rows, StepCounts, count
from monitor.core.columns import LARGEST, Array, Categories
from monitor.core.events import Changes

MOST_CLASSES = 20
_CELLS_AT_ONCE = 1 << 16
_parsed = lru_cache(maxsize=256)(json.loads)  # every class repeats the version


def class_names(changes: Changes, flagged: Categories) -> list[str]:
    names = list(changes.columns["probabilities"].names)
    for column in (changes.columns["prediction"], flagged):
        used = np.flatnonzero(np.bincount(column.codes)).tolist()
        names += [column.names[code] for code in used]
    return list(dict.fromkeys(names))


def count_classes(
    changes: Changes, steps: Array, versions: Categories, flagged: Categories, score_type: str
) -> Iterator[Rows]:
    """Each scored row once for each class. The low flag is set for the class in `flagged`."""
    given, names = changes.columns["probabilities"], class_names(changes, flagged)
    groups = [f"{text}\n{name}" for text in map(json.dumps, versions.names) for name in names]
    high, low = (column.places(names) for column in (changes.columns["prediction"], flagged))
    classes = np.arange(len(names))[:, None]
    scored = np.flatnonzero(given.known)
    at_once = _CELLS_AT_ONCE // len(names)
    lowest = -LARGEST if score_type == "raw" else 0
    for start in range(0, len(scored), at_once):
        rows = scored[start : start + at_once]
        scores = np.full((len(names), len(rows)), lowest, float)
        scores[: len(given.names)] = given[rows].dense(lowest).T
        flags = (high[rows] == classes) * np.int8(2) | (low[rows] == classes)
        found = keys.of_pairs(0, keys.of_scores(scores, score_type), flags)
        own = versions.codes[rows].astype(np.int64) * len(names) + classes
        times, signs = (np.tile(column[rows], len(names)) for column in (steps, changes.signs))
        yield count([Rows(times, own.ravel(), found.ravel(), signs, groups)]).rows()


class ClassBins:
    """Lays out the bins of each class, one class after another, in tables of [..., bin, flag].

    The same score means more where its class won, so a class has two halves: the bins of the rows
    that predicted another, and of those that predicted it.

    A class that a row does not name has a score of zero there, also before it first appears.
    """

    def __init__(self, score_type: str) -> None:
        self.names: list[str] = []
        self._cuts = calibration.score_cuts(score_type)[::3]
        self.width = 2 * (len(self._cuts) + 1)
        zero = keys.of_scores(np.array([-LARGEST if score_type == "raw" else 0]), score_type)[0]
        self._zero = self._cuts.searchsorted(zero, "right")

    def meet(self, table: StepCounts) -> None:
        self.names += sorted({name for _, name in _groups(table).values()} - {*self.names})

    def binned(self, table: StepCounts, steps: Array, versions: Sequence[str | None]) -> Array:
        """Counts by [step, version, bin, flag] of these steps and versions."""
        counts = np.zeros((len(steps), len(versions) * len(self.names), self.width, 2))
        places = np.full(len(table.names), -1)
        for group, (version, name) in _groups(table).items():
            if version in versions:
                places[group] = versions.index(version) * len(self.names) + self.names.index(name)
        _, into, taken = np.intersect1d(steps, table.steps, True, return_indices=True)
        found = calibration.binned(table, table.offsets, places, self._cuts, halves=2)
        counts[into, : found.shape[1]] = found[taken]
        return self.completed(counts.reshape(len(steps), len(versions), -1, 2))

    def completed(self, table: Array) -> Array:
        """With bins for every class met, in which each row counts once."""
        *outer, bins, _ = table.shape
        whole = np.zeros((*outer, len(self.names) * self.width, 2))
        whole[..., :bins, :] = table
        by_class = whole.reshape(*outer, len(self.names), self.width, 2)
        rows = table[..., 1].sum(axis=-1, keepdims=True)  # each is flagged for one class
        by_class[..., self._zero, 0] += (rows - by_class.sum(axis=(-2, -1))).clip(0)
        return whole


def reconcile(expected: Array) -> Array:
    """Join the halves of [class, label, bin, predicted], and make the classes agree.

    Each false positive of one class is a miss of another, so the misses are scaled to as many.
    """
    others, own = np.split(expected, 2, axis=2)
    joined: Array = others + own
    passed, misses = joined[..., 0].sum(axis=1), joined[:, 1, :, 0]
    if misses.any():
        misses[:] = np.minimum(misses / misses.sum() * joined[:, 0, :, 1].sum(), passed)
        joined[:, 0, :, 0] = passed - misses
    return joined


def _groups(table: StepCounts) -> dict[int, tuple[str, str]]:
    """The version and the class of each group that occurs."""
    used = table.used_groups()
    halves = {group: table.names[group].split("\n", 1) for group in used}
    return {group: (_parsed(version), name) for group, (version, name) in halves.items()}
