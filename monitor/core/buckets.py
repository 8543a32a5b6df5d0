"""Rows that move together share a bucket: one unit's predictions, or two versions' for one id.

[unit]   uint8, on predictions: 1 more than the bucket, or 0 on a row from before `unit` was set
[rival]  Categories, on shared pairs: the other version that has the row's id
"""

import numpy as np

from monitor.core.columns import Array

UNIT, RIVAL = "unit", "rival"
BUCKETS = 32


def unit_column(hashes: Array) -> Array:
    """From (n, 2) hashes. Sampling, shards and the join's index go by other bits."""
    return ((hashes[:, 1] >> np.uint64(40)).astype(np.uint8) & np.uint8(BUCKETS - 1)) + np.uint8(1)


def scattered(numbers: Array) -> Array:
    """A `unit` column for rows that have only a number, such as their time, to tell them apart."""
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed >> np.uint64(56)).astype(np.uint8) & np.uint8(BUCKETS - 1)) + np.uint8(1)
