"""The pairs that one view has learned from, and the normal that is fitted to them."""

import math
from typing import Any

import numpy as np

from monitor.alerts.inputs.counts import Histogram
from monitor.alerts.schedule import WEEK, Schedule
from monitor.core.parts import Record

FEWEST = 100  # pairs in a period
_MEMORY = 6 * WEEK  # the mean age of what has been learned
_FEWEST_KEPT = 4000  # pairs, for which thin traffic is remembered longer
_YOUNG = 2 * WEEK
_KEPT_LEVELS = 56  # periods
_PERIODS = ("current", "held", "learned")


class History:
    """Lengths are in cycles."""

    def __init__(self, cycle: float) -> None:
        self.schedule = Schedule(cycle)
        self.current = self.held = self.learned = Histogram()
        self.seen = 0.0  # the length of the periods that were held or learned
        self.reach = 0.0  # the oldest that a held or learned label could have been
        self.trusted = False  # it began with files that the user gave
        self.given: list[list[Any]] = []  # see `Watch.start_from`
        # For slow decay: each period's end, and the log of each signal's loss in it. `levels` allow
        # for the mix of cases, `plain` ones do not, and `offsets` are those of the normal.
        self.ends: list[float] = []
        self.levels: list[list[float | None]] = []
        self.plain: list[list[float | None]] = []  # of the newest periods, if not of all
        self.offsets: list[float] = []

    @property
    def young(self) -> bool:
        """A young model cannot afford to leave the held period out of its normal."""
        return self.seen < _YOUNG and not self.trusted

    def normal_pairs(self) -> Histogram:
        return self.learned.plus(self.held) if self.young else self.learned

    @property
    def caution(self) -> float:
        """Times the usual evidence. A young model has not shown how far its pairs cluster."""
        return (
            1.0 if self.trusted else float(np.interp(self.seen, [0, 1 / 2, 1, WEEK], [16, 8, 2, 1]))
        )

    def youth(self, explained: bool) -> float:
        """In tolerances, how far traffic may yet swing in ways that have not been seen."""
        unseen = float(np.interp(self.seen, [0, 1, WEEK, 4 * WEEK], [10, 7, 5, 0]))
        return unseen * (0.4 if explained else 1) * (0.25 if self.trusted else 1)

    def end_period(self, step: int, clean: bool, reach: float) -> float:
        """Returns the share of its weight that what was learned before keeps."""
        length = self.schedule.length(step)
        share = self.held.counts.sum() / _FEWEST_KEPT
        fade = math.exp(-min(length / _MEMORY, share))
        if clean:
            self.learned, self.held = self.learned.plus(self.held, fade), self.current
            self.seen += length
            self.reach = max(self.reach, reach)
        self.current = Histogram()
        self.schedule.begin(step)
        return fade

    def note_levels(
        self, end: float, levels: list[float | None], plain: list[float | None]
    ) -> None:
        self.ends = [*self.ends, end][-_KEPT_LEVELS:]
        self.levels = [*self.levels, levels][-_KEPT_LEVELS:]
        self.plain = [*self.plain, plain][-_KEPT_LEVELS:]

    def levels_of(self, signal: int) -> tuple[dict[float, float], ...]:
        """`levels` and `plain` by the period's end. One that lacks the newest period is empty."""
        return tuple(
            {
                end: level
                for end, own in zip(self.ends[-len(kept) :], kept, strict=True)
                if (level := own[signal]) is not None and kept[-1][signal] is not None
            }
            for kept in (self.levels, self.plain)
        )

    def record(self) -> Record:
        plain = {name: value for name, value in vars(self).items() if name not in _PERIODS}
        plain["schedule"] = dict(vars(self.schedule))
        record = {name: list(v) if isinstance(v, list) else v for name, v in plain.items()}
        for name in _PERIODS:
            record[f"{name}.keys"], record[f"{name}.counts"] = getattr(self, name)
        return record

    def restore(self, record: Record) -> None:
        for name in _PERIODS:
            setattr(self, name, Histogram(record[f"{name}.keys"], record[f"{name}.counts"]))
        self.schedule = Schedule(**record["schedule"])
        self.seen, self.trusted = record["seen"], record["trusted"]
        self.reach, self.ends = record["reach"], list(record["ends"])
        self.given = list(record["given"])
        self.levels, self.offsets = list(record["levels"]), list(record["offsets"])
        self.plain = list(record.get("plain", ()))
