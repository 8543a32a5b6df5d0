"""Lets the stages of a replay run side by side. Kernels, NumPy and Polars release the GIL.

Each stage still takes its work in order, so the numbers are those of one thread.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from monitor.config import ModelConfig
from monitor.engine import Engine

_Item = TypeVar("_Item")
_MOST_UNJUDGED = 2  # hand-overs that may wait for the evaluator


def has_spare_core() -> bool:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return (len(usable) if usable else os.cpu_count() or 1) > 1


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


class OverlappedEngine(Engine):
    """Evaluates alerts while it counts on. Its snapshots are complete only after `finish`."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self._thread = ThreadPoolExecutor(1)
        self._unjudged: deque[Future[None]] = deque()

    def finish(self, complete: bool) -> None:
        super().finish(complete)
        self._wait(0)
        self._thread.shutdown()

    def _evaluate_alerts(self, until: int) -> None:
        steps, retired = self.take_alert_inputs(until)
        given = [] if steps is None else [steps], self.watermark, retired
        self._unjudged.append(self._thread.submit(self.reporting.evaluate_alerts, *given))
        self._wait(_MOST_UNJUDGED)

    def _wait(self, left: int) -> None:
        while len(self._unjudged) > left:
            self._unjudged.popleft().result()
