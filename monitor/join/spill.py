"""Keeps held events within a memory budget, by choosing runs to move to disk."""

from collections.abc import Iterable

from monitor.join.run import Run


def spilling(runs: Iterable[Run]) -> list[Run]:
    """The runs that wait to be stored, so that their memory can be freed."""
    return [run for run in runs if run.spilled and not run.mapped]


def spill(held: Iterable[Run], budget: int) -> bool:
    """Mark the largest runs as spilled. They free their memory once their parts are adopted.

    Returns whether memory is so far over the budget that reading should wait for that.
    """
    runs = [run for run in held if not run.mapped]
    staying = sum(run.size_bytes for run in runs if not run.spilled)
    for run in sorted(runs, key=lambda run: -run.size_bytes):
        if staying > budget and not run.spilled:
            run.spilled = True
            staying -= run.size_bytes
    return sum(run.size_bytes for run in runs) > 2 * budget
