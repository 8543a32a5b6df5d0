"""The output formats of `monitor replay`. Each format's libraries are imported on demand."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from typing import Protocol, TextIO

from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.core.times import SECOND
from monitor.export.incidents import write_incidents
from monitor.export.text import inert_cell

FORMATS = ("table", "json", "csv", "prometheus", "openmetrics", "html", "incidents")

_MOST_SERIES = 1 << 16  # whose text is kept
_CSV_LABELS = ("model", "window", "version", "segment", "slice")


class Report(Protocol):
    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        """Take the results at one event time. Without `--every`, `time` is None."""

    def close(self) -> None:
        """Write anything still buffered. The output stream stays open."""


def open_report(format: str, out: TextIO, every: int | None) -> Report:
    """A writer for one of `FORMATS`. `every` is the time between results, if there are several."""
    if isinstance(out, io.TextIOWrapper):
        # A table is for the terminal. The rest are files, which are UTF-8 whatever the locale.
        if format != "table":
            out.reconfigure(encoding="utf-8", newline="\n")
        out.reconfigure(errors="backslashreplace")
    if format == "table":
        from monitor.export.terminal import TableReport

        return TableReport(out, every)
    if format == "json":
        return _JsonReport(out, bool(every))
    if format == "csv":
        return _CsvReport(out, bool(every))
    if format == "incidents":
        return _FinalReport(out, write_incidents)
    if format == "html":
        from monitor.export.page.report import PageReport

        return PageReport(out, every)
    from monitor.export.prometheus import HistoryReport, write_models

    # Prometheus's own format holds one value for each series, so steps need OpenMetrics.
    if format == "openmetrics" or every:
        return HistoryReport(out)
    return _FinalReport(out, write_models)


def _samples(models: Sequence[ModelSnapshot]) -> Iterator[Sample]:
    return chain.from_iterable(own for model in models for own in (model.samples, model.sliced))


def _seconds(time: int | None) -> float | None:
    return time and (time / SECOND if time % SECOND else time // SECOND)


@lru_cache(_MOST_SERIES)
def _json_name(name: str) -> str:
    return f'{{"name": {json.dumps(name)}, "labels": '


@lru_cache(_MOST_SERIES)
def _json_labels(*labels: tuple[str, str]) -> str:
    return f'{json.dumps(dict(labels))}, "value": '


@lru_cache(_MOST_SERIES)
def _csv_cells(*labels: tuple[str, str]) -> list[str]:
    rest = dict(labels)
    cells = [rest.pop(label, "") for label in _CSV_LABELS]
    others = json.dumps(rest, ensure_ascii=False) if rest else ""
    return list(map(inert_cell, [*cells, others]))


@dataclass
class _JsonReport:
    _out: TextIO
    _every: bool

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        end = f', "time": {json.dumps(_seconds(time))}}}\n' if self._every else "}\n"
        import msgspec  # writes numbers five times as fast as `repr`

        if not (samples := list(_samples(models))):
            return
        names, labels, values = zip(*samples, strict=True)
        numbers = msgspec.json.encode(values, enc_hook=float).decode()[1:-1].split(",")
        # Many samples share one mapping of labels, so each is looked up only once.
        mappings = dict(zip(ids := list(map(id, labels)), labels, strict=True))
        texts = {key: _json_labels(*own.items()) for key, own in mappings.items()}
        lines = zip(map(_json_name, names), map(texts.__getitem__, ids), numbers, repeat(end))
        self._out.write("".join(chain.from_iterable(lines)))

    def close(self) -> None:
        self._out.flush()


class _CsvReport:
    """The common labels have columns. The rest share one, as a JSON object."""

    def __init__(self, out: TextIO, every: bool) -> None:
        self._out, self._every = out, every
        self._writer = csv.writer(out)
        self._header = [*(["time"] if every else []), "name", *_CSV_LABELS, "labels", "value"]

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        if self._header:  # written with the first results, so a failed replay prints nothing
            self._writer.writerow(self._header)
            self._header = []
        step = [_seconds(time)] if self._every else []
        for name, labels, value in _samples(models):
            self._writer.writerow([*step, name, *_csv_cells(*labels.items()), value])

    def close(self) -> None:
        self._out.flush()


@dataclass
class _FinalReport:
    """For formats that show only the last results."""

    _out: TextIO
    _write: Callable[[Sequence[ModelSnapshot], TextIO], None]
    _models: Sequence[ModelSnapshot] = ()

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        self._models = models

    def close(self) -> None:
        self._write(self._models, self._out)
        self._out.flush()
