"""A large batch shares its additions between tracks, and a small one does not. Both count alike."""

import numpy as np
import pytest

from monitor.core.events import PAIRS
from monitor.core.times import DAY, MINUTE
from monitor.stats import ModelStats
from tests.stats.support import START, TASKS, Gauges, close, model_of, simulated, stored


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("span", [MINUTE, 2 * DAY], ids=["few panes", "many"])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_large_batch_equals_many_small_ones(task, span, weighted):
    rng, rows = np.random.default_rng(0), 6000
    pairs = simulated(
        task,
        rng,
        rows,
        times=START - rng.integers(0, span, rows),
        version=rng.choice(["a", "b", "shadow"], rows),
        country=rng.choice(list("wxyz"), rows),
        **({"weight": rng.integers(0, 9, rows) / 4} if weighted else {}),
    )
    model = model_of(task, segments=["country"], shadow=["shadow"])
    large, small = (ModelStats(model, queue=False) for _ in range(2))
    for stats, size in ((large, rows), (small, 200)):
        stats.advance(START)
        for first in range(0, rows, size):
            stats.add(PAIRS, pairs[first : first + size])

    assert stored(large, ["sums"]) == stored(small, ["sums"])
    assert Gauges(large)("samples") == np.sum(pairs.columns["version"].codes != 2)
    assert Gauges(large) == close(Gauges(small), 0.01)  # sketches are cut in other places
