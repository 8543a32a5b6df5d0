"""The join of one model."""

import logging
from collections.abc import Callable

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, select
from monitor.core.events import PREDICTIONS, Events, Rejects
from monitor.core.parts import Parts, SavedParts, nest, unnest
from monitor.core.times import FOREVER, format_instant
from monitor.join.arrivals import Arrivals
from monitor.join.changes import ChangeWriter, Sink
from monitor.join.codes import Packer
from monitor.join.deadlines import end_waits, reach_age
from monitor.join.feedback import SETTINGS
from monitor.join.join_state import JoinState
from monitor.join.retention import drop_old
from monitor.join.run import ROWS_AT_ONCE
from monitor.join.shared import SharedPairs
from monitor.join.too_late import TooLate

log = logging.getLogger(__name__)

_TOO_MANY_CLASSES = "too_many_classes", "its class would be one more than `limits.classes`"
_TOO_MANY_EVENTS = (
    "too_many_events",
    "its id has `limits.events_per_id` events within `wait` already",
)


class Join:
    """Holds events until their waits end, and tells `sink` what to count or take back.

    `retire(column, name)` is called before an idle version or slice gives up its place.
    """

    def __init__(self, model: ModelConfig, sink: Sink, retire: Callable[[str, str], None]) -> None:
        self.held = JoinState(model)
        self._name = model.name
        self.packer = Packer(model, retire)
        self._write = ChangeWriter(model, self.packer, sink)
        self._shared = SharedPairs(model, self.held, self._write)
        self._arrivals = Arrivals(model, self.held, self._write, self._shared)
        self._too_late = {
            stream: TooLate(model, stream, answers)
            for stream in (PREDICTIONS, *self.held.answers)
            if (answers := self.held.answers.get(stream, self.held.awaited))
        }
        longest_window = max((window.length or 0 for window in model.windows), default=0)
        self._idle_after = self.held.horizon + longest_window

    def add(self, stream: str, events: Events, accepted: Array | None = None) -> list[Rejects]:
        """Take events in, and return those that a limit refuses.

        `accepted` starts all true, and is cleared for those, for late events and for duplicates.
        """
        rejects, counts = [], self.held.ledger.counts[stream]
        late_before = counts["late"]
        runs = self.held.predictions.runs.values()  # each event may copy one of their rows
        step = min((run.rows_at_once for run in runs), default=ROWS_AT_ONCE)
        for start in range(0, len(events), step):
            rows = slice(start, start + step)
            rejects += self._add(stream, events[rows], None if accepted is None else accepted[rows])
        if watch := self._too_late.get(stream):
            watch.read += len(events)
            watch.late += counts["late"] - late_before
        return [reject for reject in rejects if len(reject.rows)]

    def advance(self, watermark: int, keep: int) -> None:
        """End the waits that `watermark` has passed, and drop those that ended `keep` before."""
        held = self.held
        if watermark <= held.watermark:
            return
        held.watermark = watermark
        for watch in self._too_late.values():
            watch.review(watermark)
        for age in held.ages:
            reach_age(held, age, self._write, self._shared)
        for answers in held.answers.values():
            end_waits(held, answers, watermark - answers.horizon, self._write, self._shared)
        drop_old(held, keep)

    def finish(self, complete: bool) -> None:
        """End the unlimited waits now, or if `complete` all. Whatever comes afterwards is late."""
        for answers in self.held.answers.values():
            if complete or answers.wait >= FOREVER:
                end_waits(self.held, answers, FOREVER, self._write, self._shared)
                answers.make_final(FOREVER, SETTINGS)

    def lose_history(self, stream: str, until: int) -> None:
        """Events of `stream` before `until` may have been deleted before they were read."""
        if (replayed := self.held.replayed.get(stream)) and until <= replayed.newest:
            return
        answers = self.held.answers.get(stream)
        if answers and answers is not self.held.immediate and answers.add_gap(until - 1):
            message = "model %r: %s from before %s UTC is gone, so older predictions do not count"
            log.warning(message, self._name, stream, format_instant(until))

    def parts(self) -> Parts:
        return {**self.held.parts(), **nest("names", self.packer.parts())}

    def restore(self, saved: SavedParts) -> None:
        self.packer.restore(unnest("names", saved))
        self.held.restore(saved)

    def _add(self, stream: str, events: Events, accepted: Array | None) -> list[Rejects]:
        held = self.held
        if (past := self._count_past(stream, events.times)).any():
            events = events[~past]
            if accepted is not None:
                accepted[past] = False
        if not len(events):
            return []
        packed, refused = self.packer.pack(
            events, held.watermark, self._idle_after, held.oldest_held
        )
        rows = events.rows
        if refused.all():
            return [Rejects(*_TOO_MANY_CLASSES, rows)]
        if refused.any():
            packed, rows = select(packed, ~refused), rows[~refused]
        held.ledger.activity[stream].add(packed["time"])
        if stream == PREDICTIONS:
            taken, crowded = self._arrivals.add_predictions(packed)
        else:
            taken, crowded = self._arrivals.add_answers(held.answers[stream], packed)
        if accepted is not None:
            places = np.flatnonzero(accepted)
            accepted[places[refused]] = accepted[places[~refused][~taken]] = False
        return [
            Rejects(*_TOO_MANY_CLASSES, events.rows[refused]),
            Rejects(*_TOO_MANY_EVENTS, rows[crowded]),
        ]

    def _count_past(self, stream: str, times: Array) -> Array:
        """Count and return the events that are late, or that a saved replay has counted."""
        held = self.held
        answers = held.answers.get(stream, held.awaited)
        past: Array = times <= answers.final if answers else np.zeros(len(times), np.bool_)
        repeated = 0
        if replayed := held.replayed.get(stream):
            past |= (covered := replayed.covers(times))
            held.ledger.count(stream, "duplicate", repeated := int(covered.sum()))
        if late := np.count_nonzero(past) - repeated:
            held.ledger.count(stream, "late", late)
        return past
