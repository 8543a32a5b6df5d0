"""A field's bins and distances against their definitions in NumPy."""

import numpy as np
import pytest

from monitor.alerts.fields import distances
from monitor.alerts.fields.bins import (
    BINS,
    COMMON,
    IS_MISSING,
    IS_OUTSIDE,
    IS_SIZED,
    IS_SMALL,
    IS_UNSEEN,
    MISSING,
    NUMBERS,
    UNSEEN,
    Bins,
)
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.alerts.inputs.sketch import pooled

SIZE = 3000
FIELDS = {
    "signed": lambda rng: keys.of_numbers(rng.normal(size=SIZE)),
    "often zero": lambda rng: keys.of_numbers(rng.lognormal(size=SIZE) * (rng.random(SIZE) < 0.5)),
    "few numbers": lambda rng: keys.of_numbers(rng.poisson(4, SIZE)),
    "text": lambda rng: keys.TEXT + rng.zipf(1.5, SIZE) % 500,
}


def values(field, seed):
    found = FIELDS[field](np.random.default_rng(seed))
    found[::10] = keys.ABSENT
    return found


def bins_of(found):
    return Bins(pooled(Histogram(), Histogram(found, np.ones_like(found))), None)


def counted(bins, found):
    return np.bincount(bins.bins[bins.places(found)], minlength=BINS).astype(float)


@pytest.mark.parametrize("field", FIELDS)
def test_the_normal_shares_are_those_of_its_own_values(field):
    bins = bins_of(found := values(field, 0))
    distinct, counts = np.unique(found, return_counts=True)
    once = np.isin(found, distinct[(counts == 1) & (distinct >= keys.TEXT)])
    expected = counted(bins, found[~once])
    expected[UNSEEN] = once.sum()

    assert bins.normal == pytest.approx(expected / SIZE)
    given = np.where(np.arange(BINS) == MISSING, 0, bins.normal) / 0.9
    assert given @ bins.ranks == pytest.approx(0, abs=1e-9)
    assert given @ bins.ranks**2 == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("field", FIELDS)
def test_each_kind_of_value_gets_its_bins_and_flags(field):
    bins, new = bins_of(old := values(field, 0)), np.sort(values(field, 1))
    found, flags = bins.bins[bins.places(new)], bins.flags_of(new)
    numeric, unseen = new < keys.ABSENT, ~np.isin(new, old) & (field in ("few numbers", "text"))

    assert (found[numeric] < NUMBERS).all() and (np.diff(found[numeric]) >= 0).all()
    assert ((found >= COMMON) == ((new >= keys.TEXT) & ~unseen)).all()
    assert ((flags & IS_UNSEEN > 0) == unseen).all()
    assert ((flags & IS_MISSING > 0) == (new == keys.ABSENT)).all()
    assert ((flags & IS_SIZED > 0) == (numeric & (new != keys.ZERO))).all()


def test_numbers_in_another_unit_are_outside():
    flags = bins_of(values("often zero", 0)).flags_of(keys.of_numbers([1e-15, 1e-4, 1, 1e4]))
    outside = IS_SIZED | IS_OUTSIDE
    assert flags.tolist() == [0, outside | IS_SMALL, IS_SIZED, outside]


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("other", FIELDS)
def test_distances_follow_their_formulas(field, other):
    bins = bins_of(values(field, 0))
    counts = counted(bins, values(other, 1))
    ours, theirs = (np.bincount(bins.coarse, own) for own in (counts / SIZE, bins.normal))
    index = (ours - theirs) @ np.log((ours + 1e-4) / (theirs + 1e-4))
    freedom = np.count_nonzero(ours + theirs) - 1
    noise, most = np.array([freedom, freedom + 2 * np.sqrt(14 * freedom) + 28]) * 2 / SIZE
    roots = np.sqrt((index - np.array([noise, (noise + most) / 2, most])).clip(0))
    halves = (s[s > 0] @ np.log2(2 * s[s > 0] / (ours + theirs)[s > 0]) for s in (ours, theirs))
    expected = {"psi": index, "js_distance": np.sqrt(sum(halves) / 2), "missing_rate": 0.1}
    if "text" in (field, other):
        expected["unseen_rate"] = counts[UNSEEN] / SIZE
    else:
        expected["ks"] = np.abs((counts / SIZE - bins.normal)[:NUMBERS].cumsum()).max() / 0.9

    assert np.ravel(distances.psi(counts[None], bins)) == pytest.approx([index, *roots])
    assert distances.gauges(counts, bins) == pytest.approx(expected)
