"""When an incident began."""

import numpy as np

from monitor.core.columns import Array

_PRIMING = 2_000
_EVIDENCE = 8.0  # the log likelihood ratio at which the past is surely normal


def onset(history: Array, normal: float, variance: float, guess: int) -> int:
    """The first step of the incident that ends `history`, rows of (step, count, total loss).

    river's Page-Hinkley test reads back in time from the alarm until it finds normal traffic. The
    start is the likeliest change within that stretch. If it finds none, the test's `guess` stands.
    """
    from river.drift import PageHinkley  # takes over a second to import

    steps, counts, totals = history[::-1].T
    since = steps >= guess
    rise = totals[since].sum() / counts[since].sum() - normal
    if rise <= 0:
        return guess
    ratios = rise / max(variance, rise**2) * (totals - counts * (normal + rise / 2))
    detector = PageHinkley(min_instances=1, delta=0, threshold=_EVIDENCE, alpha=1, mode="down")
    for _ in range(_PRIMING):  # it compares with its running mean, which has to stay near 0
        detector.update(0)
    for read, ratio in enumerate(np.clip(ratios, -2 * _EVIDENCE, _EVIDENCE), 1):
        detector.update(float(ratio))
        if detector.drift_detected:
            return int(steps[np.cumsum(ratios[:read]).argmax()])
    return guess
