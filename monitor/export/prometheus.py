"""Writes samples in Prometheus's text formats."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple, TextIO

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as generate_openmetrics

from monitor.catalogue import CATALOGUE
from monitor.core.errors import MonitorError
from monitor.core.snapshot import ModelSnapshot, Sample, Snapshot
from monitor.core.times import NEVER, SECOND, wall_clock
from monitor.export.readings import Labels
from monitor.export.series_limit import within_limit
from monitor.export.text import encodable

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Section(NamedTuple):
    samples: Sequence[Sample]
    lines: dict[str, bytes]  # of each metric's series
    label_texts: Mapping[Labels, str]


class _Collector(NamedTuple):
    family: Metric

    def collect(self) -> Iterator[Metric]:
        yield self.family


def _family(name: str) -> Metric:
    entry = CATALOGUE.get(name)
    if entry is None:
        return Metric(name, "A metric of the user's own, named in the config.", "gauge")
    stem = name.removesuffix("_total") if entry.kind == "counter" else name
    return Metric(stem, entry.definition, entry.kind)


def _labels(pairs: Labels) -> dict[str, str]:
    return {name: encodable(value) for name, value in pairs}


def _label_texts(label_sets: Iterable[Labels]) -> list[str]:
    """Each label set as prometheus-client writes it, braces included."""
    family = Metric("x", "", "gauge")
    for pairs in label_sets:
        family.add_sample("x", _labels(pairs), 0)
    lines = generate_latest(_Collector(family)).decode().split("\n")[2:-1]
    return [line.removeprefix("x").rpartition(" ")[0] for line in lines]


@cache
def _header(name: str) -> bytes:
    return generate_latest(_Collector(_family(name)))


def _render(samples: Sequence[Sample], known: Mapping[Labels, str] = {}) -> _Section:
    """Labels are slow to write and many metrics share them, so each set is written once.

    `known` has the texts of the section that this one replaces.
    """
    objects = {id(labels): labels for _, labels, _ in samples}
    label_sets = {key: tuple(labels.items()) for key, labels in objects.items()}
    texts = {pairs: known.get(pairs, "") for pairs in label_sets.values()}
    if new := [pairs for pairs, text in texts.items() if not text]:
        texts.update(zip(new, _label_texts(new), strict=True))
    by_id = {key: texts[pairs] for key, pairs in label_sets.items()}
    lines = defaultdict(list)
    for name, labels, value in samples:
        lines[name].append(f"{name}{by_id[id(labels)]} {float(value)!r}\n")
    return _Section(samples, {name: "".join(own).encode() for name, own in lines.items()}, texts)


def _interleave(sections: Iterable[_Section]) -> bytes:
    """Merge sections, since the format requires each metric's series to be adjacent."""
    lines = defaultdict(list)
    for section in sections:
        for name, series in section.lines.items():
            lines[name].append(series)
    return b"".join(chain.from_iterable((_header(name), *own) for name, own in lines.items()))


def _sizes(model: ModelSnapshot, exported: Sequence[Sequence[Sample]]) -> list[Sample]:
    count, labels = sum(map(len, exported)), {"model": model.name}
    left_out = len(model.samples) + len(model.sliced) - count
    return [
        Sample("monitor_series", labels, count),
        Sample("monitor_series_left_out", labels, left_out),
    ]


class Exposition:
    """Renders scrapes, and caches each section's text until it is replaced. Not thread-safe."""

    def __init__(self) -> None:
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)
        self._sections: dict[object, _Section] = {}

    def render(self, snapshot: Snapshot) -> bytes:
        exported = list(map(within_limit, snapshot.models))
        wanted: dict[object, Sequence[Sample]] = {
            (model.name, place): samples
            for model, sections in zip(snapshot.models, exported, strict=True)
            for place, samples in enumerate(sections)
        }
        age = max(0, wall_clock() - snapshot.taken_at) / SECOND
        wanted["health"] = [
            *snapshot.health,
            *chain(*map(_sizes, snapshot.models, exported)),
            Sample("monitor_ready", {}, float(not snapshot.problems)),
            Sample("monitor_snapshot_age_seconds", {}, age),
        ]
        self._sections = {key: self._section(key, samples) for key, samples in wanted.items()}
        return _interleave(self._sections.values()) + generate_latest(self._process)

    def _section(self, key: object, samples: Sequence[Sample]) -> _Section:
        if not (last := self._sections.get(key)):
            return _render(samples)
        return last if last.samples is samples else _render(samples, last.label_texts)


def write_models(models: Sequence[ModelSnapshot], out: TextIO) -> None:
    """Write the models' series, without the process's own."""
    sections = (section for model in models for section in (model.samples, model.sliced))
    out.write(_interleave(map(_render, sections)).decode())


class HistoryReport:
    """OpenMetrics with timestamps, for `promtool tsdb create-blocks-from openmetrics`.

    A series' points must be adjacent, so all are kept until `close`, at 16 bytes each.
    """

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._points: dict[str, dict[Labels, array[float]]] = {}

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        for model in models:
            instant = model.watermark if time is None else time
            if instant <= NEVER:
                raise MonitorError("OpenMetrics history needs events with a `timestamp` field")
            seconds = instant // 1000 / 1000  # Prometheus keeps milliseconds
            for name, labels, value in chain(model.samples, model.sliced):
                series = self._points.setdefault(name, {})
                points = series.setdefault(tuple(sorted(labels.items())), array("d"))
                if points and points[-2] == seconds:  # a series has one value at a time
                    del points[-2:]
                points.extend((seconds, value))

    def close(self) -> None:
        for name, series in self._points.items():
            for index, (pairs, points) in enumerate(series.items()):
                family, labels = _family(name), _labels(pairs)
                for seconds, value in zip(points[::2], points[1::2], strict=True):
                    family.add_sample(name, labels, value, seconds)
                text = generate_openmetrics(_Collector(family)).decode()  # type: ignore[no-untyped-call]
                lines = text.split("\n", 2)[2] if index else text  # HELP and TYPE come once
                self._out.write(lines.removesuffix("# EOF\n"))
        self._out.write("# EOF\n")
        self._out.flush()
