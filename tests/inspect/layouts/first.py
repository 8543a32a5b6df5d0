"""The layouts that were known while the guesses were written."""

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

TWICE = np.tile(ROW[: N // 2], 2)  # two models on the same rows
STACKED = (AMOUNT[TWICE] + noise(1, 90)).round(3)
RIPENESS = ("unripe", "ripe", "overripe")
GRADED = np.where(ROW % 7 == 0, "uncertain", named(TOP, *RIPENESS))
PERCENT = (100 * P).round(2)
DECISION = named(np.digitize(PERCENT, [30, 60]), "ALLOW", "REVIEW", "BLOCK")

LAYOUTS = [
    Layout("0geder/Email_Classifier results/predictions.csv", unlabelled("multiclass"), {
        "email_id": ROW, "predicted_category": named(TOP, "Loans", "Claims", "Other"),
        "confidence_score": CHANCES.max(axis=1)}),
    Layout("0l70/ess-battery-life results/predictions.csv", regression(STACKED, AMOUNT[TWICE]), {
        "cell_id": UUID[TWICE], "batch": pick(1, "b1", "b2")[TWICE],
        "structure": pick(2, "old", "new")[TWICE],
        "model": named(ROW // (N // 2), "linear", "ridge"),
        "split": pick(3, "train_cv", "holdout")[TWICE],
        "y_true": AMOUNT[TWICE], "y_pred": STACKED, "ape": 100 * abs(STACKED / AMOUNT[TWICE] - 1)}),
    Layout("Amama-Mukhtar/titanic-mlops results/predictions.csv", unlabelled("binary"), {
        "prediction": CUT}),
    Layout("0L0K0U0/ripecheck results/predictions.csv",
        multiclass(GRADED, label=named(CLASS, *RIPENESS)), {
        "file": np.char.add(UUID, ".jpg"), "bunch": np.char.add("b", UUID),
        "true": named(CLASS, *RIPENESS), "result": GRADED,
        "quality_checks_failed": np.where(ROW % 14 == 0, "light", "")}),
    Layout("Astana17/SEN_W6_Telco_Churn results/predictions.csv", unlabelled("binary"), {
        "customerID": UUID, "churn_pred": CUT, "churn_proba": P}),
    Layout("Bhavani1503/ev-adoption-forecast results/predictions.csv", unlabelled("regression"), {
        "Year": 2025 + ROW, "Exponential_Model": (1.2 * AMOUNT).round(), "Linear_Model": 500 + ROW,
        "Ensemble_Prediction": (0.6 * AMOUNT + 250 + ROW / 2).round()},
        flags=["--field", "label=none"]),
    Layout("Atharva5959/SCT_ML_4 results/predictions.csv", multiclass(), {
        "Actual": CLASS, "Predicted": TOP}),
    Layout("ajme-abes/fraud-detection-mlops logs/*.jsonl", binary(P >= 0.7), {
        "request_id": UUID, "timestamp": iso(EPOCH),
        "features": np.c_[noise(1), noise(2), noise(3)].tolist(),
        "prediction": (P >= 0.7) * 1, "probability": P, "threshold": 0.7, "model_version": "v1"},
        {"request_id": UUID, "actual_label": Y, "timestamp": iso(EPOCH + 300)}, "jsonl"),
    Layout("2024ad05282/mlops-assignment2 logs/*.jsonl", binary(score=None), {
        "request_id": UUID, "timestamp": EPOCH + 0.25, "predicted_label": named(CUT, "Cat", "Dog"),
        "confidence": CONFIDENCE,
        "filename": np.char.add(ROW.astype(str), ".jpg"), "filesize_bytes": 30 * AMOUNT,
        "inference_time_seconds": abs(noise(1, 0.1))},
        {"request_id": UUID, "true_label": named(Y, "Cat", "Dog"), "timestamp": EPOCH + 2.5},
        "jsonl"),
    Layout("dikshank/Melanoma_Kube logs/feedback.jsonl", binary(score=None), {
        "image_id": UUID, "predicted_label": named(CUT, "benign", "malignant"),
        "true_label": named(Y, "benign", "malignant"),
        "image_saved_to": None, "feedback_counts/tp": Y * CUT, "feedback_counts/fp": (1 - Y) * CUT,
        "feedback_counts/fn": Y * (1 - CUT), "feedback_counts/tn": (1 - Y) * (1 - CUT),
        "total_feedback": 1}, format="jsonl"),
    Layout("maedekhalilii/imdb-mlops logs/feedback.jsonl", binary(score=None), {
        "prediction_id": UUID, "timestamp": iso(EPOCH, "+00:00"),
        "label": named(CUT, "negative", "positive")},
        {"prediction_id": UUID, "timestamp": iso(EPOCH + 99, "+00:00"),
        "correct_label": named(Y, "negative", "positive")}, "jsonl"),
    Layout("lucaIsaak/ATML_Sepsis_Alert logs/feedback.jsonl", binary(), {
        "timestamp": iso(EPOCH), "stay_id": 10**7 + ROW, "risk_score": P},
        {"timestamp": iso(EPOCH + 99), "stay_id": 10**7 + ROW,
        "feedback_type": named(Y, "flagged_wrong", "confirmed_sepsis"), "risk_score": P},
        "jsonl", flags=["--field", "label=feedback_type"]),
    Layout("AMINEHDEJHFK/car-llm-classifier results/predictions.csv", binary(), {
        "car_name": UUID, "seats": np.where(noise(1) + 2 * Y > 1, 2, pick(2, 5, 7)),
        "hp": (200 + 200 * P + noise(3, 30)).round(),
        "fuel": pick(4, "Diesel", "Petrol", "Hybrid"), "true_label": named(Y, "family", "sport"),
        "text_description": np.char.add("A car, ", UUID),
        "predicted_label": named(CUT, "family car", "sport car"), "score_family": 1 - P,
        "score_sport": P, "predicted_class": named(CUT, "family", "sport")}),
    Layout("A2N19/retail-kpi-forecasting results/predictions.csv",
        regression(STACKED, AMOUNT[TWICE]), {
        "target": named(TWICE // 100, "revenue", "margin"), "h": 1, "feature_set": "-",
        "date": (TWICE % 100 + 15001).astype("M8[D]"),
        "origin": (TWICE % 100 + 15000).astype("M8[D]"), "y": AMOUNT[TWICE],
        "model": named(ROW // (N // 2), "ets", "sarima"),
        "yhat": STACKED, "scale": 300 + noise(2)[TWICE]}),
    Layout("PyCaret's Label and Score", binary(score=None), {
        "Age": 30 + noise(1, 9).round(), "Survived": Y, "Label": CUT, "Score": CONFIDENCE},
        flags=["--field", "prediction=Label", "--field", "label=Survived"]),
    Layout("PyCaret's prediction_label and prediction_score", binary(score=None), {
        "Age": 30 + noise(1, 9).round(), "Class variable": Y, "prediction_label": CUT,
        "prediction_score": CONFIDENCE}),
    Layout("Prophet's cross-validation", regression(), {
        "ds": (ROW + 15000).astype("M8[D]"), "yhat": FORECAST,
        "yhat_lower": FORECAST - 90 + noise(1), "yhat_upper": FORECAST + 90 + noise(2),
        "y": AMOUNT, "cutoff": (ROW // 50 * 50 + 14999).astype("M8[D]")}),
    Layout("tidymodels' predictions beside the data", binary(), {
        ".pred_Class1": 1 - P, ".pred_Class2": P, ".pred_class": named(CUT, "Class1", "Class2"),
        "A": noise(1), "B": P + noise(2),
        "Class": named(Y, "Class1", "Class2")}),
    Layout("Jayasudhandesigner/MLOps-System-for-Clinical-Trial-Risk-Prediction docs/",
        binary(P >= 0.2), {
        "session_id": UUID[ROW // 200], "timestamp": iso(EPOCH, "Z"), "model_version": "v3",
        "model_stage": "production", "decision_threshold": 0.2,
        "patient_id": np.char.add("P-", ROW.astype(str)), "input_hash": UUID,
        "prediction": (P >= 0.2) * 1, "probability": P,
        "risk_level": named(np.digitize(P, [0.2, 0.6]), "Low", "Moderate", "High"),
        "latency_ms": 40 + noise(1)},
        {"patient_id": np.char.add("P-", ROW.astype(str)), "dropped_out": Y == 1}, "jsonl"),
    Layout("itsRenuka22/VeriFi Decision.java", binary(PERCENT >= 60), {
        "transactionId": UUID, "userId": UUID[ROW % 90], "decision": DECISION, "score": PERCENT,
        "reasons": [["velocity", "new_device", "amount"][: n % 4] for n in ROW],
        "latencyMs": 20 + ROW % 31, "evaluatedAt": iso(EPOCH, "Z")},
        {"transactionId": UUID, "fraud": Y == 1}, "jsonl", flags=["--set", "threshold=60"]),
    Layout("shivxmhere/krishi backend/app/models/inference_log.py",
        multiclass(TOP[::2], label=CLASS[::2]), {
        "id": ROW, "user_id": ROW % 70, "model_type": "disease", "model_version": "1.0",
        "prediction": named(TOP, "rust", "blight", "healthy"),
        "confidence": CHANCES.max(axis=1),
        "ground_truth": np.where(ROW % 2, "", named(CLASS, "rust", "blight", "healthy")),
        "processing_time_ms": 90 + noise(1), "input_metadata": '{"crop": "wheat"}',
        "created_at": iso(EPOCH)}),
    Layout("AllenCell/cytodata-hackathon-base cytodata_aics/model_utils.py", multiclass(), {
        "": ROW, "id": 5000 + ROW, "y": CLASS, "yhat": TOP, "loss": abs(noise(1))[ROW // 32]}),
    Layout("Laumartin4/smearly smearly/tools/submission.py", unlabelled("multiclass"), {
        "label": TOP}, flags=["--field", "prediction=label"]),
    Layout("cran/modelimpact R/predictions.R", binary(), {
        "predict": named(CUT, "No", "Yes"), "No": 1 - P, "Yes": P, "Churn": named(Y, "No", "Yes")}),
]  # fmt: skip
