"""The kernels that learn from pairs, against plain NumPy."""

import numpy as np
import pytest

from monitor.alerts.degradation.fit import PRIOR, Fit
from monitor.alerts.degradation.smoothing import smoothed
from monitor.alerts.degradation.views import Losses
from monitor.alerts.estimates import calibration
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Rows, count


def plainly_smoothed(bands, values, counts, size):
    sizes, totals = np.bincount(bands, counts, size), np.bincount(bands, counts * values, size)
    broad = totals.sum() / sizes.sum()
    if len(full := np.flatnonzero(sizes >= 20)):
        broad = np.interp(np.arange(size), full, totals[full] / sizes[full])
    return (totals + 5 * broad) / (sizes + 5)


@pytest.mark.parametrize("size", [1, 60, 400])
def test_thin_bands_lean_on_their_neighbours(size):
    rng = np.random.default_rng(size)
    given = rng.integers(3, 30, size), rng.random(size), rng.exponential(3, size), 40

    assert smoothed(*given) == pytest.approx(plainly_smoothed(*given))


@pytest.mark.parametrize("least", [0.0, 0.3])
@pytest.mark.parametrize("size", [1, 500])
def test_a_cell_leans_on_its_stratum_scaled_to_its_age(size, least):
    rng = np.random.default_rng(size)

    def pairs(size, top):
        values, weights = rng.random(size) ** 2, rng.integers(1, 4, size) * 1.0
        return rng.integers(0, top, size), values, weights, rng.integers(0, top, size) * 2

    def losses(values, weights, strata):  # no pair has the second
        return Losses([values, values], [weights, 0.0], [strata, 0])

    (ages, values, weights, strata), counts = pairs(size, 6), rng.exponential(3, size)
    new_ages, new_values, new_weights, new_strata = pairs(200, 9)  # some have not been met
    judged = np.arange(keys.AGES) != 2
    mass = weights * counts * (weights @ counts) / (weights**2 @ counts)
    same = (new_ages[:, None] == ages) & (new_strata[:, None] == strata)
    moments = []
    for moment in (values, values**2):
        by_stratum = plainly_smoothed(strata, moment, mass, 20)
        prior = PRIOR * np.average(moment, weights=mass)
        seen, usual = (np.bincount(ages, mass * x, 9) + prior for x in (moment, by_stratum[strata]))
        broad = by_stratum[new_strata] * (seen / usual)[new_ages]
        moments.append((same @ (mass * moment) + PRIOR * broad) / (same @ mass + PRIOR))
    mean, variance = moments[0], (moments[1] - moments[0] ** 2).clip(0)
    mean, variance = mean.clip(least), np.where(mean < least, least * (1 - least), variance)
    weight = new_weights * judged[new_ages]
    expected = [weight, weight * new_values, weight * mean, weight**2, weight**2 * variance]

    fit = Fit(ages, losses(values, weights, strata), counts)
    terms = fit.terms(new_ages, losses(new_values, new_weights, new_strata), judged, least)

    assert fit.sizes == pytest.approx([mass.sum(), 0])
    assert terms[:, 0] == pytest.approx(np.transpose(expected))
    assert not terms[:, 1].any()


@pytest.mark.parametrize("halves", [1, 2])
def test_scores_are_binned_by_stretch_and_group(halves):
    rng, cuts, rows = np.random.default_rng(0), np.array([5, 90, keys.NO_SCORE]), [1, -1, 0]
    steps, groups, scores, flags, counts = (
        rng.integers(0, top, 500) for top in (6, 3, keys.SCORES, 4, 9)
    )
    table = count([Rows(steps, groups, keys.of_pairs(7, scores, flags), counts, ["a", "b", "c"])])
    expected = np.zeros((3, 3, 4 * halves, 2))
    bins = cuts.searchsorted(scores, "right") + 4 * (flags // 2 % halves)
    cells = steps // 2, np.take(rows, groups), bins, flags & 1
    np.add.at(expected, cells, counts)

    found = calibration.binned(table, table.offsets[::2], np.array(rows), cuts, halves)

    assert np.array_equal(found, expected[:, :2])
