"""`monitor replay` against pandas and scikit-learn on the same files, start-up included."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.harness import files, oracle
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, Usage, run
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
        who: str, command: Sequence[object], read: Callable[[str], oracle.FeedbackBuffer]
    ) -> Usage:
        usage, output = run(command)
        oracle.check(who, read(output), wanted)
        return usage

    with files.written(scenario, suffix, joined) as paths:
        job = {"task": scenario.task, "class_names": scenario.class_names, "files": paths}
        peer = [sys.executable, "-m", "benchmarks.peers.pandas_batch", json.dumps(job, default=str)]
        command = files.replay(scenario, paths)
        ours = bench.best(lambda: measure("monitor replay", command, files.answers))
        theirs = bench.best(lambda: measure("pandas", peer, json.loads))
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


CASES = {
    "labelled-csv": partial(_compare, Scenario(20_000_000), "csv", False),
    "joined-csv": partial(_compare, Scenario(10_000_000), "csv", True),
    **{
        f"{task}-{suffix}": partial(_compare, Scenario(1_000_000, task), suffix, True)
        for task, suffixes in _SUFFIXES.items()
        for suffix in suffixes
    },
}
