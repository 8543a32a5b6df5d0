"""Label ages. A prediction counts again when it reaches one, with the labels known by then."""

from dataclasses import dataclass

from monitor.config.kinds import Kind
from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.join.feedback import NOT_ENDED, FeedbackBuffer


@dataclass
class Age:
    """It holds no events of its own. Its times are those of predictions."""

    kind: Kind
    length: int
    feedback: FeedbackBuffer
    ended: int = NOT_ENDED  # predictions up to here have reached the age
    began: int = NOT_ENDED  # those up to here did so under other settings, and are not corrected

    @property
    def horizon(self) -> int:
        return self.length + self.feedback.grace

    def span(self, times: Array) -> tuple[Array, int]:
        """The middle, and half the length, of the time in which each prediction's labels count."""
        return times - (self.feedback.wait - self.length) // 2, (
            self.feedback.wait + self.length
        ) // 2

    def correctable(self, times: Array) -> Array:
        return (times <= self.ended) & (times > max(self.began, self.feedback.final))

    def record(self) -> Record:
        return {"horizon": self.horizon, "ended": self.ended, "began": self.began}

    def restore(self, record: Record | None, watermark: int) -> None:
        """With no record it is new in the config, and starts with the next to reach it."""
        if record is None:
            self.ended = self.began = max(watermark - self.horizon, NOT_ENDED)
        else:
            self.ended = record["ended"]
            self.began = record["began"] if record["horizon"] == self.horizon else self.ended
