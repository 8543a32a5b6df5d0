"""Decides whether a group that stands out is a cause, or only had a bad day.

Real traffic varies far more than independent rows would: a storm or a sale moves many rows at
once. So a group's evidence is divided by its design effect, the ratio of its real variance to that
of independent rows. That is measured on blocks of time in the normal period.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.evidence import Contrast
from monitor.explain.search import Candidate, Sample, members
from monitor.native.compiled import kernel

_CUTS = (64, 16, 4)  # blocks are the period to explain, cut into this many
_FEWEST_BLOCKS = 6  # of the normal period, to measure a variance
_FEWEST_ROWS = 5
_UNSTEADY = 2.0  # the design effect from which the traffic is taken to have bad days
_SPELLS = 7  # in such traffic, a cause must show without the worst of this many spans of time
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
        self._raw_total = sample.sums(None, sample.losses)
        self._variance = float(sample.scale.values[: sample.normal].var()) + _TINY
        self._blocks = [b for b in map(self._cut, _CUTS) if b.normal >= _FEWEST_BLOCKS]
        unsteady = any(blocks.effect > _UNSTEADY for blocks in self._blocks)
        self._spells = self._cut(_SPELLS) if unsteady else None

    def score(self, candidate: Candidate) -> float:
        """The score once real variation is allowed for, or -inf if it cannot be a cause."""
        sample = self._sample
        mask = members(sample.fields, candidate.conditions)
        if not self._matters(candidate, mask):
            return -np.inf
        values = sample.scale.values * mask
        effects = [self._design_effects(blocks, mask, values) for blocks in self._blocks]
        of_loss, of_share = np.max([(1, 1), *effects], axis=0)
        group, total = sample.sums(mask), self._total
        if self._spells:  # leave out each span in turn
            rows, loss = (
                _add_up(self._spells.firsts, own)[self._spells.normal :] for own in (mask, values)
            )
            _, normal, all_rows, all_loss, *_ = self._spells
            group = group._replace(rows=group.rows - rows, loss=group.loss - loss)
            total = total._replace(
                rows=np.maximum(total.rows - all_rows[normal:], 1),
                loss=total.loss - all_loss[normal:],
            )
        contrast = Contrast(group, total, sample.scale.binary, candidate.prior)
        if candidate.kind == "more":
            evidence = np.minimum(contrast.grew() / of_share, contrast.was_hard() / of_loss)
        else:
            evidence = contrast.evidence(candidate.kind) / of_loss
        return float(evidence.min() - candidate.cost)

    def _matters(self, candidate: Candidate, mask: Array) -> bool:
        """Whether the group adds to the real loss, and is not just part of a general rise."""
        total = self._raw_total
        raw = Contrast(self._sample.sums(mask, self._sample.losses), total, False, total.normal)
        overall = total.loss / total.rows - total.normal
        if candidate.kind == "more":
            added = (raw.share - raw.share_before) * (raw.mean_before - raw.rest_before)
            return bool(overall > 0 and added > max(_LEAST_RISE * total.normal, overall / 4))
        rise, elsewhere = raw.mean - raw.mean_before, raw.rest_mean - raw.rest_before
        elsewhere *= np.maximum(raw.mean_before / (raw.rest_before + _TINY), 1)
        added = rise * raw.share
        return bool(rise > _CONCENTRATION * elsewhere and added > _LEAST_RISE * total.normal)

    def _cut(self, count: int) -> _Blocks:
        times, normal = self._sample.times, self._sample.normal
        start, length = times[normal], (times[-1] - times[normal]) // count + 1
        if (earlier := (start - times[0]) // length) < len(times):
            firsts = times.searchsorted(start + length * np.arange(-earlier, count))
        else:  # most blocks are empty
            firsts = 1 + np.flatnonzero(np.diff((times - start) // length))
        firsts = np.union1d([0], firsts[firsts < len(times)])
        before = int(firsts.searchsorted(normal))
        rows = np.diff(firsts, append=len(times))
        loss = _add_up(firsts, self._sample.scale.values)
        sizes = rows[:before].astype(np.float64)
        spread = (_deviations(sizes, loss[:before]) ** 2).sum() / self._variance
        correlation = max(spread - normal, 0) / max((sizes * (sizes - 1)).sum(), 1)
        return _Blocks(firsts, before, rows, loss, correlation, spread / normal)

    def _design_effects(self, blocks: _Blocks, mask: Array, values: Array) -> tuple[float, float]:
        """Of the group's loss against the rest's, and of its share of the traffic."""
        rows, loss = _add_up(blocks.firsts, mask), _add_up(blocks.firsts, values)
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
            normal = values[: self._sample.normal]
            variance = max(normal @ normal / own - (loss[before].sum() / own) ** 2, self._variance)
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
