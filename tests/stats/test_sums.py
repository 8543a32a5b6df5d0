from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.events import PAIRS
from monitor.stats import sums
from monitor.stats.owners import Owners
from monitor.stats.updates import Sum
from tests.stats.support import Gauges, close, model_of, regression, retracted, stats_of

finite = st.floats(-1e200, 1e200, allow_subnormal=False)


@given(st.lists(finite, min_size=1, max_size=30))
def test_a_sum_of_floats_is_exact(values):
    first = np.zeros(1, np.int64)
    parts = Sum("x", np.array(values)).summarise(
        Owners(first.repeat(len(values)), first, first), first
    )
    assert sums.exact(sums.merge(parts).rows) == sum(map(Fraction, values))


def test_sums_stay_exact_past_a_trillion_pairs():
    model = model_of("regression", windows=[])
    pairs = regression([1e9 - 1.1, 1e9 + 0.7], [1e9, 1e9])
    stats = stats_of(model, pairs)
    expected = Gauges(stats)
    for _ in range(40):
        stats.merge(stats)
    wrong = regression([1e30], [0])
    stats.add(PAIRS, wrong)
    stats.add(PAIRS, retracted(wrong))
    found = Gauges(stats)
    assert found("samples") == 2**41
    for name in ("r2", "mse", "bias", "baseline_rmse"):
        assert found(name) == close(expected(name), 1e-14)
