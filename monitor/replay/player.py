"""Plays decoded batches, in any order, to an engine."""

from collections.abc import Iterator
from dataclasses import replace

from monitor.core.errors import ConfigError
from monitor.core.events import Decoded
from monitor.core.reject_log import RejectLog
from monitor.core.times import FOREVER, NEVER, format_duration, format_instant
from monitor.engine import Engine
from monitor.replay.ordering import Ordering
from monitor.replay.scratch import spill_held

_MOST_STEPS = 100_000


class Player:
    """Call `add` for each batch, then run through `steps`, then `finish`."""

    def __init__(self, engine: Engine, memory: int, every: int | None = None) -> None:
        self.newest = NEVER
        self.oldest: dict[str, int] = {}  # by stream
        self._engine = engine
        self._memory = memory
        self._every = every
        self._rejects = RejectLog()
        # Where no wait ever ends, the order makes no difference.
        ordered = every or engine.counting.join.held.horizon < FOREVER
        self._ordering = Ordering(memory // 4) if ordered else None

    def add(self, stream: str, batch: Decoded) -> None:
        if len(times := batch.events.times):
            self.newest = max(self.newest, int(times.max()))
            self.oldest[stream] = min(self.oldest.get(stream, FOREVER), int(times.min()))
        if self._ordering:
            self._ordering.add(stream, batch)
            batch = replace(batch, events=batch.events[:0])
        self._count(stream, batch)

    def steps(self) -> Iterator[int]:
        """Stops at each multiple of `every`, with the events before it counted."""
        if not self._ordering or not self.oldest:
            return
        oldest = min(self.oldest.values())
        reports = self._report_times(oldest)
        cuts = self._ordering.steps(self._engine.model.limits, oldest, self.newest)
        if not reports:  # then each fact can go straight to the step of time that it ends in
            self._engine.counting.aggregates.stats.advance(self.newest)
        for time in sorted({*reports, *cuts, FOREVER}):
            for stream, batch in self._ordering.take_before(time):
                self._count(stream, batch)
            self._engine.advance(min(time, self.newest))
            if time in reports:
                yield time

    def finish(self, complete: bool) -> None:
        self._rejects.summarise(final=True)
        self._engine.advance(self.newest)
        self._engine.finish(complete)

    def _count(self, stream: str, batch: Decoded) -> None:
        rejects = self._engine.add(stream, batch)
        self._rejects.write(self._engine.model.name, stream, rejects, batch.position)
        spill_held(self._engine.counting.join.held, self._memory)

    def _report_times(self, oldest: int) -> range:
        if not (every := self._every):
            return range(0)
        times = range((oldest // every + 1) * every, self.newest, every)
        if len(times) > _MOST_STEPS:
            raise ConfigError(
                f"--every {format_duration(every)} makes {len(times):,} steps from "
                f"{format_instant(oldest)} UTC on; the most is {_MOST_STEPS:,}"
            )
        return times
