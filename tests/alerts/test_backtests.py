"""`monitor replay --format incidents` on simulated traffic of the kinds that real models meet."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from monitor.cli import commands

HOUR, DAY = 3_600, 86_400
MONDAY = 1_767_571_200


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def traffic(rng, days, daily, positives=0.3, apart=2.2):
    """A calibrated classifier whose labels come a minute later."""
    times = MONDAY + np.sort(rng.integers(0, days * DAY, days * daily))
    label = rng.random(len(times)) < positives
    margin = apart * (rng.normal(size=len(times)) + apart * (label - 0.5))
    return {
        "id": np.arange(len(times)),
        "timestamp": times,
        "score": 1 / (1 + np.exp(-margin) * (1 / positives - 1)),
        "label": label * 1,
        "labelled_at": times + 60,
    }


def day_of(rows):
    return (rows["timestamp"] - MONDAY) // DAY


def scrambled(rng, rows, day):
    after = day_of(rows) >= day
    rows["score"][after] = rng.permutation(rows["score"][after])
    return rows


def labels_of(rows, sent=True):
    kept = sent & (rows["labelled_at"] <= rows["timestamp"].max())
    found = {"id": rows["id"], "label": rows["label"], "timestamp": rows["labelled_at"]}
    return pl.DataFrame(found).filter(kept)


@pytest.fixture
def replay(tmp_path):
    def run(rows, *labels, format="incidents", words=(), status=0, **model):
        model = {"name": "m", "task": "binary", "feedback": {}, **model}
        (tmp_path / "m.yaml").write_text(json.dumps({"models": [model]}))
        pl.DataFrame(rows).drop("label", "labelled_at").write_parquet(tmp_path / "p.parquet")
        words = ["replay", f"-c{tmp_path}/m.yaml", f"--predictions={tmp_path}/p.parquet", *words]
        for index, table in enumerate(labels or [labels_of(rows)]):
            table.write_parquet(tmp_path / f"{index}.parquet")
            words.append(f"--feedback={tmp_path}/{index}.parquet")
        done = CliRunner().invoke(commands, [*words, f"--format={format}"])
        assert bool(done.exit_code) == bool(status), done.output or done.exception
        return done if status else [json.loads(line) for line in done.stdout.splitlines()]

    return run


def paged_days(incidents):
    return [(i["opened"] - MONDAY) / DAY for i in incidents if i["kind"] != "drifted"]


def judged(samples):
    [found] = [sample for sample in samples if sample["name"] == "model_judged"]
    assert found["value"] == ("reason" not in found["labels"])
    return found["labels"].get("reason", "yes")


def test_a_gross_failure_on_day_three_pages_within_minutes_and_is_described(rng, replay):
    rows = scrambled(rng, traffic(rng, 3, 40_000), 2)
    first = replay(rows)[0]
    summary, opened = first["summary"], first["opened"]
    assert first == first | {
        "model": "m",
        "kind": "degraded",
        "labels": {"metric": "accuracy"},
        "began": pytest.approx(MONDAY + 2 * DAY, abs=600),
        "closed": None,
    }
    assert 0 < opened - MONDAY - 2 * DAY <= 20 * 60
    assert summary.startswith("Accuracy is 0.") and "normally 0.8" in summary


def test_no_lines_never_stand_for_alerts_that_could_not_run(rng, replay):
    rows = traffic(rng, 1, 500)
    off = replay(rows, alerts={"enabled": False}, status=1)
    assert "switches off" in off.output + str(off.exception)
    labels = labels_of(rows).drop("timestamp")
    del rows["timestamp"]
    untimed = replay(rows, labels, status=1)
    assert "needs a `timestamp`" in untimed.output + str(untimed.exception)


def chargebacks(rng, rows):
    """Only frauds are labelled, weeks later, in a file that comes from Monday to Friday."""
    day = (day_of(rows) + 5 + 50 * rng.beta(1.5, 3, len(rows["id"]))).astype(int)
    day += np.where(day % 7 > 4, 7 - day % 7, 0)
    return labels_of(rows | {"labelled_at": MONDAY + day * DAY + 2 * HOUR}, rows["label"] == 1)


@pytest.mark.parametrize("fault", [110, None])
def test_early_chargebacks_page_long_before_the_wait_ends(rng, replay, fault):
    rows = scrambled(rng, traffic(rng, 140, 600, 0.03, 2), fault or 999)
    settings = {"default_label": 0, "wait": "60d", "threshold": 0.2}
    days = paged_days(replay(rows, chargebacks(rng, rows), **settings))
    assert fault < days[0] < fault + 21 if fault else days == []


@pytest.mark.parametrize("order", ["quick positives", "slow positives", "sorted by class"])
def test_the_order_of_labels_neither_pages_nor_blinds(rng, replay, order):
    rows = scrambled(rng, traffic(rng, 44, 2000, 0.1), 40)
    label, times = rows["label"], rows["timestamp"]
    slow = label == (order == "slow positives")
    rows["labelled_at"] = times + rng.exponential(np.where(slow, 5 * DAY, HOUR)).astype(int)
    if order == "sorted by class":
        rows["labelled_at"] = MONDAY + (day_of(rows) + 1) * DAY + 900 * label + times % 900
    assert 40 < paged_days(replay(rows, wait="30d"))[0] < 43


def test_estimates_survive_positives_that_come_first(rng, replay):
    rows = traffic(rng, 30, 3000, 0.02, 3)
    rows["labelled_at"] = rows["timestamp"] + np.where(rows["label"], HOUR, 14 * DAY)
    truth = ((rows["score"] >= 0.5) == rows["label"]).mean()
    estimates = [
        sample
        for sample in replay(rows, format="json", words=["--every=5d"], wait="15d")
        if sample["name"] == "model_accuracy_estimated" and sample["labels"]["window"] == "7d"
    ]
    assert estimates[-1]["time"] > MONDAY + 29 * DAY
    assert [sample["value"] for sample in estimates] == pytest.approx(
        [truth] * len(estimates), abs=0.01
    )


def test_missing_the_large_frauds_pages(rng, replay):
    rows = traffic(rng, 40, 5000, 0.03, 2)
    rows["weight"] = rng.lognormal(4, 1.5, len(rows["id"]))
    large = rows["weight"] > np.quantile(rows["weight"], 0.95)
    missed = large & (rows["label"] == 1) & (day_of(rows) >= 30)
    rows["score"][missed] = rng.choice(rows["score"][rows["label"] == 0], missed.sum())
    found = [i for i in replay(rows, threshold=0.2) if i["labels"] == {"metric": "recall"}]
    assert 30 < paged_days(found)[0] < 40
    assert found[0]["summary"].startswith("Recall by weight")


@pytest.mark.parametrize("share", [0.2, 1])
def test_purchases_that_fall_page(rng, replay, tmp_path, share):
    rows = traffic(rng, 14, 5000)
    bought = rng.random(len(rows["id"])) < np.where(day_of(rows) >= 12, 0.05 * share, 0.05)
    labels_of(rows, bought).drop("label").write_parquet(tmp_path / "o.parquet")
    words = [f"--outcome=purchase={tmp_path}/o.parquet"]
    found = replay(rows, words=words, wait="1h", outcomes=[{"name": "purchase"}])
    assert [i["labels"] for i in found] == [{"metric": "outcome_rate", "outcome": "purchase"}] * (
        share < 1
    )
    assert all(12 < day < 13 for day in paged_days(found))


def test_losing_one_of_two_feedback_topics_is_seen_and_does_not_page(rng, replay):
    rows = traffic(rng, 12, 5000)
    first, positive = rows["id"] % 2 == 0, rows["label"] == 1
    labels = (
        labels_of(rows, positive & first),
        labels_of(rows, positive & ~first & (day_of(rows) < 10)),
    )
    settings = {"feedback": [{"topic": "a"}, {"topic": "b"}], "default_label": 0, "wait": "1h"}
    assert replay(rows, *labels, **settings) == []
    assert judged(replay(rows, *labels, format="json", **settings)) == "paused"


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("healthy", "yes"),
        ("new", "learning"),
        ("labels stop", "no_labels"),
        ("ids stop meeting", "no_labels"),
        ("predictions stop", "no_predictions"),
        ("off", "alerts_off"),
    ],
)
def test_a_model_says_whether_it_is_judged(rng, replay, case, reason):
    rows = traffic(rng, 4, 20 if case == "new" else 3000)
    early = day_of(rows) < 3
    labels = labels_of(rows, early if case == "labels stop" else True)
    if case == "ids stop meeting":
        labels = labels_of(rows | {"id": np.where(early, rows["id"], -rows["id"])})
    if case == "predictions stop":
        rows = {name: column[early] for name, column in rows.items()}
    samples = replay(rows, labels, format="json", wait="1h", alerts={"enabled": case != "off"})
    assert judged(samples) == reason


def test_a_reference_leaves_out_the_cohorts_whose_labels_are_not_all_in(rng, replay, tmp_path):
    past = traffic(rng, 90, 1500, 0.03, 2)
    pl.DataFrame(past).drop("label", "labelled_at").write_parquet(tmp_path / "past.parquet")
    chargebacks(rng, past).write_parquet(tmp_path / "found.parquet")
    rows = traffic(rng, 30, 300, 0.03, 2)
    reference = {"predictions": "past.parquet", "feedback": "found.parquet"}
    settings = {"default_label": 0, "wait": "60d", "reference": reference}
    samples = replay(rows, chargebacks(rng, rows), format="json", **settings)
    normal = {s["labels"]["metric"]: s["value"] for s in samples if s["name"] == "model_reference"}
    assert normal["precision"] == pytest.approx(
        past["label"][past["score"] >= 0.5].mean(), abs=0.05
    )


def test_forecasts_whose_far_horizons_are_labelled_last_raise_nothing(rng, replay):
    day, item, ahead = (grid.ravel() for grid in np.mgrid[:50, :60, 1:8])
    sold = rng.poisson(rng.lognormal(3, 0.6, 60), (60, 60))[day + ahead, item]
    rows = {
        "id": (day + ahead) * 100 + item,
        "timestamp": MONDAY + day * DAY + 3 * HOUR,
        "prediction": sold + rng.normal(0, ahead),
        "horizon": ahead,
        "label": sold,
        "labelled_at": MONDAY + (day + ahead + 1) * DAY,
    }
    settings = {"task": "regression", "wait": "10d", "repeats": "all", "segments": ["horizon"]}
    assert replay(rows, labels_of(rows).unique(maintain_order=True), **settings) == []
