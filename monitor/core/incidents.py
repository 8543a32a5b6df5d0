"""What the alerts report: a stretch of time in which something was wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["degraded", "broken", "drifted"]


@dataclass(frozen=True, slots=True)
class Incident:
    kind: Kind
    labels: Mapping[str, str]  # those of the gauge `model_KIND`, apart from `model`
    began: int  # when the trouble started, as far as the data shows
    opened: int  # when the alert fired
    closed: int | None  # None while it is open
    summary: str  # one sentence, which never quotes an id or a feature's value
    value: float | None = None  # the metric when the alert fired, if the incident is about one
    normal: float | None = None  # what was expected of it then

    @property
    def of_a_part(self) -> bool:
        """Whether it is about one slice or version."""
        return "segment" in self.labels or "version" in self.labels

    @property
    def pages(self) -> bool:
        return self.kind != "drifted" and not self.of_a_part
