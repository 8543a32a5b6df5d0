"""The further kinds of model give one engine's numbers and incidents on shards."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.times import HOUR
from monitor.engine import Engine
from tests.cluster.support import numbers
from tests.cluster.test_exactly_once import START, Shards, series
from tests.decode.support import messages

ROWS = 600
LABELS = {"feedback": {"topic": "answers"}}
KINDS = {
    "model_hamming_loss": (
        {"task": "multilabel", **LABELS},
        lambda rng: {"probabilities": {f"t{n}": rng.random() for n in rng.integers(0, 9, 3)}},
        lambda rng: {"label": [f"t{n}" for n in rng.integers(0, 9, rng.integers(3))]},
    ),
    "model_mae_estimated": (
        {"task": "regression", "quantiles": {0.9: "p90"}, "features": ["load"], **LABELS},
        lambda rng: {"prediction": rng.normal(), "p90": rng.normal(1), "load": rng.random()},
        lambda rng: {"label": rng.normal()},
    ),
    "model_outcome_mean": (
        {"task": "rated", "outcomes": [{"name": "judge", "topic": "answers"}]},
        lambda rng: {},
        lambda rng: {"value": int(rng.integers(1, 6))},
    ),
    "model_roc_auc": (
        {"task": "binary", "segments": [["a", "b"]], "ages": ["5m"], "unit": "user", **LABELS},
        lambda rng: {
            "score": round(rng.random(), 1),
            "a": int(rng.integers(2)),
            "b": "x,y"[: rng.integers(1, 4)],
            "user": int(rng.integers(40)),
            "version": "vw"[rng.integers(2)],
        },
        lambda rng: {"label": int(rng.integers(2))},
    ),
    "model_vector_distance": (
        {"task": "binary", "feedback": "none", "features": ["text"]},
        lambda rng: {"score": rng.random(), "text": rng.normal(0.3, 1, 8).tolist()},
        None,
    ),
}


@pytest.mark.parametrize("gauge", KINDS)
def test_three_shards_equal_one_engine(gauge):
    settings, served, answer = KINDS[gauge]
    usual = {"name": "m", "predictions": {"topic": "served"}, "wait": "10m"}
    model = parse_model({**usual, "alerts": {"cycle": "1h"}, **settings})
    engine, cluster, rng = Engine(model), Shards(model, 3), np.random.default_rng(0)
    for hour in range(3):
        ids = np.arange(hour * ROWS, (hour + 1) * ROWS)
        times, batches = (START + ids * HOUR // ROWS).tolist(), []
        for topic, event in ("served", served), ("answers", answer):
            if event:
                batch = messages([{"id": id, **event(rng)} for id in ids.tolist()], times=times)
                batches.append(replace(batch, topic=topic, offsets=ids))
                for stream, decoded in cluster.decode(batches[-1]):
                    engine.add(stream, decoded)
        engine.advance(START + (hour + 1) * HOUR)
        cluster.send(batches, START + (hour + 1) * HOUR)
        cluster.merge()
    expected = numbers(series(engine.snapshot()))
    assert gauge in {name for name, _ in expected}
    assert numbers(cluster.series()) == pytest.approx(expected, rel=1e-9, abs=1e-9)
