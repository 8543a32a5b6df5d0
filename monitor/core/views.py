"""Curves, trends and matrices as plain lists to plot. They pool all versions except shadows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Curve:
    x: list[float]
    y: list[float]


@dataclass(frozen=True, slots=True)
class Trend:
    """A metric in successive periods, each from that period's pairs only. None is undefined."""

    times: list[float]  # the end of each period, in epoch seconds
    values: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


def trend_name(gauge: str, labels: Mapping[str, str]) -> str:
    """Each outcome and quantile has a trend. Of a gauge's other variants, only the first has."""
    return " ".join([gauge, *(labels[own] for own in ("outcome", "quantile") if own in labels)])


@dataclass(frozen=True, slots=True)
class Confusion:
    classes: list[str]
    counts: list[list[float]]  # [actual][predicted]


@dataclass(frozen=True, slots=True)
class Histogram:
    edges: list[float]
    counts: list[float]


@dataclass(frozen=True, slots=True)
class Vintage:
    """The predictions of one day, in UTC."""

    start: float  # in epoch seconds
    predictions: int
    pairs: int
    completeness: float | None  # the share of the labels to be expected that are in
    finished: bool  # whether `wait` has passed for the whole day
    values: Mapping[str, Mapping[str, float]]  # by age, with "" for all labels so far, and gauge


@dataclass(frozen=True, slots=True)
class WindowViews:
    """Curves are keyed by class; a binary model has its positive class only."""

    trends: Mapping[str, Trend] = field(default_factory=dict)  # by `trend_name`
    roc: Mapping[str, Curve] = field(default_factory=dict)
    precision_recall: Mapping[str, Curve] = field(default_factory=dict)
    calibration: Curve | None = None
    confusion: Confusion | None = None
    residuals: Histogram | None = None
    vintages: Sequence[Vintage] = ()  # for `all` only, the oldest first


Views = Mapping[str, WindowViews]  # by window label
