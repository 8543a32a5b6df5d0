"""`monitor explain` on simulated files."""

import json
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics

from monitor.cli import commands
from monitor.core.errors import MonitorError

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
        ({"task": "rated", "outcomes": [{"name": "stars"}]}, "Ratings are not explained, so"),
    ],
)
def test_a_model_without_labels_is_not_said_to_be_waiting_for_them(run, tmp_path, settings, words):
    rows = traffic(count=3000).drop("label")
    text = run(rows, "--from", START, **settings).stdout
    assert words in text
    assert "too few" not in text
    with pytest.raises(MonitorError, match="--pairs needs labels, and model 'm' has none"):
        run(rows, "--pairs", str(tmp_path / "pairs.jsonl"), command="replay", **settings)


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
