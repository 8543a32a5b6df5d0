"""Plays decoded batches, in any order, to an engine."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from monitor.core.errors import ConfigError
from monitor.core.events import Decoded
from monitor.core.reject_log import RejectLog
from monitor.core.times import FOREVER, NEVER, format_duration, format_instant
from monitor.engine import Counting
from monitor.join import SORTED
from monitor.replay.ordering import Ordering
from monitor.replay.scratch import spill_held

_MOST_STEPS = 100_000


class Player:
    """Call `add` and then `finish`. In between, `steps` stops at report times."""

    def __init__(self, engine: Counting, memory: int, every: int | None = None) -> None:
        self.newest = NEVER
        self.oldest: dict[str, int] = {}  # by stream
        self._engine = engine
        self._memory = memory
        self._every = every
        self._rejects = RejectLog()
        # Where no wait ever ends, the order makes no difference.
        ordered = every or engine.horizon < FOREVER
        self._ordering = Ordering(memory // 4) if ordered else None

    def add(self, batches: Iterable[tuple[str, Decoded]]) -> None:
        for stream, batch in batches:
            if len(times := batch.events.times):
                self.newest = max(self.newest, int(times.max()))
                self.oldest[stream] = min(self.oldest.get(stream, FOREVER), int(times.min()))
            if self._ordering:
                self._ordering.add(stream, batch)
                batch = replace(batch, events=batch.events[:0])
            self._count(stream, batch)

    def steps(self, end: int = FOREVER) -> Iterator[int]:
        """Stops at each multiple of `every`, with the events before it counted.

        The watermark goes no further than `end`.
        """
        ordering, self._ordering = self._ordering, None
        if not ordering or not self.oldest:
            return
        oldest, end = min(self.oldest.values()), min(end, self.newest)
        reports = self._report_times(oldest)
        cuts = ordering.steps(self._engine.model.limits, oldest, self.newest)
        if not reports:
            self._engine.skip_panes_to(end)
        for time in sorted({*reports, *cuts, FOREVER}):
            for stream, batch in ordering.take_before(time):
                self._count(stream, batch)
            self._engine.advance(min(time, end), SORTED)
            if time in reports:
                yield time

    def pause_at(self, end: int) -> None:
        """In place of `finish`: count everything, but end only the waits that `end` has passed."""
        list(self.steps(end))
        self._rejects.summarise(final=True)

    def finish(self, complete: bool, end: int = NEVER) -> None:
        """Count what is left, and stop at the newest event or at `end` if that is later."""
        list(self.steps())
        self._rejects.summarise(final=True)
        self._engine.advance(max(self.newest, end), SORTED)
        self._engine.finish(complete)

    def _count(self, stream: str, batch: Decoded) -> None:
        rejects = self._engine.add(stream, batch)
        self._rejects.write(self._engine.model.name, stream, rejects, batch.position)
        spill_held(self._engine.runs(), self._memory)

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
