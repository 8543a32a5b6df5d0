"""The fifth batch of layouts."""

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
    ranking,
    rated,
    regression,
    unlabelled,
)

DAY = (ROW + 19000).astype("M8[D]")
RIGHT = Y == CUT
TEXT = np.char.add("here is some text on ", UUID)
LATER = iso(EPOCH + 4000)
SECONDS, COST = 1 + abs(noise(1)), abs(noise(2, 0.01))
NOW = (FORECAST * (1 + noise(1, 0.02))).round(2)
FOREST = (0.1 - P / 4).round(5)  # lower is stranger, and below 0 is an anomaly
DOCUMENTS = [[f"d{item}" for item in items] for items in LISTS]
GOLD = ["d999" if click is None else f"d{click}" for click in CLICKS]
MOVES = ("UP", "DOWN", "NO_TRADE")
KNOWN = ROW % 8 > 0
COLUMNS = {f"prob_{n}": CHANCES[:, n] for n in range(3)}
TREATED = pick(1, 0, 1)

LAYOUTS = [
    Layout("churn risks as traffic lights", unlabelled("binary", score="Churn_Probability"), {
        "Customer_ID": UUID, "Churn_Probability": P,
        "Churn_Risk_Status": named(np.digitize(P, [0.4, 0.7]), "GREEN LIGHT", "YELLOW LIGHT",
        "RED LIGHT")}),
    Layout("only the customers who were flagged", unlabelled("binary", score="churn_probability"), {
        "customer_id": UUID, "tenure": AMOUNT % 70, "contract": pick(1, "Monthly", "One year"),
        "monthly_charges": FORECAST / 9, "support_tickets": pick(2, 0, 1, 4),
        "churn_probability": CONFIDENCE, "risk_band": named((CONFIDENCE > 0.75) * 1, "Medium",
        "High")}, flags=["--field", "score=churn_probability"]),
    Layout("whom to contact", unlabelled("binary", score="churn_probability", threshold=0.7), {
        "customer_id": UUID, "churn_probability": P, "contact_customer": (P >= 0.7) * 1}),
    Layout("churn with a treatment and an outcome", binary(), {
        "customer_index": ROW, "churn_probability": P,
        "retention_uplift": (P / 5 + noise(1, 0.02)).round(4),
        "expected_profit": 40 * P + noise(2, 5), "segment": pick(3, "persuadable", "sure thing"),
        "recommended_intervention": named(CUT, "none", "discount"), "actual_treatment": TREATED,
        "actual_outcome": Y}),
    Layout("churn flags with three reasons",
        unlabelled("binary", score="churn_probability", threshold=0.6), {
        "customer_id": UUID, "churn_probability": P, "flagged": named((P >= 0.6) * 1, "no", "yes"),
        "reason_1": pick(1, "no login for days", "monthly fee rose a lot"),
        "reason_2": pick(2, "contract ends this month", "few visits of late")}),
    Layout("a price forecast with the price now",
        unlabelled("regression", prediction="predicted_price"), {
        "id": ROW, "timestamp": iso(EPOCH), "symbol": pick(1, "A", "B"), "target_date": DAY,
        "current_price": NOW, "predicted_price": FORECAST, "reasoning_text": TEXT},
        flags=["--field", "label=none"]),
    Layout("a price forecast with one quantile",
        unlabelled("regression", prediction="predicted_price"), {
        "symbol": UUID, "predicted_price": FORECAST, "predicted_q25": 0.93 * FORECAST,
        "realized_vol": abs(noise(1, 0.3)), "momentum_5d": noise(2, 0.05)}),
    Layout("commodity forecasts and market prices", regression(), {
        "commodity_id": ROW % 5, "market_id": ROW // 5 % 4, "forecast_date": DAY[ROW // 20],
        "predicted_price": FORECAST, "lower_bound": 0.8 * FORECAST, "upper_bound": 1.2 * FORECAST,
        "model_name": "prophet", "confidence": 0.8}, {
        "commodity_id": ROW % 5, "market_id": ROW // 5 % 4, "date": DAY[ROW // 20],
        "price": AMOUNT}),
    Layout("homes with a list price", unlabelled("regression", prediction="predicted_price"), {
        "id": UUID, "address": TEXT, "zip_code": pick(1, 98001, 98002), "list_price": 1000 * AMOUNT,
        "predicted_price": 1000 * FORECAST, "confidence_score": CONFIDENCE,
        "beds": pick(2, 2, 3, 4), "sqft_living": (3 * FORECAST + noise(3, 300)).round()},
        flags=["--field", "label=none"]),
    Layout("a trading log with a price now and later", regression(), {
        "timestamp": iso(EPOCH), "symbol": "BTC",
        "direction": named((FORECAST > NOW) * 1, "SHORT", "LONG"), "confidence": CONFIDENCE,
        "price": NOW, "predicted_price": FORECAST, "change_pct": 100 * (FORECAST / NOW - 1),
        "rsi": 50 + noise(2, 9), "outcome": named(((FORECAST > NOW) == (AMOUNT > NOW)) * 1, "loss",
        "win"), "price_1h": AMOUNT, "price_24h": AMOUNT + noise(3, 50)},
        flags=["--field", "label=price_1h"]),
    Layout("a sequence task's gold and pred", multiclass(), {
        "task": pick(1, "count", "order"), "split": "test", "seq_len": pick(2, 8, 16, 32),
        "gold": CLASS, "pred": TOP}),
    Layout("an A/B test's inference log", binary(), {
        "id": ROW, "request_id": UUID, "model_variant": named(ROW % 2, "A", "B"),
        "model_name": named(ROW % 2, "logistic", "forest"), "probability": P, "prediction": CUT,
        "threshold": 0.5, "payload_json": [f'{{"age": {n % 60}}}' for n in ROW]}, {
        "request_id": UUID, "label": Y}),
    Layout("a gateway's cost log", rated(COST, (1000 * SECONDS).round()), {
        "id": ROW, "timestamp": iso(EPOCH), "request_id": UUID, "user_id": UUID[ROW % 70],
        "model": pick(1, "llama", "gpt"), "provider": pick(1, "own", "cloud"),
        "prompt_tokens": AMOUNT, "completion_tokens": AMOUNT // 4,
        "total_tokens": AMOUNT + AMOUNT // 4, "cost_usd": COST,
        "latency_ms": (1000 * SECONDS).round()}),
    Layout("a collision score in Spanish", unlabelled("binary", score="score_colision"), {
        "id": ROW, "user_id": UUID[ROW % 70], "timestamp": EPOCH + 0.5, "filename": UUID,
        "score_colision": P, "nivel_riesgo": named(np.digitize(P, [0.3, 0.7]), "Bajo", "Medio",
        "Alto"), "academic_alignment": pick(1, 40, 60, 80, 90), "veredicto": TEXT}),
    Layout("an isolation forest, whose low scores are anomalies",
        unlabelled("binary", predicted_rate=np.mean(FOREST < 0)), {
        "rank": FOREST.argsort().argsort() + 1, "code": [f"{n:06}" for n in ROW], "name": UUID,
        "score": FOREST, "is_anomaly": FOREST < 0, "volume_ratio": 1 + 2 * P + noise(1, 0.3),
        "volatility_5": abs(noise(2, 0.1))}),
    Layout("fraud indicators with reasons",
        unlabelled("binary", score="anomaly_score", threshold=0.7), {
        "timestamp": iso(EPOCH), "user_id": UUID[ROW % 70], "amount": AMOUNT,
        "anomaly_score": P.round(2), "is_anomaly": P.round(2) >= 0.7,
        "reason": np.where(P.round(2) >= 0.7, pick(1, "amount-outlier", "geographic-jump"), "")}),
    Layout("an access log that blocks anomalies",
        unlabelled("binary", score="anomaly_score", threshold=0.6), {
        "id": ROW, "ip": np.char.add("10.0.0.", (ROW % 200).astype(str)), "user_id": ROW % 70,
        "task_id": ROW % 9, "access_result": named((P + noise(1, 0.3) > 0.7) * 1, "granted",
        "denied"), "access_date": iso(EPOCH), "anomaly_score": P, "is_anomaly": P >= 0.6,
        "block_action": named(np.digitize(P, [0.6, 0.85]), "none", "warn", "block")},
        flags=["--field", "label=none"]),
    Layout("journal entries with injected anomalies", binary(), {
        "entry_id": UUID, "anomaly_score": P}, {
        "entry_id": UUID, "is_anomaly": Y == 1,
        "anomaly_type": np.where(Y, pick(1, "round_amount", "weekend"), "")}),
    Layout("an outcome beside returns and errors", binary(), {
        "prediction_id": UUID, "as_of_date": DAY, "probability": P, "model_version": "1",
        "score_total": 100 * P + noise(1, 9)}, {
        "prediction_id": UUID, "evaluated_at": DAY + 31, "resolution_date": DAY + 30,
        "actual_return": (2 * Y - 1) * abs(noise(2, 0.1)), "benchmark_return": noise(3, 0.03),
        "outcome": Y, "brier_component": (P - Y) ** 2, "absolute_error": abs(P - Y),
        "status": "resolved"}, flags=["--field", "label=outcome"]),
    Layout("a true class that may be unknown", multiclass(TOP[KNOWN], label=CLASS[KNOWN]), {
        "id": UUID, "as_of": iso(EPOCH), "predicted_class": named(TOP, *MOVES),
        "confidence": CHANCES.max(axis=1), "horizon_minutes": 60}, {
        "prediction_id": UUID, "attached_replay_clock": LATER,
        "actual_class": np.where(KNOWN, named(CLASS, *MOVES), "UNKNOWN"),
        "quality_status": named(KNOWN * 1, "gap", "ok")},
        flags=["--set", "feedback.where.actual_class=[DOWN, NO_TRADE, UP]", "--field",
        "label=actual_class"]),
    Layout("graded player bets", binary(), {
        "id": ROW, "prediction_id": ROW + 500, "game_date": DAY[ROW // 20],
        "week_number": ROW // 40, "player_name": UUID[ROW % 60],
        "prop_type": pick(1, "yards", "catches"), "line": 40.5, "predicted_probability": P,
        "actual_stat_value": 40.5 + (2 * Y - 1) * (0.5 + abs(noise(2, 9)).round()),
        "outcome": named(Y, "MISS", "HIT"), "graded_at": LATER},
        flags=["--field", "label=outcome"]),
    Layout("a day's direction and its change", multiclass(), {
        "id": ROW, "date": DAY, "predicted": named(TOP, "bullish", "bearish", "flat"),
        "actual_direction": named(CLASS, "bullish", "bearish", "flat"),
        "actual_pct_change": np.array([1, -1, 0])[CLASS] + noise(1, 0.1),
        "correct": (TOP == CLASS) * 1, "error_magnitude": (TOP != CLASS) * abs(noise(2)),
        "main_error_signal": np.where(TOP == CLASS, "", pick(3, "news", "flows"))}),
    Layout("prices whose outcome repeats the prediction", regression(), {
        "prediction_id": UUID, "timestamp": iso(EPOCH), "symbol": pick(1, "A", "B"),
        "model_version": "4", "prediction_horizon": 15, "predicted_price": FORECAST,
        "confidence": CONFIDENCE, "model_latency_ms": pick(2, 4, 9, 12), "heuristic_confidence": P},
        {"prediction_id": UUID, "symbol": pick(1, "A", "B"), "timestamp": LATER,
        "actual_price": AMOUNT, "predicted_price": FORECAST, "profit_loss": noise(3, 20),
        "accuracy_score": 1 - abs(FORECAST / AMOUNT - 1)}),
    Layout("a probability of success and an expected return", binary(), {
        "prediction_id": UUID, "created_at": EPOCH + 0.5, "decision_id": UUID[::-1],
        "horizon": "1h", "probability": P, "expected_return_bps": 30 * P + noise(1, 4),
        "model_version": "1", "outcome_status": "MEASURED",
        "predicted_direction": pick(2, "LONG", "SHORT"),
        "raw_confidence": (P + noise(3, 0.1)).clip(0, 1)}, {
        "prediction_id": UUID, "measured_at": EPOCH + 3600.5,
        "realized_return_bps": (2 * Y - 1) * abs(noise(4, 30)), "success": Y,
        "error_bps": noise(5, 30)}, flags=["--field", "prediction=none", "--field",
        "score=probability"]),
    Layout("a grade with a probability for each", multiclass(chances=CHANCES), {
        "image_id": UUID, "isup_grade": CLASS} | COLUMNS, flags=["--field", "label=isup_grade"]),
    Layout("a hand-off of sentiment predictions",
        unlabelled("binary", score="prob_1", prediction="pred_label"), {
        "id": ROW, "pred_label": CUT, "prob_0": 1 - P, "prob_1": P, "model_name": "bert",
        "model_version": "1"}),
    Layout("only the probabilities, for blending", unlabelled("multiclass"), {"id": ROW} | COLUMNS),
    Layout("out-of-fold probabilities", binary(), {
        "file_name": UUID, "label": Y, "fold": ROW % 5, "prob_0": 1 - P, "prob_1": P,
        "pred_label": CUT}),
    Layout("patches whose label is -1", unlabelled("binary", score="prob", prediction="pred"), {
        "filename": UUID, "label": -1, "prob": P, "pred": CUT, "prob_0": P, "prob_1": P / 10},
        flags=["--field", "label=none", "--field", "score=prob"]),
    Layout("retrieval with grades and relevant ids", ranking(DOCUMENTS, GOLD), {
        "query_id": ROW, "method": "dense", "retrieved_ids": DOCUMENTS,
        "relevance_grades": [{gold: 2} for gold in GOLD], "relevant_ids": [[gold] for gold in GOLD],
        "labels_complete": True, "latency_ms": AMOUNT}, format="jsonl"),
    Layout("retrieval with gold ids and answers", ranking(DOCUMENTS, GOLD), {
        "pipeline": "P3", "top_k": 6, "answer": TEXT, "gold_answers": [["Paris"]] * N,
        "retrieved_ids": DOCUMENTS, "gold_provenance": [[gold] for gold in GOLD]}, format="jsonl"),
    Layout("an assistant's answers with their sources", rated(COST), {
        "id": UUID, "answer": TEXT, "contexts": [[text, text] for text in TEXT],
        "retrieved_ids": DOCUMENTS, "metadata/model": "mini", "metadata/tokens_used": AMOUNT,
        "metadata/cost_usd": COST}, format="jsonl"),
]  # fmt: skip
