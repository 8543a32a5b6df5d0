"""Which metrics a model has. Every snapshot asks many times, and a config never changes."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cache, wraps
from typing import Any, TypeVar, cast

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.metrics.metric import Metric

_Function = TypeVar("_Function", bound=Callable[..., object])


def per_model(function: _Function) -> _Function:
    """Keep each result while the first argument, a model, lives. A result must not refer to it."""
    known: dict[int, dict[Hashable, Any]] = {}  # by identity, since a model has no hash

    @wraps(function)
    def once(model: ModelConfig, *more: Hashable) -> object:
        if (own := known.get(id(model))) is None:
            own = known[id(model)] = {}
            weakref.finalize(model, known.pop, id(model), None)
        if more not in own:
            own[more] = function(model, *more)
        return own[more]

    return cast(_Function, once)


@per_model
def headline_metrics(model: ModelConfig, kind: str) -> Sequence[Metric]:
    return [metric for metric in model.spec.metrics(kind) if CATALOGUE[metric.name].headline]


@per_model
def exported(model: ModelConfig, sliced: bool) -> Callable[[str], bool]:
    """Tells whether the gauge of a name is exported, or is for slices."""
    exports = model.metrics.exports
    return cache(lambda name: exports(name, sliced=sliced))
