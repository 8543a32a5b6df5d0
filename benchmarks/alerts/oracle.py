"""The CUSUM that knows both error rates, which no detector can beat in the worst case."""

import numpy as np

from monitor.core.columns import Array

_CYCLES = 20_000
_HEIGHT = 7.0


def _increments(tolerated: float, rate: float) -> Array:
    return np.log([(1 - rate) / (1 - tolerated), rate / tolerated])


def _cycles(rng: np.random.Generator, increments: Array, rate: float) -> tuple[float, Array]:
    """Walk from 0 until back at 0 or above `_HEIGHT`: the mean length, and the ends above."""
    sums, labels, ends = np.zeros(_CYCLES), 0, []
    while len(sums):
        labels += len(sums)
        sums = sums + increments[(rng.random(len(sums)) < rate).astype(int)]
        ends.append(sums[sums > _HEIGHT])
        sums = sums[(sums > 0) & (sums <= _HEIGHT)]
    return labels / _CYCLES, np.concatenate(ends)


def threshold(rng: np.random.Generator, tolerated: float, rate: float, quiet: float) -> float:
    """For one false alarm in `quiet` labels at the tolerated rate, by importance sampling."""
    increments = _increments(tolerated, rate)
    length, _ = _cycles(rng, increments, tolerated)
    _, ends = _cycles(rng, increments, rate)
    chance = np.exp(-ends).sum() / _CYCLES
    return float(_HEIGHT + np.log(quiet * chance / length))


def labels_needed(rng: np.random.Generator, tolerated: float, rate: float, quiet: float) -> float:
    increments, height = _increments(tolerated, rate), threshold(rng, tolerated, rate, quiet)
    longest = int(8 * height / (increments @ (1 - rate, rate)))
    delays = []
    for _ in range(500):
        walk = increments[(rng.random(longest) < rate).astype(int)].cumsum()
        alarms = walk - np.minimum.accumulate(walk.clip(max=0)) > height
        delays.append(alarms.argmax() + 1 if alarms.any() else longest)
    return float(np.mean(delays))
