"""Notices that the slow labels of a new stream are worse than the quick ones.

Late deliveries and chargebacks arrive last, so the first pairs can flatter a model. A reference
learned from them would raise an incident as the rest came in. Until a whole wait has passed, it is
learned again after each cycle in which the slowest pairs added to the loss.
"""

import numpy as np

from monitor.alerts.losses import loss_sums
from monitor.alerts.steps import DELAYS, Steps
from monitor.config import ModelConfig
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.parts import Record

_LONGEST = 90  # cycles
_SLOW = 0.25  # of the stream's age
_MATERIAL = 0.01  # of the whole loss
_BEYOND_CHANCE = 4.0  # standard errors


class Settling:
    """Times are in steps."""

    def __init__(self, model: ModelConfig, step: int) -> None:
        self._task, self._step = model.task, step
        self._cycle = max(model.alerts.cycle // step, 1)
        self._cycles = min(model.wait_for(FEEDBACK) // model.alerts.cycle + 1, _LONGEST)
        self._first: int | None = None
        self._done = 0  # cycles
        self._sums = np.zeros((2, 0, 3))  # [is slow, metric, (count, total, squares)]

    def next_end(self, steps: Steps) -> int | None:
        """The end of the cycle being watched, if any still is."""
        if self._first is None and len(steps[PREDICTIONS]):
            self._first = int(steps[PREDICTIONS].steps[0])
        if self._first is None or self._done >= self._cycles:
            return None
        return self._first + (self._done + 1) * self._cycle

    def add(self, steps: Steps, cap: float) -> None:
        """Count steps of that cycle."""
        tally = steps[DELAYS]
        if len(tally) and self._done < self._cycles:
            bounds, _, groups = tally.runs()
            sums = loss_sums(self._task, tally, bounds, cap)
            delays = 2.0 ** np.array(tally.names, float)[groups] / self._step
            slow = delays >= _SLOW * (self._done + 1) * self._cycle
            sums = np.stack([sums[~slow].sum(axis=0), sums[slow].sum(axis=0)])
            self._sums = sums + self._sums if self._sums.size else sums

    def end_cycle(self) -> bool:
        """Whether its slow pairs were worse."""
        sums, self._sums = self._sums, self._sums[:, :0]
        self._done += 1
        (quick, _, _), (slow, slow_total, _) = sums.transpose(0, 2, 1)
        count, total, squares = sums.sum(axis=0).T
        mean = total / count.clip(1)
        excess = slow_total - slow * mean
        variance = (squares - total * mean).clip(0) * slow * quick / count.clip(1) ** 2
        return bool((excess > np.maximum(_MATERIAL * total, _BEYOND_CHANCE * variance**0.5)).any())

    def record(self) -> Record:
        return {"first": self._first, "done": self._done, "sums": self._sums}

    def restore(self, record: Record) -> None:
        self._first, self._done, self._sums = record["first"], record["done"], record["sums"]
