"""One stream's settings, checked against its model: which fields are read, and from where."""

import functools
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from monitor.config import ModelConfig, StreamConfig
from monitor.config.base import unknown
from monitor.config.streams import OutcomeConfig
from monitor.core.errors import ConfigError
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.tables import Role
from monitor.decode.names import spell
from monitor.decode.objects import from_objects
from monitor.decode.paths import ANY, ELAPSED, Alternatives, Path, parse_alternatives
from monitor.decode.values import Values

_FEATURE_ROLES: dict[str, Role] = {
    "auto": "any",
    "numeric": "number",
    "categorical": "text",
    "vector": "text",
}
_MANY_PATHS = ("id", "event_id", "probabilities")


class Field(NamedTuple):
    parts: tuple[Alternatives, ...]  # several for a composite id, or for a column per class
    constant: Values | None
    role: Role
    title: str  # how a reject names it
    verbatim: bool  # any text is a value, even NA


class Condition(NamedTuple):
    name: str
    choice: Alternatives
    spellings: frozenset[str]  # "" stands for no value

    def accepts(self, spelling: str) -> bool:
        return spelling in self.spellings or (ANY in self.spellings and spelling != "")


class StreamMapping:
    def __init__(self, model: ModelConfig, label: str, stream: StreamConfig) -> None:
        self.model, self.label, self.stream = model, label, stream
        # With no feedback stream, a prediction carries its own label.
        own_labels = label == PREDICTIONS and not (model.feedback or model.unlabelled)
        self.has_labels = label == FEEDBACK or own_labels
        self.needs_id = label != PREDICTIONS or bool(model.feedback or model.outcomes)
        self.needs_label = label == FEEDBACK or (
            own_labels
            and model.default_label is None
            and not (model.outcomes or model.spec.label_is_optional)
        )
        self.is_rating = label in model.outcome_names and model.is_rating(label)
        self.needs_value = self.is_rating and not (
            stream.topic and any(stream.topic == own.topic for own in model.predictions)
        )
        self.words = stream.values if isinstance(stream, OutcomeConfig) else {}
        self.elapsed = stream.fields.get("label") == ELAPSED
        try:
            self._resolve()
        except ConfigError as error:
            raise ConfigError(f"model {model.name!r}, {label}: {error}") from None

    def paths(self) -> Iterator[Path]:
        conditions = (*self.where, *self.default_where)
        parts = (part for field in self.fields.values() for part in field.parts)
        for choice in (*parts, *(condition.choice for condition in conditions), self.rows or ()):
            yield from choice

    def required(self) -> Iterator[list[str]]:
        """Groups of fields, of each of which an event needs one."""
        if self.needs_id:
            yield ["id"]
        if self.is_rating:
            yield ["value"]
        if self.label == PREDICTIONS and self.model.spec.outputs:
            yield list(self.model.spec.outputs)
        if self.needs_label and not self.elapsed:
            yield self.model.spec.label_alternatives(self.label)

    def _resolve(self) -> None:
        model, stream, roles = self.model, self.stream, self._roles()
        for name in (*stream.fields, *stream.constants):
            if name not in roles:
                raise ConfigError(str(unknown("field", name, roles)))
        if self.elapsed and not (model.spec.allows_elapsed and self.label == FEEDBACK):
            raise ConfigError(f"{ELAPSED} is for the label of a regression model's feedback")

        preset = preset_of(stream, model.task, self.label)
        own = {*stream.fields, *stream.constants}
        preset_rows = preset.get("task_rows", preset.get("rows"))
        if own & model.spec.outputs.keys() and self.label == PREDICTIONS:
            preset_rows = preset.get("rows")
            own |= model.spec.outputs.keys()  # a preset's outputs go together or not at all
        self._sources: dict[str, str | list[str] | None] = {
            **{name: path for name, path in preset["fields"].items() if name not in own},
            **stream.fields,
        }
        if self.elapsed:
            del roles["label"]
        spec, described = model.spec, {*model.segment_fields, *model.features}
        described |= {model.unit} if model.unit else set()
        self._verbatim = {"id", "event_id", "version", *described}
        self._verbatim -= {*spec.outputs, *spec.other_fields, *spec.label_fields(self.label)}
        self._root = root_of(stream)
        self.hint: str = preset.get("hint", "")  # the fix for an event that lacks a field
        self.expects_tombstones = bool(preset.get("tombstones"))
        self.fields = {name: self._field(name, role) for name, role in roles.items()}
        # After `score: prediction`, that column is the score and not the prediction as well.
        for name, source in stream.fields.items():
            taken = isinstance(source, str) and source in roles and source not in self._sources
            if taken and not described & {name, source}:
                self.fields[str(source)] = self.fields[str(source)]._replace(parts=((),))
        rows = stream.rows if "rows" in stream.model_fields_set else preset_rows
        self.rows = parse_alternatives(rows, self._root) if rows else None
        self.rows_title = f"`rows` (at `{rows}`)"
        where = {**preset.get("where", {}), **stream.where}
        self.where = [self._condition(name, wanted) for name, wanted in where.items()]
        if preset.get("skips_unlabelled") and not self.elapsed:
            labels = [self.fields[name] for name in spec.label_alternatives(self.label)]
            if all(field.constant is None for field in labels):
                paths = sum((field.parts[0] for field in labels), ())
                self.where.append(Condition("label", paths, frozenset([ANY])))
        defaults = model.default_label_where if self.label == PREDICTIONS else {}
        self.default_where = [self._condition(name, wanted) for name, wanted in defaults.items()]

        if any(path.per_row for path in self.rows or self.paths()):
            raise ConfigError("`$row` and `$index` are for the fields of a stream that has `rows`")
        columns = self._sources.get("probabilities")
        per_class = "probabilities" in roles and isinstance(columns, list)
        if per_class and len(columns or ()) != len(model.classes or ()):
            raise ConfigError("`fields.probabilities` lists one column for each of `classes`")

    def _roles(self) -> dict[str, Role]:
        model = self.model
        roles: dict[str, Role] = {"id": "text", "timestamp": "time"}
        if self.label == PREDICTIONS:
            roles |= {name: _FEATURE_ROLES[kind] for name, kind in model.features.items()}
            roles |= dict.fromkeys(model.segment_fields, "text")
            roles |= {model.unit: "text"} if model.unit else {}
            roles |= {"version": "text", "weight": "number"}
            roles |= {**model.spec.other_fields, **model.spec.outputs}
        elif self.label != FEEDBACK:
            roles |= {"value": "any" if self.is_rating or self.words else "number"}
            roles |= {"event_id": "text"}
        if self.has_labels:
            roles |= model.spec.label_fields(self.label)
        return roles

    def _field(self, name: str, role: Role) -> Field:
        source = self._sources.get(name, name)
        texts = [source] if isinstance(source, str) else source or []
        if len(texts) > 1 and name not in _MANY_PATHS:
            raise ConfigError(f"`fields.{name}` takes one path; for alternatives write `a | b`")
        constant = self.stream.constants.get(name)
        return Field(
            tuple(parse_alternatives(text, self._root) for text in texts) or ((),),
            None if constant is None else from_objects([constant]),
            role,
            f"`{name}`" if source in (name, None) else f"`{name}` (at `{', '.join(texts[:4])}`)",
            name in self._verbatim,
        )

    def _condition(self, name: str, wanted: Any) -> Condition:
        source = self._sources.get(name) if name in self.fields else None
        spellings = set()
        for value in wanted if isinstance(wanted, list) else [wanted]:
            text = "" if value is None else spell(value)
            spellings |= {text, text.title(), text.upper()} if isinstance(value, bool) else {text}
        choice = parse_alternatives(source if isinstance(source, str) else name, self._root)
        return Condition(name, choice, frozenset(spellings))


def preset_of(stream: StreamConfig, task: str, label: str) -> Mapping[str, Any]:
    """The preset's settings for one side of one task."""
    if stream.preset is None:
        return {"fields": {}}
    sides = load_presets()[stream.preset]
    side = label if label in (PREDICTIONS, FEEDBACK) else "outcome"
    if side not in sides:
        raise ConfigError(f"the preset {stream.preset} is for {' and '.join(sides)} only")
    settings = {**sides[side]}
    fields = settings["fields"] = {**settings.get("fields", {}), **settings.get(task, {})}
    if "rows" in fields:
        settings["task_rows"] = fields.pop("rows")
    return settings


def root_of(stream: StreamConfig) -> Alternatives:
    """Where the event is in a message. Empty if it is the message itself."""
    preset = load_presets()[stream.preset][PREDICTIONS] if stream.preset else {}
    root = stream.root or preset.get("root")
    return parse_alternatives(root) if root else ()


@functools.cache
def load_presets() -> Any:
    return yaml.safe_load(files("monitor.decode").joinpath("presets.yaml").read_bytes())
