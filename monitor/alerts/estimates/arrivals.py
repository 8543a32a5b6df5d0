"""Whether the labels so far are a fair sample of the predictions, and when a burst of them ends.

One class's labels often come first. Once a whole `wait` has passed, what arrives in a day is fair
again, because it includes the slow labels of older predictions.
"""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import StepCounts
from monitor.core.columns import Array
from monitor.core.parts import Record

_BURST = 4  # times the predictions of a mean step
_FEWEST = 5  # labels of each class
_SLOWER = 1.0  # in codes of age, so 1.4 times as long
_UNEVEN = 1.6  # times the labelled share of the other predictions
_CHANCE = 4.0  # standard errors


class Arrivals:
    """Times are in steps."""

    def __init__(self, wait: float, settled: bool) -> None:
        self._wait = wait
        self.first: int | None = None
        self.made = 0
        self.settled = settled
        self._scores = np.zeros((2, keys.SCORES))  # of predictions, and of those with a label
        self._ages = np.zeros((2, 3))  # by label: the count, sum and sum of squares

    @property
    def settles_at(self) -> int | None:
        if self.settled or self.first is None:
            return None
        return self.first + int(self._wait) + 1

    def begin(self, step: int) -> None:
        if self.first is None:
            self.first = step

    def runs(self, predictions: StepCounts, pairs: StepCounts) -> Iterator[tuple[int, int, bool]]:
        """The steps of the pairs in stretches: the first, the end, and whether it is one burst."""
        made = self.made + np.append(0, predictions.totals().cumsum())
        self.made = int(made[-1])
        if not self.settled:
            self._note(predictions, pairs)
        if not len(steps := pairs.steps):
            return
        mean = made[predictions.steps.searchsorted(steps, "right")] / (
            steps + 1 - (self.first or 0)
        )
        burst = (pairs.totals() > _BURST * mean + 50) & (mean > 0)
        breaks = np.flatnonzero((burst[1:] != burst[:-1]) | (burst[1:] & (np.diff(steps) > 1))) + 1
        for first, end in zip([0, *breaks], [*breaks, len(steps)], strict=True):
            yield int(steps[first]), int(steps[end - 1]) + 1, bool(burst[first])

    def fair(self) -> bool:
        if self.settled:
            return True
        sizes, totals, squares = self._ages.T
        if sizes.min() < _FEWEST:
            return False
        means = totals / sizes
        error = np.sqrt(((squares / sizes - means**2).clip(0) / sizes).sum())
        return abs(means[1] - means[0]) <= max(_SLOWER, _CHANCE * error) and not self._uneven()

    def record(self) -> Record:
        plain = {"first": self.first, "made": self.made, "settled": self.settled}
        return plain | {"scores": self._scores.copy(), "ages": self._ages.copy()}

    def restore(self, record: Record) -> None:
        self.first, self.made, self.settled = record["first"], record["made"], record["settled"]
        self._scores, self._ages = np.array(record["scores"]), np.array(record["ages"])

    def _note(self, predictions: StepCounts, pairs: StepCounts) -> None:
        for row, table in enumerate((predictions, pairs)):
            ages, scores, flags = keys.parts(table.keys)
            self._scores[row] += np.bincount(scores, table.counts, keys.SCORES)
        by_age = np.bincount(ages * 2 + (flags & 1), pairs.counts, 2 * keys.AGES).reshape(-1, 2)
        self._ages += by_age.T @ np.arange(keys.AGES)[:, None] ** np.arange(3)

    def _uneven(self) -> bool:
        """Whether the highest or the lowest scores have many more or fewer labels than the rest."""
        made, labelled = self._scores
        if not made.any():
            return False
        below: Array = made.cumsum() / made.sum()
        for chosen in (below > 0.99, below > 0.9, below < 0.1):
            expected = labelled[~chosen].sum() * made[chosen].sum() / max(made[~chosen].sum(), 1)
            low, high = sorted([expected, labelled[chosen].sum()])
            if made[~chosen].any() and high > _UNEVEN * low + _CHANCE * np.sqrt(high):
                return True
        return False
