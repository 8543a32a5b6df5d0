"""The held events of a stream that is joined to predictions: the feedback, or one outcome."""

from dataclasses import dataclass, field, replace

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.core.times import FOREVER, NEVER
from monitor.join.buffer import EventBuffer, HeldRows, Near
from monitor.join.matching import Matches, group, meet

# Spans even the distance between an event that has a time and one that has none.
_UNLIMITED = 4 * FOREVER
NOT_ENDED = NEVER - 1

# Why ended waits became final.
AGE, DISK, SETTINGS = "age", "disk", "settings"


def wait_of(model: ModelConfig, stream: str) -> int:
    wait = model.wait_for(stream)
    return _UNLIMITED if wait == FOREVER else wait


@dataclass
class FeedbackBuffer:
    """Two event times split the stream's events, and the predictions that wait for it.

    After `ended` they wait. From `final` to `ended` their waits have ended and been counted, but
    they are still held, so an event that comes late corrects the count. Up to `final` they may
    have been dropped, and new events are refused as late.
    """

    name: str
    wait: int
    grace: int
    events: EventBuffer
    ended: int = NOT_ENDED
    final: int = NOT_ENDED
    final_cause: str = AGE
    # Spans (after, until] of prediction time in which events of this stream may have been missed.
    gaps: list[tuple[int, int]] = field(default_factory=list)
    # Events since the last log that met nothing, within `wait` of those that SETTINGS made final.
    doubtful: int = 0

    @property
    def horizon(self) -> int:
        """How long after its time an event's wait ends."""
        return self.wait + self.grace

    def make_final(self, until: int, cause: str) -> None:
        """Stop correcting the ended waits up to this event time."""
        if (until := min(until, self.ended)) > self.final:
            self.final, self.final_cause = until, cause
            self.gaps = [gap for gap in self.gaps if gap[1] > until]

    def add_gap(self, until: int) -> bool:
        """Do not count the waits still open, up to this time. Returns whether that is news.

        Ended waits keep their verdict, since a correction must retract exactly what was counted.
        """
        after = max([self.ended, *(end for _, end in self.gaps[-1:])])
        if until <= after:
            return False
        if self.gaps and self.gaps[-1][1] == after:
            after = self.gaps.pop()[0]
        self.gaps.append((after, until))
        return True

    def complete_for(self, times: Array) -> Array:
        """For which prediction times the lack of an event means that there was none."""
        if not self.gaps:
            return np.ones(len(times), np.bool_)
        complete: Array = np.searchsorted(np.ravel(self.gaps), times) % 2 == 0
        return complete

    def correctable(self, predictions: HeldRows) -> HeldRows:
        """Those whose wait has ended, and can still be corrected."""
        times = predictions.times
        return predictions.where((times <= self.ended) & (times > self.final))

    def events_for(self, predictions: HeldRows) -> tuple[HeldRows, HeldRows]:
        """The predictions and the events that they may meet, both with one owner for each id."""
        ids, owners = predictions.column("id", np.uint64), np.arange(len(predictions))
        if predictions.may_share_ids:  # or each of them would list all the events of its id
            owners, _, ids = group(ids)
        events = self.events.find(ids, Near(owners, predictions.times, self.wait))
        return replace(predictions, owners=owners), events.originals()

    def meet(self, predictions: HeldRows, answers: HeldRows, valued: bool = False) -> Matches:
        rows = predictions.owners, predictions.times, answers.owners, answers.times, self.wait
        return meet(*rows, answers.column("value", float)) if valued else meet(*rows)

    def record(self) -> Record:
        return {
            "wait": [self.wait, self.grace],
            "ended": self.ended,
            "final": self.final,
            "final_cause": self.final_cause,
            "gaps": list(self.gaps),
        }

    def restore(self, record: Record) -> None:
        self.ended, self.final = record["ended"], record["final"]
        self.final_cause = record["final_cause"]
        self.gaps = [(after, until) for after, until in record["gaps"]]
        if record["wait"] != [self.wait, self.grace]:  # a retraction would no longer match
            self.make_final(self.ended, SETTINGS)
