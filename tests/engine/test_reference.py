"""From JSON on any partitions, in any order and batches, to scikit-learn's numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.engine.memory_source import run_on
from tests.join import reference
from tests.live.support import now_ms

WAIT_MS = 100_000
CLASSES = ["a", "b", "c"]


def binary(dice):
    return {"score": dice.choice([0.5, dice.random()])}, {"label": dice.randrange(2)}


def multiclass(dice):
    shares = np.array([dice.random() for _ in CLASSES])
    return {"probabilities": (shares / shares.sum()).tolist()}, {"label": dice.choice(CLASSES)}


def regression(dice):
    return {"prediction": dice.gauss(5, 2)}, {"label": dice.choice([1e9, dice.gauss(5, 2)])}


def oracle(task, pairs):
    def column(name):
        return np.array([pair[name] for pair in pairs])

    y, weighted = column("label"), {"sample_weight": column("weight")}
    if task == "regression":
        return {
            "mae": metrics.mean_absolute_error(y, column("prediction"), **weighted),
            "rmse": metrics.root_mean_squared_error(y, column("prediction"), **weighted),
        }
    if task == "multiclass":
        shares = column("probabilities")
        return {
            "accuracy": metrics.accuracy_score(y, np.take(CLASSES, shares.argmax(1)), **weighted),
            "log_loss": metrics.log_loss(y, shares, labels=CLASSES, **weighted),
        }
    score = column("score")
    return {
        "accuracy": metrics.accuracy_score(y, score >= 0.5, **weighted),
        "log_loss": metrics.log_loss(y, score, labels=[0, 1], **weighted),
        "roc_auc": metrics.roc_auc_score(y, score, **weighted) if len(set(y)) == 2 else None,
    }


@pytest.mark.parametrize("make", [binary, multiclass, regression])
@settings(max_examples=20)
@given(st.randoms(use_true_random=True))
def test_the_service_equals_the_reference(make, dice):
    now, predictions, labels = now_ms(), [], []
    # Times are distinct, and far from the edge of the hour's window.
    for offset in dice.sample(range(3 * WAIT_MS), dice.randrange(2, 120)):
        id, (served, label) = dice.randrange(25), make(dice)
        event = {"id": id, "time": now - (1_000_000, 9_000_000)[id % 2] + offset}
        if dice.random() < 0.5:
            groups = {"version": dice.choice("xy"), "country": dice.choice(["de", "fr"])}
            predictions.append(event | served | groups | {"weight": dice.uniform(0.1, 3)})
        else:
            labels.append(event | label)
    bad = [{"id": 1, "time": now}] * dice.randrange(3)
    model = {"task": make.__name__, "wait": f"{WAIT_MS}ms", "grace": "1d", "segments": ["country"]}
    model |= {"classes": CLASSES} if make is multiclass else {}
    series = run_on(model, {"predictions": predictions + bad, "feedback": labels}, dice)

    pairs = list(reference.pairs(predictions, labels, WAIT_MS))
    for window, since in ("all", 0), ("1h", now - 3_600_000):
        for labels_of_group, field, value in (
            ({}, "weight", None),
            ({"version": "x"}, "version", "x"),
            ({"segment": "country", "slice": "fr"}, "country", "fr"),
        ):
            group = [p for p in pairs if p["at"] > since and value in (None, p[field])]
            shown = labels_of_group | {"window": window}
            assert (series("model_samples", **shown) or 0) == len(group)
            for name, expected in oracle(make.__name__, group).items() if group else ():
                close = None if expected is None else pytest.approx(expected, rel=1e-9, abs=1e-9)
                assert series(f"model_{name}", **shown) == close

    for stream, read in ("predictions", len(predictions + bad)), ("feedback", len(labels)):
        events = series.events(stream)
        assert sum(events.values()) == read
        settled = "monitor_matched_total", "monitor_waiting", "monitor_expired_total"
        assert sum(series(name, stream=stream) for name in settled) == events.get("accepted", 0)
    assert series.events("predictions").get("rejected", 0) == len(bad)
