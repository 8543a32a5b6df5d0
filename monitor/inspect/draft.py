"""Works out a model's settings from samples of its streams."""

import copy
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monitor.config import Config, parse_model
from monitor.core.columns import Array
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, WAITS
from monitor.core.notation import TimeNotation
from monitor.decode.mapping import StreamMapping, preset_of
from monitor.decode.objects import from_objects
from monitor.decode.paths import ANY
from monitor.decode.timestamps import timestamps
from monitor.inspect import names
from monitor.inspect.choices import NONE, Choices, Undecided, set_flag
from monitor.inspect.fields import SeenField
from monitor.inspect.guess import Guess, Table, guess_model
from monitor.inspect.logged import guess_logged, logged_labels, logged_side_by_side
from monitor.inspect.pairing import (
    choose_ids,
    choose_own_id,
    choose_time,
    paths_of,
    side_by_side,
    source_of,
)
from monitor.inspect.presets import find_preset, open_stream, reads_fields
from monitor.inspect.refine import refine
from monitor.inspect.samples import Origin
from monitor.inspect.streams import SampledStream, Source

Settings = dict[str, Any]

_CHANGES = {
    **dict.fromkeys(("insert", "create", "load", "read", "i", "c", "r"), "insert"),
    **dict.fromkeys(("update", "replace", "u"), "update"),
    **dict.fromkeys(("delete", "remove", "d"), "delete"),
}
_PREDICTION_KIND = re.compile(r"predict|infer|scor|impression|rank|response", re.IGNORECASE)


class Draft(NamedTuple):
    model: Settings
    streams: list[SampledStream]  # the samples as the draft reads them
    notes: list[str]


def draft_model(config: Config, origins: dict[str, Origin], choices: Choices) -> Draft:
    """`config` gives the connection settings. Raises `Undecided` rather than guess blindly."""
    streams = _find_streams(config, origins, choices)
    opened = {
        label: open_stream(config, "regression", label, streams[label], origin)
        for label, origin in origins.items()
    }
    guess, fields = _guess(opened, choices)
    stem = Path(origins[PREDICTIONS].name).name
    name = re.split(r"[._-]?(?:predictions?|scores)|[.*?]", stem)[0]
    model: Settings = {"name": name or "model", "task": guess.task, **streams}
    for key in guess.settings.keys() & {"segments", "features"}:
        guess.settings[key] = [_short(path, fields[PREDICTIONS]) for path in guess.settings[key]]
    for label, paths in fields.items():
        model[label]["fields"] = paths
    if guess.positives_only:
        model[FEEDBACK]["constants"] = {"label": guess.settings.get("classes", [0, 1])[1]}
    _merge(model, {key: value for key, value in guess.settings.items() if value != []})
    if guess.ratings:
        origins = origins | _add_ratings(model, guess, opened)
    _merge(
        model,
        {k: v for k, v in choices.settings.items() if not (guess.ratings and k == FEEDBACK)},
    )

    def read() -> list[SampledStream]:
        parsed = parse_model(model)
        return [SampledStream(config, parsed, *s, origins[s[0]]) for s in parsed.streams]

    _switch_off_namesakes(model, read())
    notes = [*guess.notes, *refine(model, guess, choices, read)]
    for stream in _streams_of(model).values():
        # `weight` applies under its own name too, but that could come as a surprise.
        paths = stream.pop("fields", {}).items()
        if mapped := {role: path for role, path in paths if role != path or role == "weight"}:
            stream["fields"] = mapped
    return Draft(model, read(), notes)


def _streams_of(model: Settings) -> dict[str, Settings]:
    own = {key: model[key] for key in (PREDICTIONS, FEEDBACK) if isinstance(model.get(key), dict)}
    return own | {outcome["name"]: outcome for outcome in model.get("outcomes", ())}


def _add_ratings(
    model: Settings, guess: Guess, opened: dict[str, SampledStream]
) -> dict[str, Origin]:
    """Make an outcome of each rating, read as the stream that holds it is. Gives their origins."""
    ours, theirs = model[PREDICTIONS], model.pop(FEEDBACK, {})
    if "id" not in ours["fields"]:
        ours["fields"]["id"] = choose_own_id(opened[PREDICTIONS])
    origins: dict[str, Origin] = {}
    model["outcomes"] = []
    for name, path, own, settings in guess.ratings:
        source = opened[PREDICTIONS if own else FEEDBACK].origin
        name = name or re.sub(r"\W", "_", Path(source.name).stem)
        while name in (*origins, PREDICTIONS, FEEDBACK, PAIRS, WAITS):
            name = f"{name}_rating"
        outcome: Settings = {"name": name, **copy.deepcopy(ours if own else theirs)}
        times = {r: p for r, p in outcome["fields"].items() if r in ("id", "timestamp")}
        outcome["fields"] = times | {"value": path}
        _merge(outcome, {"where": {path: ANY}} | ({"wait": "1s"} if own else {}))
        _merge(outcome, settings)
        model["outcomes"].append(outcome)
        origins[name] = source
        if source.is_file and not own:
            guess.notes.append(
                f"`replay` and `check` take the feedback as --outcome {name}={source.name}"
            )
    return origins


def _merge(settings: Settings, more: Any) -> None:
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            _merge(settings[key], value)
        else:
            settings[key] = value


def _find_streams(config: Config, origins: dict[str, Origin], choices: Choices) -> Settings:
    streams: Settings = {}
    for label, origin in origins.items():
        if not any(len(table.rows) for table in origin.sample(None).tables):
            raise MonitorError(f"there are no events in {origin.title}")
        streams[label] = {} if origin.is_file else {"topic": origin.name}
        if preset := find_preset(config, label, origin, streams[PREDICTIONS].get("preset")):
            streams[label]["preset"] = preset
        elif where := _without_deletes(open_stream(config, "regression", label, {}, origin)):
            streams[label]["where"] = where
        if isinstance(given := choices.settings.get(label), dict):
            _merge(streams[label], given)
    ours = streams[PREDICTIONS]
    shared = origins[PREDICTIONS] is origins.get(FEEDBACK)
    if shared and not reads_fields(ours.get("preset")):
        both = open_stream(
            config, "regression", PREDICTIONS, {**ours, "where": {}}, origins[FEEDBACK]
        )
        if not all("where" in stream for stream in streams.values()):
            for stream, where in zip(streams.values(), _tell_apart(both, streams), strict=True):
                stream.setdefault("where", where)
    return streams


def _without_deletes(stream: SampledStream) -> Settings:
    """A `where` for change events that have no preset: a deleted row is no event."""
    for found in stream.fields.values():
        kinds = {text: text.lower() for text in found.texts}
        if found.path == "__deleted":
            return {found.path: [None, False]}
        if len(kinds) > 1 and set(kinds.values()) <= _CHANGES.keys():
            wanted = {"insert", "update"} if stream.label == FEEDBACK else {"insert"}
            if kept := [text for text, kind in kinds.items() if _CHANGES[kind] in wanted]:
                named = found.says({"op", "operation"}) or min(map(len, kinds)) > 1
                return {found.path: sorted(kept)} if named else {}
    return {}


def _tell_apart(both: SampledStream, streams: Settings) -> tuple[Settings, Settings]:
    """The `where` of the predictions and of the feedback, when they share a topic."""
    for found in filter(_is_kind, both.fields.values()):
        ours = [kind for kind in found.texts if _PREDICTION_KIND.search(kind)]
        others = [kind for kind in found.texts if kind not in ours]
        if ours and others:
            for label, kinds in ((PREDICTIONS, ours), (FEEDBACK, others)):
                if len(kinds) > 1 and "where" not in streams[label]:
                    raise _which_kind(label, found, kinds)
            return {found.path: ours[0]}, {found.path: others[0]}
    raise MonitorError(
        f"found no field in {both.origin.title} that tells predictions from feedback; give "
        "--set predictions.where.PATH=VALUE and --set feedback.where.PATH=VALUE"
    )


def _is_kind(found: SeenField) -> bool:
    named = bool(names.KIND.intersection(found.words[-2:])) and not found.is_id
    return named and 1 < len(found.texts) <= 20


def _which_kind(label: str, found: SeenField, kinds: list[str]) -> Undecided:
    key = f"{label}.where.{found.path}"
    readings = {f"only {kind!r}": set_flag(key, kind) for kind in kinds}
    return Undecided(
        f"which events are the {label}", readings | {"all of them": set_flag(key, kinds)}
    )


def _guess(streams: dict[str, SampledStream], choices: Choices) -> tuple[Guess, Settings]:
    """The guess, and the paths of each stream's fields."""
    predictions, answers = streams[PREDICTIONS], streams.get(FEEDBACK)
    plain = [label for label, stream in streams.items() if not reads_fields(stream.settings.preset)]
    fields: Settings = {label: {} for label in streams}
    seen, sources = _lay_out(predictions, answers, choices)
    for label in plain:
        stream, parts = streams[label], paths_of(sources.get(label, ()))
        if parts:
            fields[label]["id"] = None if parts == [NONE] else parts if parts[1:] else parts[0]
        told = choices.fields.get("timestamp" if label == PREDICTIONS else f"{label}.timestamp")
        if told:
            fields[label]["timestamp"] = None if told == NONE else told
        elif _needs_time(stream) and (time := choose_time(seen[label], parts, label)):
            fields[label]["timestamp"] = time.path
        # A part of an id, such as a store, may still be a segment.
        used = [*stream.settings.where, *parts * (len(parts) == 1 or label == FEEDBACK)]
        used = [path for path in used if path != choices.fields.get("label")]
        seen[label] = [found for found in seen[label] if found.path not in used]

    table = Table(seen[PREDICTIONS], seen.get(FEEDBACK), choices)
    table.times = [_instants(found) for found in table.outputs if found.is_time][:3]
    guess = guess_model(table) if PREDICTIONS in plain else guess_logged(table)
    if answers and not ("label" in guess.labels or guess.ratings or answers.settings.where):
        for found in table.answers:  # else a click and an impression would count alike
            if _is_kind(found) or (
                found.is_flag and len(found.texts) > 1 and not guess.positives_only
            ):
                raise _which_kind(FEEDBACK, found, list(found.texts))
    fields[PREDICTIONS] |= guess.outputs
    if not answers or FEEDBACK in plain:
        fields[FEEDBACK if answers else PREDICTIONS] |= guess.labels
    return guess, fields


def _lay_out(
    predictions: SampledStream, answers: SampledStream | None, choices: Choices
) -> tuple[dict[str, list[SeenField]], dict[str, Source]]:
    """Each stream's fields, with a row for each of some predictions, and where its id is."""
    if reads_fields(predictions.settings.preset):
        return logged_side_by_side(predictions, answers, choices)
    if not answers:
        told = {PREDICTIONS: source_of(choices.fields["id"])} if "id" in choices.fields else {}
        return {PREDICTIONS: list(predictions.fields.values())}, told
    ids = choose_ids(predictions, answers, choices)
    ours, theirs = side_by_side(predictions, answers, ids)
    sources = {PREDICTIONS: ids.predictions, FEEDBACK: ids.answers}
    if reads_fields(answers.settings.preset):
        theirs = logged_labels(answers, next(f.spelled for f in ours if f.path == ids.predictions))
    return {PREDICTIONS: ours, FEEDBACK: theirs}, sources


def _needs_time(stream: SampledStream) -> bool:
    """A topic's events have the time of their record, and an envelope may have one too."""
    preset = preset_of(stream.settings, stream.model.task, stream.label)
    return stream.origin.is_file and "timestamp" not in preset["fields"]


def _instants(found: SeenField) -> Array:
    times = timestamps(from_objects(list(found.cells)), TimeNotation())
    return np.where(times > 0, times, np.nan)


def _short(path: str, fields: Settings) -> str:
    """A name for a nested segment or feature, which is added to `fields`."""
    name = path.rpartition(".")[2]
    if name == path or not name.isidentifier() or name in fields or name in names.OWN:
        name = path
    fields[name] = path
    return name


def _switch_off_namesakes(model: Settings, streams: list[SampledStream]) -> None:
    """A field that has a role's name is read as that role, unless the config says otherwise."""
    for stream in streams:
        settings = _streams_of(model)[stream.label]
        if reads_fields(stream.settings.preset):
            continue
        for role in StreamMapping(stream.model, stream.label, stream.settings).fields:
            # An `id` is tested later.
            harmless = role == "id" or (role == "timestamp" and not _needs_time(stream))
            described = role in (*stream.model.segment_fields, *stream.model.features)
            described |= role in stream.settings.constants or role not in names.ROLES
            if not (role in settings["fields"] or harmless or described) and stream.has(role):
                settings["fields"][role] = None
