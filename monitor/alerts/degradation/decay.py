"""Slow decay, which a normal that keeps learning would follow."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

from monitor.core.columns import Array

_BASELINE = 3  # periods whose median is a baseline
_SWINGS = 4.0  # standard deviations of the change from one period to the next
_YEAR = 364


def _tolerances(cycles_ago: float) -> float:
    """Seasons move a healthy model further the longer they have, and return after a year."""
    return 2.5 if abs(cycles_ago - _YEAR) <= 14 else min(max(cycles_ago / 21, 2.5), 6)


def rises(
    periods: Mapping[float, float], tolerance_at: Callable[[float], Array]
) -> dict[float, float]:
    """The earlier times that the last two periods are well above, each with the ratio.

    `periods` has the log of each period's loss, by its end in cycles. For such a log,
    `tolerance_at` gives the share by which the loss may rise, and what each further tolerance adds.
    """
    times, levels = list(periods), list(periods.values())
    if len(levels) < _BASELINE + 3:
        return {}
    from river import stats  # slow to import, and not needed for the first numbers

    changes = stats.Var()
    for earlier, later in pairwise(levels[:-1]):
        changes.update(later - earlier)
    chance = _SWINGS * math.sqrt(changes.get()) * (1 + 4 / len(levels))
    baseline, recent = stats.RollingQuantile(0.5, _BASELINE), min(levels[-2:])
    found = {}
    for index, level in enumerate(levels[:-3]):
        baseline.update(level)
        if index + 1 >= _BASELINE and (rise := recent - (was := baseline.get() or 0)) > chance:
            tolerance, unit = tolerance_at(was)
            further = _tolerances(times[-1] - times[index - _BASELINE // 2]) - 1
            if rise > math.log1p(tolerance + unit * further):
                found[times[index]] = math.exp(rise)
    return found
