"""What a model is compared with, and what raises an alert."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import MODEL_PREFIX, SCOPE_LABELS
from monitor.catalogue.quality import with_derived
from monitor.config.base import Duration, File, Name, Section, as_list, unknown
from monitor.core.times import DAY, SECOND

if TYPE_CHECKING:
    from monitor.config.model import ModelConfig

Files = Annotated[list[File], BeforeValidator(as_list, json_schema_input_type=str | list[str])]


class ReferenceConfig(Section):
    predictions: Files = Field(min_length=1)
    """A file of predictions from a healthy period, or several: one for each topic, if many."""
    feedback: Files | None = None
    """Their feedback, likewise, unless the predictions carry labels."""

    @property
    def paths(self) -> list[Path]:
        return [*self.predictions, *(self.feedback or ())]


class FixedLimit(Section):
    metric: str
    """A gauge's name without `model_`: a metric, an estimate or a custom metric."""
    above: float | None = None
    """Alert while the gauge is above this."""
    below: float | None = None
    """Alert while the gauge is below this."""
    window: Name | None = None
    """One of the model's `windows`. The first by default."""
    min_samples: PositiveInt = 100
    """The fewest pairs in the window for the limit to apply; for an estimate, predictions."""
    labels: dict[str, Name] = Field(default_factory=dict)
    """Narrows the series, such as `{k: 10}`. Slices are checked only if `segment` is given."""

    def counted_by(self, model: "ModelConfig") -> str:
        """The gauge that `min_samples` is about."""
        of_predictions = self.metric.endswith("_estimated") or model.unlabelled
        return "model_predictions" if of_predictions else "model_samples"

    def why_idle(self, model: "ModelConfig", windows: list[str]) -> ValueError | None:
        """The reason that this limit could never fire on the model, or None if it can."""
        metrics, segments = model.metrics, model.segments
        if own := next((m for m in metrics.custom if m.name == self.metric), None):
            if self.window not in (None, str(own.window)):
                return unknown("window", self.window, [str(own.window)])
            if self.min_samples > own.window:
                return ValueError(f"`min_samples` is more than the window of {self.metric}")
            stray = self.labels.keys() - {"version"}
            return unknown("label", min(stray), ["version"]) if stray else None
        entries = with_derived([CATALOGUE[name] for name in model.spec.gauges()])
        names = [*(entry.name for entry in entries), *model.spec.watched().estimates]
        gauges = [name.removeprefix(MODEL_PREFIX) for name in names]
        name, segment = MODEL_PREFIX + self.metric, self.labels.get("segment")
        if self.metric not in gauges:
            return unknown("metric", self.metric, [*gauges, *(m.name for m in metrics.custom)])
        if self.window is not None and self.window not in windows:
            return unknown("window", self.window, windows)
        known = {*SCOPE_LABELS, *CATALOGUE[name].labels} - {"window"}
        if stray := self.labels.keys() - known:
            return unknown("label", min(stray), known)
        if segment is not None and segment not in segments:
            return unknown("segment", segment, segments)
        if "slice" in self.labels and segment is None:
            return ValueError("a `slice` label needs a `segment` label")
        size = self.counted_by(model)
        if not all(metrics.exports(n, sliced=segment is not None) for n in (name, size)):
            needed = size.removeprefix(MODEL_PREFIX)
            return ValueError(f"`metrics` must export {self.metric} and {needed}")
        return None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("a limit needs `above` or `below`")
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError("`below` is more than `above`, so every value would alert")
        return self


class AlertsConfig(Section):
    enabled: bool = True
    """Whether degradation, drift and estimates are computed."""
    step: Duration | None = Field(default=None, ge=SECOND)
    """How often alerts are evaluated. By default a twelfth of the shortest window, 1s to 5m."""
    cycle: Duration = Field(default=DAY, ge=SECOND)
    """The period over which normal traffic repeats. Seven of them make a week."""
    tolerance: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """How much worse each metric may get. Slices are allowed twice as much."""
    drift_tolerance: float = Field(default=0.1, gt=0)
    """The PSI that a field may reach beyond its normal swings."""
    limits: list[FixedLimit] = Field(default_factory=list)
    """Fixed limits on gauges, beside the learned ones."""

    @field_validator("tolerance")
    @classmethod
    def _name_gauges(cls, given: dict[str, float]) -> dict[str, float]:
        gauges = [name.removeprefix(MODEL_PREFIX) for name, e in CATALOGUE.items() if e.better]
        if stray := given.keys() - set(gauges):
            raise unknown("metric", min(stray), gauges)
        return given
