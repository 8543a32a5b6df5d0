"""How far each day's estimate is from what its labels later show, beside NannyML's.

A stream is NAME.parquet, with `timestamp`, `labelled_at`, `label`, the output `healthy` and the
features, and NAME.json, which names its `task` and `features`. Its first days are the reference.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness.bench import Row
from benchmarks.harness.process import run
from monitor.core.columns import Array

_DAY, _REFERENCE_DAYS, _DAYS = 86_400, 90, 120
_ERROR = pl.col("prediction") - pl.col("label")
_TRUTHS = {
    "binary": {"accuracy": ((pl.col("score") >= 0.5) == pl.col("label").cast(bool)).mean()},
    "regression": {"mae": _ERROR.abs().mean(), "rmse": (_ERROR**2).mean().sqrt()},
}
_LABELS = {
    "no labels": None,
    "labels a day late": pl.col("labelled_at") + _DAY,
    "labels as they came": pl.col("labelled_at"),
}


def report(streams: list[Path], nannyml: Path) -> Iterator[Row]:
    for path in streams:
        about = json.loads(path.with_suffix(".json").read_text())
        output = "score" if about["task"] == "binary" else "prediction"
        day = pl.col("timestamp") // _DAY
        rows = pl.read_parquet(path).rename({"healthy": output}).sort("timestamp")
        rows = rows.with_row_index("id").filter(day < day.min() + _REFERENCE_DAYS + _DAYS)
        rows = rows.with_columns(day=pl.when(day >= day.min() + _REFERENCE_DAYS).then(day))
        truths = _TRUTHS[about["task"]]
        truth = rows.drop_nulls("day").group_by("day").agg(**truths).sort("day")
        with tempfile.TemporaryDirectory() as folder:
            rows.write_parquet(whole := Path(folder, "rows.parquet"))
            peer = [nannyml, "-P", Path(__file__).with_name("nannyml_peer.py"), whole]
            found = {"NannyML": json.loads(run([*peer, *about["features"]])[1].splitlines()[-1])}
            for title, when in _LABELS.items():
                printed = _replay(Path(folder), about, rows, when)
                found[title] = {name: _by_day(printed, name, truth["day"]) for name in truths}
        for name in truths:
            true = truth[name].to_numpy()
            errors = {who: float(np.abs(own[name] - true).mean()) for who, own in found.items()}
            yield {"stream": path.stem, "metric": name, "its mean": float(true.mean()), **errors}


def _replay(folder: Path, about: dict[str, Any], rows: pl.DataFrame, when: pl.Expr | None) -> str:
    reference, rows = rows.filter(pl.col("day").is_null()), rows.drop_nulls("day")
    for name, own, at in (("reference", reference, pl.col("labelled_at")), ("new", rows, when)):
        own.drop("label").write_parquet(folder / f"{name}.parquet")
        if at is not None:
            own.select("id", "label", timestamp=at).write_parquet(folder / f"{name}-labels.parquet")
    model = {"name": "m", "task": about["task"], "features": about["features"], "windows": ["1d"]}
    model["reference"] = {
        "predictions": "reference.parquet",
        "feedback": "reference-labels.parquet",
    }
    model |= {"feedback": "none"} if when is None else {"feedback": {}, "wait": "3d"}
    (folder / "monitor.yaml").write_text(json.dumps({"models": [model]}))
    command = [sys.executable, "-m", "monitor", "replay", "-c", folder / "monitor.yaml"]
    command += ["--every", "1d", "--format", "json", "--predictions", folder / "new.parquet"]
    return run(command + ["--feedback", folder / "new-labels.parquet"] * (when is not None))[1]


def _by_day(printed: str, name: str, days: pl.Series) -> Array:
    found: dict[int, float] = {}
    for sample in map(json.loads, printed.splitlines()):
        if sample["name"] == f"model_{name}_estimated" and sample["labels"]["window"] == "1d":
            found.setdefault(int(-(-sample["time"] // _DAY)) - 1, sample["value"])
    return np.array([found.get(day, np.nan) for day in days])
