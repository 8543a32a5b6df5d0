"""Label ages, completeness and vintages, against scikit-learn and pandas."""

import numpy as np
import pytest
from sklearn import metrics

from monitor import Monitor
from monitor.config import parse_config
from monitor.core.errors import ConfigError
from monitor.core.times import SECOND
from monitor.engine import Engine
from monitor.replay import Files, replay
from tests.decode.support import decoder, messages
from tests.live.support import Series
from tests.versions.traffic import DAY, HOUR, START, ends, results, scored, split, trips


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("days", [7, 30])
def test_an_age_counts_the_chargebacks_known_by_then(rng, days):
    rows = split(rng, scored(rng, 6000, last=50 * DAY), 0.5).assign(country="fr")
    delays = np.where(rows.label, rng.integers(0, 55 * DAY, len(rows)), 99 * DAY)
    settings = {"wait": "60d", "default_label": 0, "ages": ["7d", "30d"], "segments": ["country"]}
    found = results("binary", rows, delays, 50 * DAY, **settings)
    now = max(
        rows.timestamp.max(),
        (labelled := rows.timestamp + delays)[labelled <= START + 50 * DAY].max(),
    )
    rows["known"] = delays <= days * DAY
    old, age = rows[rows.timestamp + days * DAY + HOUR <= now], {"age": f"{days}d"}
    assert found.value("samples") == 0
    assert found.value("samples", **age) == len(old)
    precision = metrics.precision_score(old.known, old.score >= 0.5)
    assert found.value("precision", **age) == pytest.approx(precision)
    assert found.value("precision", **age, segment="country", slice="fr") == pytest.approx(
        precision
    )
    aucs = {v: metrics.roc_auc_score(own.known, own.score) for v, own in old.groupby("version")}
    difference = found.value("roc_auc_difference", version="old", against="new", **age)
    assert difference == pytest.approx(aucs["old"] - aucs["new"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ages": ["7d"]}, "needs `feedback`"),
        ({"ages": ["8d"], "wait": "7d", "feedback": True}, "raise `wait` to at least 8d"),
        ({"ages": ["1d", "24h"], "feedback": True}, "twice"),
    ],
)
def test_an_age_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        Monitor("binary", **settings)


@pytest.mark.parametrize("day", [10, 30, 50])
def test_an_interval_leaves_room_for_the_class_that_comes_late(rng, day):
    rows = scored(rng, 30_000, last=day * DAY, apart=3, rate=0.2)
    delays = np.where(rows.label, 0, 25 * DAY) + rng.integers(0, 5 * DAY, len(rows))
    found = results("binary", rows, delays, day * DAY, wait="35d")
    truth = metrics.precision_score(rows.label, rows.score >= 0.5)
    lower, upper = ends(found, "precision")
    assert found.value("precision") > truth + 0.05
    assert lower < truth < upper
    known = (rows.timestamp + delays <= START + day * DAY).mean()
    assert found.value("label_completeness") == pytest.approx(known, abs=0.03)
    if day == 50:  # the delays are known now, and the last week has had labels of every age
        assert lower > truth - 0.05
        assert found.value("label_completeness", window="7d") == pytest.approx(1)
        assert np.diff(ends(found, "precision", window="7d")) < 0.06


@pytest.mark.parametrize("day", [3, 10, 20, 31])
def test_an_interval_leaves_room_while_the_quick_class_still_trickles_in(rng, day):
    rows = scored(rng, 40_000, last=day * DAY, apart=2)
    delays = np.where(rows.label, rng.integers(0, 25 * DAY, len(rows)), 29 * DAY)
    found = results("binary", rows, delays, day * DAY, wait="30d")
    lower, upper = ends(found, "precision")
    assert lower < metrics.precision_score(rows.label, rows.score >= 0.5) < upper
    known = (rows.timestamp + delays <= START + day * DAY).mean()
    assert found.value("label_completeness") == pytest.approx(known, rel=0.1)


def test_delays_that_are_alike_for_all_labels_cost_little_width(rng):
    rows = scored(rng, 20_000)
    delays = rng.integers(0, 8 * HOUR, len(rows))
    found = results("binary", rows, delays, DAY, wait="10h")
    plain = results("binary", rows[rows.timestamp + delays <= START + DAY])
    assert found.value("label_completeness") == pytest.approx(5 / 6, abs=0.02)
    assert np.diff(ends(found, "accuracy")) < 1.1 * np.diff(ends(plain, "accuracy"))


def test_labels_that_never_come_are_not_expected_once_a_wait_is_over(rng):
    rows = trips(rng, 5000)
    delays = np.where(rng.random(len(rows)) < 0.4, 60, 99 * DAY)
    for wait, share in (("1h", 1), ("7d", 0.4)):
        found = results("regression", rows, delays, DAY, wait=wait)
        assert found.value("label_completeness") == pytest.approx(share, abs=0.02)


def test_labels_cease_to_be_expected_though_no_event_comes(rng):
    settings = {"feedback": {}, "wait": "1h", "windows": []}
    [model] = parse_config({"models": [{"name": "m", "task": "binary", **settings}]}).models
    engine, rows = Engine(model), scored(rng, 2000, last=600)
    for stream, own in ("predictions", rows.drop(columns="label")), ("feedback", rows[:800]):
        batch = messages(own.to_dict("records"), times=list(own.timestamp * SECOND))
        engine.add(stream, *decoder("binary", stream, **settings).decode(batch, None))

    def after(seconds):
        engine.advance((START + seconds) * SECOND)
        return Series.of(engine.snapshot().samples)

    early, late = after(HOUR - 300), after(HOUR + 300)
    assert early("model_label_completeness") == pytest.approx(0.4)
    assert late("model_label_completeness") == 1
    assert early("model_accuracy_lower") < late("model_accuracy_lower") - 0.01


def test_complete_says_how_many_waits_it_cut_short(rng):
    rows = scored(rng, 2000, last=20 * DAY)
    delays, settings = np.where(rows.label, 0, 99 * DAY), {"wait": "5d", "default_label": 0}
    young = (rows.timestamp > rows.timestamp.max() - 5 * DAY).sum()
    assert results("binary", rows, delays, 20 * DAY, True, **settings).value("cut_short") == young
    assert results("binary", rows, delays, 20 * DAY, **settings).value("cut_short") is None


def test_a_vintage_is_one_days_predictions_at_each_age(rng, tmp_path):
    rows = scored(rng, 4000, last=10 * DAY)
    rows["delay"] = rng.integers(0, 4 * DAY, len(rows))
    labels = rows[["id", "label"]].assign(timestamp=rows.timestamp + rows.delay)
    rows.drop(columns="label").to_csv(tmp_path / "p.csv", index=False)
    labels[labels.timestamp < START + 10 * DAY].to_csv(tmp_path / "f.csv", index=False)
    model = {"name": "m", "task": "binary", "feedback": {}, "wait": "5d", "ages": ["1d"]}
    config, files = (
        parse_config({"models": [model]}),
        ([str(tmp_path / n)] for n in ("p.csv", "f.csv")),
    )
    ((_, snapshot),) = replay(config, config.models[0], Files(*files))
    vintages = snapshot.views()["all"].vintages
    assert [own.finished for own in vintages] == [True] * 4 + [False] * 6
    for vintage, (_, day) in zip(vintages, rows.groupby(rows.timestamp // DAY), strict=True):
        known, young = day[day.timestamp + day.delay < START + 10 * DAY], day[day.delay <= DAY]
        assert (vintage.predictions, vintage.pairs) == (len(day), len(known))
        assert vintage.completeness == pytest.approx(len(known) / len(day), abs=0.06)
        auc = metrics.roc_auc_score(known.label, known.score)
        assert vintage.values[""]["model_roc_auc"] == pytest.approx(auc, abs=5e-4)
        if vintage.start < START + 8 * DAY:
            accuracy = metrics.accuracy_score(young.label, young.score >= 0.5)
            assert vintage.values["1d"]["model_accuracy"] == pytest.approx(accuracy)
    assert "1d" not in vintages[-1].values
