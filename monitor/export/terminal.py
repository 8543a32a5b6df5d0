"""Prints a replay's results as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TextIO

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from monitor.core.snapshot import ModelSnapshot
from monitor.core.times import NEVER, format_instant
from monitor.export import alerts, summary
from monitor.export.comparisons import comparisons
from monitor.export.left_out import left_out_sentences
from monitor.export.readings import Cell, Gauge, Readings, cell, headlines, window_length
from monitor.export.summary import TextTable
from monitor.export.text import printable
from monitor.export.vintages import vintages

_WIDTH = 100
_GAP = 2
_WIDEST_CELL = 40  # longer text wraps


class _Step(NamedTuple):
    time: int
    windows: dict[str, dict[Gauge, float]]  # pooled pairs and headline metrics
    raised: list[alerts.Alert]


def _step(readings: Readings, time: int) -> _Step:
    pooled = {window: readings.pooled(window) for window in readings.windows}
    kept = readings.count, summary.COMPLETENESS, summary.CUT_SHORT
    windows = {w: {g: v[g] for g in (*kept, *headlines(v)) if g in v} for w, v in pooled.items()}
    return _Step(time, windows, alerts.raised(readings))


def _history(steps: Sequence[_Step], length: int, readings: Readings) -> Iterator[TextTable]:
    """One row a step, over the shortest window that leaves no gap between steps."""
    covering = (w for w in readings.windows if window_length(w) >= length and not w.isdecimal())
    window = next(covering, readings.whole)
    values = [step.windows.get(window, {}) for step in steps]
    gauges = [readings.count, *headlines(gauge for row in values for gauge in row)]
    gauges += summary.maturity(values)
    rows, changes = [], []
    before: list[alerts.Alert] = []
    for step, row in zip(steps, values, strict=True):
        time = Cell(format_instant(step.time))
        rows.append([time, *(cell(row, g) for g in gauges), Cell(str(len(step.raised) or ""))])
        for turn, now, other in (("off", before, step.raised), ("on", step.raised, before)):
            changed = alerts.sentences(alert for alert in now if alert not in other)
            changes += [[time, Cell(turn), Cell(sentence)] for sentence in changed]
        before = step.raised
    columns = ["Time (UTC)", *(gauge.title for gauge in gauges), "Alerts"]
    yield TextTable(f"Steps, each over window {window}", columns, rows)
    yield TextTable("Alert history", ["Time (UTC)", "Turned", "Alert"], changes, words=3)


def _tables(readings: Readings) -> Iterator[TextTable]:
    whole = readings.whole
    yield from summary.metrics(readings, sorted(readings.windows, key=lambda w: w != whole))
    of_classes = summary.confusion, summary.worst_classes
    for build in (
        *of_classes,
        summary.versions,
        comparisons,
        summary.worst_slices,
        summary.fairness,
    ):
        table = build(readings, whole)
        yield replace(table, title=f"{table.title}, window {whole}")
    yield replace(vintages(readings), most=None)
    yield _narrow(summary.incidents(readings), "Incident", "Alert fired", "Ended")
    yield summary.drift(readings)
    yield summary.join_health(readings)


def _narrow(table: TextTable, *columns: str) -> TextTable:
    places = [table.columns.index(name) for name in columns]
    rows = [[row[place] for place in places] for row in table.rows]
    return replace(table, columns=list(columns), rows=rows, words=len(columns))


def _text(content: Cell, style: str = "") -> Text:
    """Built as `Text`, so that nothing in it is read as markup."""
    text = Text(printable(content.text), style)
    return text.append(f" ({printable(content.note)})", "dim") if content.note else text


def _draw(table: TextTable, width: int) -> Iterator[rich.table.Table]:
    """Columns that do not fit go into a further table, which repeats the leading columns."""
    header = [_text(Cell(name)) for name in table.columns]
    rows = [[_text(content) for content in row] for row in table.rows]
    widths = [
        min(max(text.cell_len for text in column), _WIDEST_CELL) + _GAP
        for column in zip(header, *rows, strict=True)
    ]
    groups = [list(range(table.words))]
    for index in range(table.words, len(header)):
        if len(groups[-1]) > table.words and sum(widths[i] for i in [*groups[-1], index]) > width:
            groups.append(list(range(table.words)))
        groups[-1].append(index)
    for group in groups:
        drawn = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for index in group:
            words = index < table.words or any(row[index].note for row in table.rows)
            drawn.add_column(header[index], justify="left" if words else "right", overflow="fold")
        for row in rows:
            drawn.add_row(*(row[index] for index in group))
        yield drawn


def open_console(out: TextIO) -> Console:
    console = Console(file=out, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH
    return console


def print_table(console: Console, table: TextTable) -> None:
    if table.most and len(table.rows) > table.most:
        caption = f"{table.caption} Showing {table.most} of {len(table.rows):,}."
        table = replace(table, rows=table.rows[: table.most], caption=caption)
    console.print(Text.assemble((f"{table.title}.", "bold"), " ", (table.caption, "dim")))
    for part in _draw(table, console.width):
        console.print(part)
        console.print()


class TableReport:
    def __init__(self, out: TextIO, every: int | None) -> None:
        self._console = open_console(out)
        self._every = every
        self._latest: dict[str, Readings] = {}
        self._steps: dict[str, list[_Step]] = {}

    def add(self, models: Sequence[ModelSnapshot], time: int | None) -> None:
        for model in models:
            readings = self._latest[model.name] = Readings(model)
            if self._every and time is not None:
                self._steps.setdefault(model.name, []).append(_step(readings, time))

    def close(self) -> None:
        for name, readings in self._latest.items():
            model = readings.model
            at = f", at {format_instant(model.watermark)} UTC" if model.watermark > NEVER else ""
            self._console.print(_text(Cell(name, model.task + at), "bold"))
            for sentence in left_out_sentences(model) + alerts.sentences(alerts.raised(readings)):
                self._console.print(_text(Cell(sentence), "bold red"))
            self._console.print()
            steps = self._steps.get(name)
            history = _history(steps, self._every, readings) if steps and self._every else ()
            for table in [*history, *_tables(readings)]:
                if table.rows:
                    print_table(self._console, table)
