"""Fixed limits, checked against the gauges as they are exported."""

from collections.abc import Iterator, Sequence

from monitor.catalogue import CATALOGUE, QUALITY
from monitor.config import ModelConfig
from monitor.config.base import unknown
from monitor.core.errors import ConfigError
from monitor.core.snapshot import Sample

_PREFIX = "model_"
_SERIES = ("window", "version", "segment", "slice")


def check_limits(model: ModelConfig) -> None:
    """Refuse a limit that could never fire."""
    gauges = [entry.name.removeprefix(_PREFIX) for entry in QUALITY if model.task in entry.tasks]
    windows = [window.label for window in model.all_windows]
    for limit in model.alerts.limits:
        name, segment = _PREFIX + limit.metric, limit.labels.get("segment")
        if limit.metric not in gauges:
            problem = unknown("metric", limit.metric, gauges)
        elif limit.window is not None and limit.window not in windows:
            problem = unknown("window", limit.window, windows)
        elif stray := limit.labels.keys() - (known := {*_SERIES[1:], *CATALOGUE[name].labels}):
            problem = unknown("label", min(stray), known)
        elif segment is not None and segment not in model.segments:
            problem = unknown("segment", segment, model.segments)
        elif "slice" in limit.labels and segment is None:
            problem = ValueError("a `slice` label needs a `segment` label")
        elif not all(
            model.metrics.exports(gauge, sliced=segment is not None)
            for gauge in (name, "model_samples")
        ):
            problem = ValueError(f"`metrics` must export {limit.metric} and samples")
        else:
            continue
        raise ConfigError(f"model {model.name!r}: alerts.limits: {problem}")


def breaches(model: ModelConfig, measured: Sequence[Sample]) -> Iterator[Sample]:
    if not model.alerts.limits:
        return
    sizes = {_series(s): s.value for s in measured if s.name == "model_samples"}
    found: dict[tuple[tuple[str, str], ...], float] = {}  # two limits may name one series
    for limit in model.alerts.limits:
        name = _PREFIX + limit.metric
        wanted = {"window": limit.window or model.all_windows[0].label, **limit.labels}
        for sample in measured:
            if (
                sample.name != name
                or not wanted.items() <= sample.labels.items()
                or ("segment" in sample.labels and "segment" not in wanted)
                or sizes.get(_series(sample), 0) < limit.min_samples
            ):
                continue
            for side, bound, sign in (("above", limit.above, 1), ("below", limit.below, -1)):
                if bound is not None:
                    labels = {**sample.labels, "metric": limit.metric, "limit": f"{side} {bound:g}"}
                    found[tuple(labels.items())] = float(sign * sample.value > sign * bound)
    for series, value in found.items():
        yield Sample("model_degraded", dict(series), value)


def _series(sample: Sample) -> tuple[str | None, ...]:
    return tuple(sample.labels.get(label) for label in _SERIES)
