"""A scenario's traffic in files, and `monitor replay` on them."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import oracle, product, traffic
from benchmarks.harness.process import WORK
from benchmarks.harness.scenario import Scenario

_END_MS = 1_750_000_000_000
_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
}


@contextlib.contextmanager
def written(scenario: Scenario, suffix: str, joined: bool) -> Iterator[dict[str, Path]]:
    """A file for each stream if they are to be `joined`, or else one of labelled predictions."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        paths = {}
        for stream, frame in frames(scenario, joined).items():
            paths[stream] = Path(folder, f"{stream}.{suffix}")
            _WRITERS[suffix](frame, paths[stream])
        yield paths


def frames(scenario: Scenario, joined: bool) -> traffic.Frames:
    chunks = traffic.chunks(scenario)
    if not joined:
        chunks = (
            {"predictions": c["predictions"].hstack(c["feedback"].select("^(label|item)$"))[:, 1:]}
            for c in chunks
        )
    parts = list(traffic.in_time_order(chunks, _END_MS))
    return {stream: pl.concat([part[stream] for part in parts]) for stream in parts[0]}


def replay(scenario: Scenario, paths: dict[str, Path]) -> list[object]:
    """The command, whose config is written beside the files."""
    config = paths["predictions"].with_name("config.yaml")
    config.write_text(json.dumps({"models": scenario.model_settings({s: s for s in paths})}))
    inputs = [f"--{'outcome=' * (s == 'sale')}{s}={path}" for s, path in paths.items()]
    return [*product.MONITOR, "replay", "-c", config, *inputs, "--complete", "--format", "json"]


def answers(output: str) -> oracle.Answers:
    lines = map(json.loads, output.splitlines())
    return product.pooled((line["name"], line["labels"], line["value"]) for line in lines)
