"""From a metric's matrix of values to labelled samples."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat

import numpy as np

from monitor.core.columns import Array
from monitor.core.snapshot import Sample
from monitor.metrics.metric import Measured

_sample = partial(tuple.__new__, Sample)  # as `Sample._make`, in half the time


def to_samples(
    name: str,
    values: Measured,
    labels: Sequence[Mapping[str, str]],
    shown: Array,
    wanted: Callable[[str], bool],
) -> list[Sample]:
    """The value and the ends of its interval, in the rows that are `shown`."""
    more = [{key: text for key, text in own.items() if text} for own in values.labels]
    samples: list[Sample] = []
    shown = shown[:, None]
    for end, matrix in zip(("", "_lower", "_upper"), values[:3], strict=True):
        if matrix is not None and wanted(full_name := name + end):
            rows, columns = kept = (np.isfinite(matrix) & shown).nonzero()
            own: list[Mapping[str, str]]
            if any(more):
                places = zip(rows.tolist(), columns.tolist(), strict=True)
                own = [{**labels[row], **more[column]} for row, column in places]
            else:
                own = [labels[row] for row in rows.tolist()]
            samples += map(_sample, zip(repeat(full_name), own, matrix[kept].tolist()))
    return samples
