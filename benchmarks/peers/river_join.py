"""A dict join into river's metrics, for each task.

What adds up is kept once, for a version and country together. AUC does not, so it is kept pooled,
by version and by country; for multiclass, pooled alone, with one for each class. River has no
ranking metrics, so those are means of plain formulas.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import log2
from statistics import fmean
from typing import Any

from river import metrics, stats


class _Classifier:
    def __init__(self, loss: Any) -> None:
        self.confusions, self.loss = metrics.ConfusionMatrix(), loss

    def sums(self) -> dict[str, float]:
        pairs = self.confusions.n_samples
        return {
            "samples": pairs,
            "accuracy": self.confusions.total_true_positives,
            "log_loss": self.loss.get() * pairs,
        }


class _Binary(_Classifier):
    def __init__(self, _job: Any, areas: list[Any]) -> None:
        super().__init__(metrics.LogLoss())
        self._areas = areas

    def update(self, prediction: Any, answer: Any) -> None:
        score, label = prediction.score, answer.label == 1
        self.confusions.update(label, score >= 0.5)
        self.loss.update(label, score)
        for area in self._areas:
            area.update(label, score)


class _Multiclass(_Classifier):
    def __init__(self, job: Any, areas: list[Any]) -> None:
        super().__init__(metrics.CrossEntropy())
        self._areas = [(number, area.update) for number, area in enumerate(areas)]
        self._numbers = {name: number for number, name in enumerate(job.class_names)}

    def update(self, prediction: Any, answer: Any) -> None:
        given, label = prediction.probabilities, self._numbers[answer.label]
        self.confusions.update(label, given.index(max(given)))
        self.loss.update(label, {label: given[label]})
        for number, update in self._areas:
            update(number == label, given[number])


class _Regression:
    def __init__(self, _job: Any, _areas: list[Any]) -> None:
        self._pairs = 0
        self._metrics = {"mae": metrics.MAE(), "mse": metrics.MSE(), "mape": metrics.MAPE()}

    def update(self, prediction: Any, answer: Any) -> None:
        self._pairs += 1
        for metric in self._metrics.values():
            metric.update(answer.label, prediction.prediction)

    def sums(self) -> dict[str, float]:
        sums = {name: metric.get() * self._pairs for name, metric in self._metrics.items()}
        return {"samples": self._pairs, **sums}


class _Ranking:
    def __init__(self, _job: Any, _areas: list[Any]) -> None:
        self._mrr, self._ndcg = stats.Mean(), stats.Mean()

    def update(self, prediction: Any, answer: Any) -> None:
        rank = prediction.items.index(answer.item) + 1
        self._mrr.update(1 / rank)
        self._ndcg.update(1 / log2(rank + 1))

    def sums(self) -> dict[str, float]:
        pairs = self._mrr.n
        return {"samples": pairs, "mrr": self._mrr.get() * pairs, "ndcg": self._ndcg.get() * pairs}


_CELLS: dict[str, Any] = {
    "binary": _Binary,
    "multiclass": _Multiclass,
    "regression": _Regression,
    "ranking": _Ranking,
}


class RiverJoin:
    def __init__(self, job: Any) -> None:
        self._job = job
        self._predictions: dict[str, Any] = {}
        self._answers: dict[str, Any] = {}
        self._cells: dict[tuple[str, str, str], Any] = {}
        self._areas: dict[tuple[str, ...], Any] = defaultdict(metrics.ROCAUC)
        self._cell_of: dict[str, Any] = {}  # a sale may come after the label
        self._sales: list[Any] = []

    def add(self, stream: str, events: Iterable[Any]) -> None:
        if stream == "sale":
            self._sales += events
        elif stream == "predictions":
            for event in events:
                if (answer := self._answers.pop(event.id, None)) is None:
                    self._predictions[event.id] = event
                else:
                    self._count(event, answer)
        else:
            for event in events:
                if (prediction := self._predictions.pop(event.id, None)) is None:
                    self._answers[event.id] = event
                else:
                    self._count(prediction, event)

    def answers(self) -> dict[str, float]:
        first = self._job.first_model
        parts = [cell.sums() for key, cell in self._cells.items() if key[0] == first]
        pairs = sum(part["samples"] for part in parts)
        found = {name: sum(part[name] for part in parts) / pairs for name in parts[0]}
        if self._job.task == "binary":
            found["roc_auc"] = self._areas[first,].get()
        if self._job.task == "multiclass" and self._areas:
            found["roc_auc"] = fmean(area.get() for area in self._areas_of((first,)))
        if self._job.task == "regression":
            found["rmse"] = found["mse"] ** 0.5
        if self._job.outcomes:
            values: dict[Any, Any] = defaultdict(stats.Mean)
            for sale in self._sales:
                values[self._cell_of[sale.id]].update(sale.value)
            found["outcome_rate"] = sum(value.n for value in values.values()) / pairs
        return found | {"samples": pairs}

    def _areas_of(self, key: tuple[str, ...]) -> list[Any]:
        if "roc_auc" in self._job.skips:
            return []
        if self._job.task == "multiclass":
            return [self._areas[key[0], name] for name in self._job.class_names]
        return [self._areas[name] for name in (key[:1], key[:2], (key[0], "", key[2]))]

    def _count(self, prediction: Any, answer: Any) -> None:
        job = self._job
        model = prediction.model if job.models > 1 else job.first_model
        key = (model, prediction.version, prediction.country)
        if (cell := self._cells.get(key)) is None:
            cell = self._cells[key] = _CELLS[job.task](job, self._areas_of(key))
        cell.update(prediction, answer)
        if job.outcomes:
            self._cell_of[prediction.id] = cell
