"""Standard errors from leaving out one bucket of units, or of ids, at a time.

Rows that move together share a bucket, so this allows for them whatever the metric: one user's
many predictions, or two versions' predictions for one id.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.buckets import BUCKETS, UNIT
from monitor.core.columns import Array
from monitor.metrics.metric import Measured, Metric, where
from monitor.stats import summary as summaries
from monitor.stats import tables
from monitor.stats.accumulators import COUNT
from monitor.stats.summary import Summary, pack, unpack
from monitor.stats.tables import Resolution, Table
from monitor.stats.totals import Periods, Totals
from monitor.stats.units import Bucket
from monitor.stats.vocabulary import Vocabulary

_REPLICATES = 1 + BUCKETS  # everything, and then everything but each bucket
RESOLUTION = Resolution(256)
# Leaving out a heavy unit already overstates the error. With fewer, one would block every verdict.
_LEAST_FREEDOM = 5


class Replicates(NamedTuple):
    """One metric, whose own columns are the last axis."""

    whole: Measured  # a row for each period and side, with the interval for independent rows
    left_out: Array  # by period, side and bucket
    filled: Array  # by period and bucket: whether any side has rows there
    freedom: Array  # by period, with one column


def bucket_members(vocabulary: Vocabulary, side_of: Callable[[Bucket], int]) -> Array:
    """Each group's side times `BUCKETS`, plus its bucket. Negative where the side is -1."""
    members = np.full(len(vocabulary.groups.names), -1)
    for (column, name), number in vocabulary.groups.numbers.items():
        if column == UNIT:
            bucket = Bucket.named(name)
            members[number] = max(side_of(bucket) * BUCKETS + bucket.number, -1)
    return members


def replicates(
    model: ModelConfig,
    vocabulary: Vocabulary,
    periods: Periods,
    sides: int,
    metrics: Sequence[Metric],
) -> Iterator[Replicates]:
    """Each metric, from summaries whose groups are those of `bucket_members`."""
    periods = periods._replace(summaries=list(map(_leave_each_out, periods.summaries)))
    width = sides * _REPLICATES
    totals = Totals(model, vocabulary, periods, [np.arange(width)], width)
    shape = (len(periods.starts), sides, _REPLICATES)
    counts = totals.of(COUNT).sum("rows").reshape(shape)
    filled = np.logical_or.reduce(counts[:, :, 1:] < counts[:, :, :1], axis=1)
    freedom = filled.sum(axis=1) - 1.0
    if model.unit:
        freedom = np.minimum(
            freedom, _freedom(1 - counts[:, :, 1:] / counts[:, :, :1].clip(1e-300))
        )
    for metric in metrics:
        value, lower, upper, labels = metric.compute(totals)
        assert lower is not None and upper is not None
        whole = Measured(value[::_REPLICATES], lower[::_REPLICATES], upper[::_REPLICATES], labels)
        left_out = value.reshape(*shape, len(labels))[:, :, 1:]
        yield Replicates(whole, left_out, filled, freedom[:, None])


def standard_error(left_out: Array, filled: Array) -> Array:
    """From values by period, bucket and column."""
    filled = filled[:, :, None]
    groups = filled.sum(axis=1)
    mean = np.where(filled, left_out, 0).sum(axis=1) / groups
    squares = np.where(filled, (left_out - mean[:, None]) ** 2, 0).sum(axis=1)
    return where(groups > 1, np.sqrt(squares * (groups - 1) / groups))


def _freedom(shares: Array) -> Array:
    """Satterthwaite's degrees of freedom, from each bucket's share of each side's rows.

    A unit's rows move together, so a few heavy units may hold most of the variance.
    """
    variances = (shares**2).sum(axis=1)
    freedom = variances.sum(axis=1) ** 2 / (variances**2).sum(axis=1) - 1
    return np.asarray(freedom).clip(_LEAST_FREEDOM)


def _leave_each_out(by_bucket: Summary) -> Summary:
    """A side's total in each of its replicates, less one bucket in all but the first."""

    def to_side(keys: Array) -> Array:
        _, groups, fields = unpack(keys)
        return pack(0, groups // BUCKETS * _REPLICATES, fields)

    result = {}
    for form, total in summaries.merge([summaries.rekey(by_bucket, to_side)], RESOLUTION).items():
        own = by_bucket[form]
        signs = np.append(1, np.full(own.rows.shape[1] - 1, -1))
        keys = to_side(own.keys) + pack(0, unpack(own.keys)[1] % BUCKETS + 1, 0)
        copies = [total.with_keys(total.keys + pack(0, n, 0)) for n in range(_REPLICATES)]
        result[form] = tables.concatenate([*copies, Table(keys, own.offsets, own.rows * signs)])
    return result
