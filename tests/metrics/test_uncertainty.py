import numpy as np
import pytest
from scipy import stats

from benchmarks.intervals import SCENARIOS, coverage
from monitor.metrics.intervals import student
from tests.stats.support import binary, close, gauges, model_of, regression

BINARY = model_of("binary")


def ends(found, name, **labels):
    return [found(f"{name}_{end}", **labels) for end in ("lower", "upper")]


@pytest.mark.parametrize("name", [name for name in SCENARIOS if not name.startswith("8 ")])
def test_intervals_cover_the_truth(name):
    """A short run, so the benchmark's targets are widened by its sampling error."""
    least, most = SCENARIOS[name].target
    shares = coverage(SCENARIOS[name], runs=400, seed=1, truth_pairs=400_000)
    assert shares
    assert {m: s for m, s in shares.items() if not least - 0.02 <= s <= most + 0.02} == {}


def test_students_quantile():
    freedom = np.array([2, 3.5, 10, 1000])
    assert student(freedom) == close(stats.t.ppf(0.975, freedom), 0.01)


def test_a_proportion_has_wilsons_interval_on_the_effective_sample_size():
    found = gauges(BINARY, binary([1] * 40, [0.9] * 31 + [0.1] * 9, weight=np.full(40, 250.0)))
    assert ends(found, "accuracy") == close(
        list(stats.binomtest(31, 40).proportion_ci(method="wilson"))
    )
    uneven = gauges(BINARY, binary([1] * 40, [0.9] * 40, weight=[1.0] * 2 + [1e-12] * 38))
    assert ends(uneven, "accuracy") == close(
        list(stats.binomtest(2, 2).proportion_ci(method="wilson"))
    )


def test_auc_has_delongs_variance():
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.3
    scores = (rng.random(3000) * 0.7 + 0.3 * labels).round(2)
    wins = (np.sign(scores[labels, None] - scores[~labels]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    lower, upper = ends(gauges(BINARY, binary(labels, scores)), "roc_auc")
    width = np.log(upper / (1 - upper) * (1 - lower) / lower) * wins.mean() * (1 - wins.mean())
    assert width == close(2 * 1.96 * np.sqrt(variance), 1e-3)


def test_a_perfect_auc_from_few_pairs_is_not_certain():
    lower, upper = ends(gauges(BINARY, binary([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9])), "roc_auc")
    assert lower < 0.6
    assert upper == 1


def test_bias_has_students_interval():
    errors = np.random.default_rng(0).normal(1, 2, 25)
    found = gauges(model_of("regression"), regression(np.zeros(25), errors))
    assert ends(found, "bias") == close(
        list(stats.ttest_1samp(errors, 0).confidence_interval()), 1e-6
    )


def test_versions_are_compared_with_the_busiest_that_is_served():
    right = [1] * 48 + [0] * 32 + [1] * 56 + [0] * 14 + [1] * 200
    versions = ["old"] * 80 + ["new"] * 70 + ["dark"] * 200
    found = gauges(model_of("binary", shadow=["dark"]), binary([1] * 350, right, version=versions))
    compared = {tuple(labels[:2]) for name, *labels in found if name == "accuracy_difference"}
    assert compared == {(("against", "old"), ("version", v)) for v in ("new", "dark")}
    labels = {"version": "new", "against": "old"}
    assert found("accuracy_difference", **labels) == close(0.2)
    # Newcombe's interval for 56/70 - 48/80.
    assert ends(found, "accuracy_difference", **labels) == pytest.approx([0.0524, 0.3339], abs=5e-5)
