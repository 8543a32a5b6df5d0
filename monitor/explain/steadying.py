"""Takes out of each loss what its output and its time explain, so that small causes show."""

import numpy as np

from monitor.core.columns import Array

_SIZES = 12  # ranges of the output, each with its own usual loss
_SPANS = 64  # of time in the period to explain
_PRIOR_ROWS = 10
_CAP = 0.95  # a quantile of the normal losses, so that a cause does not excuse itself


def steadied(losses: Array, sizes: Array, times: Array, normal: int) -> Array:
    """Each loss over the usual one for such an output, and scaled down in a generally bad hour."""
    usual = losses[:normal].mean(dtype=np.float64)
    if not usual:
        return losses
    edges = np.quantile(sizes[:normal], np.arange(1, _SIZES) / _SIZES, method="lower")
    ranges = np.unique(edges).searchsorted(sizes, "right")
    totals, rows = (np.bincount(ranges[:normal], own, _SIZES) for own in (losses[:normal], None))
    relative = losses / ((totals + usual) / (rows + 1))[ranges]

    numbers = (times - times[normal]) // ((times[-1] - times[normal]) // _SPANS + 1)
    spans = np.concatenate([[0], np.cumsum(np.diff(numbers) > 0)])
    capped = np.minimum(relative, np.quantile(relative[:normal], _CAP))
    if not (level := capped[:normal].mean()):
        return np.asarray(relative)
    levels = (np.bincount(spans, capped) / level + _PRIOR_ROWS) / (np.bincount(spans) + _PRIOR_ROWS)
    return np.asarray(relative / np.maximum(levels, 1)[spans])
