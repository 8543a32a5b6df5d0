"""Checks that go through `monitor replay --every`, with one chunk of rows in each hour."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import metrics

from benchmarks.alerts.peers import nannyml
from monitor.core.columns import Array

CHUNK = 5_000
ESTIMATED = ("accuracy", "precision", "recall", "f1", "roc_auc")
_START = 1_700_006_400  # a midnight, in seconds
_HOUR = 3_600
_FEATURES = {"AGEP": "numeric", "SCHL": "categorical", "RELP": "categorical"}

Gauges = dict[tuple[str, str], Array]  # by name and its one label beside `model`, for each chunk


def _replay(
    reference: pl.DataFrame,
    analysis: pl.DataFrame,
    delay: int | None,
    features: dict[str, str] | None = None,
    spread: bool = False,
) -> Gauges:
    """Labels come `delay` hours late, or never. Unless `spread`, a chunk has one timestamp."""
    row = pl.int_range(pl.len())
    time = _START + (row * _HOUR // CHUNK if spread else row // CHUNK * _HOUR + _HOUR // 2)
    analysis = analysis.with_columns(id=row, timestamp=time)
    late = (1 if delay is None else delay) * _HOUR
    labels = analysis.select("id", "label", timestamp=pl.col("timestamp") + late)
    model = {
        "name": "m",
        "task": "binary",
        "windows": ["1h"],
        "features": features or {},
        "reference": {"predictions": "reference.csv"},
    }
    command = [sys.executable, "-m", "monitor", "replay", "-c", "monitor.yaml", "--every", "1h"]
    command += ["--format", "json", "--predictions", "predictions.csv", "--feedback", "labels.csv"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "monitor.yaml").write_text(json.dumps({"models": [model]}))
        reference.write_csv(folder / "reference.csv")
        analysis.drop("label").write_csv(folder / "predictions.csv")
        # A replay in which no ids meet is an error, so one label comes after the last chunk.
        (labels[-1] if delay is None else labels).write_csv(folder / "labels.csv")
        printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    chunks = -(-len(analysis) // CHUNK)
    gauges: Gauges = defaultdict(lambda: np.full(chunks, np.nan))
    for sample in map(json.loads, printed.splitlines()):
        chunk = int(-((_START - sample["time"]) // _HOUR)) - 1
        labels = sample["labels"].items()
        others = [value for label, value in labels if label not in ("model", "cause")]
        if sample["name"] == "model_broken" and not sample["value"]:
            continue
        if len(others) == 1 and 0 <= chunk < chunks:
            gauges[sample["name"].removeprefix("model_"), others[0]][chunk] = sample["value"]
    return gauges


def _truth(analysis: pl.DataFrame, metric: str) -> Array:
    column = "score" if metric == "roc_auc" else "prediction"
    measure = getattr(metrics, f"{metric}_score")
    return np.array([measure(rows["label"], rows[column]) for rows in analysis.iter_slices(CHUNK)])


def _compare_estimates(
    name: str, reference: pl.DataFrame, analysis: pl.DataFrame, delay: int | None, peer: Path | None
) -> None:
    gauges = _replay(reference, analysis, delay)
    estimates = {"monitor": {m: gauges[f"{m}_estimated", "1h"] for m in ESTIMATED}}
    if peer:
        [answer] = nannyml(peer, "estimated", [(reference, analysis)], CHUNK, ESTIMATED)
        estimates["CBPE"] = {m: np.array(answer[m]["value"]) for m in ESTIMATED}
    for who, values in estimates.items():
        errors = [np.abs(values[m] - _truth(analysis, m)).mean() for m in ESTIMATED]
        print(f"| {name} | {who} |", *(f"{error:.4f} |" for error in errors), flush=True)


def _simulate(rng: np.random.Generator, centre: Array, spread: Array, bend: Array) -> pl.DataFrame:
    """Chunks of overconfident scores, whose meaning moves with `bend`."""
    centre, spread, bend = (np.repeat(each, CHUNK) for each in (centre, spread, bend))
    margin = rng.normal(centre, spread)
    truth = 0.8 * margin * (1 - 0.4 * bend) - 0.6 * bend
    label = rng.random(len(margin)) < 1 / (1 + np.exp(-truth))
    columns = {"score": 1 / (1 + np.exp(-margin)), "prediction": margin >= 0, "label": label}
    return pl.DataFrame(columns).cast({"prediction": int, "label": int})


def _census(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows = pl.read_csv(path).rename({"predicted_probability": "score", "employed": "label"})
    return rows.filter(pl.col("year") == 2015), rows.filter(pl.col("year") > 2015)


def report_estimates(rng: np.random.Generator, census: Path | None, peer: Path | None) -> None:
    print("| mean absolute error | |", *(f"{metric} |" for metric in ESTIMATED))
    print("|---" * (len(ESTIMATED) + 2) + "|")
    if census:
        _compare_estimates("census, labels withheld", *_census(census), None, peer)
    reference = _simulate(rng, np.full(10, -0.5), np.full(10, 2.5), np.zeros(10))
    hours = np.arange(48)
    centre, spread = rng.uniform(-1.5, 0.5, len(hours)), rng.uniform(1.5, 3, len(hours))
    for name, bend, delay in (
        ("inputs shift, labels withheld", 0 * hours, None),
        ("calibration jumps, labels 4 h late", 1.0 * (hours >= 8), 4),
        ("calibration slides, labels 4 h late", hours / len(hours), 4),
    ):
        _compare_estimates(name, reference, _simulate(rng, centre, spread, bend), delay, peer)


def report_census(path: Path, peer: Path | None) -> None:
    reference, analysis = _census(path)
    for spread in (False, True):
        print("rows spread over each hour" if spread else "each chunk judged whole")
        gauges = _replay(reference, analysis, 0, _FEATURES, spread)
        for (name, label), values in gauges.items():
            if name in ("degraded", "broken", "drifted"):
                flagged = np.flatnonzero(values == 1).tolist()
                psi = (
                    f", PSI up to {np.nanmax(gauges['psi', label]):.2f}"
                    if name == "drifted"
                    else ""
                )
                print(f"  {name} {label}: chunks {flagged}{psi}")
    if peer:
        watched = ["accuracy", "roc_auc"]
        [answer] = nannyml(peer, "realised", [(reference, analysis)], CHUNK, watched)
        for metric in watched:
            print(f"NannyML {metric}: chunks {np.flatnonzero(answer[metric]['alert']).tolist()}")
