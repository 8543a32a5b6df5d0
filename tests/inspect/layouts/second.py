"""The second batch of layouts."""

import numpy as np

from tests.inspect.layouts.made_up import (
    AMOUNT,
    CHANCES,
    CLASS,
    CLICKS,
    CONFIDENCE,
    CUT,
    EPOCH,
    FORECAST,
    LISTS,
    ROW,
    TAG_CHANCES,
    TAGGED,
    TAGS,
    TOP,
    UUID,
    Layout,
    N,
    P,
    Y,
    binary,
    iso,
    listed,
    multiclass,
    multilabel,
    named,
    noise,
    pick,
    ranking,
    regression,
    unlabelled,
)

DAY = (ROW + 19000).astype("M8[D]")
RIGHT = Y == CUT
BAND = named(np.digitize(P, [0.3, 0.7]), "LOW", "MEDIUM", "HIGH")
FINDINGS = ("Edema", "Fracture", "Pneumonia", "Atelectasis")
SPECIES = np.array([2, 0, 1])  # Spark numbers classes by how common they are
LOGITS = np.log(np.c_[1 - P, P] + 1e-9) + noise(1)[:, None]
TOLD = ROW % 3 > 0
LETTERS = np.array(list("ABCDEFGHIKLMNOPQRSTUVWXY"))

LAYOUTS = [
    Layout("a churn app's predictions table",
        unlabelled("binary", score="ChurnProbability", prediction="ChurnPrediction"), {
        "id": ROW, "customerID": UUID, "ChurnPrediction": named(CUT, "No", "Yes"),
        "ChurnProbability": P, "PredictionDate": iso(EPOCH)}),
    Layout("a dice game's predictions table", binary(score=None), {
        "id": ROW, "type": pick(1, "hu", "md5"), "phien": 2_000_000 + ROW,
        "prediction": named(CUT, "Xiu", "Tai"), "confidence": (100 * CONFIDENCE).round(1),
        "actual": named(Y, "Xiu", "Tai"), "correct": RIGHT * 1,
        "model_used": pick(2, "markov", "streak"), "created_at": iso(EPOCH)}),
    Layout("a churn app's table with risk levels", unlabelled("binary", score="churn_prob"), {
        "id": ROW, "user_id": 1, "customer_id": UUID,
        "prediction_data": [f'{{"tenure": {n % 70}, "Contract": "One year"}}' for n in ROW],
        "churn_prob": P, "risk_level": BAND, "notes": "", "timestamp": iso(EPOCH)}),
    Layout("a sign language reader's table",
        unlabelled("multiclass", prediction="predicted_letter"), {
        "prediction_id": ROW, "predicted_letter": pick(1, *LETTERS),
        "confidence": CHANCES.max(axis=1), "input_type": pick(2, "webcam", "image", "video"),
        "timestamp": iso(EPOCH)}),
    Layout("a deepfake scanner's two tables", binary(score=None), {
        "id": ROW + 1, "file_hash": UUID, "file_type": pick(1, "image", "video"),
        "model_prediction": named(CUT, "real", "fake"), "confidence": CONFIDENCE,
        "model_version": "1", "created_at": iso(EPOCH)}, {
        "id": ROW + 1, "prediction_id": ROW[::-1] + 1, "file_hash": UUID[::-1],
        "is_correct": RIGHT[::-1] * 1, "true_label": named(Y, "real", "fake")[::-1]}),
    Layout("kundansetty/credit-card-fraud-streaming src/consumer_results.py",
        unlabelled("binary", score="fraud_probability", prediction="fraud_prediction"), {
        "fraud_prediction": CUT, "fraud_probability": P,
        "transaction/features": np.c_[noise(1), noise(2), noise(3)].tolist()}, format="jsonl"),
    Layout("hyper-coder/fraud-streaming-pipeline app/consumer_model.py",
        unlabelled("binary", prediction="XGBoost"), {
        "transaction_id": ROW, "amount": FORECAST,
        "LogisticRegression": named((P + noise(1, 0.1) > 0.5) * 1, "NOT FRAUD", "FRAUD"),
        "XGBoost": named(CUT, "NOT FRAUD", "FRAUD"), "timestamp": iso(EPOCH)}, format="jsonl",
        flags=["--field", "prediction=XGBoost", "--field", "label=none"]),
    Layout("a sorting line's feedback log", multiclass(), {
        "timestamp_utc": iso(EPOCH, "+00:00"), "product_id": UUID,
        "predicted_label": named(TOP, "ok", "dent", "scratch"),
        "actual_label": named(CLASS, "ok", "dent", "scratch"), "ml_correct": TOP == CLASS,
        "confidence": CHANCES.max(axis=1), "needs_manual_label": False,
        "telegram_message_id": 900 + ROW}, format="jsonl"),
    Layout("a fraud API's log before any label",
        unlabelled("binary", score="fraud_probability", prediction="predicted_class"), {
        "fraud_probability": P, "predicted_class": (P >= 0.3) * 1, "threshold": 0.3,
        "model_version": "2", "latency_ms": 9 + noise(1), "batch_id": ROW // 100,
        "actual_label": None}, format="jsonl"),
    Layout("feedback that has a label only when the model was wrong", binary(), {
        "prediction_id": UUID, "prediction": CUT, "probability": P}, {
        "prediction_id": UUID, "is_correct": RIGHT, "actual_label": np.where(RIGHT, None, Y),
        "feedback_notes": "seen"}, "jsonl", problem="in 0 of 103 pairs"),
    Layout("a forecaster's final predictions", regression(), {
        "window_index": ROW // 8, "horizon_index": ROW % 8, "timestamp": DAY, "actual": AMOUNT,
        "predicted": FORECAST, "baseline_predicted": FORECAST + noise(1, 90)}),
    Layout("a bike rental forecast with its error", regression(), {
        "timestamp": iso(EPOCH), "actual": AMOUNT, "predicted": FORECAST,
        "error": FORECAST - AMOUNT}),
    Layout("SARIMA forecasts of sensors", regression(), {
        "device_id": named(ROW % 4, *"abcd"), "variable": "temperature",
        "timestamp": iso(EPOCH[ROW // 4]), "actual": AMOUNT, "predicted": FORECAST,
        "naive": np.roll(AMOUNT, 4), "used_for_metrics": True}),
    Layout("a card game's prediction log", binary(score=None), {
        "timestamp": iso(EPOCH, "Z"), "actual": named(Y, "B", "P"),
        "predicted": named(CUT, "B", "P"), "confidence": CONFIDENCE, "win": RIGHT,
        "bridge_type": pick(1, "streak", "chop"), "entropy": (1 - abs(noise(1, 0.1))).round(3)}),
    Layout("out-of-fold predictions of reaction yields", regression(), {
        "screen": pick(1, "a", "b"), "row_uid": UUID, "protocol": "random", "seed": 0,
        "fold": ROW % 5, "y_true": AMOUNT, "y_pred": FORECAST, "n_unseen": pick(2, 0, 1, 2),
        "training_mean": 700.5 + ROW % 5}),
    Layout("a water buoy's log", unlabelled("binary", score="anomaly_score", threshold=0.8), {
        "epoch_timestamp": EPOCH, "ph": 7 + noise(1, 0.3), "turbidity_ntu": abs(noise(2, 9)),
        "battery_v": 3.7 + noise(3, 0.05), "anomaly_score": P, "is_anomaly": (P > 0.8) * 1,
        "alert_desc": named((P > 0.8) * 1, "", "TURBIDITY")}),
    Layout("an image anomaly detector's results",
        ("binary", {"samples": N, "roc_auc": binary()[1]["roc_auc"]}), {
        "label": np.where(Y, pick(1, "crack", "hole"), "good"), "has_anomaly": Y == 1,
        "anomaly_score": 3 * P, "image_path": np.char.add(UUID, ".png")},
        flags=["--set", "threshold=1.5"]),
    Layout("a fare audit", unlabelled("binary", score="anomaly_score", threshold=0.7), {
        "trip_id": UUID, "original_fare": FORECAST, "anomaly_flag": P >= 0.7,
        "anomaly_type": np.where(P >= 0.7, pick(1, "surge", "detour"), ""), "anomaly_score": P,
        "z_score": (4 * P + noise(1, 0.5)).round(2)}),
    Layout("a tumour classifier's predictions", binary(), {
        "Sample": ROW, "True_Label": named(Y, "Benign", "Malignant"), "Pred_Benign": 1 - P,
        "Pred_Malignant": P, "Predicted_Label": named(CUT, "Benign", "Malignant"),
        "Confidence": CONFIDENCE, "Correct": RIGHT}),
    Layout("a prompt guard's logits", binary(), {
        "query": np.char.add("how to ", UUID), "true_label": Y, "pred_label": CUT,
        "logit_safe": LOGITS[:, 0], "logit_unsafe": LOGITS[:, 1], "p_train": P,
        "p_star": (P**2).round(6)}, flags=["--field", "score=p_train"]),
    Layout("an image classifier's top score", multiclass(), {
        "image_id": 88000 + ROW, "true_label": CLASS, "pred_label": TOP,
        "top1_score": CHANCES.max(axis=1), "method_name": "resnet18", "split": "test"}),
    Layout("classes that are numbered from 1", multiclass(chances=CHANCES), {
        "AccessionNumber": np.char.add("ACC", ROW.astype(str)), "true_label": CLASS + 1,
        "predicted_label": TOP + 1} | {f"prob_class{n + 1}": CHANCES[:, n] for n in range(3)}),
    Layout("forecasts of questions, and their outcomes", binary(), {
        "id": ROW + 1, "question_id": ROW[::-1] + 1, "forecaster": "llm", "probability": P,
        "rationale": UUID, "created_at": iso(EPOCH)}, {
        "id": ROW + 1, "question_id": ROW[::-1][np.argsort(UUID)] + 1,
        "outcome": Y[np.argsort(UUID)], "resolved_at": iso(EPOCH + 10**5)},
        flags=["--field", "id=question_id"]),
    Layout("trees measured by video and by tape", regression(), {
        "id": UUID, "species": pick(1, "oak", "pine"), "dbh_cm": FORECAST,
        "volume_m3": (FORECAST**2 / 1e5).round(3), "confidence": pick(2, "high", "low"),
        "created_at": EPOCH}, {"id": UUID[::-1].astype(object) + "g", "tree_id": UUID,
        "actual_dbh_cm": AMOUNT, "estimated_dbh_cm": FORECAST,
        "correction_factor": AMOUNT / FORECAST, "source": "manual", "created_at": EPOCH + 99}),
    Layout("a trading signal's log", binary(), {
        "date": DAY, "asset": pick(1, "BTC", "ETH"), "signal": named(CUT, "SELL", "BUY"),
        "probability": P, "actual_next_ret": (2 * Y - 1) * (0.001 + abs(noise(1, 0.02))),
        "correct": RIGHT * 1, "cb_prob": (P + noise(2, 0.05)).clip(0, 1),
        "lstm_prob": (P + noise(3, 0.05)).clip(0, 1)},
        problem="no output has the same classes or scale"),
    Layout("a credit API's log, whose label is its decision",
        unlabelled("binary", score="score", threshold=0.48), {
        "id": ROW, "timestamp": iso(EPOCH), "environment": "preprod", "duration_ms": 9 + noise(1),
        "score": P, "label": named((P >= 0.48) * 1, "Accordé", "Refusé"), "threshold": 0.48,
        "ext_source_1": (0.7 - P / 2 + noise(2, 0.1)).clip(0, 1),
        "ext_source_2": (0.5 + noise(3, 0.1)).clip(0, 1)}, flags=["--field", "label=none"]),
    Layout("air quality forecasts, validated the next day",
        regression(FORECAST[TOLD], AMOUNT[TOLD]), {
        "id": ROW, "prediction_date": DAY[ROW // 10], "target_date": DAY[ROW // 10] + 1,
        "country_code": pick(1, "DE", "FR"), "station_id": ROW % 10, "predicted_value": FORECAST,
        "actual_value": np.where(TOLD, AMOUNT, np.nan),
        "abs_error": np.where(TOLD, abs(AMOUNT - FORECAST), np.nan), "model_version": "v5"}),
    Layout("a fraud service's scoring events",
        unlabelled("binary", score="fraud_probability", threshold=0.35), {
        "id": ROW, "fraud_probability": P, "anomaly_score": noise(1, 0.1),
        "anomaly_flag": (noise(1, 0.1) > 0.15) * 1, "risk_band": BAND, "threshold": 0.35,
        "model_version": "1.2", "created_at": iso(EPOCH)}),
    Layout("a fraud queue with decisions", binary(), {
        "transaction_id": ROW, "transaction_date": iso(EPOCH), "fraud_probability": P,
        "fraud_prediction": CUT, "actual_label": Y,
        "decision": named(np.digitize(P, [0.2, 0.8]), "AUTO_APPROVE", "REVIEW", "AUTO_BLOCK"),
        "queue_status": "RESOLVED", "amount": FORECAST,
        "customer_id": np.char.add("C", (ROW % 90).astype(str))}),
    Layout("a fraud pipeline with three scores",
        unlabelled("binary", score="fraud_probability", prediction="is_fraud_pred"), {
        "event_id": UUID, "fraud_probability": P, "anomaly_score": (P + noise(1, 0.2)).clip(0, 1),
        "risk_score": (100 * P + noise(1, 5)).clip(0, 100).round(), "risk_level": BAND,
        "is_fraud_pred": CUT == 1, "model_version": "v1"}),
    Layout("a fraud API's request log", unlabelled("binary", score="fraud_probability"), {
        "timestamp": iso(EPOCH), "time": 12345.0 + 7 * ROW, "amount": FORECAST,
        "fraud_probability": P, "is_fraud": CUT == 1}),
    Layout("electricity price quantiles", regression(), {
        "forecast_run_id": ROW // 24, "target_time": iso(EPOCH), "horizon_days": 1,
        "p10_eur_mwh": 0.86 * FORECAST, "p50_eur_mwh": FORECAST, "p90_eur_mwh": 1.17 * FORECAST,
        "baseline_eur_mwh": np.roll(AMOUNT, 24)}, {"time": iso(EPOCH), "price": AMOUNT}),
    Layout("a player's weekly quantiles", regression(), {
        "player": UUID[ROW // 10], "season": 2023, "position": pick(1, "QB", "WR"),
        "week": ROW % 10 + 1, "p10": 0.86 * FORECAST, "p50": FORECAST, "p90": 1.17 * FORECAST,
        "actual": AMOUNT}),
    Layout("Spark's classifier output", binary(), {
        "alcohol": 11 + noise(1), "quality": 5 + 2 * Y + pick(2, 0, 1),
        "density": 0.99 + noise(3, 0.002), "label": Y * 1.0,
        "rawPrediction": (np.c_[1 - P, P] * 986).tolist(), "prediction": CUT * 1.0,
        "probability": np.c_[1 - P, P].tolist()}, format="jsonl"),
    Layout("Spark's output with an indexed label", multiclass(chances=CHANCES), {
        "label": SPECIES[CLASS] * 1.0, "indexedLabel": CLASS * 1.0,
        "rawPrediction": (29 * CHANCES).tolist(), "probability": CHANCES.tolist(),
        "prediction": TOP * 1.0}, format="jsonl"),
    Layout("the same with its prediction turned back", multiclass(chances=CHANCES), {
        "label": SPECIES[CLASS] * 1.0, "indexedLabel": CLASS * 1.0,
        "rawPrediction": (29 * CHANCES).tolist(), "probability": CHANCES.tolist(),
        "prediction": TOP * 1.0, "predictedLabel": SPECIES[TOP] * 1.0}, format="jsonl"),
    Layout("a slate with its click", ranking(LISTS, CLICKS), {
        "user_id": UUID, "recommended_items": LISTS, "clicked_item_id": np.array(CLICKS, object)},
        format="jsonl"),
    Layout("a session with its clicks and completions", ranking(LISTS, CLICKS), {
        "user_id": UUID[ROW % 90], "recommended_items": LISTS,
        "clicked_items": [[c] * (c is not None) for c in CLICKS],
        "completed_items": [[c] * (c is not None and c % 2) for c in CLICKS]}, format="jsonl"),
    Layout("chest X-ray findings", multilabel(), {
        "id": UUID, "predicted_labels": listed(TAGGED, *FINDINGS),
        "label_probabilities": [dict(zip(FINDINGS, row, strict=True)) for row in TAG_CHANCES]}, {
        "id": UUID, "labels": listed(TAGS, *FINDINGS)}, "jsonl"),
    Layout("signal types, corrected by an analyst", multilabel(), {
        "analysis_id": UUID, "start_s": abs(noise(1)),
        "predicted_labels": listed(TAGGED, *FINDINGS), "corrected_labels": listed(TAGS, *FINDINGS),
        "reason": "seen"}, format="jsonl"),
    Layout("an ECG's findings with no labels",
        unlabelled("multilabel", prediction="predicted_labels"), {"result_id": UUID} | {
        f"prob_{name}": TAG_CHANCES[:, n] for n, name in enumerate(FINDINGS)} | {
        "predicted_labels": listed(TAGGED, *FINDINGS),
        "primary_label": named(TAG_CHANCES.argmax(axis=1), *FINDINGS),
        "primary_confidence": TAG_CHANCES.max(axis=1), "triage_level": pick(1, "HIGH", "LOW")},
        format="jsonl", flags=["--field", "label=none"]),
]  # fmt: skip
