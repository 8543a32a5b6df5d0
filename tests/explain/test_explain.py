"""`monitor explain` on simulated files."""

import json
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics

from monitor.cli import commands
from monitor.config import parse_model
from monitor.core.errors import MonitorError
from monitor.core.incidents import Incident
from monitor.core.times import FOREVER
from monitor.explain.bins import BEFORE, DURING, bin_field
from monitor.explain.faults import _best_box, broken_groups
from monitor.explain.incidents import question_of
from monitor.explain.standin import Judged

DAY = 86400
MONDAY = 1_700_438_400  # 2023-11-20
START = "2023-12-18"  # four weeks later, with one to go
MODEL = {"name": "m", "segments": ["country"], "features": ["platform", "amount", "age"]}
DE_IOS = (pl.col("country") == "DE") & (pl.col("platform") == "ios")
NOW = pl.col("timestamp") >= MONDAY + 28 * DAY


def traffic(task="binary", count=40_000, seed=0, base=-1.0):
    """The model has always found Brazil hard."""
    random = np.random.default_rng(seed)
    country = random.choice(["US", "DE", "FR", "BR"], count, p=[0.6, 0.15, 0.2, 0.05])
    signal = base + random.normal(size=count) * np.where(country == "BR", 0.3, 3)
    rows = {
        "id": [f"p{n}" for n in range(count)],
        "timestamp": MONDAY + np.sort(random.integers(0, 35 * DAY, count)),
        "country": country,
        "platform": random.choice(["web", "ios", "android"], count, p=[0.5, 0.2, 0.3]),
        "amount": random.uniform(0, 1000, count).round(2),
        "age": random.integers(18, 80, count),
    }
    if task == "binary":
        score = 1 / (1 + np.exp(-signal))
        return pl.DataFrame({**rows, "score": score, "label": (random.random(count) < score) * 1})
    return pl.DataFrame({**rows, "prediction": signal, "label": random.normal(signal)})


def planted(rows, group, **changes):
    changed = {n: pl.when(group & NOW).then(new).otherwise(n) for n, new in changes.items()}
    return rows.with_columns(**changed)


@pytest.fixture
def run(tmp_path):
    def run(rows, *options, command="explain", **settings):
        task = "binary" if "score" in rows.columns else "regression"
        model = {"task": task, **MODEL, **settings}
        config = {"models": [model], "state": str(tmp_path / "state")}
        (tmp_path / "m.yaml").write_text(json.dumps(config))
        rows.write_parquet(tmp_path / "rows.parquet")
        words = [command, "-c", tmp_path / "m.yaml", "--predictions", tmp_path / "rows.parquet"]
        return CliRunner().invoke(commands, [*map(str, words), *options], catch_exceptions=False)

    return run


@pytest.fixture
def groups(run):
    def groups(rows, *options, **settings):
        timed = [] if "--incident" in options else ["--from", START]
        output = run(rows, *timed, "--format", "json", *options, **settings).stdout
        return [json.loads(line) for line in output.splitlines()]

    return groups


def test_a_feature_that_broke_in_one_country_on_one_platform(run, groups):
    rows = planted(traffic(), DE_IOS, score=0.001, amount=None)
    [group] = groups(rows)
    assert (group["where"], group["kind"]) == ({"country": "DE", "platform": "ios"}, "worse")
    assert group["changed"] == [{"field": "amount", "value": None, "share_before": 0, "share": 1}]

    def loss(where):
        own = rows.filter(where)
        return metrics.log_loss(own["label"], own["score"])

    assert group["value"] == pytest.approx(loss(DE_IOS & NOW), rel=1e-5)
    assert group["normal"] == pytest.approx(loss(DE_IOS & ~NOW), rel=1e-5)
    added = group["traffic"] * (group["value"] - group["normal"])
    assert group["share"] == pytest.approx(min(added / (loss(NOW) - loss(~NOW)), 1), abs=0.02)
    missed = rows.filter(DE_IOS & NOW, label=1)["id"]
    assert len(group["examples"]) == 5
    assert set(group["examples"]) <= set(missed)

    text = run(rows, "--from", START).stdout
    for words in "1. country is DE and platform is ios", "got worse", "amount is missing in 100%":
        assert words in text
    assert "Fields that changed" in text
    assert group["examples"][0] in text


def test_recall_that_falls_to_zero_for_a_rare_class(groups):
    rows = traffic(count=150_000, base=-2)
    rare = rows.filter((pl.col("label") == 0) | (pl.int_range(pl.len()) % 8 == 0))
    assert groups(planted(rare, DE_IOS, score=0.01))[0]["where"] == {
        "country": "DE",
        "platform": "ios",
    }


def test_two_causes_are_ranked_by_their_shares_and_a_range_is_found(groups):
    rows = planted(traffic("regression"), DE_IOS, prediction=pl.col("prediction") + 4)
    rows = planted(rows, pl.col("amount").is_between(600, 640), prediction=pl.col("label") + 9)
    first, second = groups(rows)
    assert first["where"] == {"amount": pytest.approx([600, 640], abs=12)}
    assert second["where"] == {"country": "DE", "platform": "ios"}
    assert first["share"] > 2 * second["share"] > 0.2


def test_the_part_of_a_cause_where_it_hurts_most_is_not_a_second_cause(groups):
    size = pl.when(pl.col("age") < 35).then(40).otherwise(5)
    rows = planted(traffic("regression"), DE_IOS, prediction=pl.col("label") + size)
    assert [group["where"] for group in groups(rows)] == [{"country": "DE", "platform": "ios"}]


@pytest.mark.parametrize("seed", range(4))
def test_a_small_sample_gets_no_needless_second_condition(groups, seed):
    french, inverted = pl.col("country") == "FR", 1 - pl.col("score")
    rows = planted(traffic(count=2500, seed=seed), french, score=inverted, amount=None)
    assert groups(rows)[0]["where"] == {"country": "FR"}


def test_more_of_a_hard_group_is_not_called_worse(groups):
    rows = traffic(base=0)
    more = traffic(count=200_000, seed=1, base=0).filter(NOW, country="BR")
    [group] = groups(pl.concat([rows, more]).drop("id"))
    assert (group["where"], group["kind"]) == ({"country": "BR"}, "more")
    assert group["share"] > 0.8


def test_a_new_version_is_a_cause_and_a_shadow_is_not(groups):
    rows = traffic().with_columns(version=pl.lit("v7"))
    rows = planted(rows, pl.int_range(pl.len()) % 20 == 0, version=pl.lit("v8"), score=0.9)
    [group] = groups(rows)
    assert (group["where"], group["kind"], group["normal"]) == ({"version": "v8"}, "new", None)
    assert groups(rows, shadow=["v8"]) == []
    incident = {"kind": "degraded", "began": MONDAY + 28 * DAY, "labels": {"version": "v8"}}
    assert groups(rows, "--incident", json.dumps(incident), shadow=["v8"]) == [group]


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("seed", range(4))
def test_no_cause_is_claimed_for_healthy_traffic_or_a_general_rise(groups, task, seed):
    rows = traffic(task, 15_000, seed)
    if seed % 2:
        noise = pl.lit(np.random.default_rng(99).random(len(rows)))
        worse = {"score": noise} if task == "binary" else {"prediction": 9 * noise}
        rows = planted(rows, pl.int_range(pl.len()) % 3 == 0, **worse)
    assert groups(rows) == []


def test_with_no_cause_it_says_so_and_still_lists_what_changed(run):
    rows = planted(traffic(count=10_000), pl.lit(True), amount=100 * pl.col("amount"), score=0.5)
    text = run(rows, "--from", START, "--metric", "accuracy", "--where", "country=US").stdout
    assert "No cause: no group stands out" in text
    assert re.search(r"amount is [\d.]+ to [\d.]+ +9\d% +0%", text), text
    assert "age is" not in text


def test_it_takes_a_line_of_replay_s_incidents(run, groups):
    rows = planted(traffic(), pl.col("country") == "DE", score=1 - pl.col("score"))
    lines = run(rows, "--format", "incidents", command="replay").stdout.splitlines()
    page = next(line for line in lines if json.loads(line)["pages"])
    assert groups(rows, "--incident", page)[0]["where"] == {"country": "DE"}


def test_labels_may_be_in_a_file_of_their_own_and_fields_be_added(groups, tmp_path):
    rows = planted(traffic(count=15_000), DE_IOS, label=1 - pl.col("label"))
    rows.select("id", "label").write_csv(labels := tmp_path / "labels.csv")
    found = groups(
        rows.drop("label"), "--feedback", str(labels), "--field", "platform", features=[]
    )
    assert found[0]["where"] == {"country": "DE", "platform": "ios"}


@pytest.mark.parametrize("feedback", [{}, "none"])
def test_before_labels_come_it_finds_where_a_field_broke(run, groups, tmp_path, feedback):
    healthy = traffic(count=15_000)
    healthy.filter(~NOW).select("id", "label").write_csv(labels := tmp_path / "labels.csv")
    rows = planted(healthy := healthy.drop("label"), DE_IOS, amount=None)
    files = [] if feedback == "none" else ["--feedback", str(labels)]
    [group] = groups(rows, *files, feedback=feedback)
    assert group["where"] == {"country": "DE", "platform": "ios"}
    assert group["changed"] == [{"field": "amount", "value": None, "share_before": 0, "share": 1}]
    assert set(group["examples"]) <= set(rows.filter(DE_IOS & NOW)["id"])
    for own, words in (rows, "where amount is missing: 1.00"), (healthy, "no field has changed"):
        assert words in run(own, "--from", START, *files, feedback=feedback).stdout


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"feedback": "none"}, "The model has no labels, so"),
        ({"task": "rated", "outcomes": [{"name": "stars"}]}, "There are too few ratings, so"),
    ],
)
def test_a_model_without_labels_is_not_said_to_be_waiting_for_them(run, tmp_path, settings, words):
    rows = traffic(count=3000).drop("label")
    text = run(rows, "--from", START, **settings).stdout
    assert words in text
    assert "too few labels" not in text
    with pytest.raises(MonitorError, match="--pairs needs labels, and model 'm' has none"):
        run(rows, "--pairs", str(tmp_path / "pairs.jsonl"), command="replay", **settings)


def daily(rows):
    """With a feature that the model goes by, and days on which everything is harder."""
    random = np.random.default_rng(5)
    storms = random.normal(size=35)[((rows["timestamp"] - MONDAY) // DAY).to_numpy()]
    signal = (rows["age"].to_numpy() - 50) / 20 - 1
    label = random.random(len(rows)) < 1 / (1 + np.exp(-signal - storms))
    return rows.with_columns(score=1 / (1 + np.exp(-signal)), label=label * 1)


def test_a_weak_model_s_mixed_up_outputs_show_among_bad_days(groups):
    rows = daily(traffic(count=20_000))
    assert groups(rows) == []
    [group] = groups(planted(rows, DE_IOS, score=pl.col("score").shuffle(0)))
    assert (group["where"], group["kind"]) == ({"country": "DE", "platform": "ios"}, "worse")


def test_new_outputs_that_are_better_are_no_cause(groups):
    better = 0.1 + 0.8 * pl.col("label")
    assert groups(planted(daily(traffic(count=10_000)), DE_IOS, score=better)) == []


@pytest.mark.parametrize("always", [False, True])
def test_outputs_that_never_did_suit_the_stand_in_are_not_broken(always):
    times, amounts = np.arange(4000) * DAY, np.random.default_rng(0).uniform(0, 100, 4000)
    field = bin_field("amount", amounts, None, np.where(times < 3000 * DAY, BEFORE, DURING))
    evidence = np.where(amounts > 97, 3.0, -1.0)
    before = evidence[:3000] if always else np.full(3000, -1.0)
    found = broken_groups([field], times, 3000, Judged(evidence[3000:], evidence[3000:], before))
    assert len(found) == (not always)


def test_one_holiday_is_no_cause(groups):
    rows = traffic("regression", 1500).with_columns(age=pl.col("timestamp") // DAY % 7)
    holiday = (pl.col("timestamp") - MONDAY) // DAY == 30
    assert groups(planted(rows, holiday, label=pl.col("label") + 4)) == []


def test_the_best_box_is_that_of_an_exhaustive_search():
    random = np.random.default_rng(0)
    for _ in range(50):
        table, box = random.normal(size=(6, 5)), np.zeros(4, np.int64)
        axes = [(int(random.integers(size + 1)), *random.random(2)) for size in table.shape]
        down, across = (
            [(n, n, single) for n in range(ranges, size)]
            + [
                (a, b, edge * ((a > 0) + (b < ranges - 1)))
                for b in range(ranges)
                for a in range(b + 1)
            ]
            for size, (ranges, edge, single) in zip(table.shape, axes, strict=True)
        )
        best, *ends = max(
            (table[a : b + 1, c : d + 1].sum() - one - other, a, b, c, d)
            for a, b, one in down
            for c, d, other in across
        )
        assert _best_box(table, *axes, np.empty(5), box) == pytest.approx(best)
        assert box.tolist() == ends


def test_groups_are_valued_and_ranked_by_weight(run, groups):
    light = pl.col("country") == "BR"
    rows = traffic("regression", 15_000).with_columns(weight=pl.col("age") * (1 + 29 * DE_IOS))
    rows = planted(rows, DE_IOS | light, label=pl.col("label") + 4)
    assert groups(rows.drop("weight"))[0]["where"] == {"country": "BR"}
    first, second = groups(rows)
    assert first["where"] == {"country": "DE", "platform": "ios"}
    for key, when in ("value", NOW), ("normal", ~NOW):
        own = rows.filter(light & when)
        error = metrics.mean_absolute_error(
            own["label"], own["prediction"], sample_weight=own["weight"]
        )
        assert second[key] == pytest.approx(error, rel=1e-5)
    weights = [rows.filter(where)["weight"].sum() for where in (light & NOW, NOW)]
    assert second["traffic"] == pytest.approx(weights[0] / weights[1], rel=1e-5)
    assert second["pairs"] == len(rows.filter(light & NOW))
    assert "by weight" in run(rows, "--from", START).stdout


def test_a_hard_group_that_only_weighs_more_is_found_and_weightless_pairs_are_not(groups):
    rows = traffic(base=0).with_columns(weight=1.0)
    [group] = groups(planted(rows, pl.col("country") == "BR", weight=5))
    assert (group["where"], group["kind"]) == ({"country": "BR"}, "more")
    assert groups(planted(rows, DE_IOS, score=1 - pl.col("score"), weight=0)) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_few_very_heavy_pairs_are_no_cause(groups, seed):
    weights = np.random.default_rng(seed).lognormal(0, 2.5, 10_000)
    assert groups(traffic(count=10_000, seed=seed).with_columns(weight=weights)) == []


@pytest.mark.parametrize(
    ("outcome", "usual", "broken"),
    [
        ({"name": "stars"}, 4, 2),
        ({"name": "latency", "better": "lower"}, 1000, 1002),
        ({"name": "click", "kind": "event"}, 0.15, 0),
        ({"name": "refund", "kind": "event", "better": "lower"}, 0.03, 0.3),
    ],
)
def test_an_incident_about_an_outcome_is_explained(run, groups, tmp_path, outcome, usual, broken):
    rows, name = traffic(count=60_000 if "kind" in outcome else 8000), outcome["name"]
    rows = planted(rows.drop("label").with_columns(mean=usual), DE_IOS, mean=broken)
    random, mean = np.random.default_rng(1), rows["mean"].to_numpy()
    if "kind" in outcome:
        given = values = random.random(len(rows)) < mean
    else:
        given, values = random.random(len(rows)) < 0.7, random.normal(mean).round()
        values[~given] = np.nan
    rows = rows.with_columns(value=pl.Series(values * 1.0, nan_to_null=True))
    rows.filter(given).select("id", "timestamp", "value").write_parquet(
        path := tmp_path / "o.parquet"
    )
    settings = {"task": "rated", "outcomes": [{"name": "other"}, outcome], "wait": "1m"}
    began = MONDAY + 28 * DAY + 60
    incident = json.dumps({"kind": "degraded", "began": began, "labels": {"outcome": name}})
    options = "--outcome", f"{name}={path}", "--complete"
    for asked in ["--incident", incident], ["--metric", name], []:
        [group] = groups(rows.drop("value"), *options, *asked, **settings)
        assert (group["where"], group["outcome"]) == ({"country": "DE", "platform": "ios"}, name)
        for key, when in ("value", NOW), ("normal", ~NOW):
            assert group[key] == pytest.approx(rows.filter(DE_IOS & when)["value"].mean(), abs=1e-4)
    text = run(rows.drop("value"), *options, "--from", START, **settings).stdout
    assert re.search(rf"^ *id +timestamp .*{name}", text, re.MULTILINE), text
    with pytest.raises(MonitorError, match=f"give --outcome {name}=FILE"):
        run(rows.drop("value"), "--incident", incident, **settings)


def test_an_incident_about_one_quantile_is_about_that_one(groups):
    rows = traffic("regression", 10_000)
    rows = rows.with_columns(low=pl.col("prediction") - 1.3, high=pl.col("prediction") + 1.3)
    rows = planted(rows, DE_IOS, low=pl.col("low") - 30)
    rows = planted(rows, pl.col("country") == "BR", high=pl.col("high") + 30)
    for level, country in ("0.1", "DE"), ("0.9", "BR"):
        labels = {"metric": "pinball_loss", "quantile": level}
        incident = json.dumps({"kind": "degraded", "began": MONDAY + 28 * DAY, "labels": labels})
        [group] = groups(rows, "--incident", incident, quantiles={0.1: "low", 0.9: "high"})
        assert (group["where"]["country"], group["quantile"]) == (country, level)


def test_an_early_incident_about_recall_is_explained_before_any_wait_ends(groups, tmp_path):
    rows = planted(traffic(count=20_000), DE_IOS, score=0.01)
    rows.filter(label=1).select("id", "timestamp", "label").write_csv(path := tmp_path / "f.csv")
    incident = {"kind": "degraded", "began": MONDAY + 28 * DAY, "labels": {"metric": "recall"}}
    options = "--feedback", str(path), "--incident", json.dumps(incident)
    [group] = groups(rows.drop("label"), *options, default_label=0, wait="30d")
    assert (group["where"], group["value"]) == ({"country": "DE", "platform": "ios"}, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_odd_numbers_give_finite_answers(groups, seed):
    random = np.random.default_rng(seed)
    count = int(random.choice([150, 600]))

    def odd():
        return [
            np.zeros(count),
            np.full(count, 0.5),
            random.integers(2, size=count) * 1.0,
            (random.random(count) < 0.02) * 1.0,
            random.random(count),
            random.random(count) ** 40,
        ][random.integers(6)]

    rows, size = traffic(count=count, seed=seed), float(random.choice([1e-12, -1, 1e15]))
    rows = rows.with_columns(score=odd(), label=odd().round(), amount=odd() * size)
    rows = planted(rows, pl.col("country") == "US", score=pl.Series(odd()))
    if seed % 2:
        rows = rows.rename({"score": "prediction"}).with_columns(pl.col("prediction") * size)
    if seed % 3 == 0:
        rows = rows.with_columns(weight=odd() * 1e6 + 1e-6)
    if seed % 5 == 0:
        rows = planted(rows, pl.lit(True), timestamp=MONDAY + 29 * DAY)
    for group in groups(rows):
        assert 0 < group["share"] <= 1
        assert np.isfinite(group["value"])


def test_values_stay_text_on_a_terminal(run):
    hostile = "[bold]\x1b[2J:smile:"
    rows = traffic(count=10_000).with_columns(pl.col("country").replace("DE", hostile))
    rows = planted(rows, pl.col("country") == hostile, score=1 - pl.col("score"))
    text = run(rows, "--from", START).stdout
    assert r"1. country is [bold]\x1b[2J:smile:" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "2023-11-20"], "and 0 before it"),
        (["--from", "2024-01-01"], "there are 0 predictions"),
        (["--from", START, "--metric", "recal"], "recall"),
        (["--incident", "{oops"], "expected an id"),
        (["--incident", "0123456789"], "has no such incident"),
        ([], "has no incident"),
    ],
)
def test_mistakes_are_named(run, options, message):
    with pytest.raises(MonitorError, match=message):
        run(traffic(count=500), *options)


@pytest.mark.parametrize("clicked", [0.7, 0.3])
def test_a_ranking_where_many_lists_get_no_click(groups, clicked):
    rows, random = traffic(count=20_000).drop("score", "label"), np.random.default_rng(1)
    chance = np.where(rows.select(DE_IOS & NOW).to_series(), 0.0, clicked)
    ranks = np.where(random.random(len(rows)) < chance, random.integers(0, 3, len(rows)), 3)
    rows = rows.with_columns(
        items=pl.lit(["a", "b", "c"]), label=pl.Series([["a"], ["b"], ["c"], ["z"]]).gather(ranks)
    )
    [group] = groups(rows, task="ranking")
    assert (group["where"], group["value"]) == ({"country": "DE", "platform": "ios"}, 0)
    gains = np.array([1, 1 / np.log2(3), 0.5, 0])[ranks]
    before = rows.select(DE_IOS & ~NOW).to_series().to_numpy()
    assert group["normal"] == pytest.approx(gains[before].mean(), rel=1e-5)
    assert groups(rows.filter(~DE_IOS), task="ranking") == []


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ([0.0, 0.0, 0.0], "all zeros or not finite"),
        ([1.0, 2.0], "of size 2"),
        ([100.0, 200.0, 300.0], "far too long"),
        ([0.01, 0.02, 0.03], "far too short"),
        (None, None),
    ],
)
def test_it_finds_where_a_vector_broke(run, groups, broken, words):
    rows, settings = (
        traffic(count=8000).drop("label"),
        {"feedback": "none", "features": ["platform", "v"]},
    )
    rows = rows.with_columns(v=pl.concat_list(1.0, 2.0, pl.col("amount") / 500))
    [group] = groups(planted(rows, DE_IOS, v=pl.lit(broken, pl.List(pl.Float64))), **settings)
    assert group["where"] == {"country": "DE", "platform": "ios"}
    assert group["changed"] == [{"field": "v", "value": words, "share_before": 0, "share": 1}]
    assert "contents of v were not compared" in run(rows, "--from", START, **settings).stdout


@pytest.mark.parametrize(
    ("field", "country"), [("score", "DE"), ("prediction", "DE"), ("age", "FR")]
)
def test_without_labels_it_finds_where_the_incidents_field_moved(groups, field, country):
    rows = planted(traffic(count=8000).drop("label"), pl.col("country") == "DE", score=50.0)
    rows = planted(rows, pl.col("country") == "FR", age=None)
    incident = {"kind": "drifted", "began": MONDAY + 28 * DAY, "labels": {"field": field}}
    [group] = groups(rows, "--incident", json.dumps(incident), feedback="none", score_type="raw")
    assert (group["where"], group["value"]) == ({"country": country}, 1)


def test_without_labels_a_new_shadow_is_no_change(run):
    served = traffic(count=8000).drop("label").with_columns(version=pl.lit("v1"))
    shadow = served.filter(NOW).with_columns(version=pl.lit("v2"), score=0.5)
    rows = pl.concat([served, shadow]).sort("timestamp")
    text = run(rows, "--from", START, feedback="none", shadow=["v2"]).stdout
    assert "no field has changed" in text
    assert f"{len(shadow):,} predictions" in text


def test_examples_of_tags_show_their_labels(run):
    rows = traffic(count=4000).drop("score")
    rows = rows.with_columns(prediction=pl.lit(["cat"]), label=pl.lit(["cat"]))
    rows = planted(rows, pl.col("country") == "DE", label=pl.lit(["dog"]))
    assert run(rows, "--from", START, task="multilabel").stdout.count('["dog"]') == 5


def test_a_stray_list_leaves_a_fields_other_values(run, tmp_path):
    rows = planted(traffic(count=8000), DE_IOS, score=0.001).to_dicts()
    rows[0] |= {"platform": [1, 2], "amount": [3, 4]}
    (path := tmp_path / "stray.jsonl").write_text("\n".join(map(json.dumps, rows)))
    none = traffic(count=1).with_columns(id=pl.lit("other"))
    text = run(none, "--predictions", str(path), "--from", START).stdout
    assert "1. country is DE and platform is ios" in text


def test_a_field_that_no_prediction_has_is_named(run):
    result = run(traffic(count=2000).drop("age"), "--from", START, "--field", "contry")
    assert re.findall(r"no prediction has a value for '(\w+)'", result.stderr) == ["contry", "age"]


def test_an_earlier_page_that_is_still_open_is_no_part_of_the_normal():
    broken, degraded = (
        Incident(kind, labels, began, began, None, "")
        for kind, labels, began in [
            ("broken", {"field": "age"}, 5),
            ("degraded", {"metric": "accuracy"}, 9),
        ]
    )
    model = parse_model({"task": "binary", **MODEL})
    assert question_of(model, degraded, [broken, degraded]).abnormal == [(5, FOREVER)]
    assert question_of(model, broken, [broken, degraded]).abnormal == []


@pytest.mark.parametrize("kind", ["auto", "vector"])
def test_vectors_that_came_as_text_are_kept(run, tmp_path, kind):
    rows = traffic(count=3).with_columns(v=pl.Series(["[1, 2.5]", None, "[3, 4]"]))
    pairs = tmp_path / "pairs.parquet"
    run(rows, "--pairs", str(pairs), command="replay", features={"v": kind})
    assert pl.read_parquet(pairs)["v"].to_list() == [[1, 2.5], None, [3, 4]]


def test_a_declared_vector_is_searched_like_any_other(groups):
    rows = planted(traffic(count=8000).with_columns(v=[1.0, 2.0]), DE_IOS, v=[0.0, 0.0])
    [group] = groups(rows, feedback="none", features={"platform": "auto", "v": "vector"})
    assert group["changed"][0]["value"] == "all zeros or not finite"
