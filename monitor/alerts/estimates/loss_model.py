"""Learns the size of a regression's error from its output and features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array

_BINS = 12
_COMMON = 0.005  # a value with this share of the rows has a bin to itself
_PRIOR = 30  # rows' worth of trust that a bin is like the rest
_ROUNDS = 6
_SPELLS = 8  # stretches of the rows, which must agree on what a bin does
_CAP = 20  # expected errors, beyond which one tells no more about its bins


class LossModel(NamedTuple):
    """The expected error is a product: one factor for the bin that each column's value is in."""

    edges: list[Array]
    factors: list[Array]
    scale: float
    squares: float  # the mean squared error over the mean square of the expected error

    @classmethod
    def fit(cls, values: Array, errors: Array, own: Sequence[bool]) -> "LossModel":
        """By backfitting: each column's factors in turn take up what the others leave.

        Rows are in order of time. The columns that are the model's `own` need not prove themselves.
        """
        edges = [_edges(column) for column in values.T]
        bins = [
            cuts.searchsorted(column, "right") for cuts, column in zip(edges, values.T, strict=True)
        ]
        factors = [np.ones(len(cuts) + 1) for cuts in edges]
        spells = np.arange(len(errors)) * _SPELLS // len(errors)
        if not errors.any():
            return cls(edges, factors, 0, 0)
        expected = np.full(len(errors), np.median(errors[errors > 0]))
        for _ in range(_ROUNDS):
            capped = np.minimum(errors, _CAP * expected)
            expected *= (capped / expected).mean()
            for place, factor, trusted in zip(bins, factors, own, strict=True):
                beyond = capped / expected * factor.take(place) - 1
                sums = np.bincount(place * _SPELLS + spells, beyond, len(factor) * _SPELLS)
                sums = sums.reshape(-1, _SPELLS)
                excess = sums.sum(axis=1) * (1 if trusted else _agreement(sums))
                best = 1 + excess / (np.bincount(place, minlength=len(factor)) + _PRIOR)
                change = (best / factor) ** 0.7  # so that columns that are alike share the credit
                factor *= change
                expected *= change.take(place)
        shape = cls(edges, factors, 1, 0).predict(values)
        scale = float(errors.sum() / shape.sum())
        return cls(edges, factors, scale, float(errors @ errors / (shape @ shape) / scale**2))

    def predict(self, values: Array) -> Array:
        expected = np.full(len(values), self.scale, np.float64)
        for edges, factors, column in zip(self.edges, self.factors, values.T, strict=True):
            expected *= factors.take(edges.searchsorted(column, "right"))
        return expected


def _agreement(sums: Array) -> Array:
    """From 0 to 1, for each bin. One stormy week says nothing about its temperature."""
    alone = (sums**2).sum(axis=1) / (sums.sum(axis=1) ** 2).clip(1e-300)
    return np.asarray((1 - alone) * _SPELLS / (_SPELLS - 1)).clip(0, 1)


def _edges(codes: Array) -> Array:
    """Numbers are cut at their quantiles. Common values, as categories are, stand alone."""
    distinct, counts = np.unique(codes, return_counts=True)
    quantiles = distinct[counts.cumsum().searchsorted(np.arange(1, _BINS) * len(codes) / _BINS)]
    common = distinct[counts >= max(_COMMON * len(codes), 10)]
    return np.unique(np.concatenate([quantiles, common, common + 1]))
