"""When to checkpoint, and when to wait for one, in a single process and in a cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from monitor.config import Config
from monitor.core.parts import Parts
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER
from monitor.engine import Counting
from monitor.join import Run, evict, spill, spilling
from monitor.state import Checkpoints

if TYPE_CHECKING:
    from monitor.archive.archiver import Archiver, Sender

# Ended runs leave memory once they are stored, and a backlog ends them quickly.
_MOST_TO_SPILL = 48 << 20
_ROUNDS_TO_ARCHIVE = 5  # enough for the plan under way, and one for what came after it


class StateOwner(Protocol):
    checkpoints: Checkpoints
    number: int  # of its shard; 0 for a single process

    def countings(self) -> list[Counting]:
        """Of its running models. Their held events count against the memory budget."""

    def parts(self) -> Parts:
        """Everything to store, as of now."""

    def saved(self) -> None:
        """Hear that the last `parts` are safely stored."""


_Owner = TypeVar("_Owner", bound=StateOwner)


class CheckpointLoop(Generic[_Owner]):
    """All owners share the memory and disk budgets. Each owner's turn runs inside `guard`.

    The archive is written from here too, since it may only hold what a checkpoint has planned.
    """

    def __init__(
        self, config: Config, guard: Callable[[_Owner], AbstractContextManager[Any]]
    ) -> None:
        self.memory_full = False  # and checkpoints fail, so reading must pause
        self._budgets, self._guard = config.checkpoint, guard
        self._archiver: Archiver | None = None
        if config.archive:
            from monitor.archive import archiver  # it loads Polars

            self._archiver = archiver.Archiver(config)

    def step(self, owners: Sequence[_Owner]) -> None:
        """Collect finished writes and begin due ones. Blocks only when far over the budget."""
        runs, budget = [run for owner in owners for run in _runs(owner)], self._budgets.memory
        evict(runs, self._budgets.disk)
        in_memory = spill(runs, budget)
        unarchived = sum(c.outbox.unsaved_bytes for owner in owners for c in owner.countings())
        # A little over the budget, spilled runs wait for the next regular checkpoint.
        overfull = in_memory > 2 * budget or unarchived > budget / 2
        ended = sum(run.size_bytes for run in spilling(runs) if run.ended_at < FOREVER)
        pressed = in_memory > 1.125 * budget or ended > _MOST_TO_SPILL
        for owner in owners:
            with self._guard(owner):
                _collect(owner, wait=overfull)
                hurry = unarchived > budget / 4 or (pressed and bool(spilling(_runs(owner))))
                if owner.checkpoints.due(hurry):
                    self._begin(owner, last=False)
        self.memory_full = overfull and any(owner.checkpoints.problems() for owner in owners)
        if self._archiver:
            self._archiver.step(_senders(*owners))

    def finish(self, owners: Sequence[_Owner]) -> None:
        """Write last checkpoints and wait for them. Raises MonitorError if one failed."""
        self._save_now(owners)
        # All is safe by now. These rounds leave the archive complete, if it can be written.
        for _ in range(_ROUNDS_TO_ARCHIVE):
            if not (self._archiver and any(s.outbox.pending for s in _senders(*owners))):
                break
            self._archiver.step(_senders(*owners), wait=True)
            if self._archiver.failing:
                break
            self._save_now(owners)
        for owner in owners:
            owner.checkpoints.require_saved()

    def close(self) -> None:
        if self._archiver:
            self._archiver.close()

    def health(self) -> list[Sample]:
        return self._archiver.health() if self._archiver else []

    def _save_now(self, owners: Sequence[_Owner]) -> None:
        for owner in owners:
            with self._guard(owner):
                _collect(owner, wait=True)
                self._begin(owner, last=True)
                _collect(owner, wait=True)

    def _begin(self, owner: _Owner, last: bool) -> None:
        if self._archiver:
            self._archiver.begin_checkpoint(_senders(owner), last)
        owner.checkpoints.begin(owner.parts())


def _runs(owner: StateOwner) -> list[Run]:
    return [run for counting in owner.countings() for run in counting.runs()]


def _senders(*owners: StateOwner) -> list["Sender"]:
    from monitor.archive.archiver import Sender

    return [Sender(c.model, owner.number, c.outbox) for owner in owners for c in owner.countings()]


def _collect(owner: StateOwner, wait: bool) -> None:
    if owner.checkpoints.poll(wait):
        for counting in owner.countings():
            counting.outbox.saved()
        owner.saved()
