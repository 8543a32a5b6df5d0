"""A model's samples, indexed by scope and gauge for the reports and the status page."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from monitor.catalogue import CATALOGUE, Entry
from monitor.catalogue.entry import MODEL_PREFIX, SCOPE_LABELS, Scope
from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.core.times import FOREVER, parse_duration
from monitor.export.text import format_value

Labels = tuple[tuple[str, str], ...]
_ASKED_FOR = ("outcome", "quantile", "fpr", "share")


class Cell(NamedTuple):
    text: str
    note: str = ""  # shown beside the text in a fainter colour; usually the interval
    value: float | None = None  # to sort by
    tone: str = ""  # good, warning or bad


class Gauge(NamedTuple):
    """A name with the labels that tell its variants apart, such as `k`."""

    name: str
    variant: Labels = ()

    @property
    def entry(self) -> Entry:
        title = self.name.removeprefix(MODEL_PREFIX)
        return CATALOGUE.get(self.name) or Entry(self.name, title, "")

    @property
    def title(self) -> str:
        details = ", ".join(_describe(label, value) for label, value in self.variant)
        return f"{self.entry.title} ({details})" if details else self.entry.title

    @property
    def of_a_class(self) -> bool:
        return "class" in dict(self.variant)

    def suffixed(self, suffix: str) -> "Gauge":
        return Gauge(self.name + suffix, self.variant)


Values = Mapping[Gauge, float]
SAMPLES, _PREDICTIONS = Gauge("model_samples"), Gauge("model_predictions")


def _describe(label: str, value: str) -> str:
    if label == "k":
        return "whole list" if value == "all" else f"top {value}"
    if label in ("fpr", "share"):
        return f"{float(value) * 100:g}%"
    if label == "quantile":
        return f"P{float(value) * 100:g}"
    return f"p{value}" if label == "percentile" else value


def _by_scope(samples: Iterable[Sample]) -> dict[Scope, dict[Gauge, float]]:
    scopes: dict[Scope, dict[Gauge, float]] = defaultdict(dict)
    gauge = cache(Gauge)

    @cache  # many metrics share a set of labels
    def place(labels: Labels) -> tuple[dict[Gauge, float], Labels]:
        rest = {label: text for label, text in labels if label != "model"}
        scope = Scope(*(rest.pop(label, "") for label in SCOPE_LABELS))
        return scopes[scope], tuple(sorted(rest.items()))

    for name, labels, value in samples:
        values, variant = place(tuple(labels.items()))
        values[gauge(name, variant)] = value
    return dict(scopes)


def in_order(gauges: Iterable[Gauge]) -> list[Gauge]:
    """The distinct gauges, in the catalogue's order."""
    order = {name: index for index, name in enumerate(CATALOGUE)}
    return sorted(dict.fromkeys(gauges), key=lambda gauge: order.get(gauge.name, len(order)))


def headlines(gauges: Iterable[Gauge]) -> list[Gauge]:
    """The first variant of each headline metric, or all those that the config asks for by name."""
    chosen: dict[Gauge, Gauge] = {}
    for gauge in in_order(gauges):
        if gauge.entry.headline and not gauge.of_a_class:
            asked = tuple(pair for pair in gauge.variant if pair[0] in _ASKED_FOR)
            chosen.setdefault(Gauge(gauge.name, asked), gauge)
    return list(chosen.values())


def cell(values: Values, gauge: Gauge) -> Cell:
    """A value with its interval. An undefined one is blank."""
    if gauge not in values:
        return Cell("")
    value, unit = values[gauge], gauge.entry.unit
    lower, upper = (values.get(gauge.suffixed(side)) for side in ("_lower", "_upper"))
    if lower is None or upper is None:
        return Cell(format_value(value, unit), value=value)
    for digits in (0, 1, 2, 3, 0):  # as many more as tell the ends apart, if any do
        text, low, high = (format_value(number, unit, digits) for number in (value, lower, upper))
        if low != high:
            break
    return Cell(text, f"{low} to {high}", value)


def window_length(label: str) -> int:
    """The window's duration. Count windows and `all` give FOREVER."""
    return FOREVER if label == "all" or label.isdecimal() else parse_duration(label)


class Readings:
    def __init__(self, model: ModelSnapshot) -> None:
        self.model = model
        self.scopes = _by_scope([*model.samples, *model.sliced])
        labels = dict.fromkeys(scope.window for scope in self.scopes if scope.window)
        self.windows = sorted(labels, key=lambda label: (window_length(label), label == "all"))

    @property
    def whole(self) -> str:
        """The window that holds every pair: `all`, or under `--by prediction-time` the period."""
        return "all" if "all" in self.windows or not self.windows else self.windows[0]

    @property
    def count(self) -> Gauge:
        """What stands behind the metrics: pairs, or predictions where metrics need no labels."""
        values = self.pooled(self.whole)
        return _PREDICTIONS if not values.get(SAMPLES) and headlines(values) else SAMPLES

    def direction(self, gauge: Gauge) -> float:
        """1 if higher is better, -1 if lower is, and otherwise 0."""
        if gauge.name == "model_outcome_mean":
            return self.health("rating_direction", **dict(gauge.variant)) or 0
        return {"higher": 1, "lower": -1, None: 0}[gauge.entry.better]

    def pooled(self, window: str = "") -> Values:
        return self.scopes.get(Scope(window), {})

    def health(self, name: str, **labels: str) -> float | None:
        return self.pooled().get(Gauge(f"monitor_{name}", tuple(sorted(labels.items()))))
