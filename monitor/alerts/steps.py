"""Evidence in whole steps of event time: all that the judge ever reads.

The tallies, their groups and their keys (a code, then the high and the low flag):

    pairs         version  classification: score, prediction, label. Else the error or the nDCG.
    segment.NAME  slice    as `pairs`, for versions that are served
    delays        octave   as `segment.NAME` without the score, by how long the label took
    predictions   version  classification: score, 0, prediction. Regression: the prediction.
    classes.KIND  version and class: its score, whether it was predicted, and whether it is the
                  label (of `pairs`) or was predicted (of `predictions`)
    crowded       none     rows that came with too many classes to count each
    field.NAME    none     a value of a version that is served
    feedback      none     the tick of the step in which it came

A multiclass model appears as a binary one that always predicts 1: its score is the probability of
the predicted class, and its label is whether that class was right.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from monitor.alerts.tally import EMPTY, Loose, StepTally, extend, split
from monitor.config import ModelConfig
from monitor.core.columns import Array, narrowed
from monitor.core.parts import Record
from monitor.core.times import MINUTE, SECOND

FIELD = "field."
DELAYS = "delays"
CLASSES = "classes."
CROWDED = "crowded"
TICKS = 64
_ROWS_AT_ONCE = 1 << 19
_ARRAYS = ("steps", "offsets", "cells", "counts")


def step_length(model: ModelConfig) -> int:
    if model.alerts.step is not None:
        return model.alerts.step
    twelfths = [window.length // 12 for window in model.windows if window.length]
    return max(min([5 * MINUTE, *twelfths]) // SECOND, 1) * SECOND


def feature_fields(model: ModelConfig) -> dict[str, str]:
    """Each feature's `field` label, which must not be that of a built-in field."""
    taken = ("score", "prediction", "label")
    return {name: f"feature.{name}" if name in taken else name for name in model.features}


@dataclass(frozen=True, slots=True)
class Steps:
    length: int
    tallies: Mapping[str, StepTally] = field(default_factory=dict)  # none is empty

    def __bool__(self) -> bool:
        return bool(self.tallies)

    def __getitem__(self, name: str) -> StepTally:
        return self.tallies.get(name, EMPTY)

    @property
    def numbers(self) -> Array:
        """Every step that holds anything, in order. Step `n` starts at `n * length`."""
        return np.unique(np.concatenate([EMPTY.steps, *(t.steps for t in self.tallies.values())]))

    def split(self, watermark: int) -> tuple["Steps", "Steps"]:
        """The steps that ended by `clock`, and the rest."""
        halves = {
            name: split(tally, watermark // self.length) for name, tally in self.tallies.items()
        }
        ended, rest = (
            Steps(self.length, {name: two[side] for name, two in halves.items() if len(two[side])})
            for side in (0, 1)
        )
        return ended, rest

    def extended(self, loose: Mapping[str, Sequence[Loose]]) -> "Steps":
        tallies = {**self.tallies, **{name: extend(self[name], loose[name]) for name in loose}}
        return Steps(self.length, {name: tally for name, tally in tallies.items() if len(tally)})

    def to_record(self) -> Record:
        names = [[name, list(tally.names)] for name, tally in self.tallies.items()]
        arrays = {
            f"{array}{index}": getattr(tally, array)
            for index, tally in enumerate(self.tallies.values())
            for array in _ARRAYS
        }
        return {"length": self.length, "tallies": names, **arrays}

    @classmethod
    def from_record(cls, record: Record, unpack: bool = True) -> "Steps":
        """Unless told to `unpack`, they share the record's memory and stay as if `packed`."""
        tallies = {}
        for index, (name, names) in enumerate(record["tallies"]):
            stored = (record[f"{array}{index}"] for array in _ARRAYS)
            arrays = (array.astype(np.int64) if unpack else array for array in stored)
            steps, offsets, cells, counts = arrays
            tallies[name] = StepTally(steps, offsets, cells, counts, names)
        return cls(record["length"], tallies)

    def packed(self) -> "Steps":
        """The same in a third of the bytes, and fit only to be stored, split and merged."""
        tallies = {
            name: replace(tally, cells=narrowed(tally.cells), counts=narrowed(tally.counts))
            for name, tally in self.tallies.items()
        }
        return Steps(self.length, tallies)


def merge_steps(several: Sequence[Steps]) -> Iterator[Steps]:
    """What one process would have gathered from the facts of all, a few steps at a time."""
    tallies = [(name, tally) for steps in several for name, tally in steps.tallies.items()]
    if not tallies:
        return
    numbers, places = np.unique(np.concatenate([t.steps for _, t in tallies]), return_inverse=True)
    sizes = np.bincount(places, np.concatenate([np.diff(t.offsets) for _, t in tallies]))
    firsts = numbers[np.unique(sizes.cumsum() // _ROWS_AT_ONCE, return_index=True)[1]].tolist()
    for first, end in pairwise([*firsts, int(numbers[-1]) + 1]):
        loose: dict[str, list[Loose]] = {}
        for name, tally in tallies:
            loose.setdefault(name, []).append(tally.between(first, end).loose())
        yield Steps(several[0].length).extended(loose)
