"""Which stream reads which file, and the decoded batches that come of it."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from monitor.config import Config, ModelConfig, OutcomeConfig, StreamConfig, parse_model
from monitor.config.base import unknown
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS, Decoded, Events, Rejects
from monitor.core.tables import FileBatch, Wanted
from monitor.core.times import FOREVER, NEVER, wall_clock
from monitor.decode import Decoder
from monitor.replay.overlap import prefetched
from monitor.sources.files import STANDARD_INPUT, read_rows

Paths = Sequence[str | Path]
# Told the bytes read of one input, and its size if that is known.
ShowProgress = Callable[[int, int | None], None]


class Files(NamedTuple):
    predictions: Paths
    feedback: Paths = ()
    outcomes: Sequence[tuple[str, str]] = ()

    def of(self, stream: str) -> Paths:
        own = {PREDICTIONS: self.predictions, FEEDBACK: self.feedback}
        return own.get(stream) or [path for name, path in self.outcomes if name == stream]


def fit_to_files(model: ModelConfig, files: Files) -> ModelConfig:
    """The model with exactly the streams that the files supply.

    A stream without a file is read from the predictions' when they share a topic.
    """
    topics = {stream.topic for stream in model.predictions}

    def supplied(label: str, stream: StreamConfig) -> bool:
        return bool(files.of(label)) or (
            stream.topic in topics and bool(stream.topic or stream.where)
        )

    changes: dict[str, Any] = {
        "feedback": [stream for stream in model.feedback if supplied(FEEDBACK, stream)],
        "outcomes": [outcome for outcome in model.outcomes if supplied(outcome.name, outcome)],
    }
    if files.feedback and not model.feedback:
        changes["feedback"] = [StreamConfig()]
    if model.feedback and not changes["feedback"]:  # with no file, nothing may get the default
        changes |= {"default_label": None, "default_label_where": {}}
    for name in dict(files.outcomes):
        if name not in model.outcome_names:
            if model.outcomes:
                raise ConfigError(str(unknown("outcome", name, model.outcome_names)))
            changes["outcomes"].append(_plain_outcome(name))
    return model.model_copy(update=changes)


def _plain_outcome(name: str) -> OutcomeConfig:
    return parse_model({"name": "_", "task": "binary", "outcomes": [{"name": name}]}).outcomes[0]


def sources_of(model: ModelConfig, label: str) -> list[list[StreamConfig]]:
    """The streams of one kind, with those that share a topic, and so a file, together."""
    sources: dict[object, list[StreamConfig]] = {}
    for index, stream in enumerate(s for name, s in model.streams if name == label):
        sources.setdefault(stream.topic or (None if stream.where else index), []).append(stream)
    return list(sources.values())


def assign_files(model: ModelConfig, files: Files) -> list[tuple[str, StreamConfig, Paths]]:
    """Each stream of a model that `fit_to_files` gave, with its label and its files.

    Streams of one kind from different topics take one file each, in the config's order.
    """
    assigned = []
    paths_of_topic: dict[str | None, Paths] = {}
    for label in (PREDICTIONS, *model.answer_streams):
        sources, paths = sources_of(model, label), files.of(label)
        if paths and len(sources) > 1 and len(paths) != len(sources):
            raise ConfigError(
                f"model {model.name!r} has {len(sources)} sources of {label}, so give one file "
                "for each, in the config's order"
            )
        for index, streams in enumerate(sources):
            own = paths[index : index + 1] if len(sources) > 1 else paths
            own = own or paths_of_topic[streams[0].topic]
            paths_of_topic.setdefault(streams[0].topic, own)
            assigned += [(label, stream, own) for stream in streams]
    return assigned


def has_times(events: Events) -> bool:
    return bool(events.times.max(initial=NEVER) > NEVER)


def timed_alike(batch: Decoded, timed: bool) -> Decoded:
    """Refuse rows that lack a time, or have one, unlike the first rows of their input."""
    events = batch.events
    if not timed and has_times(events):
        where = batch.position(int(events.rows[events.times.argmax()]))
        raise MonitorError(f"{where} has a `timestamp`, but the rows before it have none")
    if timed and (untimed := events.times == NEVER).any():
        detail = "`timestamp` is missing, though other rows have one"
        missing = Rejects("missing_field", detail, events.rows[untimed])
        return replace(batch, events=events[~untimed], rejects=[*batch.rejects, missing])
    return batch


class Input:
    """Files that one or more streams read in one pass."""

    def __init__(
        self,
        config: Config,
        model: ModelConfig,
        streams: Sequence[tuple[str, StreamConfig]],
        paths: Paths,
        show_progress: ShowProgress,
        originals: bool = False,
        read: Callable[[Paths, Wanted, int], Iterator[FileBatch]] = read_rows,
    ) -> None:
        self.streams = [label for label, _ in streams]
        self.paths = paths
        readers = [(model, *stream) for stream in streams]
        decoder = Decoder(config, readers, from_files=True, originals=originals)
        tables = read(paths, decoder.columns, model.limits.message_bytes)
        # A thread that waits for a pipe would keep the process from ending after an error.
        ahead = iter if any(map(_is_pipe, paths)) else prefetched
        batches = ahead(self._decode(decoder, ahead(tables), show_progress))
        first = []
        for stream, batch in batches:
            first.append((stream, batch))
            if len(batch.events):
                break
        events = first[-1][1].events if first else None
        self.timed = events is None or not len(events) or has_times(events)
        self._batches = itertools.chain(first, batches)

    def __iter__(self) -> Iterator[tuple[str, Decoded]]:
        return ((stream, timed_alike(batch, self.timed)) for stream, batch in self._batches)

    def _decode(
        self, decoder: Decoder, tables: Iterator[FileBatch], show_progress: ShowProgress
    ) -> Iterator[tuple[str, Decoded]]:
        for table in tables:
            yield from zip(self.streams, table.decode(decoder, wall_clock()), strict=True)
            show_progress(table.bytes_read, table.bytes_total)


def _is_pipe(path: str | Path) -> bool:
    return str(path) == STANDARD_INPUT or Path(path).is_fifo()


def open_inputs(
    config: Config,
    model: ModelConfig,
    files: Files,
    progress: Callable[[str], ShowProgress] = lambda name: lambda read, size: None,
    originals: bool = False,
) -> list[Input]:
    readers: dict[tuple[str | Path, ...], list[tuple[str, StreamConfig]]] = {}
    for label, stream, paths in assign_files(model, files):
        readers.setdefault(tuple(paths), []).append((label, stream))
    return [
        Input(config, model, streams, paths, progress(streams[0][0]), originals)
        for paths, streams in readers.items()
    ]


def without_time(model: ModelConfig, streams: Collection[str]) -> ModelConfig:
    """The model when these streams have no times: no windows, and no limit on their waits."""
    if not streams:
        return model
    if model.measures_elapsed and {PREDICTIONS, FEEDBACK} & set(streams):
        raise ConfigError("`$elapsed` needs a `timestamp` on both predictions and feedback")
    if model.ages and {PREDICTIONS, FEEDBACK} & set(streams):
        raise ConfigError("`ages` needs a `timestamp` on both predictions and feedback")

    def wait(stream: str) -> int | None:
        limit = model.wait_for(stream)
        return None if {PREDICTIONS, stream} & set(streams) or limit == FOREVER else limit

    # An outcome with no wait of its own takes the model's, so "unlimited" is spelled out.
    outcomes = [o.model_copy(update={"wait": wait(o.name) or FOREVER}) for o in model.outcomes]
    return model.model_copy(update={"wait": wait(FEEDBACK), "outcomes": outcomes, "windows": []})
