"""What the archive costs `monitor run`, and `monitor explain` on a large file."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.explain import planting
from benchmarks.harness import product
from benchmarks.harness.bench import Bench, Row, monitor
from benchmarks.harness.process import MIB, WORK, BenchmarkError, Usage, run
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.topics import Loaded

_PLANTED = {"c1": "v2", "c2": "v1"}  # 2.7% of the rows


def _archiving(bench: Bench, loaded: Loaded) -> Usage:
    """From the start until the last event is in the archive."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        config = bench.config(loaded.scenario, loaded.topics, archive=folder)
        with product.service(config) as service, service:
            accepted = service.drain(loaded).total("monitor_events_total", outcome="accepted")
            usage = service.stop()
        files = Path(folder).rglob("*.parquet")
        if sum(pl.scan_parquet(f).select(pl.len()).collect().item() for f in files) != accepted:
            raise BenchmarkError("the archive does not hold exactly the accepted events")
    return usage


def _archive(scenario: Scenario, bench: Bench) -> Iterator[Row]:
    without, with_it = (bench.race(way, bench.scaled(scenario)) for way in (monitor(), _archiving))
    for title, rate in (("off", without), ("on", with_it)):
        costs = {
            "CPU cost %": 100 * (1 - rate.gross / without.gross),
            "wall cost %": 100 * (1 - without.usage.wall / rate.usage.wall),
        }
        yield {"archive": title, **rate.row(), **costs}


def _explain(faulty: bool, bench: Bench) -> Iterator[Row]:
    stream = planting.simulated("binary", int(10_000_000 * bench.scale), days=28, fields=20)
    start, healthy = stream.rows["timestamp"][0] + 21 * planting.DAY, pl.col("healthy")
    group = pl.lit(planting.members(stream.rows, _PLANTED) & faulty) & (
        pl.col("timestamp") >= start
    )
    score = pl.when(group).then(1 - healthy).otherwise(healthy)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        config, path = Path(folder, "config.yaml"), Path(folder, "rows.parquet")
        config.write_text(json.dumps({"models": [stream.model()]}))
        stream.rows.with_row_index("id").with_columns(score=score).write_parquet(path)
        command = [*product.MONITOR, "explain", "-c", config, "--predictions", path]
        count = len(stream.rows)
        del stream

        def measure() -> Usage:
            usage, output = run([*command, "--from", start, "--format", "json"])
            if [json.loads(line)["where"] for line in output.splitlines()] != [_PLANTED] * faulty:
                raise BenchmarkError(f"explain found {output or 'nothing'}")
            return usage

        usage = bench.best(measure)
    yield {"rows": count, "wall s": usage.wall, "CPU s": usage.cpu, "peak MiB": usage.peak / MIB}


CASES = {
    "archive": partial(_archive, Scenario()),
    "archive-features": partial(_archive, Scenario(2_000_000, features=20)),
    "explain": partial(_explain, True),
    "explain-no-cause": partial(_explain, False),
}
