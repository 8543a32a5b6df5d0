"""A scenario's simulated events as frames. `timestamp` is in epoch milliseconds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness.scenario import Scenario
from monitor.core.columns import Array
from monitor.core.times import parse_duration

Frames = dict[str, pl.DataFrame]
_Columns = tuple[dict[str, Any], dict[str, Any]]  # of the predictions, and of their feedback

_CHUNK = 100_000
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


def ids(numbers: Array) -> pl.Series:
    """A UUID for each number, so that any prediction can be named again without being kept."""
    words = (numbers.astype(np.uint64)[:, None] * np.uint64(2)) + np.array([1, 2], np.uint64)
    for _ in range(3):
        words *= np.uint64(0x9E3779B97F4A7C15)
        words ^= words >> np.uint64(29)
    octets = words.view(np.uint8)
    digits = _HEX[np.stack([octets >> 4, octets & 15], axis=2).reshape(len(numbers), 32)]
    dashed = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    return pl.Series("id", dashed.view("S36").ravel()).cast(pl.String)


def chunks(scenario: Scenario, first: int = 0) -> Iterator[Frames]:
    """Row i of `feedback` answers row i of `predictions`. Times count back from zero.

    Ids are numbered from `first`.
    """
    random = np.random.default_rng(0)
    total = scenario.predictions
    span, wait = (parse_duration(given) // 1000 for given in (scenario.span, scenario.wait))
    for start in range(0, total, _CHUNK):
        numbers = np.arange(start, min(start + _CHUNK, total))
        size = len(numbers)
        times = numbers * span // total - span
        delays = np.minimum(random.exponential(wait / 24, size), wait / 2).astype(np.int64)
        own, answer = _TASKS[scenario.task](scenario, random, size)
        names = {"id": ids(first + numbers), "model": _choose(scenario.model_names, random, size)}
        predictions = pl.DataFrame(
            {
                **names,
                "version": _choose(["v1", "v2"], random, size),
                **own,
                "country": _choose(_countries(scenario.slices), random, size),
                **_features(scenario, random, size),
                **_unused(scenario.unused_fields, random, size),
                "timestamp": times,
            }
        )
        if scenario.models == 1:
            del names["model"]
        later = {"timestamp": np.minimum(times + delays, 0)}
        frames = {"predictions": predictions, "feedback": pl.DataFrame(names | answer | later)}
        if not scenario.labelled:
            frames["feedback"] = frames["feedback"].clear()
        if scenario.outcomes:
            sales = pl.DataFrame(names | {"value": random.lognormal(3, size=size).round(2)} | later)
            frames["sale"] = sales.filter(random.random(size) < 0.1)
        yield frames


def in_time_order(source: Iterator[Frames], end_ms: int) -> Iterator[Frames]:
    """The same events as producers would write them, ending at `end_ms`."""
    held: Frames = {}
    for frames in source:
        due = pl.col("timestamp") <= end_ms + frames["predictions"]["timestamp"][-1]
        for stream, frame in frames.items():
            dated = frame.with_columns(pl.col("timestamp") + end_ms)
            held[stream] = pl.concat([held.get(stream, dated.clear()), dated]).sort("timestamp")
        yield {stream: frame.filter(due) for stream, frame in held.items()}
        held = {stream: frame.filter(~due) for stream, frame in held.items()}
    yield held


def _choose(names: list[str], random: np.random.Generator, size: int) -> pl.Series:
    return pl.Series(names).gather(random.integers(len(names), size=size))


def _countries(count: int) -> list[str]:
    return [f"{chr(65 + number % 26)}{number // 26}" for number in range(count)]


def _features(scenario: Scenario, random: np.random.Generator, size: int) -> dict[str, Any]:
    names = scenario.feature_names
    if scenario.feature_form == "text":  # from 2 to 50 categories each
        levels = [[f"level-{n}" for n in range(2 + 7 * place % 49)] for place in range(len(names))]
        return {name: _choose(own, random, size) for name, own in zip(names, levels, strict=True)}
    columns = {name: random.lognormal(size=size).round(3) for name in names}
    if scenario.feature_form == "nested":
        return {"features": pl.DataFrame(columns).to_struct()}
    return columns


def _unused(count: int, random: np.random.Generator, size: int) -> dict[str, Any]:
    return {
        f"extra_{n}": ids(random.integers(2**40, size=size)) if n % 2 else random.random(size)
        for n in range(count)
    }


def _binary(_: Scenario, random: np.random.Generator, size: int) -> _Columns:
    scores = (1 / (1 + np.exp(-random.normal(-1.5, 1.5, size)))).round(6).clip(1e-6, 1 - 1e-6)
    return {"score": scores}, {"label": (random.random(size) < scores).astype(np.int64)}


def _multiclass(scenario: Scenario, random: np.random.Generator, size: int) -> _Columns:
    weights = random.lognormal(0, 1.5, (size, scenario.classes))
    # Whole millionths that sum to one, as short as a logger would write them.
    parts = (weights / weights.sum(axis=1, keepdims=True) * 990_000).astype(np.int64) + 1
    parts[np.arange(size), parts.argmax(axis=1)] += 1_000_000 - parts.sum(axis=1)
    drawn = (parts.cumsum(axis=1) <= random.integers(1_000_000, size=(size, 1))).sum(axis=1)
    return (
        {"probabilities": pl.Series(parts / 1e6).arr.to_list()},
        {"label": pl.Series(scenario.class_names).gather(drawn)},
    )


def _regression(_: Scenario, random: np.random.Generator, size: int) -> _Columns:
    minutes = 5 + random.lognormal(3, 0.5, size)
    actual = minutes * random.lognormal(0, 0.2, size)
    return {"prediction": minutes.round(2)}, {"label": actual.round(2)}


def _ranking(scenario: Scenario, random: np.random.Generator, size: int) -> _Columns:
    length = scenario.items
    numbers = random.integers(1, 1000, (size, length)).cumsum(axis=1)
    items = "sku-" + pl.Series(numbers.ravel()).cast(pl.String)
    clicked = np.arange(size) * length + np.minimum(random.geometric(0.2, size), length) - 1
    return {"items": items.reshape((size, length)).arr.to_list()}, {"item": items.gather(clicked)}


_TASKS = {
    "binary": _binary,
    "multiclass": _multiclass,
    "regression": _regression,
    "ranking": _ranking,
}
