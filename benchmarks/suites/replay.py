"""`monitor replay` against pandas and scikit-learn on the same files, start-up included."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.harness import files, oracle, product
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, BenchmarkError, Usage, run
from benchmarks.harness.scenario import Scenario
from monitor.config import Task

# CSV has no lists, which the other two tasks need.
_SUFFIXES: dict[Task, tuple[str, ...]] = {
    "binary": ("csv", "jsonl", "parquet"),
    "regression": ("csv", "jsonl", "parquet"),
    "multiclass": ("jsonl", "parquet"),
    "ranking": ("jsonl", "parquet"),
}


def _compare(scenario: Scenario, suffix: str, joined: bool, bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(scenario)
    wanted = oracle.expected(scenario)

    def measure(
        who: str, command: Sequence[object], read: Callable[[str], oracle.Answers]
    ) -> Usage:
        usage, output = run(command)
        oracle.check(who, read(output), wanted)
        return usage

    with files.written(scenario, suffix, joined) as paths:
        job = {"task": scenario.task, "class_names": scenario.class_names, "files": paths}
        peer = [sys.executable, "-m", "benchmarks.peers.pandas_batch", json.dumps(job, default=str)]
        command = files.replay(scenario, paths)
        ours = bench.median(lambda: measure("monitor replay", command, files.answers))
        theirs = bench.median(lambda: measure("pandas", peer, json.loads))
    yield {
        "rows": scenario.predictions * len(paths),
        "wall s": ours.wall,
        "pandas wall s": theirs.wall,
        "times as fast": theirs.wall / ours.wall,
        "CPU s": ours.cpu,
        "pandas CPU s": theirs.cpu,
        "times as cheap": theirs.cpu / ours.cpu,
        "peak MiB": ours.peak / MIB,
        "pandas peak MiB": theirs.peak / MIB,
        "share of memory": ours.peak / theirs.peak,
    }


def _cores(scenario: Scenario, suffix: str, joined: bool, bench: Bench) -> Iterator[Row]:
    """The same replay on one core and on two, which must print the same."""
    scenario, cores = bench.scaled(scenario), sorted(os.sched_getaffinity(0))
    outputs: set[str] = set()

    def measure(count: int) -> Usage:
        usage, output = run(["taskset", "-c", ",".join(map(str, cores[:count])), *command])
        outputs.add(output)
        return usage

    with files.written(scenario, suffix, joined) as paths:
        command = files.replay(scenario, paths)
        one, two = (bench.median(partial(measure, count)) for count in (1, 2))
    if len(outputs) > 1:
        raise BenchmarkError("one core and two gave different results")
    oracle.check("monitor replay", files.answers(outputs.pop()), oracle.expected(scenario))
    yield {
        "one core, wall s": one.wall,
        "two cores": two.wall,
        "times as fast": one.wall / two.wall,
        "share of the CPU time": two.cpu / one.cpu,
    }


def _hourly(bench: Bench) -> Iterator[Row]:
    """A month of 9,000 labelled rows, reported at every hour."""
    scenario = Scenario(18_000, span="30d")
    with files.written(scenario, "csv", joined=False) as paths:
        command = [*product.MONITOR, "replay", "--task", "binary", "--every", "1h"]
        command += ["--format", "json", "--predictions", str(paths["predictions"])]
        usage = bench.median(lambda: run(command)[0])
    yield {"wall s": usage.wall, "CPU s": usage.cpu, "peak MiB": usage.peak / MIB}


CASES = {
    "labelled-csv": partial(_compare, Scenario(20_000_000), "csv", False),
    "joined-csv": partial(_compare, Scenario(10_000_000), "csv", True),
    **{
        f"{task}-{suffix}": partial(_compare, Scenario(1_000_000, task), suffix, True)
        for task, suffixes in _SUFFIXES.items()
        for suffix in suffixes
    },
    "two-cores": partial(_cores, Scenario(), "jsonl", True),
    "two-cores-csv": partial(_cores, Scenario(10_000_000), "csv", False),
    "every-hour": _hourly,
}
