"""Reports the events that came too late to count, and keeps them from harming the numbers."""

import logging

from monitor.config import ModelConfig
from monitor.core.times import MINUTE, NEVER, SECOND, format_duration, format_instant
from monitor.join.feedback import AGE, DISK, SETTINGS, FeedbackBuffer

log = logging.getLogger(__name__)

_PERIOD = MINUTE
# A stream is taken to be running too late once this share of it was, for this many periods.
_SHARE, _PERIODS = 0.1, 3
_CAUSES = {
    AGE: "`allowed_lateness` is {allowed}. Raise it, or have the producer send them sooner",
    DISK: "`checkpoint.disk` has no room for older events. Raise it",
    SETTINGS: (
        "older waits had ended before an upgrade, a new stream or a change of `wait` or `grace`. "
        "To count everything in Kafka again, reset the model's state"
    ),
}


class TooLate:
    """Watches one stream. `answers` is the one whose `final` decides what is too late for it."""

    def __init__(self, model: ModelConfig, stream: str, answers: FeedbackBuffer) -> None:
        self._model, self._stream, self._answers = model, stream, answers
        self.read = self.late = 0  # since the last review
        self._periods = 0
        self._quiet_until = NEVER

    def review(self, watermark: int) -> None:
        """Log at most once a period. While much of the stream is lost, waits end uncounted."""
        if watermark < self._quiet_until:
            return
        answers, late, read = self._answers, self.late, self.read
        self.read = self.late = 0
        self._periods = self._periods + 1 if late > _SHARE * read else 0
        doubtful = 0
        if self._stream == answers.name:
            doubtful, answers.doubtful = answers.doubtful, 0
        if not late and not doubtful:
            return
        found = [f"{late} events came too late"] * bool(late)
        found += [f"{doubtful} events met no prediction, and may be too late"] * bool(doubtful)
        self._quiet_until = watermark + _PERIOD
        allowed = format_duration(self._model.allowed_lateness)
        log.warning(
            "model %r, %s: %s. Waits up to %s UTC are final: %s",
            self._model.name,
            self._stream,
            "; ".join(found),
            format_instant(answers.final),
            _CAUSES[answers.final_cause].format(allowed=allowed),
        )
        if self._periods >= _PERIODS and self._stream == answers.name:
            answers.add_gap(answers.ended + _PERIOD + 10 * SECOND)
