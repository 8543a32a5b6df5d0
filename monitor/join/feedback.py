"""A stream that answers predictions: the feedback, or one outcome."""

from dataclasses import dataclass, field

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.times import FOREVER, NEVER
from monitor.join.log import Held, Log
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
    log: Log = field(default_factory=Log)
    # Events up to this time, and predictions as far as this stream goes, no longer wait.
    ended: int = NOT_ENDED
    # The stream's history before this time was deleted unread, so silence there means nothing.
    blind_until: int = NOT_ENDED

    @property
    def horizon(self) -> int:
        """How long after its time an event's wait ends."""
        return self.wait + self.grace

    def meet(self, predictions: Held, answers: Held, valued: bool = False) -> Matches:
        values = answers.column("value", float) if valued else None
        return meet(
            predictions.owners, predictions.times, answers.owners, answers.times, self.wait, values
        )

    def meets_any(self, predictions: Held, owners: Array, times: Array) -> Array:
        """Which of some events that are not held yet meet one of the predictions."""
        return meet(predictions.owners, predictions.times, owners, times, self.wait).used
