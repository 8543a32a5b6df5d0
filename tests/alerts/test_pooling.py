"""A period's values are pooled a few thousand distinct ones at a time."""

import numpy as np
import pytest

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram, Rows, count
from monitor.alerts.inputs.sketch import bounded, pooled


@pytest.mark.parametrize("digits", [0, 2, 3, 12])
@pytest.mark.parametrize("in_order", [False, True])
def test_many_values_pool_as_one_step_would_hold_them(digits: int, in_order: bool) -> None:
    random = np.random.default_rng(digits)
    found = keys.of_numbers(random.normal(0, 3, 120_000).round(digits))
    found[::50] = keys.ABSENT
    found[1::7] = keys.TEXT + random.integers(keys.TEXT_HASHES, size=len(found[1::7]))
    found = np.sort(found) if in_order else found
    counts, zeros = random.integers(1, 9, len(found)), np.zeros_like(found)

    expected = bounded(count([Rows(zeros, zeros, found, counts, [""])]))
    first = pooled(Histogram(), Histogram(found[:50_000], counts[:50_000]))
    both = pooled(first, Histogram(found[50_000:], counts[50_000:]))

    assert both.keys.tolist() == expected.keys.tolist()
    assert both.counts.tolist() == expected.counts.tolist()
