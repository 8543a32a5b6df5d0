"""How often the intervals of operating points, predicted rates and fairness ratios hold the truth.

    python -m benchmarks.operating_points [--runs 1000] [--seed 0]
    python -m benchmarks.operating_points --data FILE --columns SCORE LABEL SEGMENT

Each run draws pairs at random from a population, which is simulated or the rows of a file. The
truth is the population's own value, from scikit-learn and NumPy.
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_curve

from monitor.config import parse_model
from monitor.core.columns import Array, Categories
from monitor.core.events import PAIRS, PREDICTIONS, SEGMENT, Changes
from monitor.metrics import evaluate, evaluate_slices
from monitor.stats import ModelStats

LEVELS = (0.01, 0.1)
_SLICES = ["reference", "other"]


class Population(NamedTuple):
    scores: Array
    labels: Array
    others: Array  # whether a row is outside the reference slice
    weights: Array
    threshold: float


def simulated(
    positives: float, gap: float, digits: int = 15, kept: float = 1, rows: int = 1_000_000
) -> Population:
    """Scores are rounded to `digits`. Only the share `kept` of negatives is there, with weights."""
    rng = np.random.default_rng(0)
    others = rng.random(rows) < 0.3
    labels = rng.random(rows) < positives / (positives + (1 - positives) * kept)
    margins = rng.normal(gap * (labels - 0.5) - 0.2 * others, 1)
    scores = (1 / (1 + np.exp(-gap * margins) * (1 - positives) / positives)).round(digits)
    return Population(
        scores, labels, others, np.where(labels, 1, 1 / kept), min(0.5, 5 * positives)
    )


def from_file(path: str, score: str, label: str, segment: str) -> Population:
    """The segment's commonest value is the reference, and all the rest are one slice."""
    rows = pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path)
    others = rows[segment] != rows[segment].mode().min()
    scores, labels = rows[score].cast(float).to_numpy(), rows[label].cast(bool).to_numpy()
    return Population(scores, labels, others.to_numpy(), np.ones(len(rows)), 0.5)


def truth_of(population: Population) -> dict[tuple[str, str], float]:
    scores, labels, others, weights, threshold = population
    fallout, recall, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    positives, flagged = np.average(labels, weights=weights), scores >= threshold

    def rate(rows: Array) -> float:
        return float(np.average(flagged[rows], weights=weights[rows]))

    truth = {
        ("output_mean", ""): float(np.average(scores, weights=weights)),
        ("predicted_rate", ""): rate(labels | ~labels),
        ("predicted_rate_ratio", ""): rate(others) / rate(~others),
        ("recall_ratio", ""): rate(labels & others) / rate(labels & ~others),
        ("false_positive_rate_ratio", ""): rate(~labels & others) / rate(~labels & ~others),
    }
    for level in LEVELS:
        caught = float(np.interp(level, fallout * (1 - positives) + recall * positives, recall))
        truth["recall_at_fpr", str(level)] = float(np.interp(level, fallout, recall))
        truth["recall_at_top", str(level)] = caught
        truth["precision_at_top", str(level)] = min(caught * positives / level, 1.0)
    return truth


def coverage(population: Population, pairs: int, runs: int, seed: int) -> dict[str, list[bool]]:
    """By metric, whether each interval held the truth. A run without one has no entry."""
    settings = {"false_positive_rates": LEVELS, "top_shares": LEVELS, "fairness": {"s": _SLICES[0]}}
    model = parse_model({"name": "m", "task": "binary", "windows": [], "segments": "s", **settings})
    rng, truth, covered = np.random.default_rng(seed), truth_of(population), defaultdict(list)
    times = np.zeros(pairs, np.int64)
    for _ in range(runs):
        rows, stats = rng.integers(0, len(population.scores), pairs), ModelStats(model)
        columns = {
            "score": population.scores[rows],
            "prediction": (population.scores[rows] >= population.threshold).astype(np.int8),
            "label": population.labels[rows].astype(np.int8),
            "weight": population.weights[rows],
            SEGMENT + "s": Categories(population.others[rows].astype(np.int32), _SLICES),
            "version": Categories.constant("", pairs),
            "predicted_at": times,
        }
        for kind in PAIRS, PREDICTIONS:
            stats.add(kind, Changes(times, np.ones(pairs, np.int8), columns))
        found = {
            (name.removeprefix("model_"), labels.get("fpr", labels.get("share", ""))): value
            for name, labels, value in [
                *evaluate(model, stats, 0),
                *evaluate_slices(model, stats, 0),
            ]
            if "slice" not in labels or "reference" in labels
        }
        for (name, level), value in truth.items():
            if (lower := found.get((f"{name}_lower", level))) is not None:
                upper = found.get((f"{name}_upper", level), np.inf)
                covered[f"{name} {level}".strip()].append(lower - 1e-9 <= value <= upper + 1e-9)
    return covered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", help="a CSV or Parquet file")
    parser.add_argument("--columns", nargs=3, default=["score", "label", "segment"])
    given = parser.parse_args()
    if given.data:
        real = from_file(given.data, *given.columns)
        cases = {f"{pairs:,} pairs": (real, pairs) for pairs in (1000, 10_000)}
    else:
        cases = {
            "30% of 1,000": (simulated(0.3, 1.5), 1000),
            "1% of 10,000": (simulated(0.01, 2), 10_000),
            "1% of 2,000": (simulated(0.01, 2), 2000),
            "30% of 2,000, 11 distinct scores": (simulated(0.3, 1.5, digits=1), 2000),
            "1%, 2,000 with a tenth of the negatives kept": (simulated(0.01, 2, kept=0.1), 2000),
        }
    for title, (population, pairs) in cases.items():
        print(title)
        for metric, held in coverage(population, pairs, given.runs, given.seed).items():
            print(f"  {metric:30}{np.mean(held):6.1%} of {len(held):,}")


if __name__ == "__main__":
    main()
