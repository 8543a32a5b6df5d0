"""Boosted trees on the fields' codes."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.explain.bins import CODES, Binned
from monitor.native.compiled import kernel

_DEPTH = 6
_PRIOR_ROWS = 2.0
_TRIED = 0.7  # the share of the fields that a level of a tree may split on


def boosted(
    fields: Sequence[Binned], targets: Array, taught: Array, rounds: int, rate: float
) -> Array:
    """Each row's target, as the rows that are `taught` predict it from the fields."""
    rows = np.concatenate([np.flatnonzero(taught), np.flatnonzero(~taught)])
    known = targets[taught].astype(np.float64)
    codes = np.stack([_ordered(field, field.codes[taught], known)[rows] for field in fields])
    widths = codes.max(axis=1).astype(np.int64) + 1
    predicted = np.full(len(rows), known.mean())
    nodes, table = np.empty(len(rows), np.int64), np.zeros((1 << _DEPTH, CODES, 2))
    splits, gains = np.empty((1 << _DEPTH, 2), np.int64), np.empty(1 << _DEPTH)
    random, tried = np.random.default_rng(0), int(np.ceil(_TRIED * len(fields)))
    for _ in range(rounds):
        residuals = known - predicted[: len(known)]
        nodes[:] = 0
        for level in range(_DEPTH):
            chosen = random.permutation(len(fields))[:tried]
            _split(codes, widths, chosen, residuals, nodes, table, splits, gains[: 1 << level])
        sums, counts = (np.bincount(nodes[: len(known)], w, 1 << _DEPTH) for w in (residuals, None))
        predicted += (rate * sums / (counts + _PRIOR_ROWS))[nodes]
    found = np.empty(len(rows))
    found[rows] = predicted
    return found


def _ordered(field: Binned, codes: Array, targets: Array) -> Array:
    """The field's codes, with its categories in the order of their mean targets."""
    if not field.categories:
        return field.codes
    sums, counts = (np.bincount(codes, own, CODES) for own in (targets - targets.mean(), None))
    means = sums / (counts + _PRIOR_ROWS)
    means[: field.missing], means[field.used : -1] = -np.inf, np.inf
    return np.argsort(np.argsort(means, kind="stable")).astype(np.uint8)[field.codes]


@kernel
def _split(
    codes: Array,
    widths: Array,
    chosen: Array,
    residuals: Array,
    nodes: Array,
    table: Array,
    splits: Array,
    gains: Array,
) -> None:
    """Cuts each of a level's nodes in two, and moves every row to its half. `table` stays 0."""
    for node in range(len(gains)):
        gains[node], splits[node, 0], splits[node, 1] = 0, 0, CODES
    for field in chosen:
        for row in range(len(residuals)):
            table[nodes[row], codes[field, row], 0] += 1
            table[nodes[row], codes[field, row], 1] += residuals[row]
        for node in range(len(gains)):
            rows = total = left_rows = left = 0.0
            for code in range(widths[field]):
                rows, total = rows + table[node, code, 0], total + table[node, code, 1]
            whole = total**2 / (rows + _PRIOR_ROWS)
            for code in range(widths[field]):
                if table[node, code, 0]:
                    left_rows, left = left_rows + table[node, code, 0], left + table[node, code, 1]
                    table[node, code, 0] = table[node, code, 1] = 0
                    gain = left**2 / (left_rows + _PRIOR_ROWS) - whole
                    gain += (total - left) ** 2 / (rows - left_rows + _PRIOR_ROWS)
                    if gain > gains[node] and left_rows < rows:
                        gains[node], splits[node, 0], splits[node, 1] = gain, field, code
    for row in range(len(nodes)):
        node = nodes[row]
        nodes[row] = 2 * node + (codes[splits[node, 0], row] > splits[node, 1])
