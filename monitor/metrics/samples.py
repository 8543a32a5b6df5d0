"""From a metric's matrix of values to labelled samples."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat

import numpy as np

from monitor.core.columns import Array
from monitor.core.snapshot import Sample
from monitor.metrics.metric import Measured

_Labels = Sequence[Mapping[str, str]]
_sample = partial(tuple.__new__, Sample)  # as `Sample._make`, in half the time


class _CellLabels(dict[int, Mapping[str, str]]):
    """The labels of a matrix's cells. Few may be needed, and an interval shares its value's."""

    def __init__(self, rows: _Labels, columns: _Labels) -> None:
        self._rows, self._columns = rows, columns

    def __missing__(self, cell: int) -> Mapping[str, str]:
        row, column = divmod(cell, len(self._columns))
        labels = self[cell] = {**self._rows[row], **self._columns[column]}
        return labels


def to_samples(
    name: str,
    values: Measured,
    labels: _Labels,
    shown: Array,
    wanted: Callable[[str], bool],
) -> list[Sample]:
    """The value and the ends of its interval, in the rows that are `shown`."""
    more = [{key: text for key, text in own.items() if text} for own in values.labels]
    samples: list[Sample] = []
    shown = shown[:, None]
    of_cell = _CellLabels(labels, more) if more != [{}] else labels
    for end, matrix in zip(("", "_lower", "_upper"), values[:3], strict=True):
        if matrix is not None and wanted(full_name := name + end):
            cells = (np.isfinite(matrix) & shown).ravel().nonzero()[0]
            own = map(of_cell.__getitem__, cells.tolist())
            samples += map(_sample, zip(repeat(full_name), own, matrix.take(cells).tolist()))
    return samples
