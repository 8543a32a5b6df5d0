"""Finished results. They never change, so any thread may read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from monitor.core.incidents import Incident
from monitor.core.views import Views


class Sample(NamedTuple):
    name: str  # as exported, such as `model_accuracy`
    labels: Mapping[str, str]  # no empty values
    value: float  # finite


class RejectNote(NamedTuple):
    """A recent reject, without its payload."""

    stream: str
    reason: str
    detail: str
    position: str


@dataclass(frozen=True, slots=True)
class ModelSnapshot:
    name: str
    task: str
    watermark: int  # event time; NEVER before the first event
    samples: Sequence[Sample]  # unsliced gauges, alerts and the join's health
    # Slices are refreshed less often: this is the same object until they are.
    sliced: Sequence[Sample]
    views: Callable[[], Views]  # computed on demand from immutable aggregates
    rejects: Sequence[RejectNote]
    incidents: Sequence[Incident] = ()  # open and past ones, the oldest first
    series_limit: int | None = None  # for scrapes; reports and the page show everything
    shadows: Sequence[str] = ()  # versions that serve nobody


class ModelProblem(NamedTuple):
    """Why a model does not run as it is configured. After a refused `change` it still runs."""

    cause: Literal["start", "change", "topic", "workers"]
    text: str
    labels: Mapping[str, str]  # the model's own


@dataclass(frozen=True, slots=True)
class Snapshot:
    taken_at: int  # wall clock
    models: Sequence[ModelSnapshot] = ()
    health: Sequence[Sample] = ()  # of the process and its sources
    problems: Sequence[str] = ()  # why the service is not ready; empty when it is
    model_problems: Mapping[str, ModelProblem] = field(default_factory=dict)  # by model
    config_problem: str | None = None  # why the config file is not all in force
    elsewhere: str | None = None  # in a cluster, why this worker has no numbers, and who has
