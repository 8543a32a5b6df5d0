"""Users' own metrics: a river metric, or any class with its `update` and `get`.

Each is built afresh over the newest pairs, so it needs no way to undo, merge or store itself, and
its cost does not grow with traffic.
"""

import json
import logging
import math
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from monitor.config import ModelConfig
from monitor.config.metrics import CustomMetric
from monitor.core.errors import ConfigError
from monitor.core.snapshot import Sample
from monitor.stats.newest import NewestPairs

log = logging.getLogger(__name__)

_Fields = dict[str, Any]


class CustomMetrics:
    def __init__(self, model: ModelConfig) -> None:
        self._model = model
        self._builders = [(metric, _builder(model, metric)) for metric in model.metrics.custom]
        self._failed: set[str] = set()
        self._cached: tuple[str | None, list[Sample]] = None, []

    def evaluate(self, newest: NewestPairs) -> list[Sample]:
        if self._cached[0] != newest.revision:
            pairs = [json.loads(pair.fields) for pair in newest.pairs]
            self._cached = newest.revision, list(self._samples(pairs))
        return self._cached[1]

    def _samples(self, pairs: list[_Fields]) -> Iterator[Sample]:
        shadows = self._model.shadow
        served = [row for row, pair in enumerate(pairs) if pair["version"] not in shadows]
        for metric, build in self._builders:
            window = pairs[served[-metric.window] :] if len(served) >= metric.window else pairs
            groups = {"": [pair for pair in window if pair["version"] not in shadows]}
            for pair in window:
                if pair["version"]:
                    groups.setdefault(pair["version"], []).append(pair)
            for version, members in groups.items():
                labels = {"model": self._model.name, "window": str(metric.window)}
                labels |= {"version": version} if version else {}
                if math.isfinite(value := self._value(metric.name, build, members)):
                    yield Sample(f"model_{metric.name}", labels, value)

    def _value(self, name: str, build: Callable[[], Any], pairs: list[_Fields]) -> float:
        try:
            metric, counted, arguments = build(), False, self._model.spec.custom_arguments
            wants_labels = getattr(metric, "requires_labels", True)
            weighted = getattr(metric, "works_with_weights", False)
            for pair in pairs:
                truth, predicted = arguments(pair, wants_labels)
                if predicted is not None:
                    weight = [pair["weight"]] if weighted and "weight" in pair else []
                    metric.update(truth, predicted, *weight)
                    counted = True
            return float(metric.get()) if counted else math.nan
        except Exception as error:  # the user's code must not stop the other metrics
            if name not in self._failed:
                self._failed.add(name)
                log.error("model %r: the metric %r failed: %r", self._model.name, name, error)
            return math.nan


def _builder(model: ModelConfig, metric: CustomMetric) -> Callable[[], Any]:
    place = f"model {model.name!r}, metric {metric.name!r}"
    try:
        build = partial(pkgutil.resolve_name(metric.use), **metric.args)
        sample = build()
    except Exception as error:
        raise ConfigError(f"{place}: cannot build {metric.use}: {error}") from None
    if not (hasattr(sample, "update") and hasattr(sample, "get")):
        raise ConfigError(f"{place}: {metric.use} needs the methods `update` and `get`")
    return build
