"""The API takes what notebooks hold."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets, metrics
from sklearn.naive_bayes import GaussianNB

from monitor import Monitor

SCORE, LABEL = np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 1, 1])


def results(task="binary", settings=None, *data, **columns):
    monitor = Monitor(task, **settings or {})
    monitor.add_predictions(*data, **columns)
    return monitor.results()


@pytest.mark.parametrize(
    ("segment", "first"),
    [
        (pd.cut(pd.Series([1, 2, 30, None]), [0, 10, 50]), pd.Interval(0, 10)),
        (pd.cut([1, 2, 30, 99], [0, 10, 50]), "(0, 10]"),
        (pd.Series(pd.Categorical([5, 5, 7, None])), 5),
        (pd.Series(pd.PeriodIndex(["2024-01", "2024-01", "2024-02", None], freq="M")), "2024-01"),
        (pd.Series([True, True, False, None], dtype="boolean"), True),
        (pd.Series(["a", "a", "b", None], dtype="string"), "a"),
        (pd.Series(["a", "a", 3, np.nan], dtype=object), "a"),
        (pd.Series([2, 2, 3, None], dtype="Int64"), 2.0),
    ],
)
@pytest.mark.parametrize("whole", [False, True])
def test_pandas_columns_as_segments(segment, first, whole):
    columns = {"score": SCORE, "label": LABEL, "s": segment}
    found = results("binary", {"segments": ["s"]}, pd.DataFrame(columns) if whole else columns)
    assert found.value("samples", segment="s", slice=first) == 2
    assert found.value("samples", segment="s", slice="__missing__") == 1


@pytest.mark.parametrize("names", [np.arange(3), np.array(["a", "b", "c"], object)])
def test_a_classifier_s_own_classes_and_probabilities(names):
    x, y = datasets.load_iris(return_X_y=True)
    model = GaussianNB().fit(x[:, :1], y := names[y])
    chances = model.predict_proba(x[:, :1])
    for label in (y, pd.get_dummies(y, dtype=int).to_numpy()):
        found = results(
            "multiclass", {"classes": model.classes_}, probabilities=chances, label=label
        )
        assert found.value("log_loss") == pytest.approx(metrics.log_loss(y, chances))


@pytest.mark.parametrize("shape", [np.asarray, np.ndarray.tolist, list, pd.DataFrame, pl.Series])
def test_columns_of_shape_n_by_1(shape):
    found = results(score=shape(SCORE[:, None]), label=shape(LABEL[:, None]))
    assert found.value("roc_auc") == 0.75


def test_a_list_of_one_item_stays_a_list():
    assert results("ranking", items=[[1], [2]], label=[1, 3]).value("mrr", k=10) == 0.5
    tags = results("multilabel", prediction=[["a"], ["a"]], label=[["a"], ["b"]])
    assert tags.value("samples") == 2


@pytest.mark.parametrize("absent", [np.nan, None, pd.NA])
@pytest.mark.parametrize(
    ("task", "one", "other"),
    [("multiclass", "a", "b"), ("binary", True, False), ("multiclass", 1, 2)],
)
def test_no_value_among_labels(task, one, other, absent):
    found = results(task, prediction=[one, one, one], label=[absent, one, other])
    assert (found.value("samples"), found.value("accuracy")) == (2, 0.5)


def test_a_masked_label_is_no_label():
    assert results(score=SCORE, label=np.ma.array(LABEL, mask=[0, 0, 1, 0])).value("accuracy") == 1


def test_times_with_a_zone():
    times = pd.Series(pd.date_range("2024-01-01", periods=4, freq="50min", tz="Asia/Tokyo"))
    found = results(score=SCORE, label=LABEL, timestamp=times)
    assert found.value("samples", window="1h") == 2
