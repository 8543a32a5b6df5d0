"""Which version is better: a table of differences and verdicts."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from monitor.catalogue.entry import MODEL_PREFIX, Scope
from monitor.export.readings import Cell, Gauge, Readings, Values, cell, headlines
from monitor.export.summary import TextTable, version_cell
from monitor.export.text import format_value

_BASES = {"ids": "on the same ids", "time": "over the same time"}
_VERDICTS = {1: ("better", "good"), -1: ("worse", "bad")}


def comparisons(readings: Readings, window: str) -> TextTable:
    """A row for each version and headline metric. Verdicts do not depend on the window."""
    rows = []
    for scope, values in sorted(readings.scopes.items()):
        if not scope.version or scope != Scope(window, scope.version, age=scope.age):
            continue
        verdicts = readings.scopes.get(scope._replace(window=""), {})
        for against in sorted({dict(gauge.variant).get("against", "") for gauge in values} - {""}):
            names = [version_cell(readings, version) for version in (scope.version, against)]
            for gauge in headlines(values):
                if (gap := _against(gauge.suffixed("_difference"), against)) in values:
                    verdict = _verdict(verdicts, gauge, against)
                    title = f"{gauge.title} at {scope.age}" if scope.age else gauge.title
                    rest = [Cell(title), verdict, cell(values, gap), _pairs(values, gap)]
                    rows.append([*names, *rest])
    rows.sort(key=lambda row: (row[0].text, row[1].text, not row[3].tone))
    columns = ["Version", "Against", "Metric", "Verdict", "Difference", "Compared"]
    caption = " ".join([*_conclusions(rows), *_mixes(readings, window)])
    return TextTable("Which version is better", columns, rows, 4, caption, most=12)


def _conclusions(rows: list[list[Cell]]) -> Iterator[str]:
    """Only verdicts count, since an interval that is looked at often will mislead at some point."""
    for (version, against), own in groupby(rows, lambda row: (row[0].text, row[1].text)):
        metrics = defaultdict(list)
        for _, _, metric, verdict, *_ in own:
            metrics[verdict.text].append(metric.text)
        found = [
            f"{word} than {against} on {', '.join(metrics[word])}"
            for word, _ in _VERDICTS.values()
            if word in metrics
        ]
        if found:
            yield f"{version} is {', and '.join(found)}."
        elif any(metrics):  # metrics with no direction get no verdict
            yield f"{version} is not yet known to differ from {against}."


def _mixes(readings: Readings, window: str) -> list[str]:
    unlike = {
        (scope.version, labels["against"], labels["of"])
        for scope, values in readings.scopes.items()
        if scope.version and scope.window == window
        for labels in (dict(g.variant) for g in values if g.name == "model_slice_mix_gap")
    }
    return ["{} and {} get a different mix of {}.".format(*names) for names in sorted(unlike)]


def _against(gauge: Gauge, version: str, **more: str) -> Gauge:
    labels = {**dict(gauge.variant), "against": version, **more}
    return Gauge(gauge.name, tuple(sorted(labels.items())))


def _verdict(verdicts: Values, gauge: Gauge, against: str) -> Cell:
    metric = gauge.name.removeprefix(MODEL_PREFIX)
    found = verdicts.get(_against(Gauge("model_verdict", gauge.variant), against, metric=metric))
    if found is None:
        return Cell("")
    text, tone = _VERDICTS.get(int(found), ("not known yet", ""))
    return Cell(text, value=found, tone=tone)


def _pairs(values: Values, gap: Gauge) -> Cell:
    labels = dict(gap.variant)
    for basis, words in _BASES.items() if "outcome" not in labels else ():
        gauge = _against(Gauge("model_compared_samples"), labels["against"], basis=basis)
        if gauge in values:
            return Cell(format_value(values[gauge], "count"), words, values[gauge])
    return Cell("")
