"""`monitor check`: reads samples with a config, and reports on them."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from monitor.config import Config, ModelConfig
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.decode import Decoder
from monitor.export.text import printable
from monitor.inspect.findings import Finding, diagnose, examples, span
from monitor.inspect.samples import File, Topic
from monitor.inspect.streams import SampledStream, meet
from monitor.metrics.custom import CustomMetrics
from monitor.replay.inputs import Files, assign_files, fit_to_files, sources_of
from monitor.replay.reference import require_reference_files

_SHOWN = ("id", "version", "score", "prediction", "label", "item", "relevance", "value")


def check(config: Config, name: str | None, predictions: str | None, feedback: str | None) -> None:
    """Raises `ConfigError` for a bad config, and `MonitorError` if the samples show a problem."""
    models = [config.model(name)] if name or predictions else config.models
    for model in config.models:
        _require_usable(config, model, from_files=bool(predictions))
    console = Console(highlight=False)
    if not predictions and not config.kafka:
        console.print("The config is valid. It has no `kafka`, so give --predictions to sample.")
        return
    if not predictions:
        config.require_live()
    console.print("The config is valid.")
    topics = {topic: Topic(config.kafka, topic) for topic in config.topics}
    findings = []
    for model in models:
        if predictions:
            streams = _from_files(config, model, predictions, feedback)
        else:
            streams = [
                SampledStream(config, model, label, stream, topics[str(stream.topic)])
                for label, stream in model.streams
            ]
        console.print(Text.assemble("\n", (printable(model.name), "bold"), f" ({model.task})"))
        for indent, line in _describe(streams):
            _print(console, Text(printable(line), "dim" if indent > 2 else ""), indent)
        findings += (found := list(diagnose(streams[0].model, streams)))
        show(console, found)
    require_none_serious(findings)
    console.print("\nNo problems found.", style="green")


def show(console: Console, findings: Sequence[Finding]) -> None:
    for text, fix, serious in findings:
        kind = ("problem: ", "bold red") if serious else ("note: ", "yellow")
        _print(console, Text.assemble(kind, printable(text)), 2)
        if fix:
            _print(console, Text(f"{'fix: ' * serious}{printable(fix)}"), 4)


def require_none_serious(findings: Sequence[Finding]) -> None:
    if count := sum(finding.serious for finding in findings):
        raise MonitorError(f"the samples show {count} problem{'s' * (count > 1)}")


def _require_usable(config: Config, model: ModelConfig, from_files: bool) -> None:
    """Raise the errors that `monitor run` would at start, beyond validating the config."""
    CustomMetrics(model)
    Decoder(config, [(model, *stream) for stream in model.streams], from_files=from_files)
    require_reference_files(model)


def _print(console: Console, text: Text, indent: int) -> None:
    if console.is_terminal:
        console.print(Padding.indent(text, indent))
    else:
        console.print(" " * indent + text.plain, markup=False, emoji=False, soft_wrap=True)


def _from_files(
    config: Config, model: ModelConfig, predictions: str, feedback: str | None
) -> list[SampledStream]:
    """Each file stands in for the topic of the first stream of its kind."""
    files = Files([predictions], [feedback] if feedback else [])
    sampled = model.model_copy(update={PREDICTIONS: sources_of(model, PREDICTIONS)[0]})
    if (sampled := fit_to_files(sampled, files)).feedback:
        sampled = sampled.model_copy(update={FEEDBACK: sources_of(sampled, FEEDBACK)[0]})
    # With no feedback file the labels are not expected on the predictions, as a replay would.
    model = fit_to_files(model, files) if feedback else model
    return [
        SampledStream(config, model, label, stream, File(str(path)))
        for label, stream, [path] in assign_files(sampled, files)
    ]


def _describe(streams: Sequence[SampledStream]) -> Iterator[tuple[int, str]]:
    predictions = [stream for stream in streams if stream.label == PREDICTIONS]
    for stream in streams:
        counts = {"filtered": stream.filtered, "rejected": stream.rejected.total()}
        others = "".join(f", {count:,} {name}" for name, count in counts.items() if count)
        extent = "all" if stream.complete else "a sample of"
        read = f"{extent} {stream.total:,} read, {stream.accepted:,} accepted{others}"
        yield 2, f"{stream.label}, {stream.origin.title}: {read if stream.total else 'empty'}"
        if not stream.accepted:
            continue
        for field in dict.fromkeys([*_SHOWN, *stream.model.segments]):
            if shown := examples(stream.texts(field)):
                yield 4, f"{field}: {shown}"
        if stream.label != PREDICTIONS:
            matches = meet(predictions, [stream])
            line = f"{len(matches.answers) / stream.accepted:.1%} meet a sampled prediction"
            if len(matches.delays):
                median, late = map(span, np.percentile(matches.delays, [50, 99]))
                line += f"; half come within {median} of it, and 99% within {late}"
            yield 4, line
