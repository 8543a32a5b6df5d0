"""How large a version's errors must be, from its outputs and before its labels have come.

Two versions that split the traffic at random have the same mean label. So the gap between their
mean outputs, plus the baseline's usual bias, is the version's bias. No mean error is smaller.
"""

from collections.abc import Mapping

import numpy as np

from monitor.core.columns import Array
from monitor.metrics.metric import Measured
from monitor.metrics.versions.matchup import Gap

MEAN_OUTPUT = "model_output_mean"
_BIAS = "model_bias"
_ERRORS = ("model_mae", "model_rmse")


def has_floors(values: Mapping[str, Measured]) -> bool:
    return values.keys() >= {_BIAS, *_ERRORS}


def error_floors(shift: Gap, values: Mapping[str, Measured], row: int) -> dict[str, Gap]:
    """The least that each difference can be. `row` of `values` is the baseline's usual."""
    (moved, moved_by), (bias, bias_by) = _spread(shift.measured, -1), _spread(values[_BIAS], row)
    floors = {}
    for name in _ERRORS:
        usual, usual_by = _spread(values[name], row)
        gap, half = np.abs(moved + bias) - usual, np.hypot(moved_by, bias_by + usual_by)
        floors[name] = Gap(Measured(gap, gap - half, gap + half), shift.freedom[-1:, :1], usual)
    return floors


def _spread(values: Measured, row: int) -> tuple[Array, Array]:
    """The first column's value, and half its interval."""
    value, lower, upper = (np.asarray(own)[[row], :1] for own in values[:3])
    return value, (upper - lower) / 2
