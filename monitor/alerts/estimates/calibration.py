"""What a score means: the share of positive labels in its bin, learned as labels arrive."""

import numpy as np

from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.inputs.keys import RESULT_BITS, STRATUM_BITS
from monitor.core.columns import Array
from monitor.native.compiled import kernel, read_only, u64

# Labels after which older ones count half, in the recent and the lasting memory.
_HALF_LIVES = np.array([2_000, 50_000])
_STRATA = np.arange(1 << STRATUM_BITS)
_FEWEST = 100
_GROUPS = 8
_PRIOR = 1.0  # labels' worth of trust, in each bin, in the broader estimate


def score_cuts(score_type: str) -> Array:
    """Four bins to a doubling of the odds or of a raw score. The last bin is for no score."""
    if score_type == "raw":
        sizes = 2 ** (np.arange(-24, 40) / 4)
        edges = np.concatenate([-sizes[::-1], [0], sizes])
    else:
        return np.append(np.arange(1, keys.PROBABILITIES), keys.NO_SCORE)
    return np.append(keys.of_scores(edges * (1 + 1e-4), score_type), keys.NO_SCORE)


def binned(table: StepCounts, offsets: Array, rows: Array, cuts: Array, halves: int) -> Array:
    """Counts by [stretch of the table between `offsets`, row, bin, lowest flag].

    `rows` places each group, or is -1 to skip it. With two `halves`, the bins come twice, and the
    next flag chooses between them.
    """
    totals = np.zeros((len(offsets) - 1, rows.max(initial=0) + 1, halves, len(cuts) + 1, 2))
    bins = cuts.searchsorted(_STRATA, "right")
    groups, found, counts = map(read_only, (table.groups, table.keys, table.counts))
    _bin(read_only(offsets), groups, found, counts, rows, bins, totals)
    return totals.reshape(*totals.shape[:2], halves * (len(cuts) + 1), 2)


@kernel
def _bin(
    offsets: Array, groups: Array, found: Array, counts: Array,
    rows: Array, bins: Array, totals: Array,
) -> None:  # fmt: skip
    for stretch in range(len(totals)):
        for at in range(u64(offsets[stretch]), u64(offsets[stretch + 1])):
            row = rows[u64(groups[at])]
            if row >= 0:
                score = found[at] >> RESULT_BITS & (1 << STRATUM_BITS) - 1
                half, flag = u64(found[at] >> 1 & totals.shape[2] - 1), u64(found[at] & 1)
                totals[stretch, u64(row), half, u64(bins[u64(score)]), flag] += counts[at]


def remember(memory: Array, labels: Array, sizes: Array) -> Array:
    """Age `memory`, [version, speed, bin, label], and add `labels`, [step, version, bin, label].

    `sizes` is the number of pairs by step and version.
    """
    totals = sizes.sum(axis=0)
    later = (totals - sizes.cumsum(axis=0)).T[:, None]
    weights = 0.5 ** (later / _HALF_LIVES[:, None])
    added = weights @ labels.reshape(*sizes.shape, -1).swapaxes(0, 1)
    aged: Array = memory * (0.5 ** (totals[:, None] / _HALF_LIVES))[..., None, None]
    aged += added.reshape(memory.shape)
    return aged


def positive_shares(memory: Array, served: Array) -> Array | None:
    """By version and bin. A version starts from what the model's scores have meant so far."""
    shared = memory[served, 1].sum(axis=0)
    sizes = shared.sum(axis=1)
    if sizes.sum() < _FEWEST:
        return None
    seen = np.flatnonzero(sizes > 1e-3)
    broad = np.interp(np.arange(len(sizes)), seen, shared[seen, 1] / sizes[seen])
    return np.array([_blend(recent, _smooth(lasting, broad)) for recent, lasting in memory])


def _smooth(labels: Array, prior: Array) -> Array:
    shares: Array = (labels[:, 1] + _PRIOR * prior) / (labels.sum(axis=1) + _PRIOR)
    return shares


def _blend(recent: Array, lasting: Array) -> Array:
    """Follow the recent labels as far as they differ from the lasting shares beyond chance."""
    sizes = recent.sum(axis=1)
    variances = sizes * lasting * (1 - lasting) + 1e-9
    groups = (variances.cumsum() / variances.sum() * _GROUPS).astype(int).clip(max=_GROUPS - 1)
    misses = np.bincount(groups, recent[:, 1] - sizes * lasting)
    surprise = (misses**2 / (np.bincount(groups, variances) + 1e-9)).sum()
    trust = 1 - _GROUPS / max(surprise, _GROUPS)
    shares: Array = lasting + trust * (_smooth(recent, lasting) - lasting)
    return shares
