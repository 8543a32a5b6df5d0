"""A model's state in a word or two, with the reasons. Only a model that is judged can be green."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from monitor.core.snapshot import ModelProblem
from monitor.export.readings import Readings

Tone = Literal["bad", "warning", "unknown", "good"]
TONES: tuple[Tone, ...] = ("bad", "warning", "unknown", "good")

FLAGS = ("model_degraded", "model_broken", "model_drifted")
JUDGED = "model_judged"

_PROBLEMS: dict[str, tuple[str, Tone, str]] = {
    "start": ("set aside", "bad", "This model is not watched"),
    "topic": ("topic unreadable", "bad", "This model is not watched"),
    "workers": ("workers disagree", "bad", "This model is not watched"),
    "change": ("change refused", "warning", "This model keeps its last good settings"),
}
_REASONS = {
    "learning": "it is still learning what is normal",
    "no_labels": "no labels are arriving",
    "no_predictions": "no predictions are arriving",
    "paused": "its feedback stopped for a while, so silence cannot be taken for an answer",
    "rejected": "its events are all rejected",
    "filtered": "its events are all filtered out",
    "topic_missing": "one of its topics is missing",
    "alerts_off": "`alerts.enabled` is false",
}


class State(NamedTuple):
    text: str
    tone: Tone
    why: str = ""


def set_aside(problem: ModelProblem) -> State:
    text, tone, fate = _PROBLEMS[problem.cause]
    return State(text, tone, f"{fate}: {problem.text}")


def states(readings: Readings, problem: ModelProblem | None, reading: bool) -> list[State]:
    """The most urgent first. `reading` is False while the monitor cannot reach its source."""
    found = [*([set_aside(problem)] if problem else ()), *_alert(readings)]
    if not problem or problem.cause == "change":
        found += _blindness(readings, reading)
    return sorted(found, key=lambda state: TONES.index(state.tone)) or [State("no alerts", "good")]


def _alert(readings: Readings) -> list[State]:
    """The worst of the firing alerts."""
    firing = {
        (gauge.name, "slice" if scope.segment else "version" if scope.version else "")
        for scope, values in readings.scopes.items()
        for gauge, value in values.items()
        if value and gauge.name in FLAGS
    }
    degraded, broken, drifted = FLAGS
    ranked = {
        (degraded, ""): State("degraded", "bad"),
        (broken, ""): State("field broken", "bad"),
        (degraded, "version"): State("version degraded", "warning"),
        (degraded, "slice"): State("slice degraded", "warning"),
        (drifted, ""): State("drifted", "warning"),
    }
    return [state for key, state in ranked.items() if key in firing][:1]


def _blindness(readings: Readings, reading: bool) -> Iterator[State]:
    judged = {g.variant: value for g, value in readings.pooled().items() if g.name == JUDGED}
    if readings.health("caught_up") == 0:
        text = "catching up" if reading else "not current"
        yield State(text, "unknown", "The monitor is behind, so all this is about the past.")
    elif not any(judged.values()):
        reason = next((dict(labels).get("reason") for labels in judged), None) or "not_judged"
        words = reason.replace("_", " ")
        cause = f": {_REASONS.get(reason, words)}" if judged else ""
        yield State(words, "unknown", f"Alerts are not judging this model's quality{cause}.")
