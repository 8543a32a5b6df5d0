"""Gets schemas from the registry in the background, so that decoding never waits for it."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from monitor.config.registry import RegistryConfig
from monitor.core.background import in_background
from monitor.core.messages import Messages
from monitor.decode import schemas
from monitor.decode.registry import NoSuchSchema, Registry, Schema
from monitor.decode.rejects import SchemaUnavailable

_THREADS = 8
_RETRY_SECONDS = 1.0


class Lookups:
    """Stands in for the registry in one topic's decoders. Only `ready` messages may be decoded."""

    def __init__(self, config: RegistryConfig, topic: str) -> None:
        self.problem: str | None = None  # why the registry gave no answer
        self._registry = Registry(config, topic)
        self._answers: dict[str, tuple[Schema | None, float]] = {}  # and until when each holds
        self._missing: set[str] = set()
        self._running: list[Future[None]] = []
        self._retry_at = -math.inf

    def ready(self, batches: Sequence[Messages]) -> bool:
        """Whether all their schemas are here. If not, ask again later with the same batches."""
        if not self._missing:
            self._want({path for batch in batches for path in schemas.registry_paths(batch)})
        if not all(future.done() for future in self._running):
            return False
        finished, self._running = self._running, []
        try:
            for future in finished:
                future.result()
        except SchemaUnavailable as error:
            self.problem, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        self._missing.difference_update(self._answers)
        if not self._missing:
            self.problem = None
        elif time.monotonic() >= self._retry_at:
            work = partial(self._look_up, iter(list(self._missing)))
            self._running = [in_background(work) for _ in range(min(len(self._missing), _THREADS))]
        return not self._missing

    def fetch(self, path: str) -> Schema:
        if (schema := self._answers[path][0]) is None:
            raise NoSuchSchema
        return schema

    def _want(self, paths: set[str]) -> None:
        now = time.monotonic()
        self._answers = {path: answer for path, answer in self._answers.items() if answer[1] > now}
        self._missing = paths.difference(self._answers)

    def _look_up(self, paths: Iterator[str]) -> None:
        """The threads share `paths`."""
        for path in paths:
            try:
                self._answers[path] = self._registry.fetch(path), math.inf
            except NoSuchSchema:
                self._answers[path] = None, time.monotonic() + schemas.RECHECK_SECONDS
