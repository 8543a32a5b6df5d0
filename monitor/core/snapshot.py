"""Finished results. They never change, so any thread may read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


@dataclass(frozen=True, slots=True)
class Snapshot:
    taken_at: int  # wall clock
    models: Sequence[ModelSnapshot] = ()
    health: Sequence[Sample] = ()  # of the process and its sources
    problems: Sequence[str] = ()  # why the service is not ready; empty when it is
