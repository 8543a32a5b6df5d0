"""`replay --format html`: the page as one file."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TextIO

from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import DAY, SECOND, format_instant
from monitor.core.views import Trend
from monitor.export.page import document
from monitor.export.page.content import describe, describe_window, filled
from monitor.export.readings import Cell, Gauge, Readings, Values, cell, headlines
from monitor.export.summary import TextTable, maturity

_MOST_PERIODS = 100  # that keep their curves and slices, or the file would be too large to open


class PageReport:
    """Shows the last results, or under `--by prediction-time` every period's."""

    def __init__(self, out: TextIO, every: int | None) -> None:
        self._out, self._every = out, every
        self._models: Sequence[ModelSnapshot] = ()
        self._periods: dict[str, _Periods] = defaultdict(lambda: _Periods(every or DAY))

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        self._models = models
        for model in models if self._every and time is not None else ():
            if not any(sample.labels.get("window") == "all" for sample in model.samples):
                self._periods[model.name].add(Readings(model), time or 0)

    def close(self) -> None:
        models = [describe(model, whole=True) for model in self._models]
        for model in models:
            if periods := self._periods.get(model["name"]):
                model |= periods.describe()
        self._out.write(document({"problems": [], "models": models}))
        self._out.flush()


class _Periods:
    def __init__(self, length: int) -> None:
        self._length = length
        self._values: dict[int, Values] = {}
        self._newest: deque[tuple[int, Readings]] = deque(maxlen=_MOST_PERIODS)

    def add(self, readings: Readings, start: int) -> None:
        self._values[start] = readings.pooled(readings.whole)
        self._newest.append((start, readings))

    def describe(self) -> dict[str, Any]:
        gauges = headlines(gauge for values in self._values.values() for gauge in values)
        windows = [
            describe_window(readings, readings.whole, readings.model.views())
            | {"label": self._label(start)}
            for start, readings in self._newest
        ]
        columns = [self._newest[-1][1].count, *gauges, *maturity(list(self._values.values()))]
        rows = [
            [Cell(self._label(start)), *(cell(values, gauge) for gauge in columns)]
            for start, values in self._values.items()
        ]
        titles = ["Period (UTC)", *(gauge.title for gauge in columns)]
        table = TextTable("Periods", titles, rows, caption="By prediction time.", most=31)
        return {
            "window": windows[-1]["label"],
            "windows": windows,
            "trends": {g.title: asdict(self._trend(g)) | {"finished": True} for g in gauges},
            "history": filled(table),
            "tables": [],
        }

    def _label(self, start: int) -> str:
        return format_instant(start)[: None if self._length % DAY else len("2024-01-01")]

    def _trend(self, gauge: Gauge) -> Trend:
        ends = (gauge.suffixed(end) for end in ("", "_lower", "_upper"))
        series = ([values.get(end) for values in self._values.values()] for end in ends)
        return Trend([start / SECOND for start in self._values], *series)
