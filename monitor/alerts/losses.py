"""Each watched metric as the mean of a loss between 0 and 1, summed by step and group."""

from typing import NamedTuple

import numpy as np

from monitor.alerts import keys
from monitor.alerts.keys import ABSENT, FLAG_BITS
from monitor.alerts.tally import KEY_MASK, StepTally
from monitor.config import ModelConfig, Task
from monitor.config.alerts import Watched
from monitor.core.columns import Array
from monitor.native.compiled import kernel

WATCHED: dict[Task, tuple[Watched, ...]] = {
    "binary": ("accuracy", "precision", "recall", "roc_auc"),
    "multiclass": ("accuracy",),
    "regression": ("mae",),
    "ranking": ("ndcg",),
}


class Tolerance(NamedTuple):
    """The loss may rise by `size * (constant + factor * loss)`."""

    size: float
    constant: int
    factor: int


_TOLERANCES: dict[Watched, Tolerance] = {
    "accuracy": Tolerance(0.1, 0, 1),  # a share of the errors
    "precision": Tolerance(0.1, 1, -1),  # a share of the metric
    "recall": Tolerance(0.1, 1, -1),
    "roc_auc": Tolerance(0.015, 1, 0),
    "mae": Tolerance(0.075, 0, 1),
    "ndcg": Tolerance(0.05, 1, -1),
}


def tolerance(model: ModelConfig, metric: Watched) -> tuple[float, float]:
    default, constant, factor = _TOLERANCES[metric]
    size = model.alerts.tolerance.get(metric, default)
    return size * constant, size * factor


def error_cap(codes: Array, counts: Array) -> float:
    """Where absolute errors are cut off, so that no single one can open an incident."""
    errors = keys.magnitudes(codes)
    wrong = errors > 0
    if not wrong.any():
        return float(np.finfo(np.float32).tiny)
    return 3 * float(np.quantile(errors[wrong], 0.95, weights=counts[wrong], method="inverted_cdf"))


def loss_sums(task: Task, pairs: StepTally, bounds: Array, cap: float) -> Array:
    """[run, metric, (count, total, sum of squares)] for the runs of rows between `bounds`."""
    if task in ("binary", "multiclass"):
        sums = np.empty((len(bounds) - 1, 4, 3))
        _classify(bounds, pairs.cells, pairs.counts, sums)
        return sums[:, : len(WATCHED[task])]
    values = keys.magnitudes(pairs.codes)
    losses = 1 - values if task == "ranking" else np.minimum(values / cap, 1)
    terms = (pairs.counts, pairs.counts * losses, pairs.counts * losses**2)
    return np.stack([np.add.reduceat(term, bounds[:-1]) for term in terms], axis=1)[:, None]


@kernel
def _classify(bounds: Array, cells: Array, counts: Array, sums: Array) -> None:
    for run in range(len(bounds) - 1):
        pairs = predicted = actual = hits = 0
        code = -1
        positives = negatives = tied_positives = tied_negatives = 0
        misordered = 0.0  # doubled, so that a tie counts 1
        for row in range(bounds[run], bounds[run + 1]):
            key, count = cells[row] & KEY_MASK, counts[row]
            positive = count * (key & 1)
            pairs += count
            actual += positive
            predicted += count * (key >> 1 & 1)
            hits += positive * (key >> 1 & 1)
            if key >> FLAG_BITS != code:
                code, tied_positives, tied_negatives = key >> FLAG_BITS, 0, 0
            if code != ABSENT:
                negative = count - positive
                misordered += negative * (2 * positives - tied_positives)
                misordered += positive * tied_negatives
                tied_positives += positive
                tied_negatives += negative
                positives += positive
                negatives += negative
        # A run's AUC varies no more than the mean of this many coin tosses (Hoeffding).
        tosses = min(positives, negatives)
        sums[run, 0, 0], sums[run, 0, 1] = pairs, predicted + actual - 2 * hits
        sums[run, 1, 0], sums[run, 1, 1] = predicted, predicted - hits
        sums[run, 2, 0], sums[run, 2, 1] = actual, actual - hits
        sums[run, 3, 0], sums[run, 3, 1] = tosses, misordered / (2 * max(positives, negatives, 1))
        for metric in range(4):
            sums[run, metric, 2] = sums[run, metric, 1]
