"""Logs rejected events at a limited rate."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from monitor.core.events import Rejects

log = logging.getLogger(__name__)

_LINES = 10  # for each model, stream and reason
_PERIOD_SECONDS = 60


@dataclass
class _Allowance:
    since: float
    lines: int = _LINES
    unlogged: int = 0


class RejectLog:
    def __init__(self) -> None:
        self._allowances: dict[tuple[str, str, str], _Allowance] = {}

    def write(
        self, model: str, stream: str, rejects: Iterable[Rejects], position: Callable[[int], str]
    ) -> None:
        for reason, detail, rows in rejects:
            allowance = self._allowances.setdefault(
                (model, stream, reason), _Allowance(time.monotonic())
            )
            shown = rows[: allowance.lines].tolist()
            for row in shown:
                message = "model %r, %s: rejected %s: %s: %s"
                log.warning(message, model, stream, position(row), reason, detail)
            allowance.lines -= len(shown)
            allowance.unlogged += len(rows) - len(shown)

    def summarise(self, final: bool = False) -> None:
        """Log how many rejects went unlogged in each finished period, or with `final` in all."""
        for key, allowance in list(self._allowances.items()):
            if final or time.monotonic() - allowance.since > _PERIOD_SECONDS:
                del self._allowances[key]
                if allowance.unlogged:
                    model, stream, reason = key
                    message = "model %r, %s: rejected %d more: %s"
                    log.warning(message, model, stream, allowance.unlogged, reason)
