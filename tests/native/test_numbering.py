import numpy as np
import pytest

from monitor.core.columns import factorize


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("rows", [1, 40, 100_000])
@pytest.mark.parametrize(
    ("width", "kinds"), [(3, 3), (1000, 30), (2**40, 500), (2**63 - 1, 10**6)], ids=str
)
def test_codes_and_values_are_those_of_numpy(width, kinds, rows, tight):
    rng = np.random.default_rng(rows)
    values = rng.choice(rng.integers(-width, width, kinds), rows)

    codes, distinct = factorize(values, tight)

    assert np.array_equal(distinct[codes], values)
    assert (distinct[1:] > distinct[:-1]).all()
    assert not tight or np.array_equal(distinct, np.unique(values))
