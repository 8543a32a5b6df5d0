"""The kinds of change that a model's join makes and its statistics keep."""

from typing import NamedTuple

from monitor.config.model import ModelConfig, Window
from monitor.core.events import LATE, PAIRS, PREDICTIONS, WAITS


class Kind(NamedTuple):
    base: str  # the kind whose columns and metrics it has
    age: Window | None = None  # pairs as they stood at this label age
    shared: bool = False  # only the pairs of ids that another version has too

    @property
    def name(self) -> str:
        age = f"@{self.age.length}" if self.age else ""
        return f"{self.base}{age}{'@shared' * self.shared}"

    @property
    def labels(self) -> dict[str, str]:
        """What its series have beyond those of plain pairs."""
        if self.age:
            return {"age": self.age.label}
        return {} if self.base in (PAIRS, PREDICTIONS, WAITS) else {"outcome": self.base}


def pair_kinds(model: ModelConfig) -> list[Kind]:
    return [Kind(PAIRS, age) for age in (None, *model.ages)]


def compared_kinds(model: ModelConfig) -> list[Kind]:
    """Those on which versions are compared."""
    return [*pair_kinds(model), Kind(PREDICTIONS), *map(Kind, model.outcome_names)]


def plotted_kinds(model: ModelConfig) -> list[Kind]:
    """Those whose headline metrics have trends."""
    return [Kind(PREDICTIONS if model.unlabelled else PAIRS), *map(Kind, model.outcome_names)]


def exported_kinds(model: ModelConfig) -> list[Kind]:
    return [*compared_kinds(model), Kind(WAITS)]


def all_kinds(model: ModelConfig) -> list[Kind]:
    shared = (kind._replace(shared=True) for kind in pair_kinds(model))
    return [*exported_kinds(model), *shared, *[Kind(LATE)] * model.counts_silence]
