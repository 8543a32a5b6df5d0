"""The held events of a stream that is joined to predictions: the feedback, or one outcome."""

from dataclasses import dataclass, field

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.times import FOREVER, NEVER
from monitor.join.buffer import EventBuffer, HeldRows
from monitor.join.matching import Matches, meet

# Spans even the distance between an event that has a time and one that has none.
_UNLIMITED = 4 * FOREVER
NOT_ENDED = NEVER - 1


def wait_of(model: ModelConfig, stream: str) -> int:
    wait = model.wait_for(stream)
    return _UNLIMITED if wait == FOREVER else wait


@dataclass
class FeedbackBuffer:
    name: str
    wait: int
    grace: int
    events: EventBuffer = field(default_factory=EventBuffer)
    # Up to this event time, the stream's events and the predictions have stopped waiting.
    ended: int = NOT_ENDED
    # Events before this time were deleted unread, so older predictions get no default.
    blind_until: int = NOT_ENDED

    @property
    def horizon(self) -> int:
        """How long after its time an event's wait ends."""
        return self.wait + self.grace

    def meet(self, predictions: HeldRows, answers: HeldRows, valued: bool = False) -> Matches:
        rows = predictions.owners, predictions.times, answers.owners, answers.times, self.wait
        return meet(*rows, answers.column("value", float)) if valued else meet(*rows)

    def meets_any(self, predictions: HeldRows, owners: Array, times: Array) -> Array:
        """Which of some events that are not held yet meet one of the predictions."""
        return meet(predictions.owners, predictions.times, owners, times, self.wait).used
