"""What the user has told `init`, and how `init` asks for what the sample cannot settle."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from monitor.catalogue.tasks import task_names
from monitor.config.base import unknown
from monitor.config.documents import parse_value
from monitor.config.load import parse_model
from monitor.core.errors import ConfigError, MonitorError
from monitor.export.text import printable
from monitor.inspect.yaml_text import flow

NONE = "none"  # as a path: the events have no such field
_MOST_READINGS = 8
_ROLES = (
    *("id", "timestamp", "feedback.id", "feedback.timestamp", "version", "weight"),
    *("score", "prediction", "probabilities", "items", "label", "relevance"),
)

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Choices:
    task: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)  # paths, by role
    settings: Mapping[str, Any] = field(default_factory=dict)  # a model's keys

    @classmethod
    def parse(cls, task: str | None, fields: Pairs, settings: Pairs) -> "Choices":
        """From the flags. A setting's value is YAML, and its key may be `feedback.where.PATH`."""
        for role, _ in fields:
            if role not in _ROLES:
                raise ConfigError(f"--field: {unknown('role', role, _ROLES)}")
        nested: dict[str, Any] = {}
        for key, text in settings:
            *parents, last = key.split(".", 2)
            place = nested
            for parent in parents:
                place = place.setdefault(parent, {})
                if not isinstance(place, dict):
                    raise ConfigError(f"--set {key}: `{parent}` is already set")
            place[last] = parse_value(text)
        if (task := task or nested.pop("task", None)) and task not in task_names():
            raise ConfigError(f"--task: {unknown('task', task, task_names())}")
        if "classes" in nested:
            given = {"name": "draft", "task": "multiclass", "classes": nested["classes"]}
            nested["classes"] = parse_model(given).classes
        return cls(task, dict(fields), nested)


class Undecided(MonitorError):
    """The sample can be read in several ways. `readings` maps each to the flags that choose it."""

    def __init__(self, question: str, readings: Mapping[str, str]) -> None:
        shown = list(readings.items())
        shown = shown if len(shown) <= _MOST_READINGS else [*shown[: _MOST_READINGS - 1], shown[-1]]
        lines = [f"cannot tell {question}. Run it again with one of these:"]
        lines += [f"  {flags}  # {reading}" for reading, flags in shown]
        super().__init__("\n".join(map(printable, lines)))


def field_flag(role: str, path: str) -> str:
    return f"--field {shlex.quote(f'{role}={path}')}"


def set_flag(key: str, value: Any) -> str:
    return f"--set {shlex.quote(f'{key}={flow(value)}')}"
