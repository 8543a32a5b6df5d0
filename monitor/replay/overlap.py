"""Lets the stages of a replay run side by side. Kernels, NumPy and Polars release the GIL.

Each stage still takes its work in order, so the numbers are those of one thread.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from monitor.config import ModelConfig
from monitor.core.background import cores
from monitor.engine import Engine
from monitor.engine.counting import Stage

_Item = TypeVar("_Item")
_MOST_WAITING = 24  # pieces of work for one stage, which bounds the memory that they hold


def has_spare_core() -> bool:
    return cores() > 1


def prefetched(items: Iterable[_Item]) -> Iterator[_Item]:
    """Makes each item on another thread while the one before is in use. None may be `None`."""
    if not has_spare_core():
        yield from items
        return
    rest, thread = iter(items), ThreadPoolExecutor(1)
    try:
        coming = thread.submit(next, rest, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, rest, None)
            yield item
    finally:
        thread.shutdown(wait=False)  # once abandoned, this may be collected on that very thread


class _Thread:
    """Does work in the order given. An error is raised by a later call."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._waiting: deque[Future[object]] = deque()

    def give(self, work: Callable[..., object], *arguments: object) -> None:
        self._waiting.append(self._executor.submit(work, *arguments))
        if len(self._waiting) > _MOST_WAITING:
            self._waiting.popleft().result()

    def finish(self) -> None:
        self._executor.shutdown()
        for work in self._waiting:
            work.result()


class OverlappedEngine(Engine):
    """Joins, summarises and alerts on a thread each. Take a snapshot only after `finish`."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self._threads: dict[Stage, _Thread] = defaultdict(_Thread)

    def finish(self, complete: bool) -> None:
        super().finish(complete)
        while self._threads:
            self._threads.popitem()[1].finish()

    def _hand(self, stage: Stage, work: Callable[..., object], *arguments: object) -> None:
        self._threads[stage].give(work, *arguments)
