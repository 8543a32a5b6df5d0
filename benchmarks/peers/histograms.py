"""A dict join into score histograms, with no call for each event: the fastest plain Python."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log
from typing import Any

BINS = 1000  # an even number puts the threshold on an edge, so the bins hold the confusions too


def new_cell() -> list[Any]:
    """Two counts for each bin, of negatives and positives, and then the summed log loss."""
    return [0] * (2 * BINS + 2) + [0.0]


class HistogramJoin:
    def __init__(self) -> None:
        self._predictions: dict[str, Any] = {}
        self._labels: dict[str, int] = {}
        self.cells: dict[str, Any] = defaultdict(lambda: defaultdict(new_cell))

    # The counting is written out in both methods, because a call would cost a tenth of the rate.
    def add_predictions(self, events: Iterable[Any]) -> None:
        waiting, take, cells = self._predictions, self._labels.pop, self.cells
        for event in events:
            label = take(event.id, None)
            if label is None:
                waiting[event.id] = event
            else:
                cell, score = cells[event.version][event.country], event.score
                cell[2 * int(score * BINS) + label] += 1
                cell[-1] -= log(score if label else 1 - score)

    def add_feedback(self, events: Iterable[Any]) -> None:
        waiting, take, cells = self._labels, self._predictions.pop, self.cells
        for event in events:
            prediction, label = take(event.id, None), event.label
            if prediction is None:
                waiting[event.id] = label
            else:
                cell, score = cells[prediction.version][prediction.country], prediction.score
                cell[2 * int(score * BINS) + label] += 1
                cell[-1] -= log(score if label else 1 - score)


def answers(cells: Mapping[str, Mapping[str, Sequence[Any]]]) -> dict[str, float]:
    every = [cell for by_country in cells.values() for cell in by_country.values()]
    *counts, loss = map(sum, zip(*every, strict=True))
    negatives, positives, pairs = counts[0::2], counts[1::2], sum(counts)
    below = area = 0.0
    for negative, positive in zip(negatives, positives, strict=True):
        area += positive * (below + negative / 2)
        below += negative
    return {
        "samples": pairs,
        "roc_auc": area / (below * sum(positives)),
        "log_loss": loss / pairs,
        "accuracy": (sum(negatives[: BINS // 2]) + sum(positives[BINS // 2 :])) / pairs,
    }
