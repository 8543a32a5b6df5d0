"""Outages of the feedback stream, for models that read silence as an answer.

While feedback is lost, such a model's pairs say that nobody clicked or nothing was fraud. They are
left out. A silence is measured in the predictions made during it, so a quiet night is none.
"""

import numpy as np

from monitor.alerts.steps import TICKS, Steps
from monitor.alerts.tally import StepTally
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS
from monitor.core.parts import Record

_LOST = 10  # feedback events that a silence must have cost
_HABIT = 3  # silences of about one length that make it usual
_UNUSUAL = 1.25  # times the usual longest silence
_MEMORY = 14  # cycles in each of the two generations of silences that are remembered
_MATERIAL = 0.02  # of a wait


class Outages:
    """Times are in steps."""

    def __init__(self, model: ModelConfig, step: int) -> None:
        self._wait = model.wait_for(FEEDBACK) / step
        self._grace = model.grace_for(FEEDBACK) / step
        self._generation_length = _MEMORY * model.alerts.cycle / step
        self.paused = False
        self._predictions = self._feedback = 0.0
        self._heard = (0.0, 0.0)  # the time of the last feedback, and the predictions before it
        self._generation = 0.0
        self._longest: list[list[float]] = [[], []]
        self._outages: list[list[float]] = []

    def spoiled(self, steps: Steps) -> Array:
        """Follow the feedback through `steps`, and return those whose pairs cannot be trusted."""
        feedback, numbers = steps[FEEDBACK], steps.numbers
        made, heard = (_totals(steps[name], numbers) for name in (PREDICTIONS, FEEDBACK))
        ticks = dict(zip(feedback.steps.tolist(), _ticks(feedback), strict=True))
        paired = set(steps[PAIRS].steps.tolist())
        spoiled = []
        for step, predictions, events in zip(numbers.tolist(), made, heard, strict=True):
            self._follow(step, predictions, events, ticks.get(step))
            if step in paired:
                self.paused = not self._feedback or self._overlaps(step)
                if self.paused:
                    spoiled.append(step)
        return np.array(spoiled, np.int64)

    def record(self) -> Record:
        return {
            "paused": self.paused,
            "totals": [self._predictions, self._feedback, self._generation, *self._heard],
            "longest": [list(lengths) for lengths in self._longest],
            "outages": [list(outage) for outage in self._outages],
        }

    def restore(self, record: Record) -> None:
        self.paused = record["paused"]
        self._predictions, self._feedback, self._generation, time, before = record["totals"]
        self._heard = (time, before)
        self._longest = [list(lengths) for lengths in record["longest"]]
        self._outages = [list(outage) for outage in record["outages"]]

    def _follow(self, step: int, predictions: float, events: float, ticks: Array | None) -> None:
        def at(tick: float) -> tuple[float, float]:
            return step + tick / TICKS, self._predictions + predictions * tick / TICKS

        if (generation := step // self._generation_length) > self._generation:
            self._generation, self._longest = generation, [[], self._longest[0]]
        if ticks is not None:
            first, gap_start, gap_end, end = ticks.tolist()
            self._silence(self._heard, at(first), ended=True)
            self._silence(at(gap_start), at(gap_end), ended=True)
            self._heard = at(end)
        self._silence(self._heard, at(TICKS), ended=False)
        self._predictions += predictions
        self._feedback += events

    def _silence(self, start: tuple[float, float], end: tuple[float, float], ended: bool) -> None:
        length = end[1] - start[1]
        if not self._feedback or length <= 0:
            return
        if length * self._feedback > _LOST * max(self._predictions, 1):
            known = sorted([0.0] * _HABIT + self._longest[0] + self._longest[1])
            if self._outages and self._outages[-1][0] == start[0]:
                self._outages[-1][1] = end[0]
            elif length > _UNUSUAL * known[-_HABIT]:
                self._outages.append([start[0], end[0]])
        if ended:
            self._longest[0] = sorted([*self._longest[0], length])[-_HABIT:]

    def _overlaps(self, step: int) -> bool:
        """Whether outages took a real part of these pairs' wait, or came right at its start."""
        predicted = step - self._wait - self._grace
        self._outages = [outage for outage in self._outages if outage[1] > predicted]
        lost = sum(end - max(start, predicted) for start, end in self._outages)
        latest = step + 1 - self._wait
        return lost > _MATERIAL * self._wait or any(
            start - max(end - start, 1) < latest for start, end in self._outages
        )


def _totals(tally: StepTally, numbers: Array) -> list[float]:
    totals = np.zeros(len(numbers))
    totals[np.searchsorted(numbers, tally.steps)] = np.add.reduceat(
        tally.counts, tally.offsets[:-1]
    )
    return list(totals.tolist())


def _ticks(feedback: StepTally) -> Array:
    """For each step: where its feedback starts, its longest gap's two ends, and where it ends."""
    ticks, firsts, lasts = feedback.codes, feedback.offsets[:-1], feedback.offsets[1:] - 1
    gaps = np.diff(ticks, prepend=0) - 1
    gaps[firsts] = 0
    gap, gap_end = np.divmod(np.maximum.reduceat(gaps * TICKS + ticks, firsts), TICKS)
    return np.stack([ticks[firsts], gap_end - gap, gap_end, ticks[lasts] + 1], axis=1)
