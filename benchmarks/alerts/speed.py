"""CPU time that alerts take, on the simulated changes of 5 million events over 7 days."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from monitor.alerts import AlertEvaluator, AlertInputs
from monitor.config import parse_model
from monitor.core.columns import Categories
from monitor.core.events import FEEDBACK, NUMBER, PAIRS, PREDICTIONS, TEXT, Changes
from monitor.core.times import DAY, MINUTE

PREDICTIONS_MADE = 2_500_000
BATCH = 50_000
FEATURES = [f"f{index}" for index in range(10)]


def _text(rng: np.random.Generator, values: int) -> Categories:
    codes = rng.integers(0, values, BATCH, dtype=np.int32)
    return Categories(codes, [f"value {index}" for index in range(values)])


def measure(slices: int, features: int, predictions: int = PREDICTIONS_MADE) -> tuple[float, float]:
    """Nanoseconds an event, and the megabytes of a whole checkpoint."""
    rng = np.random.default_rng(0)
    names = FEATURES[:features]
    settings = {"segments": ["country"], "features": names, "limits": {"slices": slices}}
    model = parse_model({"name": "m", "task": "binary", "feedback": {}, **settings})
    alert_inputs, evaluator, spent = AlertInputs(model), AlertEvaluator(model), 0.0
    for first in range(0, predictions, BATCH):
        times = (first + np.arange(BATCH)) * (7 * DAY // PREDICTIONS_MADE)
        score = rng.beta(1, 2, BATCH)
        columns = {
            "predicted_at": times - rng.integers(0, 10 * MINUTE, BATCH),
            "version": _text(rng, 2),
            "segment.country": _text(rng, slices),
            "score": score,
            "prediction": (score >= 0.5).astype(np.int8),
            "label": (rng.random(BATCH) < score).astype(np.int8),
            **{NUMBER + name: rng.normal(size=BATCH) for name in names[:7]},
            **{TEXT + name: _text(rng, 20) for name in names[7:]},
        }
        changes, watermark = Changes(times, np.ones(BATCH, np.int8), columns), int(times[-1])
        began = time.process_time()
        for stream in (PREDICTIONS, FEEDBACK):
            alert_inputs.hear(stream, "", times)
        alert_inputs.add(PREDICTIONS, changes)
        alert_inputs.add(PAIRS, changes)
        evaluator.update(alert_inputs.close(watermark), watermark)
        spent += time.process_time() - began
    records = [
        part.read() for part in (*alert_inputs.parts().values(), *evaluator.parts().values())
    ]
    size = sum(getattr(value, "nbytes", 0) for record in records for value in record.values())
    return spent / (2 * predictions) * 1e9, size / 1e6


def _write_messages(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    score, times = rng.beta(1, 2, rows).round(6), 1.7e9 + np.arange(rows) * (7 * 86_400 / rows)
    ids = pl.Series(np.arange(rows)).cast(str).str.pad_start(12, "r")
    text = {"version": 2, "country": 10, **dict.fromkeys(FEATURES[7:], 20)}
    columns = {
        **{name: "v" + pl.Series(rng.integers(0, n, rows)).cast(str) for name, n in text.items()},
        **{name: rng.normal(size=rows).round(4) for name in FEATURES[:7]},
    }
    predictions = {"id": ids, "timestamp": times, "score": score, **columns}
    labels = {"id": ids, "timestamp": times + 60, "label": (rng.random(rows) < score) * 1}
    pl.DataFrame(predictions).write_ndjson(folder / "predictions.jsonl")
    pl.DataFrame(labels).write_ndjson(folder / "labels.jsonl")


def _replay_seconds(folder: Path, **settings: object) -> float:
    """The least CPU time of three runs of the whole command."""
    model = {"name": "m", "task": "binary", "wait": "1h", "segments": ["country"], **settings}
    (folder / "monitor.yaml").write_text(json.dumps({"models": [model]}))
    command = [sys.executable, "-m", "monitor", "replay", "-c", "monitor.yaml", "--format", "json"]
    command += ["--predictions", "predictions.jsonl", "--feedback", "labels.jsonl"]
    spent = [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
    for _ in range(3):
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return float(np.diff(spent).min())


def report_replay() -> None:
    """The same JSON with and without alerts. A small run's time is taken off, for start-up."""
    configs = {"no alerts": {"alerts": {"enabled": False}}, "alerts": {}}
    configs["alerts and 10 features"] = {"features": FEATURES}
    seconds = []
    with tempfile.TemporaryDirectory() as name:
        for rows in (1_000, 1_001_000):
            _write_messages(Path(name), rows)
            seconds.append([_replay_seconds(Path(name), **config) for config in configs.values()])
    rates = 2_000_000 / np.diff(seconds, axis=0)[0]
    for name, rate in zip(configs, rates, strict=True):
        print(f"{name}: {rate:,.0f} events a CPU second, {rate / rates[0]:.0%}")


def report() -> None:
    measure(10, 10, 4 * BATCH)  # loads the compiled code
    print("| slices | features | ns an event | checkpoint, MB |\n|---|---|---|---|")
    for slices, features in ((10, 0), (10, 10), (100, 0), (1000, 0)):
        cost, size = measure(slices, features)
        print(f"| {slices:,} | {features} | {cost:.0f} | {size:.1f} |")
