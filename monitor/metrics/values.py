"""What a metric is: a function from totals to a value for each of their rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from monitor.core.columns import Array
from monitor.stats.totals import Totals

_Result = TypeVar("_Result")


class Measured(NamedTuple):
    """A row for each row of the totals, and a column for each set of labels.

    What is not finite is undefined, and is not exported. Metrics may divide by zero to say so.
    """

    value: Array
    lower: Array | None = None
    upper: Array | None = None
    labels: Sequence[Mapping[str, str]] = ({},)


Metric: TypeAlias = Callable[[Totals], Measured | Array]


def compute(metric: Metric, totals: Totals) -> Measured:
    """A metric's values, with every array as a matrix."""
    with np.errstate(all="ignore"):
        result = metric(totals)
    value, lower, upper, labels = result if isinstance(result, Measured) else Measured(result)
    shape = (totals.rows, len(labels))
    if lower is None or upper is None:
        return Measured(value.reshape(shape), labels=labels)
    value = value.reshape(shape)
    # The ends take in the value despite rounding, and are undefined where it is.
    lower, upper = np.minimum(lower.reshape(shape), value), np.maximum(upper.reshape(shape), value)
    return Measured(value, lower, upper, labels)


def shared(function: Callable[[Totals], _Result]) -> Callable[[Totals], _Result]:
    """Work something out once for all the metrics that need it."""

    @wraps(function)
    def once(totals: Totals) -> _Result:
        if function not in totals.memo:
            totals.memo[function] = function(totals)
        result: _Result = totals.memo[function]
        return result

    return once


def where(defined: Array, values: Array) -> Array:
    return np.where(defined, values, np.nan)
