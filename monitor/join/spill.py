"""Keeps held events within a memory budget, by choosing runs to move to disk."""

from collections.abc import Iterable
from typing import Protocol

from monitor.join.run import Run


class HoldsRuns(Protocol):
    def runs(self) -> list[Run]: ...


def spilling(holders: Iterable[HoldsRuns]) -> bool:
    """Whether any run waits to be stored, so that its memory can be freed."""
    return any(run.spilled and not run.mapped for held in holders for run in held.runs())


def spill(holders: Iterable[HoldsRuns], budget: int) -> bool:
    """Mark the largest runs as spilled. They free their memory once their parts are adopted.

    Returns whether memory is so far over the budget that reading should wait for that.
    """
    runs = [run for held in holders for run in held.runs() if not run.mapped]
    staying = sum(run.size_bytes for run in runs if not run.spilled)
    for run in sorted(runs, key=lambda run: -run.size_bytes):
        if staying > budget and not run.spilled:
            run.spilled = True
            staying -= run.size_bytes
    return sum(run.size_bytes for run in runs) > 2 * budget
