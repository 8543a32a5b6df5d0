"""`monitor replay` and the Python API on the wide suite's shapes, against the same river loop.

The loop reads the events from Kafka, replay from JSON Lines, and the API from frames.
"""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import files, oracle, product
from benchmarks.harness.bench import Bench, Rate, Row
from benchmarks.harness.peers import RIVER
from benchmarks.harness.process import Usage, run
from benchmarks.harness.scenario import Scenario
from benchmarks.suites.wide import SCENARIOS
from monitor import Monitor

# The other shapes differ only in how they lie in Kafka.
_SHAPES = (
    *("binary", "multiclass", "regression", "ranking"),
    *("2-kb", "50-models", "100-classes", "100-items", "outcomes"),
)


def _replay(bench: Bench, scenario: Scenario, wanted: oracle.Answers) -> Usage:
    with files.written(scenario, "jsonl", joined=True) as paths:

        def measure() -> Usage:
            usage, output = run(files.replay(scenario, paths))
            oracle.check("monitor replay", files.answers(output), wanted)
            return usage

        return bench.median(measure)


def _api_seconds(scenario: Scenario, wanted: oracle.Answers) -> float:
    """Of a `Monitor` for each model, given its own rows."""
    frames = files.frames(scenario, joined=True)
    seconds = 0.0
    for model in scenario.model_settings({stream: stream for stream in frames}):
        own = {
            stream: frame.filter(model=model["name"]) if scenario.models > 1 else frame
            for stream, frame in frames.items()
        }
        settings: dict[str, Any] = {k: v for k, v in model.items() if k != "predictions"}
        began = time.process_time()
        monitor = Monitor(**settings | {"feedback": True})
        monitor.add_predictions(own["predictions"])
        monitor.add_feedback(own["feedback"])
        if scenario.outcomes:
            monitor.add_outcome("sale", own["sale"])
        results = monitor.results(complete=True)
        seconds += time.process_time() - began
        if model["name"] == scenario.model_names[0]:
            oracle.check("Monitor", product.pooled(results), wanted)
    return seconds


def _compare(scenario: Scenario, bench: Bench) -> Iterator[Row]:
    scenario = bench.scaled(scenario)
    loaded, theirs = bench.load(scenario), bench.race(RIVER, scenario)
    gross = net = math.nan  # replay takes one model at a time
    if scenario.models == 1:
        start_up = _replay(bench, scenario.least, {}).cpu
        rate = Rate(loaded.messages, _replay(bench, scenario, loaded.answers), start_up)
        gross, net = rate.gross, rate.net
    _api_seconds(scenario.least, {})  # loads the compiled code
    api = loaded.messages / product.warm(lambda: _api_seconds(scenario, loaded.answers))
    yield {
        "river loop": theirs.gross,
        "river without start-up": theirs.net,
        "replay is": gross / theirs.gross,
        "and without start-up": net / theirs.net,
        "the API is": api / theirs.net,
    }


CASES = {name: partial(_compare, SCENARIOS[name]) for name in _SHAPES}
