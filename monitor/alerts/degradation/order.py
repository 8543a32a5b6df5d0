"""Places each pair among the recent pairs of the other class, which makes ROC AUC a mean loss.

Only pairs of one version or slice are compared, so a retrained model may score on another scale.
"""

from dataclasses import replace

import numpy as np

from monitor.alerts.degradation.views import OrderView
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.inputs.keys import NO_SCORE, RESULT_BITS, STRATUM_BITS
from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.native.compiled import kernel, read_only, u64

_MEMORY = 200.0  # later pairs of its class, after which a pair counts half
_FEWEST = 5.0
_LEAST = np.float32(1e-6)
_LEVELS = OrderView.levels


class RecentScores:
    def __init__(self, score_type: str) -> None:
        self._names: list[str] = []
        width = keys.NO_SCORE if score_type == "raw" else keys.PROBABILITIES
        self._memory = np.zeros((0, 2, width), np.float32)

    def placed(self, pairs: StepCounts) -> StepCounts:
        """The same pairs with `OrderView`'s keys, less those that cannot be placed."""
        known = set(self._names)
        new = [name for group in pairs.used_groups() if (name := pairs.names[group]) not in known]
        self._names += new
        self._memory = (
            np.pad(self._memory, ((0, len(new)), (0, 0), (0, 0))) if new else self._memory
        )
        places = {name: row for row, name in enumerate(self._names)}
        rows = np.array([places.get(name, -1) for name in pairs.names])
        found, below = np.empty(len(pairs), np.int64), np.zeros((2, self._memory.shape[2] + 1))
        columns = read_only(pairs.groups), pairs.keys, pairs.counts
        _place(pairs.offsets, *columns, rows, self._memory, below, found)
        return replace(pairs, keys=found).where(found >= 0)

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def drop(self, name: str) -> None:
        if name in self._names:
            self._memory = np.delete(self._memory, self._names.index(name), 0)
            self._names.remove(name)

    def record(self) -> Record:
        return {"names": list(self._names), "memory": self._memory.copy()}

    def restore(self, record: Record) -> None:
        self._names, self._memory = list(record["names"]), np.array(record["memory"])


@kernel
def _remember(found: Array, counts: Array, memory: Array, below: Array) -> None:
    """Add one step's pairs of one group, and sum up each class that they are to be placed among."""
    negatives = positives = 0
    for at in range(len(found)):
        positives += counts[at] * (found[at] & 1)
        negatives += counts[at] * (~found[at] & 1)
    for label in range(2):
        added = positives if label else negatives
        if added:
            kept = np.float32(np.exp2(-min(added / _MEMORY, 30)))
            for score in range(memory.shape[1]):
                size = memory[label, score] * kept
                memory[label, score] = size if size > _LEAST else np.float32(0)
    for at in range(len(found)):
        score = found[at] >> RESULT_BITS & (1 << STRATUM_BITS) - 1
        if score != NO_SCORE:
            memory[u64(found[at] & 1), u64(score)] += counts[at]
    for label in range(2):
        if negatives if label else positives:
            total = 0.0
            for score in range(memory.shape[1]):
                total += memory[label, score]
                below[label, score + 1] = total


@kernel
def _place(
    offsets: Array, groups: Array, found: Array, counts: Array,
    rows: Array, memory: Array, below: Array, placed: Array,
) -> None:  # fmt: skip
    for step in range(len(offsets) - 1):
        start = offsets[step]
        for end in range(start + 1, offsets[step + 1] + 1):
            if end < offsets[step + 1] and groups[u64(end)] == groups[u64(start)]:
                continue
            _remember(found[start:end], counts[start:end], memory[rows[groups[start]]], below)
            for at in range(u64(start), u64(end)):
                age, label = found[at] >> RESULT_BITS + STRATUM_BITS, found[at] & 1
                score = found[at] >> RESULT_BITS & (1 << STRATUM_BITS) - 1
                others, placed[at] = below[u64(1 - label)], -1
                if score != NO_SCORE and others[-1] >= _FEWEST:
                    lower = (others[u64(score)] + others[u64(score + 1)]) / (2 * others[-1])
                    wrong = int((1 - lower if label else lower) * _LEVELS + 0.5)
                    placed[at] = (age << STRATUM_BITS | label) << RESULT_BITS | wrong
            start = end
