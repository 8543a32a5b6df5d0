"""How an exported metric is described."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Unit = Literal["ratio", "count", "seconds", "timestamp", "bytes", "flag", "number"]

# Starts the name of every gauge about a model's quality. A config leaves it out.
MODEL_PREFIX = "model_"


class Scope(NamedTuple):
    """The pairs that a gauge is about. Empty means all of them."""

    window: str = ""
    version: str = ""
    segment: str = ""
    slice: str = ""
    age: str = ""


SCOPE_LABELS = Scope._fields


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # as exported
    title: str
    definition: str  # one sentence; also the HELP text
    unit: Unit = "number"
    kind: Literal["gauge", "counter"] = "gauge"
    # Beyond `model` and `SCOPE_LABELS` on the `model_` gauges.
    labels: tuple[str, ...] = ()
    better: Literal["higher", "lower"] | None = None
    headline: bool = False  # has intervals and version differences
    interval: bool = False  # has intervals alone, which are exported wherever it is
    sliced: bool = False  # exported for slices by default
    absent: str = ""  # when there is no series
    use: str = ""
    misleads: str = ""
