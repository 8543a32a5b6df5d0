import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets, metrics
from sklearn.naive_bayes import GaussianNB

from monitor import ConfigError, Monitor, MonitorError

X, Y = datasets.load_breast_cancer(return_X_y=True)
SCORE = GaussianNB().fit(X[:, :2], Y).predict_proba(X[:, :2])[:, 1]


@pytest.mark.parametrize("table", [dict, pl.DataFrame, pd.DataFrame])
def test_any_table_gives_the_same_numbers(table):
    monitor = Monitor("binary", segments=["size"])
    large = X[:, 0] > 14
    monitor.add_predictions(table({"score": SCORE, "label": Y, "size": np.where(large, "L", "S")}))
    results = monitor.results()
    assert results.value("roc_auc") == pytest.approx(metrics.roc_auc_score(Y, SCORE), abs=1e-9)
    assert results.value("accuracy", segment="size", slice="L") == pytest.approx(
        metrics.accuracy_score(Y[large], SCORE[large] >= 0.5)
    )
    assert results.value("accuracy", window="1h") is None
    assert results.to_frame().filter(name="model_samples")["value"].sum() == 2 * len(Y)


def test_probabilities_as_a_matrix_or_a_frame():
    x, y = datasets.load_iris(return_X_y=True)
    shares = GaussianNB().fit(x, y).predict_proba(x)
    for given in shares, pd.DataFrame(shares[:, ::-1], columns=["2", "1", "0"]):
        monitor = Monitor("multiclass", classes=[0, 1, 2])
        monitor.add_predictions(probabilities=given, label=y)
        assert monitor.results().value("log_loss") == pytest.approx(metrics.log_loss(y, shares))
    with pytest.raises(MonitorError, match="needs a value for average"):
        monitor.results().value("f1")


def test_rows_and_maps_keep_their_values():
    monitor = Monitor("regression")
    monitor.add_predictions(
        [{"prediction": 1, "label": 1}] * 199 + [{"prediction": 1.5, "label": 1}]
    )
    assert monitor.results().value("mae") == 0.0025
    monitor = Monitor("multiclass")
    when = np.array(["2026-01-01", "2026-01-02"], "M8[s]")
    shares = [{"a": 0.9, "b": 0.1}, {"c": 1.0}]
    monitor.add_predictions(probabilities=shares, label=["b", "c"], timestamp=when)
    assert [monitor.results().value("accuracy", window=w) for w in ("all", "1h")] == [0.5, 1]


def test_ranked_lists():
    monitor = Monitor("ranking", feedback=True, k=3)
    monitor.add_predictions(id=[1, 2], items=[["a", "b"], ["c"]])
    monitor.add_feedback(id=[1], item=["b"])
    assert monitor.results().value("mrr", k=3) == 0.25


@pytest.mark.parametrize("with_ids", [False, True])
def test_merged_monitors_equal_one(with_ids):
    whole, first, second = (Monitor("binary", feedback=with_ids) for _ in range(3))
    ids = np.arange(len(Y))
    for monitor, rows in (whole, ids >= 0), (first, ids < 200), (second, ids >= 200):
        if with_ids:
            labelled = rows if monitor is whole else ~rows
            monitor.add_predictions(id=ids[rows], score=SCORE[rows])
            monitor.add_feedback(id=ids[labelled], label=Y[labelled])
        else:
            monitor.add_predictions(score=SCORE[rows], label=Y[rows])
    first.results()
    first.merge(second)
    seen, expected = ({(n, str(ls)): v for n, ls, v in m.results()} for m in (first, whole))
    assert seen == pytest.approx(expected)
    with pytest.raises(MonitorError, match="same settings"):
        first.merge(Monitor("regression"))


def test_bad_rows_are_left_out_and_bad_calls_refused(caplog):
    monitor = Monitor("binary")
    monitor.add_predictions(score=[0.9, np.nan], label=[1, 1])
    assert monitor.results().value("samples") == 1
    assert "row 1" in caplog.text
    for call, cause in (
        (lambda: monitor.add_predictions(scores=[0.9], label=[1]), "score"),
        (lambda: monitor.add_predictions(score=[0.9, 0.1], label=[1, 0, 1]), "do not make a table"),
        (lambda: monitor.add_feedback(id=[1], label=[1]), "feedback=True"),
        (lambda: monitor.results().value("accuracy", verison="a"), "did you mean 'version'"),
        (lambda: monitor.results().value("accuracy", window="2h"), "unknown window"),
        (lambda: monitor.results().value("acuracy"), "did you mean 'accuracy'"),
    ):
        with pytest.raises(MonitorError, match=cause):
            call()


def test_a_million_versions_and_slices_leave_the_series_bounded():
    names = pl.int_range(1_000_000, eager=True).cast(pl.String)
    rows = pl.DataFrame({"version": names, "user": names}).with_columns(score=0.9, label=1)
    monitor = Monitor("binary", segments=["user"])
    monitor.add_predictions(rows)
    counted = monitor.results().to_frame().filter(name="model_samples")
    assert (counted["version"].count(), counted["slice"].count()) == (21, 101)
    assert counted.filter(version="__other__")["value"].item() == 999_980


class Broken:
    def update(self, truth, predicted):
        raise KeyError

    def get(self):
        return 1


def test_own_metrics_cover_the_newest_pairs_with_corrections(caplog):
    custom = [
        {"name": "f2", "use": "river.metrics.FBeta", "args": {"beta": 2}, "window": 100},
        {"name": "loss", "use": "river.metrics.LogLoss"},
        {"name": "faulty", "use": f"{__name__}.Broken"},
    ]
    monitor = Monitor("binary", feedback=True, metrics={"custom": custom})
    ids = np.arange(len(Y))
    monitor.add_predictions(id=ids, timestamp=1_700_000_000 + ids, score=SCORE)
    for seconds, label in (1_700_000_000, 1 - Y), (1_700_000_900, Y):
        monitor.add_feedback(id=ids, timestamp=seconds + ids, label=label)
    results = monitor.results()

    f2 = metrics.fbeta_score(Y[-100:], SCORE[-100:] >= 0.5, beta=2)
    assert results.value("f2", window=100) == pytest.approx(f2)
    assert results.value("loss", window=1000) == pytest.approx(metrics.log_loss(Y, SCORE))
    assert results.value("faulty", window=1000) is None
    assert "'faulty' failed" in caplog.text
    with pytest.raises(ConfigError, match=r"cannot build river\.metrics\.Nope"):
        Monitor(
            "binary", metrics={"custom": [{"name": "x", "use": "river.metrics.Nope"}]}
        ).results()


def test_a_stream_has_times_on_all_of_its_rows_or_on_none():
    timed, untimed = Monitor("regression"), Monitor("regression")
    timed.add_predictions(prediction=[1, 9], label=[2, 2], timestamp=[1_700_000_000, None])
    untimed.add_predictions(prediction=[1], label=[4])
    with pytest.raises(MonitorError, match="`timestamp` is missing, though other rows have one"):
        timed.add_predictions(prediction=[9], label=[2])
    with pytest.raises(MonitorError, match="the rows before it have none"):
        untimed.add_predictions(prediction=[9], label=[2], timestamp=[1_700_000_000])
    with pytest.raises(MonitorError, match="only one of the monitors"):
        timed.merge(untimed)
    assert (timed.results().value("mae", window="1h"), untimed.results().value("mae")) == (1, 3)


def test_labels_need_no_times_when_predictions_have_them():
    monitor = Monitor("regression", feedback=True, wait="1s")
    monitor.add_predictions(id=[1], prediction=[1], timestamp=[1_700_000_000])
    monitor.add_feedback(id=[1], label=[3])
    assert monitor.results().value("mae") == 2
