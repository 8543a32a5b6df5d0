"""Slow decay, which a normal that keeps learning would follow."""

import math
from collections.abc import Mapping
from itertools import pairwise
from statistics import median, stdev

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
    changes = [later - earlier for earlier, later in pairwise(levels[:-1])]
    chance = _SWINGS * stdev(changes) * (1 + 4 / len(levels))
    recent, found = (levels[-1] + levels[-2]) / 2, None
    for index in range(_BASELINE - 1, len(levels) - 3):
        baseline = median(levels[index + 1 - _BASELINE : index + 1])
        then = times[index - _BASELINE // 2]
        floor = math.log1p(tolerance + unit * (_tolerances(times[-1] - then) - 1))
        if (rise := recent - baseline) > max(floor, chance):
            found = math.exp(rise), times[index]
    return found
