"""Differences and verdicts, from rows as a user gives them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from monitor import Monitor
from monitor.core.errors import ConfigError
from monitor.metrics.versions.sequential import critical_value
from tests.versions.traffic import DAY, HOUR, START, ends, results, scored, split, trips, verdicts

NEW = {"version": "new", "against": "old"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def couples(found):
    return {(own["version"], own["against"]) for name, own, _ in found if name == "model_verdict"}


def test_a_shadow_with_the_same_scores_that_began_later_differs_in_nothing(rng):
    early, late = scored(rng, 3000, apart=0.5), scored(rng, 3000, DAY, 2 * DAY)
    rows = pd.concat([pd.concat([early, late]).assign(version="old"), late.assign(version="new")])
    found = results("binary", rows, shadow=["new"], windows=["30d", 100])
    assert found.value("roc_auc", version="new") > found.value("roc_auc", version="old") + 0.05
    assert {value for name, _, value in found if name.endswith("_difference")} == {0}
    assert found.value("compared_samples", **NEW, basis="ids") == 3000
    assert set(verdicts(found).values()) == {0}


def test_shared_ids_are_compared_in_pairs(rng):
    old = trips(rng, 4000, error=3).assign(version="old")
    new = old[::2].assign(version="new", prediction=lambda r: r.prediction + rng.normal(0, 1, 2000))
    found = results("regression", pd.concat([old, new]), shadow=["new"], windows=["1h"])
    gaps = (new.prediction - new.label).abs() - (old.prediction - old.label).abs()[::2]
    assert found.value("mae_difference", **NEW) == pytest.approx(gaps.mean())
    paired = np.diff(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert np.diff(ends(found, "mae_difference", **NEW)) == pytest.approx(paired, rel=0.3)
    assert verdicts(found)["mae"] == -1
    recent = gaps.tail(int(found.value("samples", version="new", window="1h")))
    assert found.value("mae_difference", **NEW, window="1h") == pytest.approx(recent.mean())


def test_a_paired_auc_is_close_to_the_exact_one(rng):
    old = scored(rng, 60_000).assign(version="old", score=lambda r: r.score * rng.uniform(0.99, 1))
    new = old.assign(version="new", score=old.score * rng.uniform(0.7, 1, len(old)))
    found = results("binary", pd.concat([old, new]), shadow=["new"], windows=[])
    exact = np.subtract(*(metrics.roc_auc_score(own.label, own.score) for own in (new, old)))
    assert found.value("roc_auc_difference", **NEW) == pytest.approx(exact, abs=2e-4)


def test_a_canary_is_compared_over_the_time_that_it_ran(rng):
    hard, easy = trips(rng, 5000, error=3), split(rng, trips(rng, 5000, DAY, 2 * DAY), 0.2)
    found = results("regression", pd.concat([hard.assign(version="old"), easy]))
    errors = (easy.prediction - easy.label).abs().groupby(easy.version).mean()
    assert found.value("mae_difference", **NEW) == pytest.approx(errors.new - errors.old, abs=0.01)
    assert set(verdicts(found).values()) == {0}


def test_a_ramp_into_harder_traffic_is_not_held_against_the_canary(rng):
    steps = [
        split(rng, trips(rng, 6000, day * DAY, (day + 1) * DAY, error=1 + day), share)
        for day, share in enumerate([0, 0.05, 0.5, 0.9])
    ]
    found = results("regression", pd.concat(steps))
    assert found.value("mae", version="new") > 1.5 * found.value("mae", version="old")
    lower, upper = ends(found, "mae_difference", **NEW)
    assert lower < 0 < upper
    assert couples(found) == {("new", "old")}


@pytest.mark.parametrize("days_later", [0, 200])
def test_the_baseline_stays_when_the_canary_takes_over(rng, days_later):
    hours = [(0, 0.1), (1, 0.5), *((hour, 0.95) for hour in range(2, 8))]
    steps = [split(rng, trips(rng, 500, h * HOUR, (h + 1) * HOUR), share) for h, share in hours]
    last = trips(rng, 1, (days_later + 1) * DAY, (days_later + 2) * DAY).assign(version="new")
    found = results("regression", pd.concat([*steps, last][: 8 + bool(days_later)]))
    assert couples(found) == {("new", "old")}


@pytest.mark.parametrize(("share", "expected"), [(0.4, ("a", "b")), (0.5, ("b", "a"))])
def test_of_versions_there_from_the_start_the_busier_or_the_first_by_name_is_older(share, expected):
    for rng in np.random.default_rng(0).spawn(5):
        rows = split(rng, trips(rng, 3000, last=600), share, ("b", "a"))
        assert couples(results("regression", rows, windows=[])) == {expected}


def test_in_an_even_split_of_three_chance_does_not_choose_the_baseline():
    for rng in np.random.default_rng(0).spawn(5):
        rows = trips(rng, 3000, last=600).assign(version=rng.choice(["a", "b", "c"], 3000))
        assert couples(results("regression", rows, windows=[])) == {("b", "a"), ("c", "a")}


def test_a_pinned_baseline(rng, caplog):
    rows = trips(rng, 3000).assign(version=rng.choice(["1.0", "2.0", "3.0"], 3000))
    assert couples(results("regression", rows, baseline=3.0)) == {("1.0", "3.0"), ("2.0", "3.0")}
    assert "compares no versions" not in caplog.text
    assert couples(results("regression", rows, baseline="4.0")) == set()
    assert "compares no versions: `baseline` is '4.0'" in caplog.text


def test_quick_labels_do_not_make_a_worse_canary_win(rng):
    rows = trips(rng, 30_000, last=3 * HOUR)
    expected = rng.lognormal(np.log(1500), 0.35, len(rows))
    canary = (rows.timestamp > START + 2.5 * HOUR) & (rng.random(len(rows)) < 0.5)
    rows["version"], rows["prediction"] = np.where(canary, "new", "old"), expected
    rows.loc[canary, "prediction"] *= 0.8
    rows["label"] = (expected * rng.lognormal(0, 0.25, len(rows))).astype(int)
    young = results("regression", rows, rows.label, 3 * HOUR, wait="3h")
    assert young.value("mape_difference", **NEW) < -0.04
    assert ends(young, "mape_difference", **NEW) == [None, None]
    assert 1 not in verdicts(young).values()
    assert verdicts(results("regression", rows, rows.label, wait="3h"))["mae"] == -1


@pytest.mark.parametrize(
    ("old", "new", "verdict"), [(1, 0.7, -1), (1, 1.4, -1), (1, 1, 0), (0.6, 1, 0)]
)
def test_outputs_far_from_the_baselines_lose_before_most_labels_are_in(rng, old, new, verdict):
    rows = trips(rng, 30_000, last=3 * HOUR)
    expected = rng.lognormal(np.log(1500), 0.35, len(rows))
    canary = (rows.timestamp > START + 2.5 * HOUR) & (rng.random(len(rows)) < 0.2)
    rows["version"] = np.where(canary, "new", "old")
    rows["prediction"] = expected * np.where(canary, new, old)
    rows["label"] = (expected * rng.lognormal(0, 0.25, len(rows))).astype(int)
    found = results("regression", rows, rows.label, 3 * HOUR, wait="3h")
    assert found.value("label_completeness", version="new") < 0.3
    assert verdicts(found)["mae"] == verdict


def test_a_small_canary_does_not_win_by_missing_the_rare_large_errors():
    winners = covered = 0
    for rng in np.random.default_rng(0).spawn(60):
        rows = split(rng, trips(rng, 3000, last=HOUR), 0.02)
        rows = rows.assign(prediction=1.0, label=rng.lognormal(0, 1.5, len(rows)))
        found = results("regression", rows, windows=[], baseline="old")
        winners += any(verdicts(found).values())
        lower, upper = ends(found, "rmse_difference", **NEW)
        covered += lower < 0 < upper
    assert winners <= 3
    assert covered >= 54


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize(("right", "verdict"), [(0.8, 0), (0.5, -1)])
def test_rare_classes_are_not_held_against_a_small_canary(rng, task, right, verdict):
    rows, shares = split(rng, trips(rng, 8000, last=HOUR), 0.05), 1 / np.arange(1, 201)
    label, guess = rng.choice(200, (2, len(rows)), p=shares / shares.sum())
    hit = rng.random(len(rows)) < np.where(rows.version == "new", right, 0.8)
    for name, classes in ("label", label), ("prediction", np.where(hit, label, guess)):
        rows[name] = [f"c{own}" if task == "multiclass" else [f"c{own}"] for own in classes]
    found = results(task, rows, windows=[], baseline="old")
    signs = [value for name, _, value in found if name == "model_verdict"]
    assert min(signs) == verdict and max(signs) <= 0
    if not verdict:
        lower, upper = ends(found, "recall_difference", **NEW, average="macro")
        assert lower < 0 < upper


def test_a_small_canary_does_not_win_on_auc_by_missing_the_hard_rare_classes():
    shares, covered = 1 / np.arange(1, 101) ** 1.5, 0
    for rng in np.random.default_rng(0).spawn(8):
        rows = split(rng, trips(rng, 6000, last=HOUR), 0.03).drop(columns="prediction")
        label = rng.choice(100, len(rows), p=shares / shares.sum())
        rows["label"] = [f"c{own}" for own in label]
        rows["probabilities"] = [{f"c{own if own < 15 else 0}": 1.0} for own in label]
        found = results("multiclass", rows, windows=[], baseline="old")
        assert not any(value for name, _, value in found if name == "model_verdict")
        lower, upper = ends(found, "roc_auc_difference", **NEW, average="macro")
        covered += lower < 0 < upper
    assert covered >= 7


def test_a_better_canary_wins_once_its_labels_are_in(rng):
    rows = split(rng, trips(rng, 6000), 0.3)
    rows.loc[rows.version == "old", "prediction"] += 1
    found = results(
        "regression", rows, rng.integers(0, HOUR, len(rows)), DAY, wait="2h", baseline="old"
    )
    assert verdicts(found) == {"mae": 1, "rmse": 1, "mape": 1}


@pytest.mark.parametrize(("where", "harm", "verdict"), [("hard", 0, 0), ("easy", 1.0, -1)])
def test_a_verdict_allows_for_the_mix_of_slices(rng, where, harm, verdict):
    slices = {"easy": trips(rng, 10_000), "hard": trips(rng, 10_000, error=4)}
    rows = pd.concat(
        split(rng, own, 0.3 if name == where else 0.02).assign(country=name)
        for name, own in slices.items()
    )
    rows.loc[rows.version == "new", "prediction"] += harm
    found = results("regression", rows, segments=["country"])
    lower, upper = ends(found, "mae_difference", **NEW)
    assert upper < 0 if harm else lower > 0  # the plain difference misleads
    assert verdicts(found)["mae"] == verdict
    shares = pd.crosstab(rows.version, rows.country, normalize="index")
    gap = abs(shares.easy.new - shares.easy.old)
    assert found.value("slice_mix_gap", **NEW, of="country") == pytest.approx(gap)


def test_intervals_and_differences_allow_for_units(rng):
    users, rows = rng.integers(0, 300, 12_000), trips(rng, 12_000)
    rows["prediction"] += rng.normal(0, 2, 300)[users]
    rows = rows.assign(user=users, version=np.where(users % 2, "new", "old"), country="fr")
    settings = {
        "baseline": "old",
        "segments": ["country"],
        "metrics": {"sliced": ["mae_lower", "mae_upper"]},
    }
    found = results("regression", rows, unit="user", **settings)
    errors = (rows.prediction - rows.label).abs()
    width = 2 * 1.96 * np.linalg.norm((errors - errors.mean()).groupby(users).sum()) / len(rows)
    assert found.value("mae") == pytest.approx(errors.mean())
    for labels in ({}, {"segment": "country", "slice": "fr"}):
        assert np.diff(ends(found, "mae", **labels)) == pytest.approx(width, rel=0.3)
    assert np.diff(ends(found, "mae_difference", **NEW)) == pytest.approx(2 * width, rel=0.3)
    assert np.diff(ends(results("regression", rows), "mae")) < width / 3


def test_intervals_hold_when_a_few_users_make_most_of_the_predictions(rng):
    held = []
    for _ in range(60):
        users, rows = rng.zipf(1.3, 1000) % 200, trips(rng, 1000, error=0.3)
        rows["prediction"] += rng.normal(0, 1, 200)[users]
        lower, upper = ends(results("regression", rows.assign(user=users), unit="user"), "bias")
        held.append(lower < 0 < upper)
    assert np.mean(held) >= 0.93


def test_one_heavy_user_does_not_hide_a_bad_canary(rng):
    rows = trips(rng, 8000).assign(user=rng.integers(0, 300, 8000) * (rng.random(8000) < 0.6))
    rows["version"] = np.where(rows.user % 2, "new", "old")
    rows["prediction"] += (rows.prediction - rows.label) * 0.5 * (rows.version == "new")
    assert verdicts(results("regression", rows, unit="user", baseline="old"))["mae"] == -1


def test_rows_without_a_unit_are_each_their_own(rng, caplog):
    rows = trips(rng, 4000).drop(columns="id").assign(user=None)
    plain, found = results("regression", rows), results("regression", rows, unit="user")
    assert np.diff(ends(found, "mae")) == pytest.approx(np.diff(ends(plain, "mae")), rel=0.3)
    assert "have no 'user', the `unit`" in caplog.text


@pytest.mark.parametrize("groups", [32, 10**6])
def test_looking_each_minute_for_a_week_seldom_finds_a_false_winner(rng, groups):
    looks, runs = np.arange(1, 7 * 24 * 60 + 1), 200
    scores = rng.normal(size=(runs, len(looks))).cumsum(axis=1) / np.sqrt(looks)
    bars = np.array([critical_value(50.0 * n, np.array(groups - 1.0), 1) for n in looks])
    assert (np.abs(scores) > 1.96).any(axis=1).mean() > 0.5
    assert (np.abs(scores) > bars).any(axis=1).mean() <= 0.05


def _classes(rng, rows, skill):
    label = rng.integers(0, 4, rows)
    matrix = rng.dirichlet(np.ones(4), rows) + skill[:, None] * np.eye(4)[label]
    maps = [dict(zip("abcd", row / row.sum(), strict=True)) for row in matrix]
    return {"probabilities": maps}, np.array(list("abcd"))[label].tolist()


def _tags(rng, rows, skill):
    outputs, labels = _classes(rng, rows, 1.5 * skill)
    return outputs, [[label, "any"] for label in labels]


def _lists(rng, rows, skill):
    first = rng.random(rows) < skill
    return {"items": [[1, 2, 3] if hit else [3, 2, 1] for hit in first]}, [[1]] * rows


def _binary(rng, rows, skill):
    label = rng.integers(0, 2, rows)
    return {"score": (rng.random(rows) + skill * label) / (1 + skill)}, label


@pytest.mark.parametrize("unit", [None, "user"])
@pytest.mark.parametrize(
    ("task", "draw"),
    [("binary", _binary), ("multiclass", _classes), ("multilabel", _tags), ("ranking", _lists)],
)
def test_every_task_with_a_shadow_a_ramp_an_age_and_an_outcome(rng, task, draw, unit):
    rows = 1500
    times, country = START + np.arange(rows) * 30, rng.choice(["fr", "jp"], rows)
    canary = (rng.random(rows) < np.where(country == "fr", 0.6, 0.2)) & (np.arange(rows) > 300)
    settings = {"wait": "10m", "ages": ["2m"], "shadow": ["dark"], "segments": ["country"]}
    monitor = Monitor(task, feedback=True, outcomes=[{"name": "sale"}], unit=unit, **settings)
    common = {"id": np.arange(rows), "timestamp": times}
    about = {"country": country, "user": np.arange(rows) // 3}
    for versions, skill in (
        (np.where(canary, "new", "old"), np.where(canary, 0.05, 0.5)),
        (["dark"] * rows, np.full(rows, 0.9)),
    ):
        outputs, labels = draw(np.random.default_rng(1), rows, skill)
        monitor.add_predictions(**common, **about, version=versions, **outputs)
    monitor.add_feedback(**common, **{"items" if task == "ranking" else "label": labels})
    sold = rng.random(rows) < np.where(canary, 0.1, 0.5)
    monitor.add_outcome("sale", id=np.flatnonzero(sold), timestamp=times[sold])
    found = {
        (own["version"], own.get("age") or own.get("outcome"), value)
        for name, own, value in monitor.results()
        if name == "model_verdict" and value
    }
    assert found >= {
        (v, age, sign) for v, sign in (("new", -1), ("dark", 1)) for age in (None, "2m")
    }
    assert {own for own in found if own[1] == "sale"} == {("new", "sale", -1)}
    assert not any(version == "new" and value > 0 for version, _, value in found)


def test_a_unit_is_not_one_of_the_outputs():
    with pytest.raises(ConfigError, match="names a user or a session"):
        Monitor("binary", unit="score")
