"""Keeps held events within a memory budget, by choosing runs to move to disk."""

from collections.abc import Iterable

from monitor.join.state import JoinState


def spill(join_states: Iterable[JoinState], budget: int) -> bool:
    """Mark the largest runs as spilled. They free their memory once their parts are adopted.

    Returns whether memory is so far over the budget that reading should wait for that.
    """
    runs = [run for held in join_states for run in held.runs() if not run.mapped]
    staying = sum(run.size_bytes for run in runs if not run.spilled)
    for run in sorted(runs, key=lambda run: -run.size_bytes):
        if staying > budget and not run.spilled:
            run.spilled = True
            staying -= run.size_bytes
    return sum(run.size_bytes for run in runs) > 2 * budget
