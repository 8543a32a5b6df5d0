"""One description of simulated traffic, from which the messages and the configs both follow."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from monitor.config import Task
from monitor.core.times import HOUR, parse_duration

_FEWEST_EVENTS = 2_000


@dataclass(frozen=True)
class Scenario:
    """The defaults are the main benchmark: two versions, one segment, and every window full."""

    events: int = 5_000_000
    task: Task = "binary"
    span: str = "8d"
    wait: str = "1d"
    labelled: bool = True
    models: int = 1
    slices: int = 20
    classes: int = 5
    items: int = 10
    features: int = 0
    feature_form: Literal["numbers", "nested", "text"] = "numbers"  # nested numbers are in one map
    unused_fields: int = 0
    outcomes: bool = False
    encoding: Literal["json", "pretty", "avro", "protobuf"] = "json"
    bad_every: int = 0
    partitions: int = 6
    batch: int = 500
    codec: str = "none"

    def sized(self, events: float) -> "Scenario":
        return replace(self, events=max(int(events), _FEWEST_EVENTS))

    @property
    def least(self) -> "Scenario":
        """For timing start-up. It is brief too, since passing through many time steps is work."""
        return replace(self, events=_FEWEST_EVENTS, span="1m")

    @property
    def predictions(self) -> int:
        return self.events // 2 if self.labelled else self.events

    @property
    def streams(self) -> list[str]:
        return ["predictions", "feedback", *["sale"] * self.outcomes]

    @property
    def model_names(self) -> list[str]:
        return ["fraud", *(f"model-{number}" for number in range(1, self.models))]

    @property
    def class_names(self) -> list[str]:
        return [f"c{number}" for number in range(self.classes)]

    @property
    def feature_names(self) -> list[str]:
        return [f"feature_{number}" for number in range(self.features)]

    @property
    def age(self) -> int:
        """How long ago the traffic ended. Lists and outcomes count only once their wait has."""
        waits = self.task == "ranking" or self.outcomes
        return parse_duration(self.wait) + 2 * HOUR if waits else 0

    def model_settings(self, topics: dict[str, str]) -> list[dict[str, Any]]:
        """The `models` of a config. Several share the topics, and tell their events by a field."""
        shared: dict[str, Any] = {"task": self.task, "wait": self.wait, "segments": ["country"]}
        if self.task == "multiclass":
            shared["classes"] = self.class_names
        if self.features:
            prefix = "features." * (self.feature_form == "nested")
            shared["features"] = [prefix + name for name in self.feature_names]
        if self.slices > 100:
            shared["limits"] = {"slices": self.slices, "series": 1_000_000}
        models = []
        for name in self.model_names:
            where = {"where": {"model": name}} if self.models > 1 else {}
            streams: dict[str, Any] = {s: {"topic": topic, **where} for s, topic in topics.items()}
            if sale := streams.pop("sale", None):
                streams["outcomes"] = [{"name": "sale", **sale}]
            models.append({"name": name, **shared, **streams})
        return models
