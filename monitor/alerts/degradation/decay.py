"""Slow decay, which a normal that keeps learning would follow."""

import math
from collections.abc import Mapping
from itertools import pairwise

_BASELINE = 3  # periods whose median is a baseline
_SWINGS = 4.0  # standard deviations of the change from one period to the next
_YEAR = 364


def _tolerances(cycles_ago: float) -> float:
    """Seasons move a healthy model further the longer they have, and return after a year."""
    return 2.5 if abs(cycles_ago - _YEAR) <= 14 else min(max(cycles_ago / 21, 2.5), 6)


def decay(
    periods: Mapping[float, float], tolerance: float, unit: float
) -> tuple[float, float] | None:
    """Whether the last two periods are well above some earlier ones: by what ratio, since when.

    `periods` has the log of each period's loss, by its end in cycles.
    """
    times, levels = list(periods), list(periods.values())
    if len(levels) < _BASELINE + 3:
        return None
    from river import stats  # slow to import, and not needed for the first numbers

    changes = stats.Var()
    for earlier, later in pairwise(levels[:-1]):
        changes.update(later - earlier)
    chance = _SWINGS * math.sqrt(changes.get()) * (1 + 4 / len(levels))
    baseline, recent = stats.RollingQuantile(0.5, _BASELINE), (levels[-1] + levels[-2]) / 2
    found = None
    for index, level in enumerate(levels[:-3]):
        baseline.update(level)
        if index + 1 >= _BASELINE:
            then = times[index - _BASELINE // 2]
            floor = math.log1p(tolerance + unit * (_tolerances(times[-1] - then) - 1))
            if (rise := recent - (baseline.get() or 0)) > max(floor, chance):
                found = math.exp(rise), times[index]
    return found
