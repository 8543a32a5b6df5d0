"""The Python API against river on a million rows that each has in its own form beforehand."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median_low
from typing import Any

import polars as pl

from benchmarks.harness import files, oracle, product
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.scenario import Scenario
from benchmarks.peers.river_columns import SCORERS
from monitor import Monitor
from monitor.config import Task

# What river is timed on. The product has every metric on, unless it is narrowed to these.
_SAME_METRICS = {
    "binary": ["accuracy", "precision", "recall", "f1", "roc_auc", "log_loss"],
    "multiclass": ["accuracy", "precision", "recall", "f1", "roc_auc", "log_loss"],
    "regression": ["mae", "rmse", "mape", "smape", "r2"],
    "ranking": ["mrr", "ndcg"],
}


def _product(scenario: Scenario, frame: pl.DataFrame, **settings: Any) -> oracle.Answers:
    if scenario.task == "multiclass":
        settings["classes"] = scenario.class_names
    monitor = Monitor(scenario.task, name="fraud", **settings)
    monitor.add_predictions(frame)
    return product.pooled(monitor.results(complete=True))


def _compare(task: Task, bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(Scenario(2_000_000, task))
    frame = files.frames(scenario, joined=False)["predictions"]
    frame = frame.drop("model", "version", "country", "timestamp").rechunk()
    columns, wanted = frame.to_dict(as_series=False), oracle.expected(scenario)
    del wanted["samples"]

    def rate(who: str, score: Callable[[], oracle.Answers], runs: int) -> float:
        seconds = []
        for _ in range(runs):
            began = time.process_time()
            answers = score()
            seconds.append(time.process_time() - began)
            oracle.check(who, answers, wanted)
        return len(frame) / median_low(seconds)

    ours = partial(_product, scenario, frame)
    ours()  # loads the compiled code, as importing river has loaded its own
    same = rate("Monitor", partial(ours, metrics={"only": _SAME_METRICS[task]}), bench.repeat)
    every = rate("Monitor", ours, bench.repeat)
    theirs = rate("river", partial(SCORERS[task], columns, scenario.class_names), bench.repeat)
    yield {
        "rows": len(frame),
        "rows/CPU s": same,
        "with every metric": every,
        "river": theirs,
        "monitor is": same / theirs,
        "and with every metric": every / theirs,
    }


CASES = {task: partial(_compare, task) for task in _SAME_METRICS}
