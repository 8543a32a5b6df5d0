"""Results to look up by name."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from monitor.catalogue import CATALOGUE
from monitor.config.base import unknown
from monitor.core.errors import MonitorError
from monitor.core.snapshot import Sample


class Results:
    """The series that `/metrics` would show. Iterating gives (name, labels, value)."""

    def __init__(self, samples: Sequence[Sample], custom: Collection[str] = ()) -> None:
        self._samples = samples
        self._names = {*(name.removeprefix("model_") for name in CATALOGUE), *custom}

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def value(self, name: str, /, **labels: object) -> float | None:
        """The series with exactly these labels, or None where the metric is undefined.

        `name` may leave out `model_`. `window` is `all` unless it is given.
        """
        name = name.removeprefix("model_")
        if name not in self._names:
            raise MonitorError(str(unknown("metric", name, self._names)))
        wanted = {label: str(value) for label, value in labels.items()}
        series = [sample for sample in self if sample.name.removeprefix("model_") == name]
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
