"""A metric: a gauge's name, the accumulators it needs, and a function of their totals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from monitor.catalogue.entry import MODEL_PREFIX
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals

EPSILON = float(np.finfo(np.float64).eps)

_Function = TypeVar("_Function", bound=Callable[..., object])


class Measured(NamedTuple):
    """A row for each row of the totals, and a column for each set of labels.

    What is not finite is undefined, and is not exported. Metrics may divide by zero to say so.
    """

    value: Array
    lower: Array | None = None
    upper: Array | None = None
    labels: Sequence[Mapping[str, str]] = ({},)


# It is given the `Totals` of each accumulator that it needs, in order, and can read no others.
Formula: TypeAlias = Callable[..., Measured | Array]
_Formula = TypeVar("_Formula", bound=Formula)


class Metric(NamedTuple):
    name: str  # as exported
    formula: Formula
    needs: Sequence[Accumulator]
    by_column: bool  # column i needs only accumulator i

    @np.errstate(all="ignore")
    def compute(self, totals: Totals) -> Measured:
        """Every array is a matrix. A value is absent where an accumulator began too late."""
        result = self.formula(*map(totals.of, self.needs))
        value, lower, upper, labels = result if isinstance(result, Measured) else Measured(result)
        shape = (totals.rows, len(labels))
        value = value.reshape(shape).astype(np.float64, copy=False)
        if (whole := totals.covered_by(self.needs)) is not None:
            if not self.by_column:
                whole = np.logical_and.reduce(whole, axis=1, keepdims=True)
            value = where(whole, value)
        if lower is None or upper is None:
            return Measured(value, labels=labels)
        # The ends take in the value despite rounding, and are undefined where it is.
        lower, upper = lower.reshape(shape), upper.reshape(shape)
        return Measured(value, np.minimum(lower, value), np.maximum(upper, value), labels)


class MetricSet:
    """Metrics of one kind of change that tasks take together. Any file may add to one."""

    def __init__(self, kind: str = PAIRS) -> None:
        self.kind = kind
        self.names: list[str] = []
        self._makers: list[Callable[[ModelConfig], Metric | None]] = []

    def add(
        self,
        name: str,
        *needs: Accumulator,
        columns: Callable[[ModelConfig], Sequence[Accumulator]] | None = None,
        when: Callable[[ModelConfig], object] = lambda model: True,
    ) -> Callable[[_Formula], _Formula]:
        """Decorates the formula of the catalogue's gauge `model_NAME`.

        In place of `needs`, `columns` gives a model one accumulator for each column of the result.
        Only the models that `when` accepts have the metric, and pay for its accumulators.
        """
        name = name if name.startswith("monitor_") else MODEL_PREFIX + name

        def register(formula: _Formula) -> _Formula:
            def make(model: ModelConfig) -> Metric | None:
                own = columns(model) if columns else needs
                return Metric(name, formula, own, bool(columns)) if own and when(model) else None

            self.names.append(name)
            self._makers.append(make)
            return formula

        return register

    def of(self, model: ModelConfig) -> Iterator[Metric]:
        return filter(None, (make(model) for make in self._makers))


def shared(function: _Function) -> _Function:
    """Work something out once for all who ask. The first argument, totals or a batch, keeps it."""

    @wraps(function)
    def once(source: Totals | ChangeBatch, *more: Totals) -> object:
        if function not in source.memo:
            source.memo[function] = function(source, *more)
        return source.memo[function]

    return cast(_Function, once)


def columns_of(values: Mapping[str, Measured]) -> dict[str, slice]:
    """Where each one's columns are, when they are laid side by side."""
    ends = pairwise(accumulate((len(own.labels) for own in values.values()), initial=0))
    return dict(zip(values, starmap(slice, ends), strict=True))


def where(defined: Array, values: Array) -> Array:
    return np.where(defined, values, np.nan)
