"""Widens intervals to take in the defaults that labels came too late to take back.

Their predictions are no longer held, so only their number is known. It is shared between versions
and slices by their size.
"""

from collections.abc import Sequence

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.core.columns import Array
from monitor.core.events import LATE
from monitor.metrics import decisions, intervals
from monitor.metrics.labels.allowance import FROM_COUNTS
from monitor.metrics.metric import Measured, where
from monitor.stats import ModelStats
from monitor.stats.cohorts import Cohorts
from monitor.stats.totals import Totals

_FROM_COUNTS = FROM_COUNTS | {"model_recall": lambda tn, fp, fn, tp: tp / (tp + fn)}
_NEGLIGIBLE = 1e-3  # of the pairs


def too_late_since(stats: ModelStats, starts: Sequence[int]) -> Array:
    """A label comes after the default that it would take back, so none of those is left out."""
    late = Cohorts(stats, LATE)
    counts = late.counts(np.zeros(len(late.vocabulary.groups.names), np.int64), 1)[0]
    return np.asarray(np.less.outer(starts, late.starts + late.lengths) @ counts)


@np.errstate(all="ignore")
def allow_for_too_late(name: str, values: Measured, totals: Totals, shares: Array) -> Measured:
    """`shares` has the share of each row's pairs whose label may be wrong."""
    (value, lower, upper), entry, moved = intervals.ends(values), CATALOGUE[name], shares[:, None]
    if (entry.unit, entry.better) != ("ratio", "higher"):  # one pair may hold any part of a loss
        known = moved < _NEGLIGIBLE
        return Measured(value, where(known, lower), where(known, upper), values.labels)
    down = up = moved
    if totals.model.spec.has_positive_class:
        matrix = decisions.read_matrix(totals.of(decisions.CONFUSION), decisions.CLASS_WEIGHTS[0])
        (tn, tp), (fp, fn) = matrix.hits.T[:2], (matrix.by_actual - matrix.hits).T[:2]
        wrong = shares * matrix.total
        if name in _FROM_COUNTS:
            # The defaults that were wrong were all counted as hits, or all as mistakes.
            if totals.model.default_value():
                hits, mistakes = np.minimum(wrong, tp), np.minimum(wrong, fn)
                worst, best = (tn, fp + hits, fn, tp - hits), (tn + mistakes, fp, fn - mistakes, tp)
            else:
                hits, mistakes = np.minimum(wrong, tn), np.minimum(wrong, fp)
                worst, best = (tn - hits, fp, fn + hits, tp), (tn, fp - mistakes, fn, tp + mistakes)
            least, most = (_FROM_COUNTS[name](*own)[:, None] for own in (worst, best))
            down, up = np.fmax(value - least, 0), np.fmax(most - value, 0)
        else:  # each class gains or loses at most this share of its pairs
            down = up = np.nan_to_num(wrong / (tn + fp) + wrong / (tp + fn))[:, None]
    return Measured(value, (lower - down).clip(0), (upper + up).clip(max=1), values.labels)
