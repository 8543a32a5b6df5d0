"""Operating points, calibration bins and fairness, against scikit-learn, Fairlearn and pandas."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.stats import ks_2samp
from sklearn import datasets
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.operating_points import coverage, simulated
from monitor.config import parse_model
from monitor.core.errors import ConfigError
from monitor.core.times import HOUR
from monitor.metrics import views
from tests.stats.support import START, binary, close, gauges, model_of, retracted, stats_of
from tests.tasks.support import Model

LEVELS = [0.01, 0.1, 0.25]
POINTS = {"false_positive_rates": LEVELS, "top_shares": LEVELS}
AT_FPR = {"metric": "recall_at_fpr", "labels": {"fpr": 0.1}, "below": 0.99}


def cancer(rows=500):
    """The Wisconsin breast cancer data, scored from a few of its features."""
    features, labels = datasets.load_breast_cancer(return_X_y=True)
    features = scale(features)
    scores = (
        LogisticRegression().fit(features[:, [1, 4]], labels).predict_proba(features[:, [1, 4]])
    )
    sizes = pd.qcut(features[:, 0], 3, ["small", "middling", "large"]).astype(str)
    return pd.DataFrame({"label": labels, "score": scores[:, 1], "size": sizes})[:rows]


def expected_points(labels, scores, weights):
    fallout, recall, _ = sk.roc_curve(
        labels, scores, sample_weight=weights, drop_intermediate=False
    )
    rate = np.average(labels, weights=weights)
    expected = {}
    for level in LEVELS:
        caught = np.interp(level, fallout * (1 - rate) + recall * rate, recall)
        expected["recall_at_fpr", "fpr", level] = np.interp(level, fallout, recall)
        expected["recall_at_top", "share", level] = caught
        expected["precision_at_top", "share", level] = caught * rate / level
    return expected


def points(found, expected, **scope):
    return {key: found(key[0], **{key[1]: str(key[2])}, **scope) for key in expected}


@pytest.mark.parametrize("digits", [15, 1], ids=["distinct", "tied"])
@pytest.mark.parametrize("weighted", [False, True])
def test_operating_points_by_version_and_slice_after_a_correction(digits, weighted):
    rows = pd.concat([cancer()] * 4, ignore_index=True).assign(weight=1.0)
    rows["score"], rows["version"] = rows.score.round(digits), np.tile(list("aab"), 700)[:2000]
    if weighted:
        rows["weight"] = np.random.default_rng(0).gamma(4, 1, len(rows))
    more = {name: rows[name].to_numpy() for name in ("weight", "version")}
    right, wrong = (
        binary(labels, rows.score, country=rows["size"], **more)
        for labels in (rows.label, 1 - rows.label)
    )
    model = model_of("binary", segments="country", **POINTS)
    found = gauges(model, wrong[:99], right, retracted(wrong[:99]))
    scopes = [({}, rows), ({"version": "b"}, rows[rows.version == "b"])]
    for scope, own in [
        *scopes,
        ({"segment": "country", "slice": "large"}, rows[rows["size"] == "large"]),
    ]:
        expected = expected_points(own.label, own.score, own.weight)
        assert points(found, expected, **scope) == close(expected)
    for scope, own in scopes:
        auc = sk.roc_auc_score(own.label, own.score, sample_weight=own.weight)
        fallout, recall, _ = sk.roc_curve(own.label, own.score, sample_weight=own.weight)
        assert found("gini", **scope) == close(2 * auc - 1)
        assert found("ks_separation", **scope) == close(abs(recall - fallout).max())


def test_without_ties_they_are_those_of_a_plain_cut():
    rows = cancer()
    found = gauges(model_of("binary", **POINTS), binary(rows.label, rows.score))
    top = rows.nlargest(50, "score").label
    assert found("precision_at_top", share="0.1") == close(top.mean())
    assert found("recall_at_top", share="0.1") == close(top.sum() / rows.label.sum())
    fallout, recall, _ = sk.roc_curve(rows.label, rows.score)
    assert found("recall_at_fpr", fpr="0.1") == close(recall[fallout <= 0.1].max())
    classes = [rows.score[rows.label == label] for label in (0, 1)]
    assert found("ks_separation") == close(ks_2samp(*classes).statistic)


def test_past_the_exact_range_they_stay_close():
    scores, labels, *_ = simulated(0.01, 2, rows=300_000)
    batches = [binary(labels[at::7], scores[at::7]) for at in range(7)]
    found = gauges(model_of("binary", **POINTS), *batches)
    expected = expected_points(labels, scores, None)
    assert points(found, expected) == pytest.approx(expected, abs=2e-3)
    assert found("ks_separation") == pytest.approx(
        ks_2samp(scores[labels], scores[~labels])[0], abs=2e-3
    )


def test_a_share_of_less_than_one_pair_has_no_value():
    found = gauges(model_of("binary", **POINTS), binary([0, 1] * 10, np.linspace(0, 1, 20)))
    assert found("recall_at_fpr", fpr="0.01") is found("recall_at_top", share="0.01") is None
    assert found("recall_at_fpr", fpr="0.1") == close(0.2)
    negatives = gauges(model_of("binary", **POINTS), binary([0] * 20, np.linspace(0, 1, 20)))
    assert negatives("precision_at_top", share="0.1") == 0
    assert not negatives.names() & {"recall_at_fpr", "recall_at_top", "ks_separation", "gini"}


def test_calibration_bins_are_tenths_of_the_pairs():
    rows = cancer()
    stats = stats_of(model := model_of("binary"), binary(rows.label, rows.score / 50))
    observed, claimed = calibration_curve(
        rows.label, rows.score / 50, n_bins=10, strategy="quantile"
    )
    curve = views(model, stats, START)()["all"].calibration
    assert curve.x + curve.y == close([*claimed, *observed])
    observed, claimed = calibration_curve(rows.label, rows.score, n_bins=10, strategy="quantile")
    found = gauges(model, binary(rows.label, rows.score))
    assert found("adaptive_calibration_error") == close(abs(observed - claimed).mean())


def test_a_rare_events_curve_keeps_its_few_high_scores_apart():
    scores = np.r_[np.linspace(0.0001, 0.001, 1990), [0.95] * 10]
    stats = stats_of(model := model_of("binary"), binary([0] * 1995 + [1] * 5, scores))
    curve = views(model, stats, START)()["all"].calibration
    assert (len(curve.x), curve.x[-1], curve.y[-1]) == (11, close(0.95), 0.5)


@pytest.mark.parametrize("weighted", [False, True])
def test_fairness_ratios_are_fairlearns(weighted):
    rows = cancer().assign(weight=np.random.default_rng(0).gamma(4, 1, 500) if weighted else 1.0)
    rows["even"] = rows.index % 2
    model = Model("binary", segments=["size", "even"], fairness={"size": "large", "even": 1})
    model.add(rows.to_dict("records"))
    series = model.series()
    rates = {
        "predicted_rate": fair.selection_rate,
        "recall": fair.true_positive_rate,
        "false_positive_rate": fair.false_positive_rate,
    }
    for segment, reference in ("size", "large"), ("even", 1):
        by_group = fair.MetricFrame(
            metrics=rates,
            y_true=rows.label,
            y_pred=(rows.score >= 0.5) * 1,
            sensitive_features=rows[segment],
            sample_params={name: {"sample_weight": rows.weight} for name in rates},
        ).by_group
        for (group, name), ratio in (by_group / by_group.loc[reference]).stack().items():
            scope = {"segment": segment, "slice": group, "reference": reference}
            lower, value, upper = (
                series(f"model_{name}_ratio{end}", **scope) for end in ("_lower", "", "_upper")
            )
            assert value == (None if group == reference else close(ratio))
            assert group == reference or lower <= value < upper


def test_a_reference_that_never_comes_is_logged_and_labels_are_not_needed(caplog):
    settings = {"feedback": "none", "segments": "sex"}
    events = [{"score": 0.9, "sex": "m"}, {"score": 0.9, "sex": "f"}, {"score": 0, "sex": "f"}] * 50
    right, typo = (Model("binary", fairness={"sex": name}, **settings) for name in ("m", "male"))
    for model in right, typo:
        model.add(events)
    scope = {"segment": "sex", "slice": "f", "reference": "m"}
    assert right.series()("model_predicted_rate_ratio", **scope) == 0.5
    assert not caplog.text
    assert not any("ratio" in name for name, _ in typo.series() if name.startswith("model_"))
    assert "reference 'male' is not among the slices" in caplog.text


def test_a_ratios_interval_allows_for_units():
    rows, widths = cancer().assign(user=range(500)), []
    for copies, unit in (1, {}), (9, {}), (9, {"unit": "user"}):
        model = Model("binary", segments="size", fairness={"size": "small"}, **unit)
        model.add(rows.to_dict("records") * copies)
        series, scope = model.series(), {"segment": "size", "slice": "middling"}
        ends = ("lower", "upper")
        low, high = (series(f"model_recall_ratio_{e}", reference="small", **scope) for e in ends)
        widths.append(high - low)
    assert widths[1:] == [close(widths[0] / 3, 0.1), close(widths[0], 0.3)]


def test_while_negatives_lag_the_top_shares_interval_holds_its_final_value():
    """The positives are labelled at once, and each negative at any time within two days."""
    scores, labels, *_ = simulated(0.02, 2, rows=40_000)
    model = Model("binary", feedback={}, wait="3d", windows=[], top_shares=0.02)
    hours = np.arange(len(scores)) % 40
    known = hours + np.random.default_rng(0).integers(0, 48, len(scores)) * ~labels
    for hour in range(40):
        made, came = np.flatnonzero(hours == hour).tolist(), np.flatnonzero(known == hour).tolist()
        time = START + hour * HOUR
        model.add([{"id": id, "score": scores[id]} for id in made], time=time)
        model.add([{"id": id, "label": int(labels[id])} for id in came], "feedback", time)
    series, final = model.series(time), np.mean(labels[np.argsort(-scores)[:800]])
    lower, value, upper = (
        series(f"model_precision_at_top{end}", share=0.02) for end in ("_lower", "", "_upper")
    )
    assert value > final + 0.15
    assert lower <= final <= upper, (lower, upper)


def test_limits_apply_to_them():
    unfair = {"metric": "predicted_rate_ratio_upper", "labels": {"segment": "size"}, "below": 0.8}
    limits = [AT_FPR, unfair, {"metric": "gini", "below": 0.1}]
    settings = {"segments": "size", "fairness": {"size": "small"}, "alerts": {"limits": limits}}
    model = Model("binary", **POINTS, **settings)
    model.add(cancer().to_dict("records"))
    degraded = [
        dict(key) for (name, key), on in model.series().items() if name == "model_degraded" and on
    ]
    assert {(labels["metric"], labels.get("slice")) for labels in degraded} == {
        ("recall_at_fpr", None),
        ("predicted_rate_ratio_upper", "large"),
    }


def test_intervals_hold_the_truth_about_95_times_in_100():
    covered = coverage(simulated(0.3, 1.5, rows=200_000), 1000, 200, seed=0)
    assert len(covered) == 11
    for name, held in covered.items():
        assert len(held) == 200 and 0.9 <= np.mean(held) < 0.995, name


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "regression", "top_shares": 0.1}, "does not apply to a regression model"),
        ({"task": "multiclass", "fairness": {"a": "b"}}, "does not apply to a multiclass model"),
        ({"false_positive_rates": [5]}, "less than 1"),
        ({"top_shares": [0.1, 0.1]}, "twice"),
        ({"fairness": {"sex": "male"}}, "list it under `segments`"),
        ({"alerts": {"limits": [AT_FPR]}}, "recall_at_fpr needs 0.1 in `false_positive_rates`"),
        ({"alerts": {"limits": [{"metric": "recall_ratio", "below": 1}]}}, "needs `fairness`"),
        ({"decisions": {"approve": "fine"}}, "must map 'approve' to one of"),
        ({"decisions": {"a": "1", "A": "0"}}, "lists a value twice"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_model({"name": "m", "task": "binary", **settings})
