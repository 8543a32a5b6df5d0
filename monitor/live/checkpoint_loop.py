"""When to checkpoint, and when to wait for one, in a single process and in a cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeVar

from monitor.config.state import CheckpointConfig
from monitor.core.parts import Parts
from monitor.engine import Counting
from monitor.join import Run, evict, spill, spilling
from monitor.state import Checkpoints


class StateOwner(Protocol):
    checkpoints: Checkpoints

    def countings(self) -> list[Counting]:
        """Of its running models. Their held events count against the memory budget."""

    def parts(self) -> Parts:
        """Everything to store, as of now."""

    def saved(self) -> None:
        """Hear that the last `parts` are safely stored."""


_Owner = TypeVar("_Owner", bound=StateOwner)


class CheckpointLoop(Generic[_Owner]):
    """All owners share the memory and disk budgets. Each owner's turn runs inside `guard`."""

    def __init__(
        self, budgets: CheckpointConfig, guard: Callable[[_Owner], AbstractContextManager[Any]]
    ) -> None:
        self.memory_full = False  # and checkpoints fail, so reading must pause
        self._budgets, self._guard = budgets, guard

    def step(self, owners: Sequence[_Owner]) -> None:
        """Collect finished writes and begin due ones. Blocks only when far over the budget."""
        runs, budget = [run for owner in owners for run in _runs(owner)], self._budgets.memory
        evict(runs, self._budgets.disk)
        in_memory = spill(runs, budget)
        # A little over the budget, spilled runs wait for the next regular checkpoint.
        overfull, pressed = in_memory > 2 * budget, in_memory > 1.125 * budget
        for owner in owners:
            with self._guard(owner):
                _collect(owner, wait=overfull)
                if owner.checkpoints.due(hurry=pressed and bool(spilling(_runs(owner)))):
                    owner.checkpoints.begin(owner.parts())
        self.memory_full = overfull and any(owner.checkpoints.problems() for owner in owners)

    def finish(self, owners: Sequence[_Owner]) -> None:
        """Write last checkpoints and wait for them. Raises MonitorError if one failed."""
        for owner in owners:
            with self._guard(owner):
                _collect(owner, wait=True)
                owner.checkpoints.begin(owner.parts())
                _collect(owner, wait=True)
        for owner in owners:
            owner.checkpoints.require_saved()


def _runs(owner: StateOwner) -> list[Run]:
    return [run for counting in owner.countings() for run in counting.runs()]


def _collect(owner: StateOwner, wait: bool) -> None:
    if owner.checkpoints.poll(wait):
        owner.saved()
