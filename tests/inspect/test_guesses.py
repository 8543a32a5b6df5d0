"""Each kind of trap, under names that give nothing away where the data can tell."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.inspect.layouts.made_up import (
    AMOUNT,
    CHANCES,
    CLASS,
    CONFIDENCE,
    CUT,
    EPOCH,
    FORECAST,
    ROW,
    TOP,
    UUID,
    Layout,
    N,
    P,
    Y,
    binary,
    iso,
    multiclass,
    named,
    noise,
    pick,
    regression,
    unlabelled,
)

ANIMALS = ("dog", "bird", "cat")  # not in the order of the alphabet
LABELS = {"id": UUID, "label": Y}
HUNDRED = np.random.default_rng(0).integers(0, 100, (2, N))
GUESSED = np.where(ROW % 3, HUNDRED[0], HUNDRED[1])
DAYS = iso(EPOCH[0] // 86400 * 86400 + ROW // 20 * 86400)

CASES = {
    "a flag derived from label and prediction": Layout("", binary(), {
        "outcome": Y, "predicted_outcome": CUT, "prediction_ok": Y == CUT,
        "success_probability": P}),
    "such a flag named label": Layout("", multiclass(), {
        "animal": named(CLASS, *ANIMALS), "pred": named(TOP, *ANIMALS), "label": (CLASS == TOP) * 1,
        "confidence": CHANCES.max(axis=1)}),
    "a detector's own verdict": Layout("", unlabelled("binary"), {
        "id": ROW, "score": P, "treffer": P > 0.65}),
    "a verdict on a raw score, for each version": Layout("", unlabelled("binary"), {
        "version": named(ROW % 2, "a", "b"), "anomaly_score": 9 * P - 2,
        "is_anomaly": P > 0.4 + ROW % 2 / 5}, flags=["--set", "threshold=1.6"]),
    "a verdict named label": Layout("", unlabelled("binary"), {
        "score": P, "label": CUT}, flags=["--field", "label=none"]),
    "a verdict beside the truth": Layout("", binary(P >= 0.3), {
        "fraud_score": P, "is_fraud": P >= 0.3, "chargeback": Y == 1}),
    "a verdict that rules add to": Layout("", unlabelled("binary"), {
        "fraud_score": P, "is_fraud": (P > 0.5) | (ROW % 50 == 0)},
        flags=["--field", "prediction=is_fraud"]),
    "a feature that goes with the score": Layout("", unlabelled("binary"), {
        "score": P, "abroad": P + noise(1, 0.4) > 0.9}, flags=["--field", "label=none"]),
    "a feature that does not": Layout("", unlabelled("binary"), {
        "score": P, "abroad": pick(1, True, False)}),
    "a label as text and as a number": Layout("", binary(), {
        "Label": named(Y, "DX-", "DX+"), "label_numeric": Y, "prediction": CUT, "probability": P}),
    "two labels that differ": Layout("", binary(), {
        "label_30d": Y, "label_7d": Y * (ROW % 2), "score": P},
        flags=["--field", "label=label_30d"]),
    "labels not known yet": Layout("", binary(CUT[::2], P[::2], Y[::2]), {
        "score": P, "label": np.where(ROW % 2, "NA", Y.astype(str))}),
    "a bad cell among the labels": Layout("", binary(CUT[1:], P[1:], Y[1:]), {
        "score": P, "label": np.where(ROW, Y.astype(str), "#DIV/0!")}),
    "labels that say pending": Layout("", binary(CUT[::2], P[::2], Y[::2]), {
        "id": UUID, "score": P}, {
        "id": UUID, "outcome": np.where(ROW % 2, "pending", named(Y, "ok", "fraud"))},
        flags=["--set", "feedback.where.outcome=[fraud, ok]", "--field", "label=outcome"]),
    "a class in two spellings": Layout("", (), {"pred": named(CUT, "ok", "fraud"),
        "label": np.where(ROW == 5, "Fraud", named(Y, "ok", "fraud"))}, problem="seem to be one"),
    "too few rows to show a third class": Layout("", multiclass([0, 1, 1], label=[0, 1, 0]), {
        "pred": [0, 1, 1], "truth": [0, 1, 0]}, flags=["--task", "multiclass"]),
    "labels of -1 and 1": Layout("", binary(), {"score": P, "label": 2 * Y - 1}),
    "a confidence under the name score": Layout("", binary(score=None), {
        "score": CONFIDENCE, "prediction": CUT, "label": Y}),
    "a confidence with the class in label": Layout("", binary(score=None), {
        "id": UUID, "label": named(CUT, "NEG", "POS"), "score": CONFIDENCE}, {
        "id": UUID, "label": named(Y, "NEG", "POS")}),
    "a score that disagrees with the served class": Layout("", binary(score=None), {
        "score": P[::-1], "prediction": CUT, "label": Y}, flags=["--field", "score=none"]),
    "a feature named like a score": Layout("", binary(), {
        "credit_score": 600 + noise(1, 50).round(), "default_probability": P, "default": Y}),
    "two scores": Layout("", binary(), {"xgb_score": P, "lr_score": (P + noise(1, 0.1)).clip(0, 1),
        "label": Y}, flags=["--field", "score=xgb_score"]),
    "a shadow's score": Layout("", binary(), {
        "shadow_score": (P + noise(1, 0.1)).clip(0, 1), "live_score": P, "label": Y}),
    "a score for the first class": Layout("", binary(), {
        "score": 1 - P, "label": Y}, flags=["--set", "classes=[1, 0]"]),
    "a column for each of two classes": Layout("", binary(), {"p0": 1 - P, "p1": P, "y": Y}),
    "two classes, the likelier first": Layout("", binary(score=None), {
        "pred": CUT, "label": Y, "probs": np.c_[CONFIDENCE, 1 - CONFIDENCE].tolist()},
        flags=["--field", "score=none"],
        format="jsonl"),
    "a score out of 100": Layout("", binary(P >= 0.705), {
        "score": 100 * P, "label": Y}, flags=["--set", "threshold=70.5"]),
    "a weight that is a feature": Layout("", binary(), {
        "weight": 70 + noise(1, 9), "score": P, "label": Y}, flags=["--field", "weight=none"]),
    "an id that is a fold": Layout("", binary(), {
        "id": named(ROW % 2, "Fold1", "Fold2"), "score": P, "label": Y}),
    "feedback that says who was right": Layout("", binary(label=(Y == CUT) * 1), {
        "id": UUID, "score": P}, {"id": UUID, "ok": Y == CUT},
        flags=["--field", "label=ok", "--set", "classes=['False', 'True']"]),
    "feedback that repeats the output": Layout("", binary(), {"id": UUID, "score": P}, {
        "id": UUID, "score": P, "flagged": CUT, "is_fraud": Y, "by_phone": pick(1, 0, 1)}),
    "feedback whose label is a status": Layout("", binary(), {"id": UUID, "score": P}, {
        "id": UUID, "status": named(Y, "cleared", "confirmed"), "team": pick(1, "a", "b")}),
    "two row numbers that meet by chance": Layout("", binary(), {"n": ROW, "score": P}, {
        "a": ROW[::-1], "b": ROW, "label": Y},
        flags=["--field", "id=n", "--field", "feedback.id=b"]),
    "probabilities in the model's own order": Layout("", multiclass(chances=CHANCES), {
        "probs": CHANCES.tolist(), "pred": named(TOP, *ANIMALS), "label": named(CLASS, *ANIMALS)},
        format="jsonl"),
    "the same with no served class": Layout("", multiclass(chances=CHANCES), {
        "probs": CHANCES.tolist(), "label": named(CLASS, *ANIMALS)}, format="jsonl",
        flags=["--set", "classes=[dog, bird, cat]"]),
    "probabilities beside their classes": Layout("", multiclass(chances=CHANCES), {
        "classes": [ANIMALS] * N, "scores": CHANCES.tolist(), "label": named(CLASS, *ANIMALS)},
        format="jsonl"),
    "a hundred numbered classes": Layout("", multiclass(GUESSED, label=HUNDRED[0]), {
        "label": HUNDRED[0], "pred": GUESSED}),
    "whole amounts": Layout("", regression(FORECAST.round()), {
        "label": AMOUNT, "pred": FORECAST.round()}),
    "errors beside a forecast": Layout("", regression(), {
        "pred_err": FORECAST - AMOUNT, "predicted_price": FORECAST,
        "last_price": AMOUNT + noise(1, 9), "price": AMOUNT}),
    "a lagged value and no label": Layout("", unlabelled("regression"), {
        "predicted_sales": FORECAST, "sales_lag": AMOUNT, "visits": noise(1)},
        flags=["--field", "label=none"]),
    "a prediction on another scale": Layout("", regression(np.log(FORECAST)), {
        "pred": np.log(FORECAST), "actual": AMOUNT},
        flags=["--field", "label=actual", "--field", "prediction=pred"]),
    "a grade that is named score": Layout("", regression(), {
        "score": AMOUNT, "predicted_score": FORECAST}),
    "two unnamed models": Layout("", regression(), {
        "y": AMOUNT, "ARIMA": FORECAST, "ETS": FORECAST + noise(1, 30)},
        flags=["--field", "prediction=ARIMA"]),
    "an id of a store and a day": Layout("", regression(), {
        "store": ROW % 20, "date": DAYS, "forecast": FORECAST}, {
        "store": ROW % 20, "date": DAYS, "sales": AMOUNT}),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_a_trap_is_seen_through_or_refused(case, right_or_refused):
    right_or_refused(CASES[case])


@pytest.fixture
def drafted(monitor, replayed, tmp_path):
    def run(predictions, feedback=None, *flags, format="csv"):
        files = Layout("", (), predictions, feedback, format).write(tmp_path)
        status, out, err = monitor("init", *files, *flags)
        return replayed(out, files) if status == 0 else err

    return run


def test_every_flag_that_a_refusal_names_gives_a_draft(drafted):
    columns = {"model's score": P, "other score": P[::-1], "label": Y}
    lines = drafted(columns).splitlines()[1:]
    chosen = [drafted(columns, None, *shlex.split(line, comments=True))[0] for line in lines[:1]]
    assert len(lines) == 2
    assert chosen[0]["predictions"]["fields"] == {"score": "model's score"}


def test_ids_and_calendar_fields_are_not_features(drafted):
    times = EPOCH[0] + ROW * 6 * 3600
    model, _ = drafted({
        "timestamp": times, "score": P, "label": Y, "n": ROW, "merchant_id": ROW % 37,
        "account": 10**7 + ROW * 7919 % 10**5,
        "hour_of_day": times // 3600 % 24, "wd": times // 86400 % 7, "month": ROW % 12,
        "amount": AMOUNT, "age_days": abs(noise(1, 99)).round(),
    })  # fmt: skip
    assert model["features"] == ["amount", "age_days"]


@pytest.mark.parametrize(("users", "unit"), [(80, "who.userId"), (5, "session"), (N, "session")])
def test_the_widest_group_that_repeats_is_the_unit(drafted, users, unit):
    columns = {"score": P, "label": Y, "session": UUID[ROW % 160], "who/userId": ROW % users}
    model, _ = drafted(columns | {"user_age": ROW % 60}, format="jsonl")
    assert model["unit"] == unit


def test_times_with_the_name_of_a_month_give_a_wait(drafted):
    sent, seen = (pd.to_datetime(EPOCH + d, unit="s").strftime("%d %b %Y %H:%M") for d in (0, 120))
    model, _ = drafted({"id": UUID, "score": P, "sent": sent}, LABELS | {"seen": seen})
    assert model["wait"] == "5m"


def test_an_embedding_is_watched_as_a_feature(drafted):
    vectors = np.random.default_rng(0).normal(size=(N, 24)).round(3).tolist()
    columns = {"score": P, "label": Y, "text/repr": vectors, "path": [[n, n + 1] for n in ROW]}
    model, _ = drafted(columns, format="jsonl")
    assert (model["features"], model["predictions"]["fields"]) == (["repr"], {"repr": "text.repr"})


def test_quantiles_and_a_naive_forecast_are_scored(drafted):
    naive = np.roll(AMOUNT, 1)
    bounds = {"q_0.1": 0.86 * FORECAST, "q_0.9": 1.17 * FORECAST}
    model, values = drafted({"actual": AMOUNT, "forecast": FORECAST, "naive": naive} | bounds)
    assert model["quantiles"] == {0.1: "q_0.1", 0.9: "q_0.9"}
    assert values["relative_mae"] == pytest.approx(values["mae"] / abs(AMOUNT - naive).mean())


def test_each_named_score_in_the_feedback_is_a_rating(drafted):
    answers = {"trace_id": UUID, "output": np.char.add("an answer about ", UUID)}
    scores = {"traceId": UUID, "name": named(ROW % 2, "helpfulness", "toxicity"), "value": P}
    model, values = drafted(answers, scores, format="jsonl")
    assert [outcome.get("better") for outcome in model["outcomes"]] == [None, "lower"]
    assert values["outcome_mean toxicity"] == pytest.approx(P[1::2].mean())


def test_row_numbers_that_meet_by_chance_are_not_taken_for_ids(drafted):
    refusal = drafted({"id": ROW, "score": P}, {"id": ROW, "label": Y[np.argsort(UUID)]})
    assert "joined so, the model is no better than chance" in refusal


def test_classes_that_are_numbered_otherwise_are_refused(drafted):
    refusal = drafted({"prediction": TOP, "label": np.array([1, 0, 2])[CLASS]})
    assert "name each class alike on both sides" in refusal


def test_forecasts_of_one_day_at_several_horizons_all_count(drafted):
    day, horizon = ROW // 4, ROW % 4 + 1
    made = EPOCH[0] + (day - horizon) * 86400
    truth = AMOUNT[: N // 4]
    forecast = truth[day] + noise(1, 9) * horizon
    model, values = drafted(
        {"id": day, "timestamp": made, "ahead": horizon, "prediction": forecast},
        {"id": day[::4], "timestamp": EPOCH[0] + day[::4] * 86400, "label": truth},
    )
    assert (model["repeats"], model["segments"], "features" in model) == ("all", ["ahead"], False)
    assert values["mae"] == pytest.approx(metrics.mean_absolute_error(truth[day], forecast))


@pytest.mark.parametrize(
    ("more", "rows", "flags"),
    [({"live": "yes"}, 100, []), ({"is_shadow": ROW >= 200}, 200, []), ({}, 200, ["shadow=[b]"])],
)
def test_a_version_that_scores_ids_which_another_serves_is_a_shadow(drafted, more, rows, flags):
    ids = np.tile(ROW[:200], 2)
    columns = {"id": ids, "version": named(ROW // 200, "a", "b"), "score": P} | more
    columns = {name: np.broadcast_to(cells, N)[: 200 + rows] for name, cells in columns.items()}
    labels = {"id": ROW[:200], "label": Y[:200]}
    if flags:
        assert "--set 'shadow=[b]'  # 'a' is served" in drafted(columns, labels)
    model, values = drafted(columns, labels, *(f"--set={flag}" for flag in flags))
    assert (model["shadow"], values["samples"]) == (["b"], 200)


def payments(declined_from):
    """A week of payments, and the chargebacks of those that went through."""
    random = np.random.default_rng(0)
    scores = random.beta(0.5, 4, 6000).round(4)
    times = EPOCH[0] + 100 * np.arange(6000)
    through = scores < declined_from
    charged = through & (random.random(6000) < scores)
    delays = random.integers(86400, 55 * 86400, 6000)
    predictions = {"id": np.arange(6000), "timestamp": times, "score": scores}
    predictions |= {
        "band": named((scores > 0.01) * 1, "low", "high"),
        "step": named(through * 1, "stop", "go"),
    }
    return predictions, {"id": np.flatnonzero(charged), "timestamp": (times + delays)[charged]}


def test_payments_that_cannot_be_charged_back_are_not_counted_as_good(drafted):
    predictions, chargebacks = payments(declined_from=0.4)
    model, values = drafted(predictions, chargebacks, "--set", "threshold=0.2")
    assert (model["default_label_where"], model["wait"]) == ({"step": "go"}, "60d")
    assert (model["ages"], values["samples"]) == (["7d", "30d"], sum(predictions["step"] == "go"))


def test_low_scores_that_get_no_chargebacks_still_count_as_good(drafted):
    model, values = drafted(*payments(declined_from=1), "--set", "threshold=0.2")
    assert ("default_label_where" in model, values["samples"]) == (False, 6000)


def test_a_class_too_rare_for_a_small_sample_is_found(drafted):
    scores = np.random.default_rng(0).beta(1, 9, 40_000).round(4)
    rare = np.isin(np.arange(40_000), np.argsort(scores)[[-1, -9, -50, -900]])
    ids = np.arange(40_000)
    model, values = drafted(
        {"id": ids, "score": scores}, {"id": ids, "label": named(rare * 1, "ok", "fraud")}
    )
    assert (model["classes"], "default_label" in model) == (["ok", "fraud"], False)
    assert values["roc_auc"] == pytest.approx(metrics.roc_auc_score(rare, scores), abs=1e-4)


def test_feedback_for_most_predictions_is_not_taken_for_positives(drafted):
    assert "what it means that all feedback" in drafted({"id": UUID, "score": P}, {"id": UUID[9:]})


def test_impressions_are_not_taken_for_clicks(drafted):
    served = {"query": UUID, "results": [[f"d{n + k}" for k in range(4)] for n in ROW]}
    kinds = named(ROW % 2, "impression", "click")
    events = {"query": UUID, "doc": [f"d{n + n % 2}" for n in ROW], "event_type": kinds}
    flag = "feedback.where.event_type=click"
    assert f"--set {flag}" in drafted(served, events, format="jsonl")
    assert drafted(served, events, "--set", flag, format="jsonl")[1]["mrr"] == 0.25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--field", "lable=y"], "did you mean 'label'"),
        (["--field", "label=lable"], "did you mean 'label'"),
        (["--field", "label"], "expected ROLE=PATH"),
        (["--set", "treshold=1"], "did you mean 'threshold'"),
        (["--set", "classes=[a"], "not a YAML value"),
        (["--set", "classes=a"], "classes"),
        (["--task", "binery"], "binary"),
    ],
)
def test_a_bad_flag_is_a_usage_error(monitor, tmp_path, flags, message):
    files = Layout("", (), {"score": P, "label": Y}).write(tmp_path)
    status, out, err = monitor("init", *files, *flags)
    assert (status, out, message in err) == (2, "", True)
