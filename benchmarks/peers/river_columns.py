"""river on lists of values, for the core metrics that the product's Python API also gives."""

from collections.abc import Callable
from math import log2
from typing import Any

from river import metrics, stats

Columns = dict[str, list[Any]]


def _binary(columns: Columns, _classes: list[str]) -> dict[str, float]:
    # Accuracy, precision, recall and F1 share one matrix, so one update serves them all.
    confusions, area, loss = metrics.ConfusionMatrix(), metrics.ROCAUC(), metrics.LogLoss()
    for score, label in zip(columns["score"], map(bool, columns["label"]), strict=True):
        confusions.update(label, score >= 0.5)
        area.update(label, score)
        loss.update(label, score)
    accuracy = metrics.Accuracy(confusions)
    return {"accuracy": accuracy.get(), "roc_auc": area.get(), "log_loss": loss.get()}


def _multiclass(columns: Columns, classes: list[str]) -> dict[str, float]:
    confusions, loss = metrics.ConfusionMatrix(), metrics.CrossEntropy()
    areas, numbers = [metrics.ROCAUC() for _ in classes], {c: n for n, c in enumerate(classes)}
    for given, name in zip(columns["probabilities"], columns["label"], strict=True):
        label = numbers[name]
        confusions.update(label, given.index(max(given)))
        loss.update(label, {label: given[label]})
        for number, area in enumerate(areas):
            area.update(number == label, given[number])
    return {
        "accuracy": metrics.Accuracy(confusions).get(),
        "log_loss": loss.get(),
        "roc_auc": sum(area.get() for area in areas) / len(areas),
    }


def _regression(columns: Columns, _classes: list[str]) -> dict[str, float]:
    kept = {"mae": metrics.MAE(), "rmse": metrics.RMSE(), "mape": metrics.MAPE()}
    kept |= {"smape": metrics.SMAPE(), "r2": metrics.R2()}
    updates = [metric.update for metric in kept.values()]
    for prediction, label in zip(columns["prediction"], columns["label"], strict=True):
        for update in updates:
            update(label, prediction)
    return {name: metric.get() for name, metric in kept.items()}


def _ranking(columns: Columns, _classes: list[str]) -> dict[str, float]:
    """River has no ranking metrics, so these are its means of plain formulas."""
    mrr, ndcg = stats.Mean(), stats.Mean()
    for items, item in zip(columns["items"], columns["item"], strict=True):
        rank = items.index(item) + 1
        mrr.update(1 / rank)
        ndcg.update(1 / log2(rank + 1))
    return {"mrr": mrr.get(), "ndcg": ndcg.get()}


SCORERS: dict[str, Callable[[Columns, list[str]], dict[str, float]]] = {
    "binary": _binary,
    "multiclass": _multiclass,
    "regression": _regression,
    "ranking": _ranking,
}
