"""When a version ran, and when its standing was first clear, from the panes of prediction time.

Neither depends on when anyone looked, so a live monitor, a backlog and a replay tell one story.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from monitor.metrics.versions.matchup import Gap, Matchup

_PARTS = 64  # of a pane

# The gaps over the predictions up to some time, and the pairs behind them.
Test = Callable[[dict[str, Gap], float], bool]


class Lifetime(NamedTuple):
    began: int  # the minute from which both had made predictions
    ended: int | None  # when the version's traffic stopped, if it has


def first_passed(
    matchup: Matchup, gaps_until: Callable[[int], dict[str, Gap]], lifetime: Lifetime, test: Test
) -> int | None:
    """The time of the prediction with which `test` passed. Within a pane, pairs come evenly."""
    starts, lengths = matchup.cohorts.starts, matchup.cohorts.lengths
    gaps_until = cache(gaps_until)

    def passes(end: int, part: int = _PARTS) -> bool:
        before, after = matchup.pairs(0, end - 1), matchup.pairs(0, end)
        pairs = before + (after - before) * part / _PARTS
        if not pairs:
            return False
        return test({n: gap.thinned(pairs / after) for n, gap in gaps_until(end).items()}, pairs)

    pane = bisect_left(range(len(starts)), True, key=lambda pane: passes(pane + 1))
    if pane == len(starts):
        return None
    part = bisect_left(range(_PARTS), True, key=lambda part: passes(pane + 1, part))
    start, end = max(int(starts[pane]), lifetime.began), int(starts[pane] + lengths[pane])
    return start + (min(end, lifetime.ended or end) - start) * part // _PARTS
