"""Comparisons and label ages give one engine's numbers on shards."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.times import HOUR, MINUTE
from monitor.engine import Engine
from tests.cluster.support import numbers
from tests.cluster.test_exactly_once import START, Shards, series
from tests.decode.support import messages

ROWS = 600


def test_three_shards_equal_one_engine():
    streams = {"predictions": {"topic": "served"}, "feedback": {"topic": "answers"}}
    settings = {"wait": "30m", "ages": ["5m"], "shadow": ["dark"], "unit": "user"}
    model = parse_model({"name": "m", "task": "regression", **streams, **settings})
    engine, cluster, rng = Engine(model), Shards(model, 3), np.random.default_rng(0)
    for hour in range(3):
        ids = np.arange(hour * ROWS, (hour + 1) * ROWS)
        times, served = START + ids * HOUR // ROWS, []
        for id in ids.tolist():
            user = int(rng.integers(200))
            for version in ("new" if user < 60 * hour else "old", "dark"):
                output = rng.normal(10, 3 if version == "new" else 1)
                served.append({"id": id, "user": user, "version": version, "prediction": output})
        answers = [{"id": id, "label": rng.normal(10)} for id in ids.tolist()]
        labelled_at, batches = times + rng.integers(0, 10 * MINUTE, ROWS), []
        for topic, events, at in (
            ("served", served, times.repeat(2)),
            ("answers", answers, labelled_at),
        ):
            offsets = hour * len(events) + np.arange(len(events))
            batches.append(
                replace(messages(events, times=at.tolist()), topic=topic, offsets=offsets)
            )
            for stream, decoded in cluster.decode(batches[-1]):
                engine.add(stream, decoded)
        engine.advance(START + (hour + 1) * HOUR)
        cluster.send(batches, START + (hour + 1) * HOUR)
        cluster.merge()
    snapshot = engine.snapshot()
    lost = {
        (labels["version"], labels.get("age"))
        for name, labels, value in snapshot.samples
        if name == "model_verdict" and value < 0
    }
    assert lost == {("new", None), ("new", "5m")}
    expected = numbers(series(snapshot))
    assert numbers(cluster.series()) == pytest.approx(expected, rel=1e-9, abs=1e-9)
