"""When an incident began."""

import numpy as np

from monitor.core.columns import Array

_PRIMING = 2_000
_EVIDENCE = 8.0  # the log likelihood ratio at which the past is surely normal


def onset(observed: Array, expected: Array, variance: Array, guess: int) -> int:
    """The index of the first step of the incident that ends these steps.

    river's Page-Hinkley test reads back in time from the alarm until it finds normal traffic. The
    start is the likeliest change within that stretch. If it finds none, the `guess` stands.
    """
    from river.drift import PageHinkley  # takes a second to import

    rise = observed[guess:].sum() / max(expected[guess:].sum(), 1e-300) - 1
    if rise <= 0 or not variance.any():
        return guess
    slope = np.log1p(min(rise, 10)) * expected.sum() / variance.sum()
    ratios = slope * (observed - expected * (1 + rise / 2))[::-1]
    detector = PageHinkley(min_instances=1, delta=0, threshold=_EVIDENCE, alpha=1, mode="down")
    for _ in range(_PRIMING):  # it compares with its running mean, which has to stay near 0
        detector.update(0)
    for read, ratio in enumerate(np.clip(ratios, -2 * _EVIDENCE, _EVIDENCE), 1):
        detector.update(float(ratio))
        if detector.drift_detected:
            return len(ratios) - 1 - int(np.cumsum(ratios[:read]).argmax())
    return guess
