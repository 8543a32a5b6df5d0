"""Metrics for each period's predictions, however much later their feedback came."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.config import ModelConfig
from monitor.core.events import EARLY, Changes
from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.core.times import format_duration
from monitor.core.views import Views
from monitor.engine import Aggregates, Engine, Reporting


class CohortEngine(Engine):
    """An engine that keeps separate aggregates for each period of prediction time."""

    def __init__(self, model: ModelConfig, length: int) -> None:
        quiet = model.alerts.model_copy(update={"enabled": False})
        super().__init__(model.model_copy(update={"windows": [], "alerts": quiet}))
        self._length, self._label = length, format_duration(length)
        self._periods: dict[int, Aggregates] = {}

    def snapshots(self) -> Iterator[tuple[int, ModelSnapshot]]:
        """Each period by its start. The `window` label is the period's length."""
        for period, aggregates in sorted(self._periods.items()):
            snapshot = Reporting(self.model).snapshot(aggregates, self.watermark)
            samples, sliced = self._relabel(snapshot.samples), self._relabel(snapshot.sliced)
            views = partial(self._relabel_views, snapshot.views)
            yield (
                period * self._length,
                replace(snapshot, samples=samples, sliced=sliced, views=views),
            )

    def _relabel_views(self, views: Callable[[], Views]) -> Views:
        return {
            self._label if window == "all" else window: plots for window, plots in views().items()
        }

    def _relabel(self, samples: Iterable[Sample]) -> list[Sample]:
        window = {"window": self._label}
        return [
            Sample(name, {**labels, **window} if labels["window"] == "all" else labels, value)
            for name, labels, value in samples
            if "window" in labels
        ]

    def _count(self, kind: str, changes: Changes) -> None:
        if kind == EARLY:
            return
        periods = changes.columns["predicted_at"] // self._length
        order = np.argsort(periods, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(periods[order])) + 1):
            period = int(periods[rows[0]])
            if period not in self._periods:  # they are many, so none may queue changes
                self._periods[period] = Aggregates(self.model, queue=False)
            self._periods[period].add(kind, changes[rows])
