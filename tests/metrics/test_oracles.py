"""Each metric against scikit-learn, river or trec_eval."""

import math

import numpy as np
import pytest
import pytrec_eval
from sklearn import datasets
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

from tests.stats.support import (
    binary,
    close,
    gauges,
    model_of,
    multiclass,
    ranking,
    regression,
    simulated,
)

pytestmark = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def weights_for(rows, weighted):
    """Weights for the oracle, and the column for the facts."""
    weights = np.random.default_rng(1).gamma(2, 0.4, rows) if weighted else np.ones(rows)
    return weights, {"weight": weights} if weighted else {}


def in_batches(changes):
    return [changes[first::3] for first in range(3)]


def classified(load):
    features, labels = load(return_X_y=True)
    features = scale(features)[:, 1:6]
    return labels, LogisticRegression(C=0.1).fit(features, labels).predict_proba(features)


def shared_by_classifiers(labels, served, probabilities, w):
    nothing = np.zeros((len(labels), 1))
    prior = DummyClassifier().fit(nothing, labels, sample_weight=w)
    given = {"sample_weight": w}
    return {
        "samples": len(labels),
        "accuracy": sk.accuracy_score(labels, served, **given),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, served, **given),
        "mcc": sk.matthews_corrcoef(labels, served, **given),
        "kappa": sk.cohen_kappa_score(labels, served, **given),
        "log_loss": sk.log_loss(labels, probabilities, **given),
        "brier": sk.brier_score_loss(labels, probabilities, **given),
        "average_precision": sk.average_precision_score(labels, probabilities, **given),
        "baseline_accuracy": prior.score(nothing, labels, **given),
        "baseline_log_loss": sk.log_loss(labels, prior.predict_proba(nothing), **given),
    }


def calibration_error(right, claimed, w, by_rank=False):
    places = (claimed < claimed[:, None]) @ w / w.sum() + 1e-12 if by_rank else claimed
    bins = np.minimum((places * 10).astype(int), 9)
    return sum(abs((w * (right - claimed))[bins == b].sum()) for b in range(10)) / w.sum()


def assert_matrix(found, labels, served, w):
    for (actual, predicted), cell in np.ndenumerate(
        sk.confusion_matrix(labels, served, sample_weight=w)
    ):
        assert found("confusion_matrix", actual=str(actual), predicted=str(predicted)) == close(
            cell
        )


@pytest.mark.parametrize("data", ["breast cancer", "simulated"])
def test_binary(data, weighted):
    if data == "simulated":
        columns = simulated("binary", np.random.default_rng(0), 5000).columns
        labels, scores = columns["label"], columns["score"]
    else:
        labels, probabilities = classified(datasets.load_breast_cancer)
        scores = probabilities[:, 1]
    served, (w, column) = (scores >= 0.5).astype(int), weights_for(len(labels), weighted)
    batches = in_batches(binary(labels, scores, **column))
    found = gauges(model_of("binary"), *batches)
    fallout, recall, cuts = sk.roc_curve(labels, scores, sample_weight=w, drop_intermediate=False)
    expected = shared_by_classifiers(labels, served, scores, w) | {
        "precision": sk.precision_score(labels, served, sample_weight=w),
        "recall": sk.recall_score(labels, served, sample_weight=w),
        "f1": sk.f1_score(labels, served, sample_weight=w),
        "specificity": sk.recall_score(labels, served, pos_label=0, sample_weight=w),
        "roc_auc": sk.roc_auc_score(labels, scores, sample_weight=w),
        "mean_score": np.average(scores, weights=w),
        "positive_rate": np.average(labels, weights=w),
        "best_threshold": cuts[np.argmax(recall - fallout)],
        "calibration_error": calibration_error(labels, scores, w),
        "adaptive_calibration_error": calibration_error(labels, scores, w, by_rank=True),
    }
    assert {name: found(name) for name in expected} == close(expected)
    assert_matrix(found, labels, served, w)
    if data == "breast cancer" and not weighted:
        observed, claimed = calibration_curve(labels, scores, n_bins=10)
        sizes = np.histogram(scores, 10, (0, 1))[0]
        gap = np.average(abs(observed - claimed), weights=sizes[sizes > 0])
        assert found("calibration_error") == close(gap)

    def cost(decisions):
        cells = sk.confusion_matrix(labels, decisions, sample_weight=w)
        return (cells[0, 1] + 7.3 * cells[1, 0]) / w.sum()

    costs = {"false_positive": 1, "false_negative": 7.3}
    priced = gauges(model_of("binary", costs=costs), *batches)
    spent = fallout * w[labels == 0].sum() + 7.3 * (1 - recall) * w[labels == 1].sum()
    assert priced("cost") == close(cost(served))
    assert priced("best_threshold") == cuts[spent.argmin()]
    assert found("cost") is None


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_wine])
def test_multiclass(load, weighted):
    labels, probabilities = classified(load)
    served, (w, column) = probabilities.argmax(axis=1), weights_for(len(labels), weighted)
    names = range(probabilities.shape[1])
    changes = multiclass(labels, served, probabilities, names, **column)
    found = gauges(model_of("multiclass"), *in_batches(changes))
    expected = shared_by_classifiers(labels, served, probabilities, w)
    expected["calibration_error"] = calibration_error(labels == served, probabilities.max(1), w)
    assert {name: found(name) for name in expected} == close(expected)
    assert_matrix(found, labels, served, w)
    for average in ("macro", "weighted"):
        given = {"average": average, "sample_weight": w}
        scores = sk.precision_recall_fscore_support(labels, served, zero_division=0, **given)
        auc = sk.roc_auc_score(labels, probabilities, multi_class="ovr", **given)
        ours = [found(name, average=average) for name in ("precision", "recall", "f1", "roc_auc")]
        assert ours == close([*scores[:3], auc])
    scores = sk.precision_recall_fscore_support(
        labels, served, sample_weight=w, zero_division=np.nan
    )
    for name, values in zip(("precision", "recall", "f1"), scores, strict=False):
        ours = [found(f"class_{name}", **{"class": str(label)}) for label in names]
        assert ours == [None if np.isnan(value) else close(value) for value in values]


def regression_data(name):
    rng = np.random.default_rng(0)
    if name == "diabetes":
        features, labels = datasets.load_diabetes(return_X_y=True)
        return labels, LinearRegression().fit(features, labels).predict(features)
    if name == "zeros and negatives":
        labels = rng.normal(1, 3, 3000).round()
        return labels, labels + rng.standard_t(3, 3000)
    if name == "far from zero":
        labels = 1e9 + rng.normal(0, 1, 20_000)
        return labels, labels + rng.normal(0, 0.5, 20_000)
    labels = rng.lognormal(0, 3, 20_000) * {"tiny": 1e-12, "huge": 1e20}[name]
    return labels, labels * rng.lognormal(0, 0.3, 20_000)


@pytest.mark.parametrize(
    "data", ["diabetes", "zeros and negatives", "far from zero", "tiny", "huge"]
)
def test_regression(data, weighted):
    labels, served = regression_data(data)
    w, column = weights_for(len(labels), weighted)
    found = gauges(model_of("regression"), *in_batches(regression(labels, served, **column)))
    errors, kept, nothing = abs(served - labels), labels != 0, np.zeros((len(labels), 1))
    mean, median = (
        DummyRegressor(strategy=s).fit(nothing, labels, sample_weight=w).predict(nothing)
        for s in ("mean", "median")
    )
    expected = {
        "mae": sk.mean_absolute_error(labels, served, sample_weight=w),
        "mse": sk.mean_squared_error(labels, served, sample_weight=w),
        "rmse": sk.root_mean_squared_error(labels, served, sample_weight=w),
        "mape": sk.mean_absolute_percentage_error(
            labels[kept], served[kept], sample_weight=w[kept]
        ),
        "mape_left_out": (~kept).sum(),
        "r2": sk.r2_score(labels, served, sample_weight=w),
        "bias": math.fsum(w * (served - labels)) / w.sum(),
        "wape": w @ errors / (w @ abs(labels)),
        "smape": np.average(2 * errors / (abs(labels) + abs(served)), weights=w),
        "baseline_rmse": sk.root_mean_squared_error(labels, mean, sample_weight=w),
    }
    assert {name: found(name) for name in expected} == pytest.approx(expected, rel=1e-9, abs=0)
    baseline = sk.mean_absolute_error(labels, median, sample_weight=w)
    assert found("baseline_mae") == pytest.approx(baseline, rel=1e-3, abs=0)
    for level in (50, 90, 95, 99):
        exact = np.percentile(errors, level, weights=w, method="inverted_cdf")
        assert found("absolute_error", percentile=str(level)) == pytest.approx(exact, 0.01, 0)


def test_against_river_on_its_own_data(weighted):
    from river import datasets, metrics

    rows = list(datasets.TrumpApproval())
    labels, served = [y for _, y in rows], [x["gallup"] for x, _ in rows]
    w, column = weights_for(len(labels), weighted)
    found = gauges(model_of("regression"), regression(labels, served, **column))
    for name, metric, unit in (
        ("mae", metrics.MAE(), 1),
        ("rmse", metrics.RMSE(), 1),
        ("mape", metrics.MAPE(), 100),
        ("smape", metrics.SMAPE(), 100),
    ):
        for row in zip(labels, served, w, strict=True):
            metric.update(*row)
        assert found(name) == close(metric.get() / unit)


@pytest.mark.parametrize(("served", "graded"), [(24, 14), (5, 14), (5, 1), (80, 1)])
def test_ranking(weighted, served, graded):
    rng = np.random.default_rng(0)
    items = [rng.permutation(served + 16)[: rng.integers(served) + 1] for _ in range(400)]
    judged = [rng.permutation(served + 16)[: rng.integers(graded) + 1] for _ in items]
    grades = [rng.integers(0, 4, len(row)) for row in judged]
    w, column = weights_for(len(items), weighted)
    changes = ranking(items, judged, grades, **column)
    found = gauges(model_of("ranking", k=[1, 5, 20]), *in_batches(changes))
    qrels = {
        str(query): dict(zip(map(str, row), grades[query].tolist(), strict=True))
        for query, row in enumerate(judged)
    }
    for k in (1, 5, 20, None):
        run = {
            str(query): {str(item): -float(rank) for rank, item in enumerate(row[:k])}
            for query, row in enumerate(items)
        }
        ndcg, precision = (f"ndcg_cut_{k}", f"P_{k}") if k else ("ndcg", "set_P")
        measures = {"recip_rank", "map", "set_recall", "num_rel", "success_100", ndcg, precision}
        results = pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)
        trec = {m: np.array([results[query][m] for query in run]) for m in measures}
        relevant = trec["num_rel"].clip(1)
        expected = {
            "mrr": trec["recip_rank"],
            "ndcg": trec[ndcg],
            "map": trec["map"] * relevant / relevant.clip(1, k),  # trec_eval divides by them all
            "hit_rate": trec["success_100"],
            "precision_at": trec[precision],
            "recall_at": trec["set_recall"],
        }
        for name, values in expected.items():
            assert found(name, k=str(k or "all")) == close(np.average(values, weights=w)), (name, k)
