"""Results to look up by name."""

from collections.abc import Iterator, Sequence

import polars as pl

from monitor.api.tables import plain
from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import MODEL_PREFIX, SCOPE_LABELS
from monitor.config import ModelConfig
from monitor.config.base import as_text, unknown
from monitor.core.errors import MonitorError
from monitor.core.snapshot import Sample


class Results:
    """The series that `/metrics` would show. Iterating gives (name, labels, value)."""

    def __init__(self, samples: Sequence[Sample], model: ModelConfig) -> None:
        self._samples = samples
        self._labels = {
            **{
                n.removeprefix(MODEL_PREFIX): (*SCOPE_LABELS, *entry.labels)
                for n, entry in CATALOGUE.items()
            },
            **dict.fromkeys((metric.name for metric in model.metrics.custom), SCOPE_LABELS),
        }
        self._windows = [window.label for window in model.all_windows]
        self._windows += [str(metric.window) for metric in model.metrics.custom]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def value(self, name: str, /, **labels: object) -> float | None:
        """The series with exactly these labels, or None where the metric is undefined.

        `name` may leave out `model_`. `window` is `all` unless it is given.
        """
        name = name.removeprefix(MODEL_PREFIX)
        wanted = {label: _as_label(plain(value)) for label, value in labels.items()}
        for kind, given, known in (
            ("metric", [name], self._labels),
            ("label", wanted, self._labels.get(name, ())),
            ("window", [wanted.get("window", "all")], self._windows),
        ):
            for stranger in set(given).difference(known):
                raise MonitorError(str(unknown(kind, stranger, known)))
        series = [sample for sample in self if sample.name.removeprefix(MODEL_PREFIX) == name]
        for _, has, value in series:
            implied = {"window": "all"} if "window" in has else {}
            if has == {"model": has["model"], **implied, **wanted}:
                return float(value)
        always = set.intersection(*(set(sample.labels) for sample in series)) if series else set()
        if needed := always - {"model", "window", *wanted}:
            raise MonitorError(f"{name} needs a value for {' and '.join(sorted(needed))}")
        return None

    def to_frame(self) -> pl.DataFrame:
        """A row for each series, and a column for each label."""
        rows = [{"name": name, **labels, "value": float(value)} for name, labels, value in self]
        return pl.DataFrame(rows, infer_schema_length=None).select(pl.exclude("value"), "value")


def _as_label(value: object) -> str:
    """True is "true" and 2.0 is "2", as they are in the rows."""
    return as_text(value) if isinstance(value, bool | float) else str(value)
