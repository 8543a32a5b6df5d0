"""Where no feedback means the default label, one that misses its step leaves a wrong default.

Such labels show only afterwards. While they keep coming, each step is judged without as many of its
worst pairs as they could account for. What is learned as normal keeps all the pairs.
"""

from dataclasses import replace

import numpy as np

from monitor.alerts.degradation.normal import Normal
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import StepCounts
from monitor.core.columns import Array
from monitor.core.parts import Record

_HALF_LIFE = 3  # steps
_CHANCE = 2.0  # standard deviations, by which a step may lack more labels than the last ones did
_FEW = 100  # late labels, which count in full however quiet their step is
_NONE = -1e18


class Pardons:
    """Follows the most late labels that a step has had lately."""

    def __init__(self) -> None:
        # From each of these steps on: the logarithm of that number, as it would be at step 0.
        self._steps, self._levels = np.zeros(0, np.int64), np.array([_NONE])

    def follow(self, late: StepCounts, pairs: StepCounts) -> None:
        """Take the next steps. `trimmed` can then be asked about them.

        A step cannot lack more labels than it has pairs, so a topic that is sent again counts for
        no more than that.
        """
        most = np.zeros(len(late.steps), np.int64)
        if len(late):
            _, mine, theirs = np.intersect1d(late.steps, pairs.steps, True, return_indices=True)
            most[mine] = pairs.totals()[theirs]
        levels = np.log2(late.totals().clip(max=most.clip(_FEW))) + late.steps / _HALF_LIFE
        self._steps = late.steps
        self._levels = np.maximum.accumulate(np.append(self._levels[-1], levels))

    def trimmed(self, table: StepCounts, coded: keys.Coded, normal: Normal) -> StepCounts:
        """The same rows with lower counts. `coded` has their keys."""
        if self._levels[-1] == _NONE:
            return table
        levels = self._levels[self._steps.searchsorted(table.steps, "right")]
        late = np.exp2(levels - table.steps / _HALF_LIFE)
        if not (pardons := np.floor(late + _CHANCE * np.sqrt(late))).any():
            return table
        kinds, found = coded
        terms = normal.terms(found)
        harms = terms[..., 1] - terms[..., 2]  # what each loss is beyond the expected one
        taken = (_worst(table, own[kinds], harms.sum(axis=1)[kinds], pardons) for own in harms.T)
        return replace(table, counts=table.counts - np.max(list(taken), axis=0))

    def record(self) -> Record:
        return {"level": float(self._levels[-1])}

    def restore(self, record: Record) -> None:
        self._steps, self._levels = self._steps[:0], np.array([record["level"]])


def _worst(table: StepCounts, harms: Array, ties: Array, wanted: Array) -> Array:
    """How many of each row's pairs are among the `wanted` most harmful of its step."""
    places = np.arange(len(table.steps)).repeat(np.diff(table.offsets))
    order = np.lexsort((-ties, -harms, places))
    counts = (table.counts * (harms > 0))[order]
    before = counts.cumsum() - counts
    taken: Array = np.empty_like(counts)
    taken[order] = (wanted[places] - before + before[table.offsets[places]]).clip(0, counts)
    return taken
