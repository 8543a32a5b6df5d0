"""Lanes give exactly what NumPy does."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from monitor.native.compiled import kernel
from monitor.native.lanes import lane, load, sqrt, store, where


@kernel
def _compute(rows, bits, picked):
    for at in range(len(rows)):
        row = rows[at]
        a, b = load(row.a), load(row.b)
        store(row.result, where(a < b, sqrt(a) / b - at, 2.5 * (1 - a) + b))
        store(row.b, at)
        bits[at, 0], bits[at, 1] = a > b, a < 0.5
        picked[at] = lane(a, at)


@kernel
def _double(records):
    store(records[1], load(records[1]) * 2)


@pytest.mark.parametrize("count", [3, 8])
def test_each_lane_is_computed_as_it_would_be_alone(count):
    rng, places = np.random.default_rng(count), np.arange(20)
    rows = np.zeros(20, [(name, float, (count,)) for name in ("a", "b", "result")])
    a, b = rng.choice([0.0, -1, np.nan, np.inf, *rng.random(8)], (2, 20, count))
    rows["a"], rows["b"] = a, b
    bits, picked = np.zeros((20, 2), np.int64), np.zeros(20)

    _compute(rows, bits, picked)

    with np.errstate(all="ignore"):
        expected = np.where(a < b, np.sqrt(a) / b - places[:, None], 2.5 * (1 - a) + b)
    np.testing.assert_array_equal(rows["result"], expected)
    np.testing.assert_array_equal(rows["b"].T, [places] * count)
    np.testing.assert_array_equal(bits.T, np.array([a > b, a < 0.5]) @ (1 << np.arange(count)))
    np.testing.assert_array_equal(picked, a[places, places % count])


def test_a_record_of_floats_is_one_place():
    values = np.arange(15.0)

    _double(values.view([(name, float) for name in "abcde"]))

    assert values.tolist() == [0, 1, 2, 3, 4, 10, 12, 14, 16, 18, 10, 11, 12, 13, 14]


def test_other_records_are_refused():
    with pytest.raises(TypingError):
        _double(np.zeros(2, [("a", float), ("b", np.int32)]))
