"""What is wrong with a model's settings, as samples show it, and how to put it right."""

from collections import Counter
from collections.abc import Iterator, Mapping

from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.inspect.findings.finding import Finding, span
from monitor.inspect.findings.joining import duplicate_findings, joining_findings
from monitor.inspect.findings.labels import label_findings
from monitor.inspect.findings.reading import reading_findings
from monitor.inspect.joined import Joined, Streams
from monitor.inspect.streams import SampledStream

__all__ = ["Finding", "diagnose", "span"]


def diagnose(
    streams: Streams, counts: Mapping[str, Counter[str]], drafted: bool = False
) -> Iterator[Finding]:
    """`counts` are those of `run_join`. `drafted` leaves out what `init` has already tested."""
    by_label: dict[str, list[SampledStream]] = {}
    for stream in streams:
        by_label.setdefault(stream.label, []).append(stream)
        yield from reading_findings(stream)
    for label, group in by_label.items():
        if not any(stream.total for stream in group):
            fix = "check the name, or try again once there is traffic"
            text = f"{label}: there are no events in {group[0].origin.title}"
            yield Finding(text, fix, serious=label in (PREDICTIONS, FEEDBACK))
    predictions = by_label.pop(PREDICTIONS)
    if not any(stream.accepted for stream in predictions):
        return
    yield from duplicate_findings(predictions, counts[PREDICTIONS], drafted)
    for label, answers in by_label.items():
        if any(stream.accepted for stream in answers):
            yield from joining_findings(joined := Joined(predictions, answers))
            if label == FEEDBACK:
                yield from label_findings(joined, drafted)
    if not predictions[0].model.feedback:
        yield from label_findings(Joined(predictions, predictions), drafted)
