"""Users' own metrics: a river metric, or any class with its `update` and `get`.

Each is built afresh over the newest pairs, so it needs no way to undo, merge or store itself, and
its cost does not grow with traffic.
"""

import json
import logging
import math
import pkgutil
import time
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any

from monitor.config import ModelConfig
from monitor.config.metrics import CustomMetric
from monitor.core.background import in_background
from monitor.core.errors import ConfigError
from monitor.core.snapshot import Sample
from monitor.stats.newest import NewestPairs

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.5
HUNG_SECONDS = 30.0

_Fields = dict[str, Any]
_Trial = tuple[Callable[[], Any], Any]  # what builds a metric, and one that it built

_trials: dict[str, futures.Future[_Trial]] = {}  # those that have not returned in time


class CustomMetrics:
    def __init__(self, model: ModelConfig) -> None:
        self._metrics = [_Metric(model, settings) for settings in model.metrics.custom]
        self._isolated = False

    def isolate(self) -> None:
        """From now on users' code runs on other threads, so that a service outlives a hang."""
        self._isolated = True

    def evaluate(self, newest: NewestPairs) -> list[Sample]:
        return [s for metric in self._metrics for s in metric.evaluate(newest, self._isolated)]


class _Metric:
    def __init__(self, model: ModelConfig, settings: CustomMetric) -> None:
        self._model, self._settings = model, settings
        self._build = _builder(model, settings)
        self._revision: str | None = None
        self._samples: list[Sample] = []
        self._running: futures.Future[list[Sample]] | None = None
        self._started_at = 0.0
        self._slow = self._failed = False

    def evaluate(self, newest: NewestPairs, isolated: bool) -> list[Sample]:
        """Once it has been slow it is not waited for, and each result shows a turn later."""
        self._collect()
        if self._revision != newest.revision and not self._running:
            self._revision = newest.revision
            work = partial(self._compute, [pair.fields for pair in newest.pairs])
            if isolated:
                self._running, self._started_at = in_background(work), time.monotonic()
                if not self._slow:
                    self._slow = not futures.wait([self._running], WAIT_SECONDS).done
                self._collect()
            else:
                self._samples = work()
        return self._samples

    def _collect(self) -> None:
        if self._running and self._running.done():
            self._samples, self._running = self._running.result(), None
        elif self._running and time.monotonic() - self._started_at > HUNG_SECONDS:
            self._samples = []
            self._report(f"has run for over {HUNG_SECONDS:g} s, and is absent until it returns")

    def _report(self, trouble: str) -> None:
        if not self._failed:
            self._failed = True
            log.error("model %r: the metric %r %s", self._model.name, self._settings.name, trouble)

    def _compute(self, encoded: list[str]) -> list[Sample]:
        pairs = [json.loads(fields) for fields in encoded]
        shadows, size = self._model.shadow, self._settings.window
        served = [row for row, pair in enumerate(pairs) if pair["version"] not in shadows]
        window = pairs[served[-size] :] if len(served) >= size else pairs
        groups = {"": [pair for pair in window if pair["version"] not in shadows]}
        for pair in window:
            if pair["version"]:
                groups.setdefault(pair["version"], []).append(pair)
        samples = []
        for version, members in groups.items():
            labels = {"model": self._model.name, "window": str(size)}
            labels |= {"version": version} if version else {}
            if math.isfinite(value := self._value(members)):
                samples.append(Sample(f"model_{self._settings.name}", labels, value))
        return samples

    def _value(self, pairs: list[_Fields]) -> float:
        try:
            metric, counted, arguments = self._build(), False, self._model.spec.custom_arguments
            wants_labels = getattr(metric, "requires_labels", True)
            weighted = getattr(metric, "works_with_weights", False)
            for pair in pairs:
                truth, predicted = arguments(pair, wants_labels)
                if predicted is not None:
                    weight = [pair["weight"]] if weighted and "weight" in pair else []
                    metric.update(truth, predicted, *weight)
                    counted = True
            return float(metric.get()) if counted else math.nan
        except (Exception, SystemExit) as error:  # the user's code must not stop anything else
            self._report(f"failed: {error!r}")
            return math.nan


def _builder(model: ModelConfig, metric: CustomMetric) -> Callable[[], Any]:
    """Importing and building run the user's code too. A hang is waited for only once."""
    place, key = f"model {model.name!r}, metric {metric.name!r}", repr((metric.use, metric.args))
    if key not in _trials:
        _trials[key] = in_background(partial(_try_building, metric))
        futures.wait([_trials[key]], HUNG_SECONDS)
    if not _trials[key].done():
        raise ConfigError(f"{place}: building {metric.use} has taken over {HUNG_SECONDS:g} s")
    try:
        build, sample = _trials.pop(key).result()
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{place}: cannot build {metric.use}: {error}") from None
    if not (hasattr(sample, "update") and hasattr(sample, "get")):
        raise ConfigError(f"{place}: {metric.use} needs the methods `update` and `get`")
    return build


def _try_building(metric: CustomMetric) -> _Trial:
    build = partial(pkgutil.resolve_name(metric.use), **metric.args)
    return build, build()
