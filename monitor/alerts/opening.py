"""The first values of a stream, from which a scale or bin edges are fixed."""

from collections.abc import Sequence

import numpy as np

from monitor.alerts.keys import KEY_BITS
from monitor.alerts.tally import StepTally
from monitor.core.columns import Array


def served_rows(tally: StepTally, shadow: Sequence[str]) -> Array:
    """For `StepTally.histogram`: one row for all the versions that are served."""
    return np.array([-(name in shadow) for name in tally.names], np.int64)


def gather(
    held: Array, tally: StepTally, shadow: Sequence[str], wanted: float
) -> tuple[Array, int | None]:
    """Add whole steps to `held`, rows of (code, count), until it has `wanted` values.

    Also returns the step that completed it, which is the same however steps are batched.
    """
    counts = tally.counts * (served_rows(tally, shadow) == 0)[tally.cells >> KEY_BITS]
    reached = held[:, 1].sum() + np.cumsum(counts)[tally.offsets[1:] - 1] >= wanted
    last = int(reached.argmax()) if reached.any() else len(reached) - 1
    rows = np.stack([tally.codes, counts], axis=1)[: tally.offsets[last + 1]]
    held = np.concatenate([held, rows[rows[:, 1] > 0]])
    return held, int(tally.steps[last]) if reached.any() else None
