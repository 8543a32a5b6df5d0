"""Accumulators of when and where predictions were made, and of how late their labels came.

Tracks have them and no metric does. They tell whether a comparison is fair, or labels are complete.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from xxhash import xxh32_intdigest

from monitor.core.columns import OTHER, Array, Categories, factorize
from monitor.core.events import SEGMENT, VERSION
from monitor.core.times import MILLISECOND, MINUTE, NEVER
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.owners import Owners
from monitor.stats.summary import LATEST
from monitor.stats.sums import cells_and_terms
from monitor.stats.tables import Table
from monitor.stats.updates import Cells, Sum, Update

LABEL_GROUPS = 16
_DELAY_SHIFT = 48  # keeps 4 bits of the mantissa: a bucket's middle is within 3% of its values


def _predicted_at(batch: ChangeBatch) -> Iterator[Update]:
    yield Sum("total", batch.signs * batch.columns["predicted_at"].astype(np.float64))


def _has_versions(batch: ChangeBatch) -> bool:
    return bool(set(batch.columns[VERSION].names) - {"", OTHER})


class _Minutes:
    """The count in each minute. The minutes are negated, so that a merge keeps the earliest few."""

    form = LATEST
    fields: Sequence[str] = ("minutes",)

    def __init__(self, times: Array, signs: Array) -> None:
        codes, self._minutes = factorize(-(times // MINUTE))
        self._counts = Sum("", signs, Cells(codes, np.arange(len(self._minutes))))

    def summarise(self, owners: Owners, fields: Array) -> list[Table]:
        [table] = self._counts.summarise(owners, fields)
        table.rows[:, 0] = self._minutes[cells_and_terms(table.rows)[0]]
        return [table]


def _earliest(batch: ChangeBatch) -> Iterator[Update]:
    if _has_versions(batch):
        yield _Minutes(batch.columns["predicted_at"], batch.signs)


def slice_cell(name: str) -> int:
    return xxh32_intdigest(name.encode(errors="replace"))


def _slice_mix(batch: ChangeBatch) -> Iterator[Update]:
    """The pairs in each slice, with a field for each segment."""
    for segment in batch.model.segments if _has_versions(batch) else ():
        slices: Categories = batch.columns[SEGMENT + segment]
        numbers, codes = np.unique(list(map(slice_cell, slices.names)), return_inverse=True)
        yield Sum(segment, batch.signs, Cells(codes.take(slices.codes), numbers))


def _delays(batch: ChangeBatch) -> Iterator[Update]:
    """The pairs by their delay and their label's group."""
    predicted_at = batch.columns["predicted_at"]
    delays = np.maximum(batch.changes.times - predicted_at, float(MILLISECOND))
    cells = (delays.view(np.int64) >> _DELAY_SHIFT) * LABEL_GROUPS + _label_groups(batch)
    yield Sum("rows", batch.signs * (predicted_at > NEVER), Cells(*factorize(cells)))


def _label_groups(batch: ChangeBatch) -> Array | int:
    """Labels that may take equally long to come: those of a class, or amounts of a similar size."""
    labels = batch.columns.get("label")
    if isinstance(labels, Categories):
        return np.array([slice_cell(name) % LABEL_GROUPS for name in labels.names])[labels.codes]
    if not isinstance(labels, np.ndarray):
        return 0
    if labels.dtype.kind != "f":
        return labels
    return np.asarray((labels.view(np.int64) >> 51) & (LABEL_GROUPS - 1))  # half powers of two


PREDICTED_AT = Accumulator("predicted_at", _predicted_at)
SLICE_MIX = Accumulator("slice_mix", _slice_mix)
DELAYS = Accumulator("delays", _delays)
EARLIEST = Accumulator("earliest", _earliest)
CIRCUMSTANCES = (EARLIEST, PREDICTED_AT, SLICE_MIX, DELAYS)


def delay_bounds(buckets: Array) -> tuple[Array, Array]:
    """The delays at which these buckets start and end."""
    return (buckets << _DELAY_SHIFT).view(np.float64), ((buckets + 1) << _DELAY_SHIFT).view(float)
