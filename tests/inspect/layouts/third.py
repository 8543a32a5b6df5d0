"""The third batch of layouts."""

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
    rated,
    regression,
    unlabelled,
)

DAY = (ROW + 19000).astype("M8[D]")
RIGHT = Y == CUT
TEXT = np.char.add("here is some text on ", UUID)
SECONDS, COST, THUMBS = 1 + abs(noise(1)), abs(noise(2, 0.01)), pick(3, 1, 1, -1)[::4]
STARS = np.clip(3.5 + noise(1), 1, 5)
GIVEN = np.clip(STARS + noise(2, 0.9), 1, 5).round()
INTENTS = ("greet", "create_wp", "device_failure")
IRIS = ("1:Iris-setosa", "2:Iris-versicolor", "3:Iris-virginica")
SIDES = {"p_home": CHANCES[:, 0], "p_draw": CHANCES[:, 1], "p_away": CHANCES[:, 2]}
# A table of reviews: each row is inserted, a third are corrected, and then some are deleted.
CHANGED = np.r_[ROW, ROW[::3], ROW[::7]]
CHANGE = np.repeat(["insert", "update", "delete"], [N, len(ROW[::3]), len(ROW[::7])])
REVIEW = np.r_[np.where(ROW % 3, Y, 1 - Y), Y[::3], 0 * Y[::7]]
CHANGED_AT = EPOCH[CHANGED] + 600 + np.arange(len(CHANGED))
SCORED = {"txn_id": UUID, "score": P, "ts": EPOCH}
FLAGGED = P >= 0.5
PLATES = np.char.add("B", UUID)

LAYOUTS = [
    Layout("a retrieval assistant's answers and thumbs", rated(SECONDS, COST, THUMBS), {
        "id": UUID, "question": TEXT, "answer": TEXT, "model_used": "gpt", "response_time": SECONDS,
        "relevance": pick(1, "RELEVANT", "PARTLY_RELEVANT", "NON_RELEVANT"),
        "relevance_explanation": TEXT, "prompt_tokens": AMOUNT, "completion_tokens": AMOUNT // 5,
        "total_tokens": AMOUNT + AMOUNT // 5, "openai_cost": COST, "timestamp": iso(EPOCH)}, {
        "id": ROW[:100] + 1, "conversation_id": UUID[::4], "feedback": THUMBS,
        "timestamp": iso(EPOCH[::4] + 20)}),
    Layout("an agent's steps", rated(1000 * SECONDS, Y), {
        "step": ROW % 9, "model": pick(1, "small", "large"), "attempt": 0, "ok": Y == 1,
        "reason": named(Y, "judge_no", ""), "prompt_tokens": AMOUNT,
        "completion_tokens": AMOUNT // 5, "latency_ms": 1000 * SECONDS, "content": TEXT,
        "escalated": pick(2, True, False)}, format="jsonl",
        problem="which field tells the events apart"),
    Layout("a crop disease and the farmer's word on it", multiclass(), {
        "id": UUID, "disease": named(TOP, "rust", "blight", "mildew"),
        "confidence": CHANCES.max(axis=1), "health_score": (100 - 80 * P).round(),
        "created_at": iso(EPOCH)}, {"id": np.char.add("f", UUID), "detection_id": UUID,
        "correct": TOP == CLASS, "actual_disease": named(CLASS, "rust", "blight", "mildew"),
        "created_at": iso(EPOCH + 900)}),
    Layout("a site's daily risk, rated by people", rated(RIGHT), {
        "id": ROW, "site_id": UUID[ROW % 20], "as_of_date": DAY[ROW // 20], "probability": P,
        "model_version": "3", "created_at": iso(EPOCH)}, {
        "id": ROW, "site_id": UUID[ROW % 20], "prediction_date": DAY[ROW // 20],
        "original_score": P, "rating": named(RIGHT * 1, "inaccurate", "accurate"),
        "source": "human", "created_at": iso(EPOCH + 900)}, flags=["--task", "rated"]),
    Layout("paper trades with their kind of error", binary(), {
        "paper_position_id": ROW, "signal_id": ROW + 70, "symbol": pick(1, "AAA", "BBB"),
        "signal_at": iso(EPOCH), "outcome": named(Y, "LOSS", "WIN"),
        "return_rate": (2 * Y - 1) * abs(noise(1, 0.03)), "predicted_probability": P,
        "signal_score": (100 * P + noise(2, 9)).round(),
        "error_type": named(2 * CUT + Y, "TRUE_NEGATIVE", "FALSE_NEGATIVE", "FALSE_POSITIVE",
        "TRUE_POSITIVE"), "eligible_for_learning": 1}),
    Layout("alerts that analysts mark TP or FP", binary(CUT[FLAGGED], P[FLAGGED], Y[FLAGGED]), {
        "alert_id": UUID[FLAGGED], "score": P[FLAGGED],
        "event_timestamp_ms": 1000 * EPOCH[FLAGGED]}, {
        "feedback_id": ROW[FLAGGED], "tenant_id": "t", "alert_id": UUID[FLAGGED],
        "label": named(Y, "FP", "TP")[FLAGGED], "reason_code": named(Y, "benign", "")[FLAGGED],
        "event_timestamp_ms": 1000 * EPOCH[FLAGGED] + 9000}, "jsonl",
        flags=["--field", "score=score"]),
    Layout("a pipeline's failure mode and remaining life", multiclass(), {
        "id": UUID, "segment_id": UUID[ROW % 30], "created_at": iso(EPOCH), "anomaly_score": P,
        "rul_days": FORECAST.round(), "rul_lower": (0.8 * FORECAST).round(),
        "rul_upper": (1.2 * FORECAST).round(),
        "failure_mode": named(TOP, "corrosion", "crack", "leak"),
        "severity": pick(1, "low", "high"), "model_version": "1"}, {
        "id": np.char.add("f", UUID), "prediction_id": UUID, "was_correct": TOP == CLASS,
        "actual_root_cause": named(CLASS, "corrosion", "crack", "leak"), "corrected_rul": AMOUNT,
        "submitted_at": iso(EPOCH + 900)}),
    Layout("crop yields from the field", regression(), {
        "id": ROW, "created_at": iso(EPOCH), "municipio": pick(1, "Pasto", "Cali"),
        "cultivo": pick(2, "papa", "maiz"), "mes": ROW % 12 + 1, "predicted_yield": FORECAST,
        "actual_yield": AMOUNT, "abs_error": abs(AMOUNT - FORECAST), "processed_retrain": False}),
    Layout("risk reports that are accepted or rejected", rated(RIGHT), {
        "id": UUID, "risk_score": P}, {"id": np.char.add("f", UUID), "risk_report_id": UUID,
        "feedback": named(RIGHT * 1, "REJECTED", "ACCEPTED")}, flags=["--task", "rated"]),
    Layout("a nearest-neighbour classifier's commented header", multiclass(), {
        "#index": ROW, "predicted_class": TOP, "actual_class": CLASS}),
    Layout("a small network's value and class", binary(), {
        "Input_X": noise(1), "Input_Y": noise(2), "Predicted_Value": P, "Predicted_Class": CUT,
        "Actual_Class": Y, "Correct": RIGHT}),
    Layout("a market model with a class and three amounts", multiclass(), {
        "run_id": "r", "horizon": 5, "model": "gbm", "trade_date": DAY,
        "actual_class": named(CLASS, "down", "flat", "up"),
        "predicted_class": named(TOP, "down", "flat", "up"),
        "actual_return": (CLASS - 1) / 50 + noise(1, 0.005),
        "predicted_return": (TOP - 1) / 90 + noise(2, 0.005), "actual_volatility": AMOUNT / 5000,
        "predicted_volatility": FORECAST / 5000, "probability_published": False}),
    Layout("a bird call detector", binary(), {
        "filename": UUID, "ground_truth": Y, "prediction": CUT,
        "predicted_class": named(CUT, "not_owl", "owl"), "target_class": "owl",
        "confidence": CONFIDENCE, "entropy": (4 * P * (1 - P)).round(3), "prob_negative": 1 - P,
        "prob_positive": P, "original_class": np.where(Y, "owl", pick(1, "crow", "wind")),
        "correct": RIGHT}),
    Layout("a number plate reader", rated(~RIGHT * 0.125), {
        "image": UUID, "ground_truth": PLATES,
        "prediction": np.where(RIGHT, PLATES, np.char.add(PLATES, "0")),
        "CER_score": ~RIGHT * 0.125}, flags=["--task", "rated"]),
    Layout("a flow classifier whose score is its vote", binary(), {
        "id": UUID, "protocol": pick(1, "tcp", "udp"), "ground_truth": named(Y, "normal", "attack"),
        "prediction": named(CUT, "normal", "attack"), "score": P}),
    Layout("sign clips with a top five", multiclass(), {
        "clip": UUID, "ground_truth": named(CLASS, *INTENTS), "prediction": named(TOP, *INTENTS),
        "verdict": named((TOP == CLASS) * 1, "MISS", "HIT"), "accepted": CHANCES.max(axis=1) > 0.6,
        "top5": ["|".join(named(row, *INTENTS)) for row in np.argsort(-CHANCES)],
        "score": CHANCES.max(axis=1), "margin": np.diff(np.sort(CHANCES))[:, 1],
        "infer_ms": 40 + noise(1)}),
    Layout("a misinformation detector", binary(score=None), {
        "sample_id": [f"{n:03}" for n in ROW], "headline": TEXT,
        "ground_truth": named(Y, "real", "fake"), "prediction": named(CUT, "real", "fake"),
        "confidence": CONFIDENCE, "processing_time": SECONDS, "cost": COST}),
    Layout("Maxwell's change events", binary(), SCORED, {
        "database": "shop", "table": "reviews", "type": CHANGE, "ts": CHANGED_AT,
        "xid": np.arange(len(CHANGE)), "commit": True, "data/txn_id": UUID[CHANGED],
        "data/is_fraud": REVIEW, "old/is_fraud": np.where(CHANGE == "update", 1 - REVIEW, None)},
        "jsonl"),
    Layout("AWS DMS's change events", binary(), SCORED, {
        "data/txn_id": UUID[CHANGED], "data/is_fraud": REVIEW,
        "metadata/timestamp": iso(CHANGED_AT, "Z"), "metadata/record-type": "data",
        "metadata/operation": CHANGE, "metadata/partition-key-type": "primary-key",
        "metadata/table-name": "reviews"}, "jsonl"),
    Layout("hiring predictions in Spanish", unlabelled("binary", score="puntaje_contratado"), {
        "fila": ROW, "prediccion": CUT, "etiqueta": named(CUT, "no contratado", "contratado"),
        "puntaje_contratado": P}, flags=["--field", "label=none"]),
    Layout("an evaluation in Spanish", multiclass(), {
        "categoria_esperada": named(CLASS, "vidrio", "papel", "metal"), "archivo": UUID,
        "prediccion": named(TOP, "vidrio", "papel", "metal"), "confianza": CHANCES.max(axis=1),
        "latencia_ms": AMOUNT, "descripcion": TEXT}),
    Layout("fraud scores in Spanish", unlabelled("binary", score="Probabilidad_Fraude"), {
        "Provider": UUID, "Prediccion": CUT, "Probabilidad_Fraude": P}),
    Layout("Nixtla/statsforecast README.md", regression(), {
        "unique_id": UUID[ROW // 40], "ds": DAY[ROW % 40], "AutoARIMA": FORECAST,
        "AutoARIMA-lo-80": 0.86 * FORECAST, "AutoARIMA-hi-80": 1.17 * FORECAST,
        "AutoARIMA-lo-95": 0.79 * FORECAST, "AutoARIMA-hi-95": 1.26 * FORECAST}, {
        "unique_id": UUID[ROW // 40], "ds": DAY[ROW % 40], "y": AMOUNT}),
    Layout("three forecasters with their intervals", unlabelled("regression", prediction="AutoETS"),
        {"date": DAY} | {f"{name}{end}": (FORECAST + noise(seed, 30)) * by for seed,
        name in enumerate(["AutoARIMA", "AutoETS", "AutoTheta"]) for end, by in {
        "": 1, "-lo-90": 0.8, "-hi-90": 1.2}.items()}, format="jsonl",
        flags=["--field", "prediction=AutoETS", "--field", "label=none"]),
    Layout("football odds with a lettered result", multiclass(chances=CHANCES), {
        "match_id": UUID} | SIDES | {"actual": named(CLASS, "H", "D", "A")},
        flags=["--set", "classes=[H, D, A]"]),
    Layout("football odds beside the crowd's", multiclass(chances=CHANCES), {
        "match_id": UUID, "league": pick(1, "EPL", "SA"), "kickoff": iso(EPOCH),
        "home": UUID[ROW % 20], "away": UUID[ROW % 19]} | SIDES | {
        "pick": named(TOP, "home", "draw", "away"), "outcome": named(CLASS, "home", "draw", "away"),
        "crowd_home": (CHANCES[:, 0] + CHANCES[::-1, 0]) / 2,
        "crowd_draw": (CHANCES[:, 1] + CHANCES[::-1, 1]) / 2,
        "crowd_away": (CHANCES[:, 2] + CHANCES[::-1, 2]) / 2, "crowd_n": AMOUNT,
        "brier": ((CHANCES - np.eye(3)[CLASS]) ** 2).sum(axis=1)}),
    Layout("a football backtest in Polish", multiclass(chances=CHANCES), {
        "liga": "E0", "kolejka": ROW // 10, "data": DAY, "fthg": 2 - CLASS + ROW % 2,
        "ftag": 1 + ROW % 2, "wynik": named(CLASS, "1", "X", "2"), "typ": named(TOP, "1", "X", "2"),
        "p_typ": CHANCES.max(axis=1)} | SIDES | {
        "trafiony": (TOP == CLASS) * 1}, flags=["--field", "label=wynik"]),
    Layout("Weka's predictions", multiclass(), {
        "inst#": ROW % 40 + 1, "actual": named(CLASS, *IRIS), "predicted": named(TOP, *IRIS),
        "error": np.where(TOP == CLASS, "", "+"), "prediction": CHANCES.max(axis=1).round(3)}),
    Layout("Weka's predictions for unknown classes",
        unlabelled("multiclass", prediction="predicted"), {
        "inst#": ROW + 1, "actual": "1:?", "predicted": named(TOP, *IRIS), "error": "",
        "prediction": CHANCES.max(axis=1).round(3)}, flags=["--field", "label=none"]),
    Layout("DataRobot's batch predictions", unlabelled("binary", score="readmitted_1.0_PREDICTION"),
        {"readmitted_1.0_PREDICTION": P, "readmitted_0.0_PREDICTION": 1 - P,
        "readmitted_PREDICTION": CUT * 1.0, "THRESHOLD": 0.5, "POSITIVE_CLASS": 1.0,
        "prediction_status": "OK"}),
    Layout("mlr3's predictions", binary(), {
        "row_ids": ROW + 1, "truth": named(Y, "nonspam", "spam"),
        "response": named(CUT, "nonspam", "spam"), "prob.spam": P, "prob.nonspam": 1 - P}),
    Layout("Rasa's parsed messages", multiclass(), {
        "message_id": UUID, "text": TEXT, "intent/name": named(TOP, *INTENTS),
        "intent/confidence": CHANCES.max(axis=1),
        "intent_ranking": [[{"name": INTENTS[n],
        "confidence": row[n]} for n in np.argsort(-row)] for row in CHANCES]}, {
        "message_id": UUID, "intent": named(CLASS, *INTENTS)}, "jsonl"),
    Layout("Surprise's rating predictions", regression(STARS, GIVEN), {
        "uid": ROW % 90, "iid": ROW * 7 % 300, "rui": GIVEN, "est": STARS,
        "details": "{'was_impossible': False}", "Iu": AMOUNT[ROW % 90], "err": abs(STARS - GIVEN)},
        flags=["--field", "label=rui"]),
]  # fmt: skip
