"""Learns the size of a regression's error from its output and features."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array

_BINS = 12
_COMMON = 0.005  # a value with this share of the rows has a bin to itself
_PRIOR = 30  # rows' worth of trust that a bin is like the rest
_ROUNDS = 6
_CAP = 20  # expected errors, beyond which one tells no more about its bins


class LossModel(NamedTuple):
    """The expected error is a product: one factor for the bin that each column's value is in."""

    edges: list[Array]
    factors: list[Array]
    scale: float
    squares: float  # the mean squared error over the mean square of the expected error

    @classmethod
    def fit(cls, values: Array, errors: Array) -> "LossModel":
        """By backfitting: each column's factors in turn take up what the others leave."""
        edges = [_edges(column) for column in values.T]
        bins = [
            own.searchsorted(column, "right") for own, column in zip(edges, values.T, strict=True)
        ]
        factors = [np.ones(len(own) + 1) for own in edges]
        if not errors.any():
            return cls(edges, factors, 0, 0)
        expected = np.full(len(errors), np.median(errors[errors > 0]))
        for _ in range(_ROUNDS):
            capped = np.minimum(errors, _CAP * expected)
            expected *= (capped / expected).mean()
            for place, factor in zip(bins, factors, strict=True):
                ratios = np.bincount(place, capped / expected, len(factor)) * factor
                best = (ratios + _PRIOR) / (np.bincount(place, minlength=len(factor)) + _PRIOR)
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


def _edges(codes: Array) -> Array:
    """Numbers are cut at their quantiles. Common values, as categories are, stand alone."""
    distinct, counts = np.unique(codes, return_counts=True)
    quantiles = distinct[counts.cumsum().searchsorted(np.arange(1, _BINS) * len(codes) / _BINS)]
    common = distinct[counts >= max(_COMMON * len(codes), 10)]
    return np.unique(np.concatenate([quantiles, common, common + 1]))
