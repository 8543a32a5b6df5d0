"""How an exported metric is described."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["ratio", "count", "seconds", "timestamp", "bytes", "flag", "number"]

CLASSIFICATION = ("binary", "multiclass")
EVERY_TASK = (*CLASSIFICATION, "regression", "ranking")


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # as exported
    title: str
    definition: str  # one sentence; also the HELP text
    unit: Unit = "number"
    kind: Literal["gauge", "counter"] = "gauge"
    # Beyond `model`, `window`, `version`, `segment` and `slice` on the `model_` gauges.
    labels: tuple[str, ...] = ()
    tasks: tuple[str, ...] = EVERY_TASK
    better: Literal["higher", "lower"] | None = None
    headline: bool = False  # has intervals and version differences
    sliced: bool = False  # exported for slices by default
    absent: str = ""  # when there is no series
    use: str = ""
    misleads: str = ""
