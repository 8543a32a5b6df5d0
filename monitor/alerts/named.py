"""State that kernels update, with a name for each quantity."""

from typing import Any

import numpy as np


def floats(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in names])
