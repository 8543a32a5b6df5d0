"""Keeps held events within a memory budget, by choosing runs to move to disk."""

from collections.abc import Iterable

from monitor.core.times import FOREVER
from monitor.join.run import Run

WORTH_A_FILE = 1 << 20


def spilling(runs: Iterable[Run]) -> list[Run]:
    """The runs that wait to be stored, so that their memory can be freed."""
    return [run for run in runs if run.spilled and not run.mapped]


def spill(held: Iterable[Run], budget: int) -> int:
    """Mark runs as spilled: those that no longer wait, and then the largest.

    They free their memory once their parts are adopted. Returns the bytes in memory until then.
    """
    runs = [run for run in held if not run.mapped]
    for run in runs:
        run.spilled |= run.closed and run.ended_at < FOREVER and run.size_bytes >= WORTH_A_FILE
    staying = sum(run.size_bytes for run in runs if not run.spilled)
    for run in sorted(runs, key=lambda run: -run.size_bytes):
        if staying > budget and not run.spilled:
            run.spilled = True
            staying -= run.size_bytes
    return sum(run.size_bytes for run in runs)
