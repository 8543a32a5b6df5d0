"""Signs that a replay's files are not what the config expects."""

import logging

from monitor.config import ModelConfig
from monitor.core.columns import MISSING
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import FOREVER, NEVER, SECOND, format_duration, format_instant
from monitor.join import Ledger
from monitor.replay.player import Player

log = logging.getLogger(__name__)

_IMPLAUSIBLY_MANY = 20  # events that the gap would have held at the usual rate


def require_results(model: ModelConfig, ledger: Ledger) -> None:
    for stream, counts in ledger.counts.items():
        empty = not (counts["accepted"] or counts["rejected"] or counts["filtered"])
        if empty and not _has_default(model, stream):
            raise MonitorError(f"no row of {stream} could be read: the input has none")
        if not empty and not counts["accepted"]:
            problem = (
                f"no row of {stream} could be read: {counts['rejected']:,} rejected, "
                f"{counts['filtered']:,} filtered out"
            )
            # An outcome that shares its file with other events may just not have happened.
            if stream not in model.outcome_names or not counts["filtered"]:
                raise MonitorError(problem)
            log.warning("%s", problem)
    any_met = any(ledger.counts[stream]["matched"] for stream in model.answer_streams)
    for stream in model.answer_streams:
        if ledger.counts[stream]["accepted"] and not ledger.counts[stream]["matched"]:
            problem = (
                f"no ids met: none in {stream} belongs to a prediction within `wait`; "
                "`monitor check` shows examples"
            )
            if stream == FEEDBACK or not (model.feedback or any_met):
                raise MonitorError(problem)
            log.warning("%s", problem)


def warn_of_late_starts(model: ModelConfig, ledger: Ledger, player: Player) -> None:
    """A file cannot say whether its first events were cut off, or there were none."""
    if player.oldest[PREDICTIONS] == NEVER:
        return
    for stream, start in player.oldest.items():
        if _has_default(model, stream):
            gap = start - player.oldest[PREDICTIONS] - model.wait_for(stream)
            if gap * ledger.counts[stream]["accepted"] > _IMPLAUSIBLY_MANY * (
                player.newest - start
            ):
                log.warning(
                    "the first %s of predictions got nothing from %s, and count as misses; if that "
                    "file was cut short, leave them out",
                    format_duration(gap // SECOND * SECOND),
                    stream,
                )


def warn_of_young_predictions(model: ModelConfig, ledger: Ledger) -> None:
    """For `--complete`: a wait that is ended early turns a slow answer into none."""
    newest, made = max(own.newest for own in ledger.activity.values()), ledger.activity[PREDICTIONS]
    for stream in model.answer_streams:
        wait = model.wait_for(stream)
        if _has_default(model, stream) and wait < FOREVER and made.newest > newest - wait:
            log.warning(
                "--complete counts predictions made after %s UTC as finished, though their %s wait "
                "for %s is not over; those that have nothing yet may still get it",
                format_instant(newest - wait),
                format_duration(wait),
                stream,
            )


def warn_of_empty_segments(model: ModelConfig, snapshot: ModelSnapshot) -> None:
    slices = {(sample.labels["segment"], sample.labels["slice"]) for sample in snapshot.sliced}
    for segment in model.segments:
        if {name for owner, name in slices if owner == segment} == {MISSING}:
            log.warning("no prediction has a value for the segment %r", segment)


def _has_default(model: ModelConfig, stream: str) -> bool:
    return stream != PREDICTIONS and (stream != FEEDBACK or model.counts_silence)
