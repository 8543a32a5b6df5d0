"""How often the 95% intervals cover the truth, on simulated data.

    python -m benchmarks.intervals [--runs 2000] [--seed 0]

Each run is one version of one model, so the intervals are those that are exported. The truth is
the same metric on two million pairs.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig, parse_model
from monitor.core.columns import Array, Categories, Lists, Probabilities
from monitor.core.events import PAIRS, Changes
from monitor.metrics import compare, evaluate
from monitor.stats import ModelStats

Random = np.random.Generator

_RUNS_AT_ONCE = 500
_ENDS = ("lower", "upper")


class Scenario(NamedTuple):
    task: str
    draw: Callable[[Random, int], dict[str, Any]]
    pairs: int
    # The coverage to reach. Without an upper limit, an interval may be conservative.
    target: tuple[float, float] = (0.93, 0.97)
    kind: str = PAIRS


def binary(rng: Random, rows: int, positives: float, gap: float, weighted: bool = False) -> Any:
    labels = rng.random(rows) < positives
    margins = rng.normal(gap * (labels - 0.5), 1)
    scores = 1 / (1 + np.exp(-gap * margins) * (1 - positives) / positives)
    served = scores >= min(0.5, 5 * positives)
    columns = {
        "label": labels.astype(np.int8),
        "score": scores,
        "prediction": served.astype(np.int8),
    }
    return columns | ({"weight": rng.gamma(2, 1, rows)} if weighted else {})


def multiclass(rng: Random, rows: int, classes: int) -> Any:
    labels, names = rng.integers(0, classes, rows), [str(name) for name in range(classes)]
    odds = np.exp(1.5 * rng.normal(1.5 * np.eye(classes)[labels], 1))
    return {
        "label": Categories(labels, names),
        "prediction": Categories(odds.argmax(axis=1), names),
        "probabilities": Probabilities(odds / odds.sum(axis=1, keepdims=True), names),
    }


def regression(rng: Random, rows: int) -> Any:
    labels = rng.uniform(10, 30, rows)
    return {"label": labels, "prediction": labels + rng.normal(0.3, 2, rows)}


def ranking(rng: Random, rows: int) -> Any:
    clicked = rng.random((rows, 12)) < 0.4 / np.arange(1, 13)
    items, lengths = np.tile(np.arange(12, dtype=np.uint64), (rows, 1)), clicked.sum(axis=1)
    return {
        "items": Lists.from_lengths(np.full(rows, 12), items.ravel()),
        "judged": Lists.from_lengths(lengths, items[clicked]),
        "relevance": Lists.from_lengths(lengths, np.ones(lengths.sum())),
    }


def sales(rng: Random, rows: int, rate: float) -> Any:
    sold = (rng.random(rows) < rate).astype(np.int64)
    return {"count": sold, "value": sold * rng.gamma(4, 10, rows)}


AT_LEAST_90 = (0.90, 1.0)
SCENARIOS = {
    "binary, 100 a class": Scenario("binary", partial(binary, positives=0.5, gap=1.5), 200),
    "binary, 100 a class, weighted": Scenario(
        "binary", partial(binary, positives=0.5, gap=1.5, weighted=True), 200
    ),
    "binary, 1% of 2,000": Scenario(
        "binary", partial(binary, positives=0.01, gap=2), 2000, AT_LEAST_90
    ),
    "binary, 1% of 2,000, AUC 0.98": Scenario(
        "binary", partial(binary, positives=0.01, gap=3), 2000, AT_LEAST_90
    ),
    "binary, 15 a class": Scenario(
        "binary", partial(binary, positives=0.5, gap=1.5), 30, AT_LEAST_90
    ),
    "3 classes, 100 each": Scenario("multiclass", partial(multiclass, classes=3), 300),
    "8 classes, 100 each": Scenario("multiclass", partial(multiclass, classes=8), 800),
    "regression, 100": Scenario("regression", regression, 100),
    "ranking, 100": Scenario("ranking", ranking, 100),
    "outcome, 50% of 200": Scenario("binary", partial(sales, rate=0.5), 200, kind="sale"),
    "outcome, 1% of 2,000": Scenario(
        "binary", partial(sales, rate=0.01), 2000, AT_LEAST_90, "sale"
    ),
}


def coverage(scenario: Scenario, runs: int, seed: int, truth_pairs: int) -> dict[str, float]:
    """By metric, the share of runs whose interval holds the truth. An absent one does not."""
    rng = np.random.default_rng(seed)
    model = parse_model(
        {"name": "m", "task": scenario.task, "windows": [], "outcomes": [{"name": "sale"}]}
    )
    truth = _measure(model, scenario, rng, 1, truth_pairs)[0]
    covered: dict[str, list[bool]] = defaultdict(list)
    for done in range(0, runs, _RUNS_AT_ONCE):
        for found in _measure(
            model, scenario, rng, min(runs - done, _RUNS_AT_ONCE), scenario.pairs
        ):
            for (name, variant), value in truth.items():
                if (f"{name}_lower", variant) in truth:
                    lower, upper = (found.get((f"{name}_{end}", variant), np.nan) for end in _ENDS)
                    covered[f"{name} {variant}".strip()].append(lower <= value <= upper)
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


def difference_coverage(runs: int, seed: int) -> dict[str, float]:
    """For two versions that are the same model, how often a difference's interval holds 0."""
    rng = np.random.default_rng(seed)
    model = parse_model({"name": "m", "task": "binary", "windows": []})
    covered: dict[str, list[bool]] = defaultdict(list)
    for _ in range(runs):
        found = _measure(model, SCENARIOS["binary, 100 a class"], rng, 2, 200)[1]
        for name in [name for name, _ in found if name.endswith("_difference")]:
            covered[name].append(found[f"{name}_lower", ""] <= 0 <= found[f"{name}_upper", ""])
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


def _measure(
    model: ModelConfig, scenario: Scenario, rng: Random, runs: int, pairs: int
) -> list[dict[tuple[str, str], float]]:
    """Each run's gauges, by name and by `average` or `k`."""
    times: Array = np.zeros(runs * pairs, np.int64)
    versions = Categories(np.arange(runs).repeat(pairs), [str(run) for run in range(runs)])
    columns = {**scenario.draw(rng, len(times)), "version": versions, "predicted_at": times}
    stats = ModelStats(model)
    stats.add(scenario.kind, Changes(times, np.ones(len(times), np.int8), columns))
    found: list[dict[tuple[str, str], float]] = [{} for _ in range(runs)]
    for name, labels, value in evaluate(model, stats, 0) + (
        compare(stats).samples if runs == 2 else []
    ):
        if "version" in labels:
            variant = labels.get("average") or labels.get("k", "")
            found[int(labels["version"])][name.removeprefix("model_"), variant] = value
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    results = {
        name: (coverage(scenario, given.runs, given.seed, 2_000_000), scenario.target)
        for name, scenario in SCENARIOS.items()
    }
    results["two equal versions"] = difference_coverage(given.runs, given.seed), (0.93, 0.97)
    for name, (shares, (least, most)) in results.items():
        print(f"{name} (target {least:.0%} to {most:.0%})")
        for metric, share in shares.items():
            print(f"  {metric:30}{share:.1%}{'' if least <= share <= most else '  missed'}")


if __name__ == "__main__":
    main()
