"""Tables of counts in whole steps of event time: all that the alerts ever read.

table               groups       keys
loss.VIEW           versions     pairs; see `monitor.alerts.degradation.views`
loss.VIEW/SEGMENT   slices       the same, for the versions that are served
field.NAME          none         a field's values, for the versions that are served
predictions         versions     the score, and whether the prediction is positive; or none
pairs               versions     the score, the prediction and the label
classes.KIND        version and class: its score, whether it was predicted, and whether it is
                                 the label (of `pairs`) or was predicted (of `predictions`)
crowded             none         rows that came with too many classes to count each
vector.NAME         none         see `monitor.alerts.inputs.vectors`
sample.KIND         none         see `monitor.alerts.inputs.samples`
versions            versions     none: the predictions that were sampled
@late               none         none: labels that came after their wait had been judged
heard               sources      the tick of the step in which an event came
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from monitor.alerts.inputs import samples
from monitor.alerts.inputs.counts import EMPTY, Rows, StepCounts, extend
from monitor.alerts.inputs.sketch import bounded
from monitor.config import ModelConfig
from monitor.core.columns import Array, narrowed, run_offsets
from monitor.core.parts import Record
from monitor.core.times import MINUTE, SECOND

LOSS = "loss."
FIELD = "field."
VECTORS = "vector."
SAMPLE = "sample."
VERSIONS = "versions"
CLASSES = "classes."
CROWDED = "crowded"
HEARD = "heard"
TICKS = 64
_ROWS_AT_ONCE = 1 << 19
_ARRAYS = ("steps", "offsets", "groups", "keys", "counts")


def step_length(model: ModelConfig) -> int:
    if model.alerts.step is not None:
        return model.alerts.step
    twelfths = [window.length // 12 for window in model.windows if window.length]
    return max(min([5 * MINUTE, *twelfths]) // SECOND, 1) * SECOND


@dataclass(frozen=True, slots=True)
class Steps:
    """Step `n` starts at `n * length`."""

    length: int
    tables: Mapping[str, StepCounts] = field(default_factory=dict)  # none is empty

    @classmethod
    def of(cls, length: int, tables: Mapping[str, StepCounts]) -> "Steps":
        return cls(length, {name: table for name, table in tables.items() if len(table)})

    def __bool__(self) -> bool:
        return bool(self.tables)

    def __getitem__(self, name: str) -> StepCounts:
        return self.tables.get(name, EMPTY)

    @property
    def numbers(self) -> Array:
        """Every step that holds anything, in order."""
        every = np.concatenate([EMPTY.steps, *(table.steps for table in self.tables.values())])
        every.sort(kind="stable")
        return every.take(run_offsets(every)[:-1])

    def split(self, watermark: int) -> tuple["Steps", "Steps"]:
        """The steps that ended by `watermark`, and the rest."""
        end, tables = watermark // self.length, self.tables.items()
        return (
            Steps.of(self.length, {name: table.between(end=end) for name, table in tables}),
            Steps.of(self.length, {name: table.between(end) for name, table in tables}),
        )

    def extended(self, rows: Mapping[str, Sequence[Rows]]) -> "Steps":
        tables = dict(self.tables)
        for name, batches in rows.items():
            table = extend(self[name], batches)
            table = samples.extended(table) if name.startswith(SAMPLE) else table
            tables[name] = bounded(table) if name.startswith(FIELD) else table
            if not len(tables[name]):
                del tables[name]
        return Steps(self.length, tables)

    def to_record(self) -> Record:
        names = [[name, list(table.names)] for name, table in self.tables.items()]
        arrays = {
            f"{array}{index}": getattr(table, array)
            for index, table in enumerate(self.tables.values())
            for array in _ARRAYS
        }
        return {"length": self.length, "tables": names, **arrays}

    @classmethod
    def from_record(cls, record: Record, unpack: bool = True) -> "Steps":
        """Unless told to `unpack`, they share the record's memory and stay as if `packed`."""
        tables = {}
        for index, (name, names) in enumerate(record["tables"]):
            stored = (record[f"{array}{index}"] for array in _ARRAYS)
            steps, offsets, groups, keys, counts = (
                array.astype(np.int64) if unpack else array for array in stored
            )
            tables[name] = StepCounts(steps, offsets, groups, keys, counts, names)
        return cls(record["length"], tables)

    def packed(self) -> "Steps":
        """The same in a third of the bytes, and fit only to be stored, split and merged."""
        tables = {
            name: replace(
                t, groups=narrowed(t.groups), keys=narrowed(t.keys), counts=narrowed(t.counts)
            )
            for name, t in self.tables.items()
        }
        return Steps(self.length, tables)


def merge_steps(several: Sequence[Steps]) -> Iterator[Steps]:
    """What one process would have gathered from the changes of all, a few steps at a time."""
    tables = [(name, table) for steps in several for name, table in steps.tables.items()]
    if not tables:
        return
    numbers, places = np.unique(np.concatenate([t.steps for _, t in tables]), return_inverse=True)
    sizes = np.bincount(places, np.concatenate([np.diff(t.offsets) for _, t in tables]))
    firsts = numbers[np.unique(sizes.cumsum() // _ROWS_AT_ONCE, return_index=True)[1]].tolist()
    for first, end in pairwise([*firsts, int(numbers[-1]) + 1]):
        rows: dict[str, list[Rows]] = {}
        for name, table in tables:
            rows.setdefault(name, []).append(table.between(first, end).rows())
        yield Steps(several[0].length).extended(rows)
