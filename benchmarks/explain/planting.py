"""Streams with a fault in a known group of their rows."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitor.core.columns import Array

DAY = 86_400
FAULTS = ("inverted", "zeroed", "swapped")  # of the outputs
RELABELLED = "relabelled"  # the outputs are sound, and the labels are inverted


class Stream(NamedTuple):
    """`rows` has `timestamp` in seconds, `label`, the model's output as `healthy`, and fields."""

    name: str
    task: str
    features: Sequence[str]
    segments: Sequence[str]
    rows: pl.DataFrame

    @classmethod
    def read(cls, path: Path) -> "Stream":
        about = json.loads(path.with_suffix(".json").read_text())
        lists = about["features"], about["segments"]
        return cls(path.stem, about["task"], *lists, pl.read_parquet(path))

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([*self.segments, *self.features]))

    @property
    def output(self) -> str:
        return "score" if self.task == "binary" else "prediction"

    def loss(self, outputs: Array, labels: Array) -> Array:
        if self.task != "binary":
            return abs(outputs - labels)
        return -np.log(np.where(labels, outputs, 1 - outputs).clip(1e-15))

    def model(self) -> dict[str, Any]:
        lists = {"features": list(self.features), "segments": list(self.segments)}
        return {"name": "m", "task": self.task, **lists}


def simulated(task: str, count: int, days: int, fields: int = 10, seed: int = 0) -> Stream:
    """Independent rows. Half of the fields are categories, and the loss varies with two."""
    random = np.random.default_rng(seed)
    columns: dict[str, Any] = {}
    for number in range(fields // 2):
        weights = 1 / np.arange(1, (3, 5, 8, 12, 20)[number % 5] + 1)
        codes = random.choice(len(weights), count, p=weights / weights.sum())
        columns[f"c{number}"] = pl.Series([f"v{n}" for n in range(len(weights))]).gather(codes)
        columns[f"x{number}"] = random.normal(size=count).astype(np.float32)
    signal = columns["x0"] * np.where(columns["c0"] == "v2", 0.5, 2.5) - 1
    if task == "binary":
        healthy = 1 / (1 + np.exp(-signal))
        label = (random.random(count) < healthy) * 1
    else:
        healthy = np.exp(3 + signal / 5)
        label = healthy * np.exp(random.normal(0, 0.15, count))
    times = 20_000 * DAY + np.arange(count) * days * DAY // count
    rows = pl.DataFrame({"timestamp": times, "label": label, "healthy": healthy, **columns})
    return Stream(f"simulated {task}", task, list(columns)[1:], list(columns)[:1], rows)


def members(rows: pl.DataFrame, where: Mapping[str, Any]) -> Array:
    """The rows of a group, as `explain` writes it."""

    def test(name: str, value: Any) -> pl.Expr:
        if isinstance(value, str):
            return pl.col(name).cast(pl.String) == value
        number = pl.col(name).cast(pl.Float64)
        return pl.col(name).is_null() if value is None else number.is_between(*value)

    tests = [test(*condition) for condition in where.items()]
    return rows.select(pl.all_horizontal(tests).fill_null(False)).to_series().to_numpy()


def random_group(stream: Stream, rows: pl.DataFrame, random: np.random.Generator) -> dict[str, Any]:
    """Conditions on one or two fields, which hold for 1 to 5% of the rows."""

    def condition(name: str) -> Any:
        values = rows[name].drop_nulls()
        if values.dtype == pl.String or name in stream.segments:
            return str(values[int(random.integers(len(values)))])
        width = np.exp(random.uniform(np.log(0.01), np.log(0.5)))
        low = np.clip(random.uniform(-width, 1), 0, 1 - width)
        return np.quantile(values, [low, low + width], method="lower").astype(float).tolist()

    count = 1 + (random.random() < 2 / 3)
    for attempt in range(10_000):
        names = random.choice(stream.fields, count if attempt < 300 else 2, replace=False)
        where = {name: condition(name) for name in names.tolist()}
        if 0.01 <= members(rows, where).mean() <= 0.05:
            return where
    raise ValueError(f"no group of {stream.name} has 1 to 5% of its rows")


def broken(stream: Stream, healthy: Array, fault: str, random: np.random.Generator) -> Array:
    """The outputs under a fault. `inverted` doubles an amount, and `swapped` takes other rows'."""
    if fault == "inverted":
        return 1 - healthy if stream.task == "binary" else 2 * healthy
    if fault == "zeroed":
        return np.full(len(healthy), 0.001)
    return random.permutation(healthy)
