"""`monitor check`: reads samples with a config, and reports on them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.messages import FILES
from monitor.export.text import printable
from monitor.inspect.fields import examples
from monitor.inspect.findings import Finding, diagnose, span
from monitor.inspect.joined import Joined, run_join
from monitor.inspect.preflight import expected_series, require_all_start
from monitor.inspect.samples import File, Origin, Topic, Watched
from monitor.inspect.streams import SampledStream
from monitor.replay.inputs import Files, assign_files, fit_to_files, sources_of

_SHOWN = ("id", "version", "score", "prediction", "label", "item", "relevance", "value")


def check(config: Config, name: str | None, files: Files) -> None:
    """Raises `ConfigError` for a bad config, and `MonitorError` if the samples show a problem."""
    predictions = files.predictions
    models = [config.model(name)] if name or predictions else config.models
    notes = require_all_start(config, models, from_files=bool(predictions))
    console = Console(highlight=False)
    show(console, [Finding(note, serious=False) for note in notes])
    watched = bool(config.topics) and all(topic.startswith(FILES) for topic in config.topics)
    if not (predictions or config.kafka or watched):
        console.print("The config is valid. It has no `kafka`, so give --predictions to sample.")
        return
    if not predictions:
        config.require_live()
    console.print("The config is valid.")
    origins = {topic: _origin(config, topic) for topic in config.topics if not predictions}
    findings, total = [], 0
    for model in models:
        console.print(Text.assemble("\n", (printable(model.name), "bold"), f" ({model.task})"))
        try:
            streams = (
                _from_files(config, model, files)
                if predictions
                else [
                    SampledStream(config, model, label, stream, origins[str(stream.topic)])
                    for label, stream in model.streams
                ]
            )
        except MonitorError as error:
            if len(models) == 1 or isinstance(error, ConfigError):
                raise
            found = [Finding(str(error))]  # one team's missing topic must not hide the others
        else:
            found, series = _report(console, streams)
            total += series
        show(console, found)
        findings += found
    if len(models) > 1:
        console.print(f"\nAbout {total:,} series in all.")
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


def _origin(config: Config, topic: str) -> Origin:
    if topic.startswith(FILES):
        return Watched(topic.removeprefix(FILES), config.checkpoint.s3)
    return Topic(config.kafka, topic)


def _report(console: Console, streams: Sequence[SampledStream]) -> tuple[list[Finding], int]:
    """Print what one model's samples hold. Gives its findings, and its number of series."""
    counts, series = run_join(streams), expected_series(streams)
    lines = [*_describe(streams, counts[PREDICTIONS]), (2, f"series: about {series:,}")]
    for indent, line in lines:
        _print(console, Text(printable(line), "dim" if indent > 2 else ""), indent)
    findings = list(diagnose(streams, counts))
    if series > (limit := streams[0].model.limits.series):
        text = f"that is past `limits.series`, {limit:,}, so the most detailed will be left out"
        findings.append(Finding(text, "use fewer segments or windows, or raise the limit", False))
    return findings, series


def _print(console: Console, text: Text, indent: int) -> None:
    if console.is_terminal:
        console.print(Padding.indent(text, indent))
    else:
        console.print(" " * indent + text.plain, markup=False, emoji=False, soft_wrap=True)


def _from_files(config: Config, model: ModelConfig, files: Files) -> list[SampledStream]:
    """Files go to streams as in a replay, but a lone file stands in for the first of its topics."""
    sampled = fit_to_files(model, files)
    for label in (PREDICTIONS, FEEDBACK):
        if len(files.of(label)) == 1:
            sampled = sampled.model_copy(update={label: sources_of(sampled, label)[0]})
    # With no feedback file the labels are not expected on the predictions, as a replay would.
    if model.feedback and not sampled.feedback:
        sampled = sampled.model_copy(update={FEEDBACK: model.feedback})
        assigned = assign_files(sampled.model_copy(update={FEEDBACK: []}), files)
    else:
        assigned = assign_files(sampled, files)
    return [
        SampledStream(config, sampled, label, stream, File(str(path)))
        for label, stream, paths in assigned
        for path in paths
    ]


def _describe(streams: Sequence[SampledStream], joined: Counter[str]) -> Iterator[tuple[int, str]]:
    predictions = [stream for stream in streams if stream.label == PREDICTIONS]
    for stream in streams:
        counts = {"filtered": stream.filtered, "rejected": stream.rejected.total()}
        others = "".join(f", {count:,} {name}" for name, count in counts.items() if count)
        extent = "all" if stream.complete else "a sample of"
        read = f"{extent} {stream.total:,} read, {stream.accepted:,} accepted{others}"
        yield 2, f"{stream.label}, {stream.origin.title}: {read if stream.total else 'empty'}"
        if not stream.accepted:
            continue
        for field in dict.fromkeys([*_SHOWN, *stream.model.segment_fields]):
            if shown := examples(stream.texts(field)):
                yield 4, f"{field}: {shown}"
        if stream.label != PREDICTIONS:
            matches = Joined(predictions, [stream])
            line = f"{len(matches.answer_rows) / stream.accepted:.1%} meet a sampled prediction"
            if len(matches.delays):
                median, late = map(span, np.percentile(matches.delays, [50, 99]))
                line += f"; half come within {median} of it, and 99% within {late}"
            yield 4, line
    kept = f"{joined['accepted']:,} predictions kept, {joined['duplicate']:,} duplicates"
    model = streams[0].model
    labelled = model.spec.label_columns and not model.unlabelled
    yield 2, f"join: {kept}" + (f", {joined['matched']:,} with a label" if labelled else "")
