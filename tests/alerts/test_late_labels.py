"""Labels that come too late to take back a default are not held against the model."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from monitor.config import parse_model
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.parts import freeze
from monitor.core.times import FOREVER, SECOND
from monitor.decode import Decoder
from monitor.engine import Engine

START, STEP, ROWS = 1_767_571_200, 300, 1500
SETTINGS = {"name": "m", "task": "binary", "feedback": {}, "grace": "5s"}
SETTINGS |= {"segments": ["country"], "windows": ["1h"], "alerts": {"cycle": "2h", "step": "5m"}}


@cache
def play(lateness, default, sent_again=None, after=0):
    """From step 72, 6% of the labels come a step late. From step 108 the model goes bad.

    Labels are dated `after` seconds later than their predictions.
    """
    own = {"allowed_lateness": lateness, "default_label": default, "wait": f"{after + 20}s"}
    model = parse_model(SETTINGS | own)
    engine, rng, slow, truth = Engine(model), np.random.default_rng(0), None, []
    decoders = {own[0]: Decoder(None, [(model, *own)], from_files=True) for own in model.streams}

    def add(stream, rows):
        engine.add(stream, *decoders[stream].decode_frame(rows, FOREVER, str))

    for step in range(112):
        if step == 108:
            healthy = engine.snapshot(), pl.concat(truth[-12:])
        label = (rng.random(ROWS) < 0.3) ^ bool(default)
        flag = label ^ (rng.random(ROWS) < (0.01 if step < 108 else 0.15))
        rows = {"id": step * ROWS + np.arange(ROWS), "country": rng.choice(["de", "fr"], ROWS)}
        rows["timestamp"] = START + step * STEP + np.arange(ROWS) * 100 // ROWS
        rows = pl.DataFrame(rows | {"score": (flag + rng.random(ROWS)) / 2, "label": label * 1})
        add(PREDICTIONS, rows.drop("label"))
        if slow is not None:
            add(FEEDBACK, slow)
        sent = rows.filter(pl.col("label") != default).select("id", "timestamp", "label")
        sent = sent.with_columns(pl.col("timestamp") + after)
        late = (rng.random(len(sent)) < 0.06) & (step >= 72)
        add(FEEDBACK, sent.filter(~late))
        slow = sent.filter(late) if late.any() else None
        if step == sent_again:
            every = pl.concat(truth).filter(pl.col("label") != default)
            add(FEEDBACK, every.select("id", "timestamp", "label"))
        engine.advance((START + (step + 1) * STEP) * SECOND)
        truth.append(rows)
        if step == 100:
            saved, engine = freeze(engine.parts()), Engine(model)
            engine.restore(saved)
    return *healthy, engine.snapshot().incidents


@pytest.mark.parametrize(
    ("lateness", "default", "after"), [("0s", 0, 0), ("0s", 1, 0), ("0s", 0, 150), ("7d", 0, 0)]
)
def test_they_raise_no_incident_and_hide_no_real_fault(lateness, default, after):
    healthy, _, incidents = play(lateness, default, after=after)
    assert [own for own in healthy.incidents if own.kind == "degraded"] == []
    assert any(own.pages for own in incidents)


def test_a_topic_that_is_sent_again_hides_no_fault_an_hour_later():
    *_, incidents = play("0s", 0, sent_again=96)
    assert any(own.pages for own in incidents)


@pytest.mark.parametrize(("default", "after"), [(0, 0), (1, 0), (0, 150)])
def test_intervals_hold_what_all_the_labels_would_show(default, after):
    snapshot, rows, _ = play("0s", default, after=after)
    found = {(n, *own.values()): v for n, own, v in snapshot.samples}
    flags = rows["score"] >= 0.5
    for name in ("accuracy", "precision", "recall", "f1", "roc_auc"):
        output = rows["score"] if name == "roc_auc" else flags
        true = getattr(metrics, f"{name}_score")(rows["label"], output)
        lower, upper = (found[f"model_{name}_{end}", "m", "1h"] for end in ("lower", "upper"))
        assert lower < true < upper < lower + 0.2
    assert found["model_accuracy", "m", "1h"] < (rows["label"] == flags).mean() - 0.01
    assert ("model_log_loss_upper", "m", "1h") not in found
