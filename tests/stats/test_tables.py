"""The kernels that merge tables and fill histograms, against plain Python."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np
import pytest

from monitor.stats import tables
from monitor.stats.owners import Owners
from monitor.stats.tables import UNPOOLED, Resolution
from monitor.stats.updates import Histogram

POSITIONS = np.array([-1e300, -2.5, -1e-300, -0.0, 0.0, 1e-300, 0.5, np.nextafter(0.5, 1), 3, 1e9])


def added_up(entries):
    """From (key, position, *amounts): the rows of each key that do not come to zero, in order."""
    totals = defaultdict(int)
    for key, position, *amounts in entries:
        totals[key, position] += np.array(amounts)
    return [(*place, *own) for place, own in sorted(totals.items()) if place[0] >= 0 and own.any()]


def entries_of(table):
    keys = table.keys.repeat(table.lengths).tolist()
    return [(key, *row) for key, row in zip(keys, table.rows.tolist(), strict=True)]


@pytest.mark.parametrize("amounts", [1, 2])
@pytest.mark.parametrize("seed", range(20))
def test_a_merge_adds_the_amounts_at_each_key_and_position(seed, amounts):
    rng = np.random.default_rng(seed)
    positions, parts = np.append(POSITIONS, rng.normal(size=seed * 3)), []
    for size in rng.integers(0, 80, 1 + seed):
        rows = np.column_stack((rng.choice(positions, size), rng.integers(-2, 3, (size, amounts))))
        parts.append(tables.from_rows(rng.integers(-1, 4, size), rows))
    merged = tables.merge(parts)
    assert entries_of(merged) == added_up(entry for part in parts for entry in entries_of(part))
    assert merged.lengths.all()
    by_key = (list(own) for _, own in groupby(entries_of(merged), lambda entry: entry[0]))
    assert entries_of(tables.merge(parts, last=7)) == [row for own in by_key for row in own[-7:]]


def test_a_retraction_leaves_no_rounding_behind():
    rows = np.array([[1, 0.1, 5], [1, 0.2, 0], [1, -0.3, 0], [2, 0, 0.1 + 0.2], [2, 0, -0.3]])
    merged = tables.merge([tables.from_rows(np.zeros(5, np.int64), rows)], UNPOOLED)
    assert merged.rows.tolist() == [[1, 0, 5]]


@pytest.mark.parametrize("by_magnitude", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_pooling_keeps_the_weight_and_the_mean_of_each_class(seed, by_magnitude):
    rng, size = np.random.default_rng(seed), 3000
    positive, weights = rng.random(size) < 0.2, rng.gamma(1, 1, size)
    rows = np.column_stack((rng.lognormal(0, 2, size), weights * ~positive, weights * positive))
    table = tables.from_rows(np.zeros(size, np.int64), rows)
    pooled = tables.merge([table], Resolution(32, by_magnitude)).rows

    def moments(rows):
        magnitudes = [math.frexp(value)[1] * by_magnitude + 64 for value in rows[:, 0]]
        terms = np.hstack((rows[:, 1:], rows[:, 1:] * rows[:, :1]))
        return np.array([np.bincount(magnitudes, own, 128) for own in terms.T])

    assert len(pooled) < size / 10
    assert (np.diff(pooled[:, 0]) > 0).all() and np.isin(pooled[:, 0], rows[:, 0]).all()
    assert moments(pooled) == pytest.approx(moments(rows))


@pytest.mark.parametrize("keep_zeros", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_a_histogram_has_each_owners_weight_at_each_value(seed, keep_zeros):
    rng, size, fields = np.random.default_rng(seed), 1 + seed**2, 3
    values = rng.choice(np.append(POSITIONS, rng.random(seed)), (size, fields))
    weights = rng.integers(-2, 3, size) if seed % 2 else np.ones(size)
    positive_in, lots = rng.integers(-1, fields, size), rng.integers(0, 6, size)
    owners = Owners(lots, rng.integers(0, 4, 6), np.array([8, -1, 4, 12]))
    histogram = Histogram("abc", values.T, weights, positive_in, keep_zeros)
    found = tables.merge(histogram.summarise(owners, np.arange(fields)))
    changes = zip(owners.keys[owners.of_row], values, weights, positive_in, strict=True)
    assert entries_of(found) == added_up(
        (key | field, value, weight * (label != field), weight * (label == field))
        for key, own, weight, label in changes
        for field, value in enumerate(own)
        if keep_zeros or value
    )
