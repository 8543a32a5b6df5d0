"""What label ages and `unit` add to `monitor replay`, on simulated JSON Lines."""

import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness.bench import Bench, Row

_START, _DAYS = 1_767_571_200, 8
_SETTINGS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "one age": {"ages": ["1h"]},
    "three ages": {"ages": ["1h", "6h", "12h"]},
    "unit": {"unit": "user"},
}


def _write(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    times, scores = _START + np.sort(rng.uniform(0, _DAYS * 86400, rows)), rng.random(rows)
    ids = pl.Series(np.arange(rows)).cast(pl.String)
    made = {"id": ids, "timestamp": times.round(3), "score": scores.round(6)}
    sizes = {"version": 2, "country": 20, "user": 100_000}
    made |= {name: rng.integers(0, size, rows) for name, size in sizes.items()}
    pl.DataFrame(made).write_ndjson(folder / "p.jsonl")
    labelled_at, labels = (times + rng.exponential(600, rows)).round(3), rng.random(rows) < scores
    answers = pl.DataFrame({"id": ids, "timestamp": labelled_at, "label": labels})
    answers.sort("timestamp").write_ndjson(folder / "f.jsonl")


def _cpu(folder: Path, settings: dict[str, Any]) -> float:
    model = {"name": "m", "task": "binary", "feedback": {}, "wait": "1d", "segments": ["country"]}
    (folder / "m.yaml").write_text(json.dumps({"models": [model | settings]}))
    files = ["-c", "m.yaml", "--predictions", "p.jsonl", "--feedback", "f.jsonl"]
    command = [sys.executable, "-m", "monitor", "replay", *files, "--format", "json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def _added(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        _write(folder := Path(name), round(2_000_000 * bench.scale))
        runs = [[_cpu(folder, own) for own in _SETTINGS.values()] for _ in range(bench.repeat)]
    medians = np.median(runs, axis=0).tolist()
    for title, seconds in zip(_SETTINGS, medians, strict=True):
        yield {"settings": title, "CPU s": seconds, "times the defaults": seconds / medians[0]}


CASES = {"added-cpu": _added}
