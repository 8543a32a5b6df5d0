"""How strongly a group's counts say that it is a cause, as log-likelihood ratios.

Every function works on many groups at once. They take rows to be independent; `vetting` allows for
the fact that they are not.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from monitor.core.columns import Array

# The group got worse; it was always hard and there is more of it; it is hard and was not there.
Kind: TypeAlias = Literal["worse", "more", "new"]
KINDS: tuple[Kind, ...] = ("worse", "more", "new")

_PRIOR_ROWS = 8
# A group with few normal rows is taken to have had this many more, with the usual loss.
_USUAL_ROWS = 100
_ORDINARY, _EXTREME = 0.75, 0.99  # quantiles of the normal losses
_EXTREME_WEIGHT = 3
_KNOWN = 1000  # times as many normal rows leave no doubt about their mean
NEW = 0.05  # a group is new if its share was less than this much of what it is now
_LARGEST_SHARE = 0.9
_FEWEST_ROWS = 3
_TINY = 1e-9


class Sums(NamedTuple):
    """Rows and their total loss, in the normal period and in the one to explain."""

    rows_before: Array
    loss_before: Array
    rows: Array
    loss: Array

    @property
    def normal(self) -> Array:
        return self.loss_before / self.rows_before


def shrunk(rows: Array, loss: Array, prior: Array | float) -> Array:
    """The mean loss, pulled towards `prior` where there are few rows."""
    return np.asarray((loss + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS))


def is_binary(losses: Array) -> bool:
    return bool(((losses == 0) | (losses == 1)).all())


class Scale(NamedTuple):
    """Losses on a scale where their distribution is known: 0 or 1, or else exponential."""

    values: Array
    binary: bool
    weights: Array | None = None  # scaled to add up to the effective number of rows

    def keep(self, rows: Array) -> "Scale":
        weights = None if self.weights is None else self.weights[rows]
        return Scale(self.values[rows], self.binary, weights)

    def weighted(self, weights: Array) -> "Scale":
        relative = weights / weights.max()
        factor = relative.sum(dtype=np.float64) / np.square(relative).sum(dtype=np.float64)
        return self._replace(weights=(relative * factor).astype(np.float32))

    @classmethod
    def of(cls, losses: Array, normal_rows: int) -> "Scale":
        """The first `normal_rows` set the scale. Using ranks keeps one huge error from deciding."""
        if is_binary(losses):
            return cls(losses.astype(np.float32), binary=True)
        ordinary, extreme = np.quantile(losses[:normal_rows], [_ORDINARY, _EXTREME]).tolist()
        if ordinary >= losses.max() > losses[:normal_rows].min():
            # The worst loss is ordinary, as a search with no click is. Its share is what can rise.
            return cls((losses == ordinary).astype(np.float32), binary=True)
        # Ordinary losses are all alike, so only the others need sorting.
        losses = np.maximum(losses, losses.dtype.type(ordinary))
        above = losses > losses.min()
        high = np.flatnonzero(above)
        order = np.concatenate([np.flatnonzero(~above), high[np.argsort(losses[high])]])
        ordered, is_normal = losses[order], order < normal_rows
        firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
        ties = np.add.reduceat(is_normal, firsts, dtype=np.int64)
        # The share of normal losses that are at least as large, and that are larger.
        upper = (normal_rows + 1 - np.cumsum(ties) + ties) / (normal_rows + 1)
        lower = upper - np.maximum(ties, 0.5) / (normal_rows + 1)
        # The mean of -log(u) between the two.
        scores = 1 - (upper * np.log(upper) - lower * np.log(lower)) / (upper - lower)
        values = np.empty(len(losses), np.float32)
        values[order] = np.repeat(scores, np.diff(firsts, append=len(losses)))
        if extreme > 0:  # beyond all normal losses, ranks alone would say nothing more
            values += _EXTREME_WEIGHT * np.log(np.maximum(losses / extreme, 1))
        return cls(values, binary=False)


def higher(rows: Array, mean: Array, other_rows: Array, other: Array, binary: bool) -> Array:
    """The evidence that the first of two samples has the higher mean."""
    top = 1 - _TINY if binary else np.inf
    mean, other = np.clip(mean, _TINY, top), np.clip(other, _TINY, top)
    pooled = np.clip((rows * mean + other_rows * other) / (rows + other_rows + _TINY), _TINY, top)

    def divergence(own: Array) -> Array:
        if not binary:
            return np.asarray(np.log(pooled / own))
        return np.asarray(own * np.log(own / pooled) + (1 - own) * np.log((1 - own) / (1 - pooled)))

    return np.where(mean > other, rows * divergence(mean) + other_rows * divergence(other), 0)


def _odds(share: Array) -> Array:
    return np.asarray(share / np.maximum(1 - share, _TINY))


class Contrast:
    """Groups against the rest of the traffic, in both periods."""

    def __init__(self, group: Sums, total: Sums, binary: bool, prior: Array | float) -> None:
        """`prior` is the normal loss to assume for a group that had no rows."""
        self.group, self.total, self._binary, self._prior = group, total, binary, prior
        self.rest = rest = Sums(*(whole - own for whole, own in zip(total, group, strict=True)))
        self.mean = group.loss / np.maximum(group.rows, _TINY)
        self.mean_before = shrunk(group.rows_before, group.loss_before, prior)
        self.rest_mean = rest.loss / np.maximum(rest.rows, _TINY)
        self.rest_before = shrunk(rest.rows_before, rest.loss_before, total.normal)
        size = _odds if binary else np.asarray
        self._rest_ratio = np.maximum(size(self.rest_mean) / (size(self.rest_before) + _TINY), 1)
        self.share = group.rows / total.rows
        self.share_before = group.rows_before / total.rows_before

    def risen(self, normal: Array | float) -> Array:
        """What a normal loss would be now, had it risen as the rest's did."""
        grown = normal * self._rest_ratio
        return np.asarray(grown / (1 - normal + grown) if self._binary else grown)

    def evidence(self, kind: Kind, sharp: bool = False) -> Array:
        """0 for a group that cannot be of this kind.

        `sharp` takes the normal loss as known. That overstates the evidence, but finds a cause's
        edges, where the other gains from every normal row that a wider group has.
        """
        new = self.share_before < NEW * self.share
        possible = (self.group.rows >= _FEWEST_ROWS) & (self.share <= _LARGEST_SHARE)
        if kind == "worse":
            return np.where(possible & ~new, self.worsened(sharp), 0)
        if kind == "new":
            return np.where(possible & new, self.hard(), 0)
        return np.where(possible & ~new, np.minimum(self.grew(), self.was_hard()), 0)

    def worsened(self, sharp: bool) -> Array:
        """Its loss rose by more than the rest's did."""
        rows_before = self.group.rows_before + _USUAL_ROWS
        steadied = (self.group.loss_before + _USUAL_ROWS * self.total.normal) / rows_before
        expected = self.risen(np.maximum(self.mean_before, steadied))
        known = np.maximum(rows_before, _KNOWN * self.group.rows) if sharp else rows_before
        found = higher(self.group.rows, self.mean, known, expected, self._binary)
        return np.asarray(found * (1 - self.share))

    def hard(self) -> Array:
        expected = np.maximum(self.risen(self._prior), self.rest_mean)
        return higher(self.group.rows, self.mean, self.rest.rows, expected, self._binary)

    def was_hard(self) -> Array:
        group, rest = self.group.rows_before, self.rest.rows_before
        return higher(group, self.mean_before, rest, self.rest_before, self._binary)

    def grew(self) -> Array:
        total = self.total
        return higher(total.rows, self.share, total.rows_before, self.share_before, binary=True)
