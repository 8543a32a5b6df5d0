"""The sixth batch of layouts."""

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
KNOWN = ROW % 4 > 0
BAND = named(np.digitize(P, [0.3, 0.7]), "LOW", "MEDIUM", "HIGH")
MOODS = ("positive", "neutral", "negative")
SURE = CHANCES.max(axis=1)
SHARE, GUESSED_SHARE = AMOUNT / 3000, FORECAST / 3000
MARGIN = np.log(P / (1 - P) + 1e-9).round(4)

LAYOUTS = [
    Layout("a score for the positive class", binary(), {
        "source_row": ROW * 3, "actual_label": named(Y, "ham", "spam"),
        "predicted_label": named(CUT, "ham", "spam"), "positive_class_score": P}),
    Layout("a script's sample predictions", multiclass(), {
        "sample_id": UUID, "actual_label": named(CLASS, *"abc"),
        "predicted_label": named(TOP, *"abc"), "confidence": SURE}),
    Layout("card transactions scored for anomaly", binary(), {
        "source_transaction_id": ROW, "transaction_time": 7.0 * ROW, "amount": FORECAST,
        "actual_label": Y, "predicted_label": CUT, "anomaly_score": MARGIN, "risk_level": BAND,
        "model_name": "isolation_forest", "features_json": [f'{{"V1": {v}}}' for v in noise(1)]}),
    Layout("a fairness audit's upload", binary(), {
        "id": 1001 + ROW, "gender": pick(1, "Female", "Male"),
        "age_group": pick(2, "20-30", "30-40"), "income": 80 * AMOUNT, "actual_label": Y,
        "predicted_label": CUT, "predicted_score": P, "timestamp": iso(EPOCH, "Z"),
        "model_version": "v1.2"}),
    Layout("a recogniser's confirmations and corrections", multiclass(), {
        "id": UUID, "actual_label": named(CLASS, *"ABC"), "predicted_label": named(TOP, *"ABC"),
        "feedback_kind": named((TOP == CLASS) * 1, "corrected", "confirmed"),
        "features": np.c_[noise(1), noise(2), noise(3)].tolist(), "sample_quality": CONFIDENCE,
        "device_class": pick(1, "mobile", "desktop"), "model_version": "3",
        "created_at": iso(EPOCH)}, format="jsonl"),
    Layout("shows with a feature vector as text", multiclass(), {
        "content_id": ROW, "actual_label": named(CLASS, "label1", "label2", "label3"),
        "predicted_label": named(TOP, "label1", "label2", "label3"),
        "feature_vector": [f"{a},{b},0.3" for a, b in zip(P, CONFIDENCE, strict=True)],
        "tvshow": pick(1, "show1", "show2")}),
    Layout("a C program's nearest neighbours", binary(score=None), {
        "Test_Point": ROW, "Actual_Label": [f"{y:.1f}" for y in Y],
        "Predicted_Label": [f"{y:.1f}" for y in CUT], "Correct": named(RIGHT * 1, "No", "Yes")}),
    Layout("flies by genotype", binary(score=None), {
        "fold": ROW % 5, "split": "valid", "fly_id": UUID, "sample_key": np.char.add("s", UUID),
        "label_key": "genotype", "actual_label": named(Y, "G0", "G1"),
        "predicted_label": named(CUT, "G0", "G1"), "predicted_probability": CONFIDENCE,
        "n_segments": AMOUNT // 10, "evidence_bin": pick(1, "high_n", "low_n")}),
    Layout("y_true, y_score and y_pred", binary(P >= 0.35), {
        "uid": UUID, "y_true": Y, "y_score": P, "y_pred": (P >= 0.35) * 1}),
    Layout("a trader's predicted choice", multiclass(chances=CHANCES), {
        "id": ROW, "position_id": ROW + 40, "model_type": "rf", "model_version": "1",
        "predicted_choice": TOP + 1, "prediction_confidence": SURE,
        "prediction_probabilities": [f'{{"1": {a}, "2": {b}, "3": {c}}}' for a, b, c in CHANCES],
        "actual_choice": CLASS + 1, "is_correct": TOP == CLASS}),
    Layout("a task's duration and chance of delay", regression(), {
        "prediction_id": ROW, "task_id": UUID, "model_type": "rf", "predicted_duration": FORECAST,
        "predicted_delay_prob": P, "confidence_score": CONFIDENCE, "model_version": "1",
        "prediction_date": iso(EPOCH)}, {"task_id": UUID, "task_name": TEXT,
        "assignee": pick(1, "a", "b"), "priority": pick(2, "low", "high"), "status": "done",
        "actual_duration": AMOUNT, "is_delayed": Y}),
    Layout("a hospital's two kinds of prediction",
        unlabelled("binary", score="prediction_value.score"), {
        "id": UUID, "hospital_id": UUID[ROW % 3],
        "prediction_type": named(ROW % 2, "fraud_score", "revenue_forecast"),
        "entity_id": UUID[::-1], "prediction_value": [{"revenue": a} if n % 2 else {
        "score": p} for n, p, a in zip(ROW, P, FORECAST, strict=True)],
        "confidence_score": CONFIDENCE, "created_at": iso(EPOCH)}, format="jsonl",
        problem="200 rejected"),
    Layout("three detectors in one table",
        unlabelled("binary", score="anomaly_score", threshold=0.6), {
        "id": ROW, "alert_id": UUID, "model": pick(1, "isolation_forest", "volume_spike",
        "device_drift"), "is_anomaly": (P >= 0.6) * 1, "anomaly_score": P, "explanation": TEXT,
        "created_at": iso(EPOCH)}),
    Layout("a product's bare prediction", unlabelled("regression", prediction="prediction"), {
        "id": ROW, "timestamp": iso(EPOCH), "product_id": pick(1, "BTC-USD", "ETH-USD"),
        "model_name": "lstm", "prediction": FORECAST}),
    Layout("a stock's label and its probability",
        unlabelled("multiclass", prediction="predicted_label"), {
        "symbol": UUID[ROW % 20], "as_of": DAY[ROW // 20], "model_version": "1",
        "predicted_label": named(TOP, "UP", "DOWN", "FLAT"), "probability": SURE}),
    Layout("a scan's model label and recommendation",
        unlabelled("multiclass", prediction="ml_label"), {
        "symbol": UUID[ROW % 20], "as_of": DAY[ROW // 20], "status": "OK", "score": 100 * P,
        "regime": pick(1, "TREND", "RANGE"), "ml_label": named(TOP, "UP", "DOWN", "FLAT"),
        "ml_probability": SURE, "recommendation": named(TOP, "BUY", "SELL", "HOLD")},
        flags=["--field", "prediction=ml_label"]),
    Layout("an entity's score and label at each step", unlabelled("binary", score="score"), {
        "entity_id": UUID[ROW % 20], "step": ROW // 20, "model_name": "m", "model_version": "m:v3",
        "score": P, "label": named(CUT, "healthy", "failing"), "extra": "{}",
        "created_at": iso(EPOCH)}, flags=["--field", "label=none"]),
    Layout("an application's risk", unlabelled("binary", score="risk_score"), {
        "prediction_id": UUID, "application_id": UUID[::-1], "risk_score": P, "risk_level": BAND,
        "model_version": "v1", "created_at": iso(EPOCH)}),
    Layout("a pendulum's angle", regression(noise(1), noise(1) + noise(2, 0.1)), {
        "t": ROW / 50, "observed": noise(1) + noise(2, 0.1), "predicted": noise(1)},
        format="jsonl"),
    Layout("a survey's points, one axis of which is y", regression(), {
        "x": 10 * (ROW % 20), "y": 10 * (ROW // 20), "z": 600 + noise(1, 9), "observed": AMOUNT,
        "predicted": FORECAST, "residual": AMOUNT - FORECAST}),
    Layout("a scanner's target, verdict and risk",
        unlabelled("binary", score="risk_score", threshold=70), {
        "target": np.char.add(UUID, ".example"), "type": pick(1, "domain", "url"),
        "verdict": named(np.digitize((100 * P).round(), [40, 70]), "clean", "suspicious",
        "malicious"), "risk_score": (100 * P).round(), "from_cache": pick(2, True, False),
        "status": "done"}, flags=["--field", "label=none", "--set", "threshold=70"]),
    Layout("band gaps by formula", regression(FORECAST / 100, AMOUNT / 100), {
        "formula": UUID, "target": AMOUNT / 100, "prediction": FORECAST / 100}),
    Layout("messages in a game", binary(score=None), {
        "message_id": UUID, "game_id": ROW // 40, "target": Y, "prediction": CUT}),
    Layout("a lab's shares", regression(GUESSED_SHARE, SHARE), {
        "sample_id": UUID, "target": SHARE, "prediction": GUESSED_SHARE,
        "site": pick(1, "lab-a", "lab-b")}),
    Layout("out-of-fold predictions that are probabilities", binary(), {
        "row_id": ROW, "target": Y, "prediction": P}),
    Layout("a text's sentiment and confidence", unlabelled("multiclass", prediction="sentiment"), {
        "clean_text": TEXT, "sentiment": named(TOP, *MOODS), "confidence": SURE},
        flags=["--field", "prediction=sentiment"]),
    Layout("comments' sentiment, of two", unlabelled("binary", prediction="sentiment"), {
        "index": ROW + 1, "comment": TEXT, "sentiment": named(CUT, "NEGATIVE", "POSITIVE"),
        "confidence_score": CONFIDENCE}, flags=["--field", "prediction=sentiment"]),
    Layout("reviews with confidence in percent", unlabelled("binary", prediction="Sentiment"), {
        "Index": ROW + 1, "Sentiment": named(CUT, "Negative", "Positive"),
        "Confidence": [f"{c:.1%}" for c in CONFIDENCE], "Review": TEXT},
        flags=["--field", "prediction=Sentiment"]),
    Layout("news with a sentiment and an impact", unlabelled("multiclass", prediction="sentiment"),
        {"title": TEXT, "url": UUID, "source": pick(1, "wire", "blog"),
        "sentiment": named(TOP, *MOODS), "confidence": (100 * SURE).round(),
        "impact": pick(2, "low", "high"), "reason": TEXT, "collected_at": iso(EPOCH)},
        flags=["--field", "prediction=sentiment"]),
    Layout("reviews' sentiment in Korean", unlabelled("multiclass", prediction="sentiment"), {
        "review_id": ROW, "sentiment": named(TOP, "긍정", "중립", "부정"), "confidence": SURE,
        "model_name": "koelectra", "analyzed_at": iso(EPOCH)},
        flags=["--field", "prediction=sentiment"]),
]  # fmt: skip
