"""The fourth batch of layouts."""

import numpy as np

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

DAY = (ROW + 19000).astype("M8[D]")
RIGHT = Y == CUT
TEXT = np.char.add("here is some text on ", UUID)
SCORED = {"transaction_id": UUID, "fraud_score": P, "scored_at": iso(EPOCH)}
LATER = iso(EPOCH + 4000)
KIND = np.where(Y, pick(1, "stolen_card", "takeover"), "")
SEATS = ("MANY_SEATS", "FEW_SEATS", "FULL")
THRICE = np.tile(ROW[:130], 3)
PLACE = ROW % 10 + 1
RANK = (np.argsort(np.argsort((PLACE + noise(1, 3)).reshape(-1, 10))) + 1).ravel()
# A table of reviews: each row is inserted, a third are corrected, and then some are deleted.
CHANGED = np.r_[ROW, ROW[::3], ROW[::7]]
CHANGE = np.repeat([0, 1, 2], [N, len(ROW[::3]), len(ROW[::7])])
REVIEW = np.r_[np.where(ROW % 3, Y, 1 - Y), Y[::3], 0 * Y[::7]]
CHANGED_AT = EPOCH[CHANGED] + 600 + np.arange(len(CHANGED))
DIGITS = np.random.default_rng(0).integers(0, 10, (2, N))
READ = np.where(ROW % 9, DIGITS[0], DIGITS[1])

LAYOUTS = [
    Layout("BigQuery ML's classes with their probabilities", multiclass(), {
        "predicted_label": named(TOP, *SEATS),
        "predicted_label_probs": [[{"label": SEATS[n],
        "prob": row[n]} for n in np.argsort(-row)] for row in CHANCES], "route_id": ROW % 9,
        "hour_of_day": ROW % 24, "label": named(CLASS, *SEATS)}, format="jsonl"),
    Layout("BigQuery ML's two classes, the positive first", binary(), {
        "predicted_label": CUT, "predicted_label_probs": [[{"label": 1, "prob": p}, {
        "label": 0, "prob": 1 - p}] for p in P], "tenure": AMOUNT, "label": Y}, format="jsonl"),
    Layout("alerts to keep or suppress", unlabelled("binary", prediction="predicted_label"), {
        "predicted_label": named(CUT, "keep", "suppress"), "predicted_label_probs/keep": 1 - P,
        "predicted_label_probs/suppress": P, "severity": pick(1, "critical", "warning")},
        format="jsonl"),
    Layout("repeated cross-validation", binary(CUT[:390], P[:390], Y[THRICE]), {
        "eid": 1001 + THRICE, "y_true": Y[THRICE], "y_pred_proba": P[:390], "y_pred": CUT[:390],
        "fold": THRICE % 5, "repeat": ROW[:390] // 130}),
    Layout("predicted fights", binary(), {
        "fighter1_name": UUID[ROW % 150], "fighter2_name": UUID[ROW % 149], "y_pred_proba": P,
        "y_pred": CUT, "y_true": Y, "event_date": DAY[ROW // 10]}),
    Layout("Azure ML's scored data set", binary(), {
        "tenure": AMOUNT % 70, "Partner": pick(1, "Yes", "No"),
        "PaperlessBilling": named((P + noise(2, 0.4) > 0.4) * 1, "No", "Yes"),
        "Churn": named(Y, "No", "Yes"), "Scored Labels": named(CUT, "No", "Yes"),
        "Scored Probabilities": P}, flags=["--field", "label=Churn"]),
    Layout("Azure ML's web service", unlabelled("binary", score="Scored Probabilities",
        prediction="Scored Labels"), {"Scored Labels": named(CUT, "<=50K", ">50K"),
        "Scored Probabilities": P}),
    Layout("labels keyed by country and order", binary(), {
        "country_code": named(ROW % 2, "DE", "SE"), "order_id": 7000 + ROW // 2, "score": P}, {
        "country_code": named(ROW % 2, "DE", "SE"), "order_id": 7000 + ROW // 2,
        "customer_id": UUID[ROW % 90], "is_fraud": Y, "first_loaded_batch": "b1",
        "last_updated_batch": pick(1, "b1", "b2"), "created_at": LATER, "updated_at": LATER}),
    Layout("fraud labels of four kinds", binary(), {
        "id": UUID, "ml_score": P, "ml_decision": named(np.digitize(P, [0.3, 0.5]), "allow",
        "review", "block"), "ml_version": "1"}, {
        "id": np.char.add("f", UUID), "organization_id": "o", "risk_event_id": UUID,
        "label": np.where(Y, pick(1, "confirmed_fraud", "suspected_fraud"),
        np.where(CUT, "false_positive", "legitimate")), "created_at": LATER},
        problem="no output has the same classes or scale"),
    Layout("fraud labels with a type", binary(), SCORED, {
        "transaction_id": UUID, "user_id": UUID[ROW % 80], "timestamp": LATER, "is_fraud": Y == 1,
        "fraud_type": KIND}),
    Layout("fraud labels that say whether they are actual", binary(), {
        "transaction_id": UUID, "scored_at": iso(EPOCH), "model_version": "v2",
        "features": [f'{{"amount": {a}}}' for a in FORECAST], "score": P}, {
        "transaction_id": UUID, "fraud": Y == 1, "label_received_at": LATER,
        "fraud_type": np.where(Y, KIND, "none"), "is_actual": pick(2, True, False)},
        flags=["--field", "label=fraud"]),
    Layout("reports of fraud only", binary(), SCORED, {
        "id": np.char.add("f", UUID[Y == 1]), "transaction_id": UUID[Y == 1],
        "grade": pick(1, "reported_unverified", "bank_confirmed")[Y == 1], "label": "fraud",
        "labelled_by": pick(2, "customer", "bank")[Y == 1], "ts": LATER[Y == 1]}),
    Layout("a competition's fraud labels", binary(), {
        "TransactionID": 2987000 + ROW, "isFraud": P}, {
        "TransactionID": 2987000 + ROW, "isFraud": Y, "label_source": "ieee_cis",
        "labelled_at": LATER}),
    Layout("fraud labels with a score of their own", binary(), SCORED, {
        "transaction_id": UUID, "transaction_code": np.char.add("T", UUID),
        "is_fraud": named(Y, "False", "True"), "fraud_type": KIND,
        "fraud_score": np.where(Y, 0.7 + abs(noise(1, 0.1)), np.nan),
        "flagged_at": np.where(Y, LATER, "")}),
    Layout("fraud labels with their source and confidence", binary(), SCORED, {
        "transaction_id": UUID, "is_fraud": Y, "label_timestamp": LATER,
        "label_source": pick(1, "chargeback", "analyst"),
        "label_confidence": pick(2, 1.0, 0.8, 0.6), "annotator_id": pick(3, "a1", "a2"),
        "reason_code": KIND, "created_timestamp": LATER}),
    Layout("a race's predicted order", regression(RANK, PLACE), {
        "race_date": 20240101 + ROW // 100, "rc_no": ROW // 10 % 10, "hr_name": UUID,
        "model_version": 7, "total_score": 90 - 5 * RANK + noise(1), "predicted_rank": RANK,
        "p_top3": (1 / (1 + np.exp(RANK - 3.5))).round(4), "actual_ord": PLACE, "source": "live"},
        flags=["--task", "regression"]),
    Layout("a shadow sentiment model's log", unlabelled("binary", prediction="label"), {
        "id": ROW, "request_id": UUID, "ts": iso(EPOCH), "inserted_at": iso(EPOCH + 1),
        "model_version": "m2", "label": named(CUT, "negative", "positive"),
        "confidence": CONFIDENCE}, flags=["--field", "prediction=label"]),
    Layout("a price move, and prices after it",
        unlabelled("regression", prediction="predicted_bps"), {
        "id": ROW, "ts": iso(EPOCH), "spy_mid": 500 + noise(1).cumsum(),
        "spread_bps": abs(noise(2)), "predicted_bps": noise(3, 2), "confidence": CONFIDENCE,
        "would_fire": (abs(noise(3, 2)) > 3) * 1,
        "actual_spy_30s": 500 + noise(1).cumsum() + noise(3, 0.1),
        "actual_spy_60s": 500 + noise(1).cumsum() + noise(4, 0.2)},
        flags=["--field", "label=none"]),
    Layout("outage risks", binary(), {"cycle_id": ROW, "run_type": "shadow", "model_version": "r2",
        "timestamp": iso(EPOCH), "device_id": UUID[ROW % 60],
        "device_state": pick(1, "up", "degraded"),
        "connectivity_alert": (P + noise(2, 0.3) > 0.8) * 1, "calibrated_prob": P,
        "risk_tier": named(np.digitize(P, [0.3, 0.7]), "LOW", "MED", "HIGH"),
        "actual_outage_24h": Y}),
    Layout("a shadow's probabilities beside the champion's", multiclass(chances=CHANCES), {
        "sport": "soccer", "match_key": UUID, "shadow_id": "s1", "predicted_at": iso(EPOCH),
        "probs": [str(row) for row in CHANCES.tolist()],
        "champion_probs": [str(row) for row in ((CHANCES + CHANCES[::-1]) / 2).tolist()]}, {
        "match_key": UUID, "result": CLASS}, flags=["--field", "probabilities=probs"]),
    Layout("a firewall's shadow log", unlabelled("binary", prediction="prediction"), {
        "id": ROW, "timestamp": iso(EPOCH), "request_payload": TEXT,
        "prediction": named(CUT, "NORMAL", "ATTACK"), "confidence": (100 * CONFIDENCE).round(1),
        "inference_latency_ms": 4 + noise(1)}),
    Layout("a model's decision beside a rule's",
        unlabelled("binary", score="ml_probability", threshold=0.6), {
        "id": ROW, "setup_id": UUID, "timestamp": iso(EPOCH), "ml_probability": P,
        "ml_decision": named((P >= 0.6) * 1, "SKIP", "TAKE"), "ml_threshold": 0.6,
        "rule_decision": named(Y, "SKIP", "TAKE"), "agreement": (P >= 0.6) == Y,
        "model_version": "1"}, flags=["--field", "label=none"]),
    Layout("an intent model's export with a label id", multiclass(), {
        "input": TEXT, "expected": named(CLASS, *SEATS), "predicted": named(TOP, *SEATS),
        "is_correct": TOP == CLASS, "confidence": CHANCES.max(axis=1), "label_id": TOP}),
    Layout("sign language practice", multiclass(), {
        "student_id": ROW % 70, "target_letter": named(CLASS, *"ABC"),
        "detected_letter": named(TOP, *"ABC"), "is_correct": TOP == CLASS,
        "confidence": CHANCES.max(axis=1), "attempts": pick(1, 1, 2, 3),
        "duration_seconds": AMOUNT}, flags=["--field", "prediction=detected_letter"]),
    Layout("ten digits, in capitals", multiclass(READ, label=DIGITS[0]), {
        "IMAGE_ID": ROW, "REAL_LABEL": DIGITS[0], "PREDICTED_LABEL": READ,
        "IS_CORRECT": (DIGITS[0] == READ) * 1, "CONFIDENCE": (100 * CONFIDENCE).round(1)}),
    Layout("a monthly forecast tracker", regression(FORECAST.round()), {
        "month": (ROW + 300).astype("M8[M]").astype(str), "forecast": FORECAST.round().astype(int),
        "actual": AMOUNT.astype(int), "error": FORECAST.round() - AMOUNT,
        "abs_pct_error": [f"{e:.1%}" for e in abs(FORECAST / AMOUNT - 1)],
        "cumulative_bias": (FORECAST.round() - AMOUNT).cumsum()}),
    Layout("a call centre's forecast", regression(), {
        "timestamp": iso(EPOCH), "forecast": FORECAST, "actual": AMOUNT,
        "absenteeism_percent": abs(noise(1, 5)), "lost_calls": pick(2, 0, 1, 5),
        "aht_seconds": 300 + noise(3, 20), "service_level": CONFIDENCE}),
    Layout("a retail forecast", regression(), {
        "date": DAY, "product": pick(1, "a", "b"), "channel": pick(2, "web", "shop"),
        "forecast": FORECAST, "actual": AMOUNT, "deviation_percent": 100 * (AMOUNT / FORECAST - 1),
        "is_promotion": AMOUNT > 1.1 * FORECAST, "season": "winter"}),
    Layout("a market call and its result", multiclass(), {
        "Date": DAY, "Forecast": named(TOP, "UP", "DOWN", "HOLD"),
        "Actual": named(CLASS, "UP", "DOWN", "HOLD"),
        "Result": named((TOP == CLASS) * 1, "Miss", "Hit")}),
    Layout("scores for tuning a threshold", binary(), {
        "case_id": UUID, "label": Y == 1, "score": P, "model": "judge",
        "question_version": pick(1, "q1", "q2"), "split": pick(2, "dev", "test"),
        "stratum": pick(3, "easy", "hard")}),
    Layout("a scanner's label and score", unlabelled("multiclass", prediction="label"), {
        "img": UUID, "label": named(TOP, "normal", "ad", "violence"), "score": CHANCES.max(axis=1),
        "scanner": "vit"}, format="jsonl", flags=["--field", "prediction=label"]),
    Layout("a list of only the errors", binary(), {
        "row_id": ROW[~RIGHT], "error": named(Y, "FP", "FN")[~RIGHT], "label": Y[~RIGHT],
        "score": P[~RIGHT], "Amount": FORECAST[~RIGHT], "distance": abs(P - 0.5)[~RIGHT]},
        problem="`label` follows from the output"),
    Layout("DynamoDB's stream", binary(), {"transaction_id": UUID, "score": P}, {
        "eventID": np.arange(len(CHANGE)), "eventName": named(CHANGE, "INSERT", "MODIFY", "REMOVE"),
        "eventSource": "aws:dynamodb", "dynamodb/ApproximateCreationDateTime": CHANGED_AT,
        "dynamodb/Keys/id/S": UUID[CHANGED],
        "dynamodb/NewImage/id/S": np.where(CHANGE < 2, UUID[CHANGED], None),
        "dynamodb/NewImage/is_fraud/BOOL": np.where(CHANGE < 2, REVIEW == 1, None),
        "dynamodb/OldImage/is_fraud/BOOL": np.where(CHANGE > 0, REVIEW == 0, None),
        "dynamodb/SizeBytes": 69}, "jsonl"),
    Layout("Canal's change events", binary(), {"transaction_id": UUID, "score": P}, {
        "data": [[{"transaction_id": UUID[row], "is_fraud": str(y)}] for row,
        y in zip(CHANGED, REVIEW, strict=True)], "database": "shop", "es": 1000 * CHANGED_AT,
        "id": np.arange(len(CHANGE)), "isDdl": False, "mysqlType/is_fraud": "tinyint(4)",
        "old": [[{"is_fraud": str(1 - y)}] if c == 1 else None for c,
        y in zip(CHANGE, REVIEW, strict=True)], "sqlType/is_fraud": -6, "table": "reviews",
        "ts": 1000 * CHANGED_AT + 9, "type": named(CHANGE, "INSERT", "UPDATE", "DELETE")}, "jsonl"),
]  # fmt: skip
