"""State that kernels update, with a name for each quantity."""

from typing import Any

import numpy as np

from monitor.core.columns import Array


def floats(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in names])


def plain(table: Array) -> Array:
    """A view with the quantities along a last axis, which NumPy copies and adds much faster."""
    return table[..., None].view(np.float64)
