"""Features that are lists of numbers, such as embeddings."""

import numpy as np

from monitor.core.columns import Lists
from monitor.decode.numbers import numbers
from monitor.decode.steps import parse_embedded
from monitor.decode.values import FLOAT, LIST, NUMERIC, STRING, Values


def read_vectors(values: Values, depth: int) -> tuple[Lists | None, Values]:
    """The vectors, if there are any, and the values that are something else.

    A vector is a list that starts with a number. Any other item of it becomes NaN.
    """
    parsed = parse_embedded(values, depth) if values.seen & STRING else values
    if not parsed.seen & LIST or not (found := parsed.item(0).are(NUMERIC)).any():
        return None, values
    lists = parsed.keep(found)
    items = lists.items()
    with np.errstate(over="ignore", invalid="ignore"):
        floats = items.data.view(np.float64).astype(np.float32)
        if items.seen != FLOAT:  # a few, as where a writer leaves out the point of 0.0
            others = np.flatnonzero(items.kinds != FLOAT)
            floats[others] = numbers(items[others])[0]
    return Lists.from_lengths(lists.lengths(LIST), floats), values.keep(~found)
