"""What one field has been like: its values, and the worst that it did while all was well."""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.inputs.counts import Histogram, StepCounts
from monitor.alerts.inputs.sketch import is_mark, pooled
from monitor.alerts.schedule import WEEK, Schedule
from monitor.core.parts import Record

_VALUES = 8 * WEEK  # cycles for which values are remembered
_HABITS = 53  # periods for which the worst is


@dataclass
class Habits:
    """One period. The lists are by cause, apart from `distances`, which is by kind of window.

    It does not change once it is kept.
    """

    length: float = 0.0  # in cycles
    early: bool = False  # it was compared with less than a cycle, so its worst says little
    judged: bool = False  # it was compared at all
    values: list[float] = field(default_factory=lambda: [0.0] * 4)
    suspect: list[float] = field(default_factory=lambda: [0.0] * 4)
    evidence: list[float] = field(default_factory=lambda: [0.0] * 4)
    lengths: list[float] = field(default_factory=lambda: [0.0] * 4)
    distances: list[float] = field(default_factory=lambda: [0.0] * 2)
    sizes: list[float] = field(default_factory=list)  # the least and the greatest, if any
    shared: float = 0.0  # the share of its variance that successive steps had in common


def worst(periods: list[Habits], name: str) -> list[float]:
    """The highest that each entry of one of the habits has been."""
    entries = (getattr(habits, name) for habits in periods or [Habits()])
    return list(map(max, zip(*entries, strict=True)))


class FieldHistory:
    def __init__(self, cycle: float) -> None:
        self.schedule = Schedule(cycle)
        self.current = Histogram()
        self.periods: list[Histogram] = []  # the newest ones of `habits`
        self.habits: list[Habits] = []
        self.trusted: Histogram | None = None  # from files, which stay the normal values

    @property
    def seen(self) -> float:
        return sum(habits.length for habits in self.habits)

    @property
    def size(self) -> int:
        return int(self.current.counts[~is_mark(self.current.keys)].sum())

    def add(self, table: StepCounts) -> None:
        self.current = pooled(self.current, Histogram(table.keys, table.counts))

    def take_current(self) -> Histogram:
        """The current period's values. The next period starts empty."""
        values, self.current = self.current, Histogram()
        return values

    def keep(self, values: Histogram, habits: Habits) -> None:
        self.habits = [*self.habits, habits][-_HABITS:]
        ages = np.cumsum([habits.length for habits in reversed(self.habits)])
        self.periods = [*self.periods, values][-2 - int(ages.searchsorted(_VALUES)) :]

    def normal_values(self) -> Histogram:
        if self.trusted:
            return self.trusted
        periods = self._settled(self.periods) or [Histogram()]
        return pooled(Histogram(), Histogram(*map(np.concatenate, zip(*periods, strict=True))))

    def normal_habits(self) -> list[Habits]:
        judged = [habits for habits in self._settled(self.habits) if habits.judged]
        young = self.seen < WEEK
        return [habits for habits in judged if young or not habits.early] or judged

    def extremes(self) -> tuple[float, float] | None:
        """The least and the greatest size of any number."""
        sizes = [habits.sizes for habits in self._settled(self.habits) if habits.sizes]
        return (min(low for low, _ in sizes), max(high for _, high in sizes)) if sizes else None

    def record(self) -> Record:
        record = {
            "habits": [dict(vars(habits)) for habits in self.habits],
            "periods": len(self.periods),
        }
        named = {str(index): period for index, period in enumerate(self.periods)}
        for name, histogram in (
            named | ({"trusted": self.trusted} if self.trusted else {})
        ).items():
            record[f"{name}.keys"], record[f"{name}.counts"] = histogram
        return record

    def restore(self, record: Record) -> None:
        def histogram(name: object) -> Histogram:
            return Histogram(record[f"{name}.keys"], record[f"{name}.counts"])

        self.habits = [Habits(**habits) for habits in record["habits"]]
        self.periods = [histogram(index) for index in range(record["periods"])]
        self.trusted = histogram("trusted") if "trusted.keys" in record else None

    def _settled(self, periods: list) -> list:  # type: ignore[type-arg]
        """The newest period is held back, unless the model is too young to afford that."""
        return periods[:-1] if self.seen >= 2 * WEEK and len(periods) > 2 else periods
