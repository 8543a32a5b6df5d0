"""Whether a fault in a model would be noticed just now, and if not why."""

from collections import Counter
from collections.abc import Mapping

from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.snapshot import Sample

_SILENT = {"no_predictions": PREDICTIONS, "no_labels": FEEDBACK}
_DROPPED = ("rejected", "filtered")


def judged_sample(model: str, reason: str | None) -> Sample:
    return Sample(
        "model_judged", {"model": model} | ({"reason": reason} if reason else {}), float(not reason)
    )


class DroppedEvents:
    """Tells a stream that is silent from one whose events are all turned away."""

    def __init__(self) -> None:
        self._at_last_accept: dict[str, Counter[str]] = {}

    def explain(self, reason: str | None, counts: Mapping[str, Counter[str]]) -> str | None:
        """`counts` are the ledger's, by stream and outcome."""
        for stream, now in counts.items():
            if now["accepted"] != self._at_last_accept.setdefault(stream, Counter())["accepted"]:
                self._at_last_accept[stream] = now.copy()
        if reason == "learning" and PREDICTIONS in counts and not counts[PREDICTIONS]["accepted"]:
            reason = "no_predictions"  # there is nothing to learn from
        if (stream := _SILENT.get(reason or "", "")) not in counts:
            return reason
        since = counts[stream] - self._at_last_accept[stream]
        return next((outcome for outcome in _DROPPED if since[outcome]), reason)
