"""Which metrics a model exports."""

from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import MODEL_PREFIX
from monitor.config.base import Section, unknown


class CustomMetric(Section):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    """Exported as `model_NAME`."""
    use: str = Field(pattern=r"^\w+(\.\w+)+$")
    """The dotted path of a river metric, or of a class with the same methods."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the class."""
    window: PositiveInt = Field(default=1000, le=100_000)
    """How many of the newest pairs it covers."""


class MetricsConfig(Section):
    only: list[str] | None = None
    """Export just these gauges, named without `model_`, with their intervals and differences."""
    exclude: list[str] = Field(default_factory=list)
    """Gauges to leave out, with their intervals and differences."""
    sliced: list[str] = Field(default_factory=list)
    """More gauges to export for slices, such as `brier` or `accuracy_lower`."""
    unsliced: list[str] = Field(default_factory=list)
    """Gauges not to export for slices."""
    custom: list[CustomMetric] = Field(default_factory=list)
    """Metrics of your own."""

    def exports(self, name: str, *, sliced: bool = False) -> bool:
        """Whether the catalogue's metric of this full name is exported, or is for slices."""
        if not name.startswith(MODEL_PREFIX):
            return not sliced
        name = name.removeprefix(MODEL_PREFIX)
        centre = name.removesuffix("_lower").removesuffix("_upper")
        family = {name, centre, centre.removesuffix("_difference")}
        if not family.isdisjoint(self.exclude):
            return False
        if sliced and name in self.sliced:
            return True
        if self.only is not None and family.isdisjoint(self.only):
            return False
        return not sliced or (CATALOGUE[MODEL_PREFIX + name].sliced and name not in self.unsliced)

    def exports_any(self, name: str, *, sliced: bool = False) -> bool:
        """Whether the metric or either end of its interval is exported."""
        ends = ("", "_lower", "_upper") if CATALOGUE[name].headline else ("",)
        return any(self.exports(name + end, sliced=sliced) for end in ends)

    @model_validator(mode="after")
    def _check(self) -> Self:
        ours = (entry for name, entry in CATALOGUE.items() if name.startswith(MODEL_PREFIX))
        gauges = {entry.name.removeprefix(MODEL_PREFIX): entry for entry in ours}
        for name in (*(self.only or ()), *self.exclude, *self.sliced, *self.unsliced):
            if name not in gauges:
                raise unknown("metric", name, gauges)
        for name in self.sliced:
            judged = name.startswith(("degraded", "incidents"))  # for versions and for slices
            if ("against" in gauges[name].labels and not judged) or name == "outcome_correlation":
                raise ValueError(f"{name!r} is not computed for slices")
        names = [metric.name for metric in self.custom]
        for name in names:
            if name in gauges or names.count(name) > 1:
                raise ValueError(f"the metric name {name!r} is taken")
        return self
