"""Decides whether a group that stands out is a cause, or only had a bad day.

Real traffic varies far more than independent rows would: a storm or a sale moves many rows at
once. So a group's evidence is divided by its design effect, the ratio of its real variance to that
of independent rows. That is measured on blocks of time in the normal period.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.evidence import Contrast, Sums, is_binary
from monitor.explain.search import Candidate, Sample, members
from monitor.native.compiled import kernel

_CUTS = (64, 16, 4)  # blocks are the period to explain, cut into this many
_FEWEST_BLOCKS = 6  # of the normal period, to measure a variance
_FEWEST_ROWS = 5
_UNSTEADY = 2.0  # the design effect from which the traffic is taken to have bad days
_SPELLS, _LEFT_OUT = 21, 3  # a cause must show without the worst run of this many spells of time,
_UNMISTAKABLE = 50.0  # unless the traffic is steady and the cause has this score
_CONCENTRATION = 2.5  # a cause's loss rises by this many times as much as the rest's
_LEAST_RISE = 0.005  # that it adds to the overall loss, as a share of the normal loss
_TINY = 1e-12


class _Blocks(NamedTuple):
    firsts: Array  # the first row of each block
    normal: int  # how many blocks are in the normal period
    rows: Array
    loss: Array
    correlation: float  # between two rows of one normal block
    effect: float  # the design effect of all normal rows


class Vetting:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._total = sample, sample.sums()
        self._raw_total, self._raw_binary = sample.real_sums(), is_binary(sample.losses)
        self._weights = sample.scale.weights
        self._variance = float(sample.scale.values[: sample.normal].var()) + _TINY
        self._blocks = [b for b in map(self._cut, _CUTS) if b.normal >= _FEWEST_BLOCKS]
        self._unsteady = any(blocks.effect > _UNSTEADY for blocks in self._blocks)
        self._spells = self._cut(_SPELLS)

    def score(self, candidate: Candidate) -> float:
        """The score once real variation is allowed for, or -inf if it cannot be a cause."""
        sample = self._sample
        mask = members(sample.fields, candidate.conditions)
        if not self._matters(candidate, mask):
            return -np.inf
        weights, uneven = mask, 1.0
        if self._weights is not None:  # a group of heavy pairs has fewer than their weight says
            weights = self._weights * mask
            uneven = max(np.square(now := weights[sample.normal :]).sum() / now.sum(), 1.0)
        values = sample.scale.values * weights
        effects = [self._design_effects(blocks, weights, values) for blocks in self._blocks]
        of_loss, of_share = np.max([(uneven, uneven), *effects], axis=0)
        group, total = sample.sums(mask), self._total

        def score(group: Sums, total: Sums) -> float:
            contrast = Contrast(group, total, sample.scale.binary, candidate.prior)
            if candidate.kind == "more":
                evidence = np.minimum(contrast.grew() / of_share, contrast.was_hard() / of_loss)
            else:
                evidence = contrast.evidence(candidate.kind) / of_loss
            return float(evidence.min() - candidate.cost)

        firsts, normal, *of_all = self._spells[:4]
        of_group = _add_up(firsts, weights), _add_up(firsts, values)
        has_its_own_time = (of_group[0] > of_all[0] / 2)[normal:].any()
        whole = score(group, total)
        if whole > _UNMISTAKABLE and not (self._unsteady or has_its_own_time):
            return whole
        # A holiday is no cause, even if the normal period had none. Leave out spells in turn.
        rows, loss, all_rows, all_loss = (
            np.convolve(own[normal:], np.ones(_LEFT_OUT)) for own in (*of_group, *of_all)
        )
        return score(
            group._replace(rows=group.rows - rows, loss=group.loss - loss),
            total._replace(rows=np.maximum(total.rows - all_rows, 1), loss=total.loss - all_loss),
        )

    def _matters(self, candidate: Candidate, mask: Array) -> bool:
        """Whether the group adds to the real loss, and is not just part of a general rise."""
        total, binary = self._raw_total, self._raw_binary
        raw = Contrast(self._sample.real_sums(mask), total, binary, total.normal)
        overall = total.loss / total.rows - total.normal
        # Where few pairs succeed, as with clicks, a rise is measured against those.
        least = _LEAST_RISE * (min(total.normal, 1 - total.normal) if binary else total.normal)
        if candidate.kind == "more":
            added = (raw.share - raw.share_before) * (raw.mean_before - raw.rest_before)
            return bool(overall > 0 and added > max(least, overall / 4))
        rise = raw.mean - raw.mean_before
        elsewhere = raw.rest_mean - raw.rest_before
        elsewhere = max(elsewhere, raw.risen(raw.mean_before) - raw.mean_before)
        return bool(rise > _CONCENTRATION * elsewhere and rise * raw.share > least)

    def _cut(self, count: int) -> _Blocks:
        times, normal = self._sample.times, self._sample.normal
        start, length = times[normal], (times[-1] - times[normal]) // count + 1
        if (earlier := (start - times[0]) // length) < len(times):
            firsts = times.searchsorted(start + length * np.arange(-earlier, count))
        else:  # most blocks are empty
            firsts = 1 + np.flatnonzero(np.diff((times - start) // length))
        firsts = np.union1d([0], firsts[firsts < len(times)])
        before = int(firsts.searchsorted(normal))
        rows, values = np.diff(firsts, append=len(times)), self._sample.scale.values
        if self._weights is not None:
            rows, values = _add_up(firsts, self._weights) + _TINY, values * self._weights
        loss, sizes = _add_up(firsts, values), rows[:before].astype(np.float64)
        spread = (_deviations(sizes, loss[:before]) ** 2).sum() / self._variance
        correlation = max(spread - sizes.sum(), 0) / max((sizes * (sizes - 1)).sum(), 1)
        return _Blocks(firsts, before, rows, loss, correlation, spread / sizes.sum())

    def _design_effects(
        self, blocks: _Blocks, weights: Array, values: Array
    ) -> tuple[float, float]:
        """Of the group's loss against the rest's, and of its share of the traffic."""
        rows, loss = _add_up(blocks.firsts, weights), _add_up(blocks.firsts, values)
        rest_rows, rest_loss = blocks.rows - rows, blocks.loss - loss
        before, now = slice(blocks.normal), slice(blocks.normal, None)

        # What moves all rows of a block cancels, unless the group's rows are bunched in time.
        own, rest = rows[now].sum(), rest_rows[now].sum()
        bunching = ((rows[now] / own - rest_rows[now] / rest) ** 2).sum() / (1 / own + 1 / rest)
        of_loss = 1 + blocks.correlation * bunching

        own, rest = rows[before].sum(), rest_rows[before].sum()
        if min(own, rest) > _FEWEST_ROWS:
            gaps = _deviations(rows[before], loss[before]) / own
            gaps -= _deviations(rest_rows[before], rest_loss[before]) / rest
            normal = slice(self._sample.normal)
            squares = values[normal] @ self._sample.scale.values[normal]
            variance = max(squares / own - (loss[before].sum() / own) ** 2, self._variance)
            of_loss = max(of_loss, (gaps**2).sum() / (variance / own + self._variance / rest))

        shifts = _deviations(blocks.rows[before], rows[before])
        return of_loss, (shifts**2).sum() * (own + rest) / ((own + 1) * (rest + 1))


def _add_up(firsts: Array, values: Array) -> Array:
    """As `np.add.reduceat` in float64, which would first copy all the values."""
    totals = np.zeros(len(firsts))
    _add_blocks(np.append(firsts, len(values)), values, totals)
    return totals


@kernel
def _add_blocks(bounds: Array, values: Array, totals: Array) -> None:
    for block in range(len(totals)):
        total = 0.0
        for row in range(bounds[block], bounds[block + 1]):
            total += values[row]
        totals[block] = total


def _deviations(rows: Array, totals: Array) -> Array:
    """Each block's total, less what it would be at the mean of all blocks."""
    return np.asarray(totals - rows * totals.sum() / rows.sum())
