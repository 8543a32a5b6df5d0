"""The kernels that keep and refit each series, against plain NumPy."""

import numpy as np
import pytest

from monitor.alerts.degradation import periods, spans
from monitor.alerts.degradation.normal import Normal
from monitor.alerts.degradation.order import RecentScores
from monitor.alerts.degradation.series import Series
from monitor.alerts.degradation.spans import CURRENT, HELD, LEARNED
from monitor.alerts.degradation.views import DecisionView
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram, Rows, count
from monitor.alerts.named import copied, from_lanes, plain, to_lanes
from monitor.native.compiled import kernel


def filled(rng, shape, record):
    """Random quantities, a fifth of which are 0."""
    size = (*shape, len(record))
    return (rng.exponential(60, size) * (rng.random(size) < 0.8)).view(record)[..., 0]


def test_lanes_hold_the_same_quantities():
    table = filled(np.random.default_rng(0), (3, 2, 4), spans.SUMS)

    for own in (table, table[:0], table[:, 1], table[:, [1, 0]]):
        assert np.array_equal(to_lanes(own)["observed"], own["observed"])
        assert np.array_equal(from_lanes(copied(to_lanes(own))), own)
    assert np.array_equal(from_lanes(to_lanes(table)[:, [1, 0]]), table[:, [1, 0]])


def test_a_period_is_held_and_then_learned():
    rng = np.random.default_rng(1)
    levels, swings = filled(rng, (6, 3, 2), spans.LEVELS), filled(rng, (6, 3, 2, 4), spans.SWINGS)
    clean, calm = np.arange(6) % 2 == 0, np.arange(6) < 3
    found = copied(levels), to_lanes(swings)
    peaks = np.maximum(swings["peak"][:, LEARNED] * 0.3**0.05, swings["peak"][:, HELD])
    for table, kept in (plain(levels), clean), (plain(swings), calm):
        table[kept, LEARNED] = table[kept, LEARNED] * 0.3 + table[kept, HELD]
        table[kept, HELD], table[:, CURRENT] = table[kept, CURRENT], 0
    swings["peak"][calm, LEARNED] = peaks[calm]

    periods.move_on(*found, clean, calm, 0.3)

    assert plain(found[0]) == pytest.approx(plain(levels))
    assert plain(from_lanes(found[1])) == pytest.approx(plain(swings))


@pytest.mark.parametrize("of_slices", [False, True])
def test_levels_follow_what_was_learned_unless_they_fire(of_slices):
    rng = np.random.default_rng(2)
    levels, before = filled(rng, (30, 3, 2), spans.LEVELS), filled(rng, (30, 2), spans.NORMAL)
    firing, (priors, sizes) = rng.random((30, 1)) < 0.3, rng.exponential(60, (2, 2))
    own, normal = levels[:, LEARNED], copied(before)
    level = (own["observed"] + priors) / (own["expected"] + priors) if of_slices else 1
    size = own["size"] * (own["size"] >= 50) if of_slices else sizes
    jumps = own["jumps"] / own["chance"].clip(1e-300)
    within = (jumps / (1 + np.sqrt(8 / own["steps"].clip(1)))).clip(1)

    periods.fit_levels(levels, firing[:, 0], priors, sizes, of_slices, normal)

    assert normal["level"] == pytest.approx(np.where(firing, before["level"], level))
    assert normal["size"] == pytest.approx(np.maximum(size, firing * before["size"]))
    assert normal["dispersion"] == pytest.approx(
        within * np.fmax(within, 2 * within - 2).clip(0, 16)
    )


def test_bars_allow_for_the_swings_of_each_span_and_signal():
    rng, lengths = np.random.default_rng(3), np.array([0, 1 / 8, 1, 4])
    swings, bars = filled(rng, (9, 3, 3, 4), spans.SWINGS), np.zeros((9, 3, 4), spans.BARS)
    swings["excess"] = (swings["excess"] - 20) * (swings["weight"] > 0)
    tolerances, youth, follows = rng.random((2, 3)), rng.random(3), np.array([0, 0.5, 1.5])
    own, bars = swings[:, LEARNED], to_lanes(bars)
    swing = np.sqrt((own["excess"] / own["weight"].clip(1e-300)).clip(0))
    for span in range(1, 4):
        swing[..., span] = np.maximum(swing[..., span], swing[..., span - 1] / 2)
    swing = np.maximum(swing, swing[:, :1] * follows[:, None])
    tolerance = tolerances[0, :, None] + tolerances[1, :, None] * [4, 1, 0, 0]
    usual = (1 + 3.2 * 1.5 * swing / 2) ** 2 - 1

    periods.fit_bars(to_lanes(swings), lengths, tolerances, follows, youth, 0.5, bars)

    assert bars["swing"] == pytest.approx(swing)
    assert bars["tolerance"][0] == pytest.approx(tolerance)
    assert bars["allowance"] == pytest.approx(np.hypot(np.hypot(tolerance, youth[:, None]), usual))


def test_sums_fade_with_each_step_and_with_the_age_of_a_label():
    rng, cycle, length = np.random.default_rng(4), 96.0, 900_000
    steps = rng.choice(rng.integers(0, 300, 40), 900)
    groups, ages, scores, flags = (rng.integers(0, top, 900) for top in (3, 40, 130, 4))
    found, counts = keys.of_pairs(ages, scores, flags), rng.integers(1, 4, 900)
    table, view = count([Rows(steps, groups, found, counts, ["a", "b", "c"])]), DecisionView("raw")
    pairs = Histogram().plus(Histogram(found, counts))
    normal, series = Normal(view, pairs, pairs, np.inf), Series(7, 0, cycle, of_slices=True)
    series.add(["a", "c"])
    signals, trail = np.zeros(0, spans.SIGNAL), np.zeros((len(table.steps), 7), spans.SUMS)

    assert not list(
        series.judge(table, keys.kinds(table.keys), normal, signals, [], length, trail, 1)
    )

    for row, own in enumerate([groups == 0, groups == 2]):
        behind = steps[own].max() - steps[own]
        behind = behind + (keys.ages(ages[own]) - normal.youngest).clip(0) / length
        weights = (0.5 ** (behind[:, None] / (series.spans * cycle)))[..., None] ** [1, 1, 1, 2, 2]
        expected = np.einsum("p,plf,psf->lsf", counts[own], normal.terms(found[own]), weights)
        assert plain(series.record()["sums"][row]) == pytest.approx(expected)


@pytest.mark.parametrize("second", [0, 1])
def test_no_span_that_is_passed_over_could_fire_or_set_a_peak(second):
    rng, needed, fired = np.random.default_rng(second), np.full(4, 9.0), 0
    signal = np.array([(0, second, 0, 0, 1.25, 0.1, 0, 0, 0)], spans.SIGNAL)[0]
    spans_of = to_lanes(needed.view(spans.RECENCY)[None])
    for _ in range(400):
        pairs, mean = 10 ** rng.uniform(0, 4, (2, 4)), rng.uniform(0.01, 0.4, (2, 4))
        ratios = rng.lognormal(0.1, 0.3, (2, 4))
        terms = pairs, pairs * (mean + 0.5e-4) * ratios, pairs * mean, pairs, pairs * mean / 2
        sums = to_lanes(np.stack(terms, axis=-1).view(spans.SUMS)[..., 0])
        normal, alarm = np.zeros(2, spans.NORMAL), np.zeros(1, spans.ALARM)
        normal["level"], normal["size"], normal["dispersion"] = 1, 1e4, rng.uniform(1, 3)
        bars, swings = (to_lanes(np.zeros((1, 4), own)) for own in (spans.BARS, spans.SWINGS))
        bars["tolerance"], bars["allowance"] = 0.1, 0.2
        bars["peak"], swings["peak"] = rng.exponential(1, (2, 4))
        both = ratios[[0, second]]
        ratio = np.minimum(np.sqrt(both.prod(axis=0)), 1.25 * both.min(axis=0))
        peaks, alarms = copied(swings), copied(alarm)
        for span in range(4):
            spans._weigh(
                sums, normal, signal, bars[0], peaks[0], alarms[0], 5, span, 9.0, ratio[span], 5.0
            )

        _test(sums, normal, signal, bars[0], swings[0], alarm[0], spans_of[0])

        assert swings["peak"] == pytest.approx(peaks["peak"])
        assert plain(alarm) == pytest.approx(plain(alarms))
        fired += alarm["firing"][0]
    assert 20 < fired < 380


@kernel
def _test(sums, normal, signal, bars, swings, alarm, needed):
    spans._test(sums, normal, signal, bars, swings, alarm, 5, needed.weight)


def test_a_pair_is_placed_among_the_recent_scores_of_the_other_class():
    rng = np.random.default_rng(5)
    steps, groups, scores, labels = (rng.integers(0, top, 400) for top in (90, 2, 130, 2))
    found, counts = keys.of_pairs(3, scores, labels), rng.integers(1, 4, 400)
    table = count([Rows(steps, groups, found, counts, ["a", "b"])])
    steps, groups, found, counts, _ = table.rows()
    (_, scores, labels), memory, expected = keys.parts(found), np.zeros((2, 2, 130)), []
    for step, group in np.unique([steps, groups], axis=1).T:
        own, added = (steps == step) & (groups == group), np.zeros((2, 130))
        added[labels[own], scores[own]] = counts[own]
        memory[group] = memory[group] * 0.5 ** (added.sum(axis=1, keepdims=True) / 200) + added
        for label, score in zip(labels[own], scores[own], strict=True):
            if (others := memory[group, 1 - label]).sum() >= 5:
                lower = (others[:score].sum() + others[score] / 2) / others.sum()
                expected.append(255 * (1 - lower if label else lower))

    placed = RecentScores("probability").placed(table)

    assert keys.parts(placed.keys)[2] == pytest.approx(expected, abs=0.501)
