"""Each further kind of model against the loop that a user would write, on the same JSON messages.

Both start with the messages in memory, so neither pays for Kafka. The monitor has its defaults:
five windows, two versions, intervals and alerts.
"""

import json
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np

from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import BenchmarkError
from benchmarks.peers import kinds_loops
from monitor.cli.process import tune_process
from monitor.config import parse_model
from monitor.core.times import DAY, SECOND
from monitor.decode import Decoder
from monitor.engine import Engine
from monitor.sources.kafka.source import POLL_BYTES
from tests.decode.support import messages

Events = dict[str, list[dict[str, Any]]]  # by stream
_START, _PER_SECOND = 20_000 * DAY, 1000
_TAGS = [f"tag{n}" for n in range(50)]


def _unlabelled(rng: np.random.Generator, rows: int) -> Events:
    return {"predictions": [{"score": score} for score in rng.beta(1, 9, rows).round(4).tolist()]}


def _rated(rng: np.random.Generator, rows: int) -> Events:
    grades = rng.integers(1, 6, rows).tolist()
    return {"predictions": [{}] * rows, "judge": [{"value": grade} for grade in grades]}


def _forecast(rng: np.random.Generator, rows: int) -> Events:
    middle = rng.uniform(20, 80, rows)
    naive, labels = middle * rng.lognormal(0, 0.2, (2, rows))
    served = np.column_stack([middle * 0.77, middle, middle * 1.29, naive]).round(2).tolist()
    return {
        "predictions": [dict(zip(("p10", "p50", "p90", "naive"), r, strict=True)) for r in served],
        "feedback": [{"label": label} for label in labels.round().tolist()],
    }


def _multilabel(rng: np.random.Generator, rows: int) -> Events:
    """Five of fifty tags are logged."""
    tags = np.take(_TAGS, rng.random((rows, 50)).argsort()[:, :5]).tolist()
    scores = rng.beta(0.5, 0.8, (rows, 5)).round(3)
    maps = [dict(zip(*own, strict=True)) for own in zip(tags, scores.tolist(), strict=True)]
    truth = (rng.random((rows, 5)) < scores).tolist()
    labels = [[t for t, y in zip(*own, strict=True) if y] for own in zip(tags, truth, strict=True)]
    return {
        "predictions": [{"probabilities": own} for own in maps],
        "feedback": [{"label": label} for label in labels],
    }


def _vectors(rng: np.random.Generator, rows: int) -> Events:
    vectors = rng.normal(0.01, 0.036, (rows, 768)).round(8).tolist()
    return {"predictions": [{"score": 0.3, "embedding": vector} for vector in vectors]}


def _median_cpu(work: Callable[[], dict[str, float]], runs: int) -> tuple[float, dict[str, float]]:
    seconds = []
    for _ in range(runs):
        began = time.process_time()
        answers = work()
        seconds.append(time.process_time() - began)
    return median_low(seconds), answers


def _compare(
    make: Callable[[np.random.Generator, int], Events], rows: int, settings: Any, bench: Bench
) -> Iterator[Row]:
    tune_process()  # as `monitor run` does. The loop gets the same allocator and rarer collections.
    rows, model = round(rows * bench.scale), parse_model({"name": "m", "wait": "1h", **settings})
    topics = {
        stream: [
            json.dumps({"id": f"request-{row}", "version": f"v{row % 2}", **event}).encode()
            for row, event in enumerate(events)
        ]
        for stream, events in make(np.random.default_rng(0), rows).items()
    }
    times = _START + np.arange(rows) * SECOND // _PER_SECOND
    step = POLL_BYTES // len(topics["predictions"][0])
    batches = [
        (stream, messages(texts[first : first + step], times=times[first : first + step].tolist()))
        for first in range(0, rows, step)
        for stream, texts in topics.items()
    ]

    def ours() -> dict[str, float]:
        engine = Engine(model)
        decoders = {own[0]: Decoder(None, [(model, *own)]) for own in model.streams}
        for stream, batch in batches:
            engine.add(stream, decoders[stream].decode(batch, None)[0])
            engine.advance(int(batch.times[0]))
        engine.advance(int(times[-1]) + DAY)
        pooled = (s for s in engine.snapshot().samples if "version" not in s.labels)
        return {s.name: s.value for s in pooled if s.labels.get("window") == "all"}

    ours()  # loads the compiled code, as importing river has loaded its own
    mine, found = _median_cpu(ours, bench.repeat)
    loop = getattr(kinds_loops, make.__name__.lstrip("_"))
    theirs, wanted = _median_cpu(partial(loop, topics), bench.repeat)
    for name, value in wanted.items():
        if not math.isclose(found[f"model_{name}"], value, rel_tol=1e-6):
            raise BenchmarkError(f"{name} is {found[f'model_{name}']}, and the loop has {value}")
    events = rows * len(topics)
    rates = {"events/CPU s": events / mine, "the loop": events / theirs}
    yield {"events": events, **rates, "times as fast": theirs / mine}


_DETECTOR = {"task": "binary", "feedback": "none"}
_FORECAST = {"quantiles": {0.1: "p10", 0.5: "p50", 0.9: "p90"}, "naive": "naive"}
CASES = {
    "unlabelled": partial(_compare, _unlabelled, 1_000_000, _DETECTOR),
    "rated": partial(_compare, _rated, 500_000, {"task": "rated", "outcomes": [{"name": "judge"}]}),
    "forecast": partial(
        _compare, _forecast, 500_000, {"task": "regression", "feedback": {}, **_FORECAST}
    ),
    "multilabel": partial(_compare, _multilabel, 300_000, {"task": "multilabel", "feedback": {}}),
    "vectors": partial(_compare, _vectors, 10_000, _DETECTOR | {"features": ["embedding"]}),
}
