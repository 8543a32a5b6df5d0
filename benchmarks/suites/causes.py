"""What the archive costs `monitor run`, and `monitor explain` on a large file."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median_low

import polars as pl

from benchmarks.explain import planting
from benchmarks.harness import product
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, WORK, BenchmarkError, Usage, run
from benchmarks.harness.scenario import Scenario
from benchmarks.harness.topics import Loaded

_PLANTED = {"c1": "v2", "c2": "v1"}  # 2.7% of the rows


def _drain(bench: Bench, loaded: Loaded, archive: bool, counted: list[float]) -> Usage:
    """The usage is until the exit, with all in the archive. `counted` gets the time to catch up."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        config = bench.config(loaded.scenario, loaded.topics, archive=folder if archive else None)
        with product.service(config) as service, service:
            accepted = service.drain(loaded).total("monitor_events_total", outcome="accepted")
            counted.append(service.child.age)
            usage = service.stop()
        sizes = (pl.scan_parquet(f).select(pl.len()) for f in Path(folder).rglob("*.parquet"))
        if sum(size.collect().item() for size in sizes) != accepted * archive:
            raise BenchmarkError("the archive does not hold exactly the accepted events")
    return usage


def _archive(scenario: Scenario, bench: Bench) -> Iterator[Row]:
    """A cost is the share of the rate that is lost."""
    loaded, results = bench.load(bench.scaled(scenario)), {}
    for archive in False, True:
        counted: list[float] = []
        usage = bench.median(partial(_drain, bench, loaded, archive, counted))
        times = {"to catch up": median_low(counted), "to exit": usage.wall, "CPU": usage.cpu}
        results[archive] = times
        yield {
            "archive": "on" if archive else "off",
            "events": loaded.messages,
            **{f"{name}, s": seconds for name, seconds in times.items()},
            **{f"{n}, cost %": 100 * (1 - results[False][n] / s) for n, s in times.items()},
            "peak MiB": usage.peak / MIB,
        }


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

        usage = bench.median(measure)
    yield {"rows": count, "wall s": usage.wall, "CPU s": usage.cpu, "peak MiB": usage.peak / MIB}


CASES = {
    "archive": partial(_archive, Scenario()),
    "archive-features": partial(_archive, Scenario(2_000_000, features=20)),
    "explain": partial(_explain, True),
    "explain-no-cause": partial(_explain, False),
}
