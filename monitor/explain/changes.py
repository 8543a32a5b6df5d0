"""Fields whose values are not what they were in the normal period."""

import itertools
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.bins import Binned, Value, count_codes
from monitor.explain.evidence import higher

_ENOUGH = 15.0  # of evidence, which allows for the thousands of ranges that are tried
_LEAST_GAIN = 0.1  # in a value's share of the rows,
_LEAST_SHARE, _LEAST_FACTOR = (
    0.005,
    10,
)  # or else it has this share, and that many times its old one
_MOST_BLOCKS = 8


class Change(NamedTuple):
    """The value, or range, of a field that grew the most clearly."""

    field: str
    value: Value
    share_before: float
    share: float
    evidence: float
    codes: tuple[int, int]  # the first and the last of the value


def changed_fields(fields: list[Binned], normal: int) -> list[Change]:
    """The clearest first. The first `normal` rows are the normal period."""
    found = filter(None, (_change(field, normal) for field in fields))
    return sorted(found, key=lambda change: -change.evidence)


def _change(field: Binned, normal: int) -> Change | None:
    rows = len(field.codes) - normal
    if not (rows and normal):
        return None
    firsts, lasts = np.triu_indices(field.missing)
    singles = np.arange(field.missing, field.used)
    firsts, lasts = np.concatenate([singles, firsts]), np.concatenate([singles, lasts])

    def shares(codes: Array) -> Array:
        running = np.concatenate([[0], count_codes(codes).cumsum()])
        return np.asarray((running[lasts + 1] - running[firsts]) / len(codes))

    # A change must stand out from how much equal stretches of the normal period differ.
    count = min(max(normal // rows, 2), _MOST_BLOCKS, normal)
    bounds = itertools.pairwise(np.arange(count + 1) * normal // count)
    blocks = np.array([shares(field.codes[start:end]) for start, end in bounds])
    before, now = blocks.mean(axis=0), shares(field.codes[normal:])
    large = (now - before >= _LEAST_GAIN) | (
        now >= np.maximum(_LEAST_SHARE, _LEAST_FACTOR * before)
    )
    unusual = now > blocks.max(axis=0) + np.ptp(blocks, axis=0)
    evidence = higher(np.asarray(rows), now, np.asarray(normal), before, True) * (large & unusual)
    # Of ranges with the same rows, take the narrowest.
    best = int(np.lexsort((lasts - firsts, -evidence))[0])
    if evidence[best] < _ENOUGH:
        return None
    codes = int(firsts[best]), int(lasts[best])
    numbers = float(before[best]), float(now[best]), float(evidence[best])
    return Change(field.name, field.value(*codes), *numbers, codes)
