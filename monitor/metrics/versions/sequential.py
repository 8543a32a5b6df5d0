"""A test that stays valid however often it is read."""

import numpy as np

from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.metric import where
from monitor.metrics.versions.matchup import Gap

FALSE_WINNERS = 0.05
# The test is keenest at some tens of times this many pairs, and loses little far from there.
_PRIOR_PAIRS = 100
# Below this, a normal approximation cannot be trusted with skewed errors.
_FEWEST_PAIRS = 30
# No verdict rests on less than this share of the value. Histograms are not that exact.
_NEGLIGIBLE = 1e-3


def signs(gap: Gap, pairs: float, tests: int) -> Array:
    """1 or -1 where the gap is surely above or below zero, with `tests` metrics on trial."""
    value, lower, upper, _ = gap.measured
    assert lower is not None and upper is not None
    stretch = critical_value(pairs, gap.freedom, tests) / intervals.student(gap.freedom)
    above, below = value > stretch * (value - lower), value < stretch * (value - upper)
    return np.asarray((above * 1 - below) * (np.abs(value) > _NEGLIGIBLE * np.abs(gap.base)))


def critical_value(pairs: float, freedom: Array, tests: int) -> Array:
    """How many standard errors a difference must be from zero. NaN if none is enough.

    The likelihood ratio of a normal mixture of true differences to none is a martingale, so the
    chance that it ever reaches 1 / alpha is at most alpha. This is where it does, in the form for
    Student's t, whose variance is estimated.

    >>> [critical_value(pairs, np.array(1e6), 1).round(1).item() for pairs in (1e3, 1e5, 1e7)]
    [3.0, 3.6, 4.2]
    """
    growth = 1 + pairs / _PRIOR_PAIRS
    needed = (growth * (tests / FALSE_WINNERS) ** 2) ** (1 / (freedom + 1))
    room = where((needed < growth) & (pairs >= _FEWEST_PAIRS), 1 - needed / growth)
    return np.asarray(np.sqrt(freedom * (needed - 1) / room))
