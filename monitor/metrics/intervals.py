"""95% intervals. Sizes are effective sample sizes: (sum of weights)² / sum of squared weights."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.metrics.metric import Measured, where
from monitor.stats.totals import Totals

_Z = 1.959963984540054
# The Cornish-Fisher series of Student's t quantile, in falling powers of 1 / degrees of freedom.
_T_SERIES = (
    (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
    (_Z**3 + _Z) / 4,
    _Z,
)
_FEW = 30  # pairs of a class, below which DeLong's variance cannot be trusted


class Mean(NamedTuple):
    value: Array
    variance: Array  # of the mean
    size: Array

    @classmethod
    def of(cls, total: Array, squares: Array, weight: Array, weight_squared: Array) -> "Mean":
        value, size = total / weight, weight * (weight / weight_squared)
        spread = squares / weight - value * value
        return cls(value, spread * (spread > 1e-14 * value * value) / (size - 1), size)

    @classmethod
    def read(cls, totals: Totals, field: str) -> "Mean":
        """Of a field from `ChangeBatch.moments`, over the weight from `ChangeBatch.weigh`."""
        fields = (field, f"{field}_squared", "weight", "weight_squared")
        return cls.of(*map(totals.sum, fields))

    @classmethod
    def ratio(cls, totals: Totals, top: str, bottom: str, product: str) -> "Mean":
        """One such mean over another, by the delta method. `product` sums their products."""
        above, below = totals.sum(top), totals.sum(bottom)
        value, size = above / below, cls.read(totals, top).size
        spread = totals.sum(f"{top}_squared") - 2 * value * totals.sum(product)
        spread = (spread + value * value * totals.sum(f"{bottom}_squared")).clip(0)
        return cls(value, spread * totals.sum("weight") / below**2 / (size - 1), size)


def ends(measured: Measured) -> tuple[Array, Array, Array]:
    """The value, and the lower and upper end of an interval that it is known to have."""
    value, lower, upper, _ = measured
    assert lower is not None and upper is not None
    return value, lower, upper


def student(freedom: Array) -> Array:
    """Student's t at 97.5%, to within 1%. Undefined below two degrees of freedom."""
    a, b, c, d, e = _T_SERIES
    x = 1 / freedom
    return where(freedom > 1.99, (((a * x + b) * x + c) * x + d) * x + e)


def wilson(share: Array, size: Array) -> Measured:
    pull = _Z * _Z / size
    centre = (share + pull / 2) / (whole := 1 + pull)
    half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull * pull / 4) / whole
    return Measured(share, (centre - half).clip(0, 1), (centre + half).clip(0, 1))


def likely_shares(share: Array, size: Array) -> tuple[Array, Array]:
    """Between which shares a sample falls, 95 times in 100. The lower one may be below 0."""
    centre = share + (_Z * _Z - 1) / 6 * (1 - 2 * share) / size  # for the binomial's skew
    half = _Z * np.sqrt(share * (1 - share) / size)
    return centre - half, centre + half


def proportion(hits: Array, weight: Array, weight_squared: Array) -> Measured:
    return wilson(hits / weight, weight * (weight / weight_squared))


def bounded(value: Array, variance: Array, size: Array) -> Measured:
    """For a value from 0 to 1: Wilson's interval for a proportion with the same variance."""
    widest = value * (1 - value)
    return wilson(value, np.where((variance > 1e-20) & (widest > 0), widest / variance, size))


def thin_share(parts: Array, weight: Array, weight_squared: Array) -> Array:
    """How far the classes with few pairs may put a mean over classes off. Arrays are by class.

    Such a class scores 0 or 1 with no variance to show for it, or is missed altogether, so the
    mean depends on the size of the sample. One seen n times is missed by a share e^-n of samples.
    """
    size = np.divide(weight**2, weight_squared, np.zeros(weight.shape), where=weight_squared > 0)
    return np.asarray((parts * np.exp(-size)).sum(axis=1))


def widened(shares: Measured, by: Array) -> Measured:
    value, lower, upper = ends(shares)
    return Measured(value, (lower - by).clip(0), (upper + by).clip(max=1), shares.labels)


def symmetric(mean: Mean) -> Measured:
    half = student(mean.size - 1) * np.sqrt(mean.variance)
    return Measured(mean.value, mean.value - half, mean.value + half)


def skewed(mean: Mean) -> Measured:
    """For a mean of values that are never negative: Student's interval on the log scale."""
    factor = np.exp(student(mean.size - 1) * np.sqrt(mean.variance) / mean.value)
    return Measured(mean.value, mean.value / factor, mean.value * factor)


def area(value: Array, variance: Array, freedom: Array, fewest: Array) -> Measured:
    """For an AUC: DeLong's variance on the logit scale.

    With few pairs in a class, or no variance to go by, it also takes in Wilson's interval for
    twice the smaller class. That is about Hanley and McNeil's variance, which rests on the sizes
    of the classes and not on the spread that the sample happens to show.
    """
    factor = np.exp(student(freedom) * np.sqrt(variance) / (value * (1 - value)))
    lower, upper = (value / (value + (1 - value) * f) for f in (factor, 1 / factor))
    _, safe_lower, safe_upper = ends(wilson(value, 2 * fewest))
    doubtful = (fewest < _FEW) | ~(variance > 1e-20) | np.isnan(factor)
    lower = np.where(doubtful, np.fmin(lower, safe_lower), lower)
    upper = np.where(doubtful, np.fmax(upper, safe_upper), upper)
    return Measured(value, lower, upper)


def difference(values: Measured, rows: Array, against: Array) -> Measured:
    """Some rows minus others, as independent samples (Zou and Donner's MOVER interval)."""
    value, lower, upper, labels = values
    assert lower is not None and upper is not None
    below, above, gap = value - lower, upper - value, value[rows] - value[against]
    down, up = np.hypot(below[rows], above[against]), np.hypot(above[rows], below[against])
    return Measured(gap, gap - down, gap + up, labels)


def ratio(above: Measured, below: Measured, correlation: Array | float = 0.0) -> Measured:
    """One share over another, from their own intervals (Donner and Zou's MOVER interval)."""
    (top, top_low, top_high), (bottom, low, high) = ends(above), ends(below)

    def quadratic(own: Array, other: Array) -> tuple[Array, Array, Array]:
        """Each end is a root of one. Gives its outer terms, and a sum that is never 0 in a root."""
        first, last = other * (2 * bottom - other), own * (2 * top - own)
        middle = top * bottom - correlation * (top - own) * (other - bottom)
        return first, last, middle + np.sqrt((middle**2 - first * last).clip(0))

    (_, last, falling), (first, _, rising) = quadratic(top_low, high), quadratic(top_high, low)
    return Measured(top / bottom, np.where(top > 0, last / falling, 0), rising / first)
