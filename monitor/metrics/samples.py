"""From a metric's matrix of values to labelled samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from monitor.core.columns import Array
from monitor.core.snapshot import Sample
from monitor.metrics.metric import Measured


def to_samples(
    name: str,
    values: Measured,
    labels: Sequence[Mapping[str, str]],
    shown: Array,
    wanted: Callable[[str], bool],
) -> Iterator[Sample]:
    """The value and the ends of its interval, in the rows that are `shown`."""
    more = [{key: text for key, text in own.items() if text} for own in values.labels]
    for end, matrix in zip(("", "_lower", "_upper"), values[:3], strict=True):
        if matrix is not None and wanted(full_name := name + end):
            rows, columns = (np.isfinite(matrix) & shown[:, None]).nonzero()
            found = zip(
                rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True
            )
            for row, column, value in found:
                own = more[column]
                yield Sample(full_name, {**labels[row], **own} if own else labels[row], value)
