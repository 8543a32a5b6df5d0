"""Fixed limits, checked against the gauges as they are exported."""

from collections.abc import Iterator, Mapping, Sequence

from monitor.catalogue.entry import MODEL_PREFIX, SCOPE_LABELS
from monitor.config import ModelConfig
from monitor.core.snapshot import Sample


def breaches(model: ModelConfig, measured: Sequence[Sample]) -> Iterator[Sample]:
    if not model.alerts.limits:
        return
    counted = ("model_samples", "model_predictions")
    sizes = {(s.name, *_series(s.labels)): s.value for s in measured if s.name in counted}
    custom = {own.name: str(own.window) for own in model.metrics.custom}
    found: dict[tuple[tuple[str, str], ...], float] = {}  # two limits may name one series
    for limit in model.alerts.limits:
        name = MODEL_PREFIX + limit.metric
        window = custom.get(limit.metric) or limit.window or model.all_windows[0].label
        wanted, size = {"window": window, **limit.labels}, limit.counted_by(model)
        # A custom metric's window is full as soon as there have been that many pairs.
        within = {"window": "all"} if limit.metric in custom else {}
        for sample in measured:
            if (
                sample.name != name
                or not wanted.items() <= sample.labels.items()
                or any(own in sample.labels and own not in wanted for own in ("segment", "age"))
                or sizes.get((size, *_series({**sample.labels, **within})), 0) < limit.min_samples
            ):
                continue
            for side, bound, sign in (("above", limit.above, 1), ("below", limit.below, -1)):
                if bound is not None:
                    labels = {**sample.labels, "metric": limit.metric, "limit": f"{side} {bound:g}"}
                    found[tuple(labels.items())] = float(sign * sample.value > sign * bound)
    for series, value in found.items():
        yield Sample("model_degraded", dict(series), value)


def _series(labels: Mapping[str, str]) -> tuple[str | None, ...]:
    return tuple(labels.get(label) for label in SCOPE_LABELS)
