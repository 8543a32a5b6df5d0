"""`make bounds` really checks the kernels."""

import os

import numpy as np
import pytest

from monitor.native.compiled import kernel


@kernel
def item(array, index):
    return array[index]


def test_an_index_past_the_end_raises_only_where_checks_are_on():
    first_half = np.arange(4)[:2]
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        with pytest.raises(IndexError):
            item(first_half, 2)
    else:
        assert item(first_half, 2) == 2
