from collections import Counter

import numpy as np
import pytest

from monitor.alerts.inputs.counts import Rows, count, tally


@pytest.mark.parametrize("span", [1, 3, 2**20])  # three steps have enough rows to be sorted apart
@pytest.mark.parametrize("top", [4, 2**42])
@pytest.mark.parametrize("most", [1, 2**30])
def test_equal_rows_add_up_however_many_bits_they_take(span, top, most):
    rng, batches, expected = np.random.default_rng(0), [], Counter()
    for size, names in ((300, ["a", "b"]), (0, []), (200, ["c", "a"])):
        steps, keys = (rng.choice(rng.integers(0, end, 5), size) for end in (span, top))
        groups, counts = rng.integers(0, 2, size, np.int32), rng.integers(-most, most + 1, size)
        batches.append(Rows(steps - 7, groups, keys, counts, names))
        for step, group, key, amount in zip(steps - 7, groups, keys, counts, strict=True):
            expected[step, names[group], key] += amount
    steps, groups, keys, counts, names = count(batches).rows()
    found = zip(zip(steps, np.array(names)[groups], keys, strict=True), counts, strict=True)
    assert list(found) == sorted(item for item in expected.items() if item[1])


def test_few_values_counted_at_once_equal_those_that_are_sorted():
    rng, steps, keys = np.random.default_rng(1), np.array([4, 9]), np.array([70, 5, 70, 2**41])
    places, codes, signs = (
        rng.integers(0, 2, 500),
        rng.integers(0, 4, 500),
        rng.choice([1, -1], 500),
    )
    each = Rows(steps[places], np.zeros(500, int), keys[codes], signs, [""])

    at_once = count([tally(places, steps, codes, keys, signs)]).rows()

    for found, expected in zip(at_once, count([each]).rows(), strict=True):
        assert list(found) == list(expected)


@pytest.mark.parametrize("names", [[""], ["a", "b"]])
def test_a_copy_of_some_steps_lets_the_others_go(names):
    rows = np.arange(60)
    table = count([Rows(rows // 10, rows % len(names), rows, rows + 1, names)])
    copy = table.between(4).copy()
    for own, whole in zip(copy.rows()[:4], table.rows(), strict=False):
        assert own.tolist() == whole[40:].tolist()
    assert not np.shares_memory(copy.keys, table.keys)
