"""Works out a model's settings from samples of its streams."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from monitor.config import Config, StreamConfig, parse_model
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.times import parse_duration
from monitor.inspect.fields import SeenField, survey
from monitor.inspect.findings import scores_are_reversed
from monitor.inspect.guesses import (
    Guess,
    Unused,
    class_settings,
    find_label,
    guess_model,
    in_class_order,
    task_of,
)
from monitor.inspect.ids import find_ids
from monitor.inspect.presets import find_preset, open_stream
from monitor.inspect.samples import Origin
from monitor.inspect.streams import SampledStream, meet

Settings = dict[str, Any]

_WAITS = "1m 5m 15m 1h 6h 1d 3d 7d 14d 30d 60d 90d 180d 365d".split()  # noqa: SIM905
_USUAL_WAIT = "1d"
_OWN_NAMES = {"id", "timestamp", "version", "weight", "score", "prediction", "label", "items"}
_KIND = re.compile(r"(^|_)(type|kind|event|action)(_name)?$")
_PREDICTION_KIND = re.compile(r"predict|infer|scor|impression|rank|response", re.IGNORECASE)


def draft_model(config: Config, origins: dict[str, Origin]) -> Settings:
    """`config` gives the connection settings."""
    predictions, feedback = origins[PREDICTIONS], origins.get(FEEDBACK)
    streams: dict[str, Settings] = {}
    for label, origin in origins.items():
        if not any(len(table.rows) for table in origin.sample(None).tables):
            raise MonitorError(f"there are no events in {origin.title}")
        streams[label] = {} if origin.is_file else {"topic": origin.name}
        if preset := find_preset(config, label, origin):
            streams[label]["preset"] = preset
    if predictions == feedback and "preset" not in streams[PREDICTIONS]:
        streams[PREDICTIONS]["where"], streams[FEEDBACK]["where"] = _tell_apart(config, predictions)

    opened = {
        label: open_stream(config, "regression", label, streams[label], origin)
        for label, origin in origins.items()
    }
    guess, fields = _guess(opened)
    name = re.split(r"[._-]?(?:predictions?|scores)|\.", Path(predictions.name).name)[0]
    model: Settings = {"name": name or "model", "task": guess.task, **streams}
    for key in ("segments", "features"):
        guess.model[key] = [_short(path, fields[PREDICTIONS]) for path in guess.model.get(key, ())]
    for label, paths in fields.items():
        mapped = {name: path for name, path in paths.items() if name != path}
        if label == PREDICTIONS and "weight" in opened[label].fields:
            mapped["weight"] = "weight"  # it applies anyway, which could come as a surprise
        if mapped:
            model[label]["fields"] = mapped
    if feedback and guess.task == "binary" and not guess.labels and "preset" not in model[FEEDBACK]:
        model[FEEDBACK]["constants"] = {"label": 1}
    model |= {key: value for key, value in guess.model.items() if value != []}
    return _refine(config, model, origins)


def read_with(
    config: Config, settings: Settings, origins: dict[str, Origin]
) -> list[SampledStream]:
    model = parse_model(settings)
    return [SampledStream(config, model, *stream, origins[stream[0]]) for stream in model.streams]


def _guess(streams: dict[str, SampledStream]) -> tuple[Guess, dict[str, Settings]]:
    """The guess, and the paths of each stream's fields."""
    unused = {label: Unused(stream.fields.values()) for label, stream in streams.items()}
    plain = [label for label, stream in streams.items() if not stream.settings.preset]
    fields: dict[str, Settings] = {label: {} for label in streams}
    ids: dict[str, str] = {}
    if FEEDBACK in streams and plain:
        if not (found := find_ids(streams[PREDICTIONS], streams[FEEDBACK])):
            raise MonitorError("found no field that could be an id in both streams")
        ids = {PREDICTIONS: found.predictions, FEEDBACK: found.answers}
    for label in plain:
        stream, rest = streams[label], unused[label]
        rest.fields = [f for f in rest.fields if f.path not in stream.settings.where]
        if label in ids:
            fields[label]["id"] = ids[label]
            rest.take([stream.fields[ids[label]]])
        if (time := rest.take_time()) and stream.origin.is_file:
            fields[label]["timestamp"] = time.path

    answering = FEEDBACK if FEEDBACK in streams else PREDICTIONS
    if PREDICTIONS in plain and answering in plain:
        guess = guess_model(unused[PREDICTIONS], unused[answering])
    else:
        guess = _guess_for_preset(streams[answering], unused[answering])
    fields[PREDICTIONS] |= guess.predictions
    fields[answering] |= guess.labels
    return guess, fields


def _guess_for_preset(answers: SampledStream, unused: Unused) -> Guess:
    """A preset reads the output of any task, so the labels tell which it is."""
    if answers.label == PREDICTIONS:
        raise MonitorError(
            f"these {answers.settings.preset} events hold no labels; give --feedback"
        )
    paths = {}
    if answers.settings.preset:
        if not (labels := list(answers.texts("label"))):
            return Guess("ranking")
        label: SeenField | None = SeenField("label", labels, 1)
    elif label := find_label(unused):
        paths["label"] = label.path
    task = task_of(label)
    classes = label.texts if label else Counter({"1": 1})
    listed = {"classes": in_class_order(classes)} if task == "multiclass" else {}
    return Guess(task, {}, paths, class_settings(task, classes) | listed)


def _tell_apart(config: Config, origin: Origin) -> tuple[Settings, Settings]:
    """The `where` of the predictions and of the feedback, when they share a topic."""
    batches = [table.rows for table in origin.sample(None).tables]
    for found in survey(batches, config, StreamConfig()).values():
        ours = [kind for kind in found.texts if _PREDICTION_KIND.search(kind)]
        others = [kind for kind, _ in found.texts.most_common() if kind not in ours]
        if _KIND.search(found.name) and ours and others:
            return {found.path: ours[0]}, {found.path: others[0]}
    raise MonitorError(f"found no field in {origin.title} that tells predictions from feedback")


def _short(path: str, fields: Settings) -> str:
    """A name for a nested segment or feature, which is added to `fields`."""
    name = path.rpartition(".")[2]
    if name == path or not name.isidentifier() or name in {*fields, *_OWN_NAMES}:
        name = path
    fields[name] = path
    return name


def _refine(config: Config, model: Settings, origins: dict[str, Origin]) -> Settings:
    """Settle what only joined pairs can show: the wait, and which class the score is for."""
    streams = read_with(config, model, origins)
    predictions, answers = streams[:1], streams[-1:]
    matches = meet(predictions, answers) if FEEDBACK in origins else None
    named = model["task"] == "binary" and "classes" in model
    if named and scores_are_reversed(predictions, answers, matches):
        model["classes"] = model["classes"][::-1]
    if matches and len(matches.delays):
        needed = 2 * np.quantile(np.abs(matches.delays), 0.999)
        model["wait"] = next(
            (wait for wait in _WAITS if parse_duration(wait) >= needed), _WAITS[-1]
        )
    elif matches and not origins[FEEDBACK].is_file:
        model["wait"] = _USUAL_WAIT
    return model
