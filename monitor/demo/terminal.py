"""The demo's live numbers: a table on a terminal, and plain lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from monitor.catalogue.tasks import load_tasks
from monitor.core.snapshot import ModelSnapshot, Snapshot
from monitor.core.times import SECOND
from monitor.demo.script import Script
from monitor.export.alerts import BROKEN, DEGRADED, DRIFTED, Alert, raised, sentences
from monitor.export.readings import SAMPLES, Cell, Readings, cell, headlines

_WINDOW = "1000"
_SECONDS_BETWEEN_LINES = 5


class _Summary(NamedTuple):
    name: str
    task: str
    pairs: str
    metrics: list[tuple[str, Cell]]
    alarms: list[Alert]  # about the whole model


@contextmanager
def display(url: str, script: Script) -> Iterator[Callable[[Snapshot, str | None], None]]:
    """Gives a function to call with each new snapshot, and with any text to print for good."""
    console = Console(highlight=False)
    console.print(f"Status page: {url}/   Metrics: {url}/metrics", soft_wrap=True)
    if console.is_interactive:
        starting = Text(
            "Reading the past. A first run also compiles code, for up to a minute.", "dim"
        )
        with Live(starting, console=console, auto_refresh=False) as live:
            live.refresh()

            def update(snapshot: Snapshot, text: str | None) -> None:
                if text:
                    console.print(Text(text), soft_wrap=True)
                live.update(_table(snapshot, script), refresh=True)

            yield update
        return
    due = 0

    def show(snapshot: Snapshot, text: str | None) -> None:
        nonlocal due
        if text:
            print(text, flush=True)
        if script.over or (script.caught_up and snapshot.taken_at >= due):
            due = snapshot.taken_at + _SECONDS_BETWEEN_LINES * SECOND
            print("\n".join(_line(_summarise(model)) for model in snapshot.models), flush=True)

    yield show


def _summarise(model: ModelSnapshot) -> _Summary:
    readings = Readings(model)
    recent = readings.pooled(_WINDOW)
    names = [*load_tasks()[model.task].shown, "model_outcome_rate"]
    metrics = []
    for gauge in headlines(gauge for gauge in recent if gauge.name in names):
        outcome = dict(gauge.variant).get("outcome")
        title = f"{outcome.capitalize()} rate" if outcome else gauge.entry.title
        metrics.append((title, cell(recent, gauge)))
    alarms = [alert for alert in raised(readings) if alert.heading in (DEGRADED, BROKEN, DRIFTED)]
    pairs = cell(readings.pooled("all"), SAMPLES).text or "0"
    return _Summary(model.name, model.task, pairs, metrics, alarms)


def _state(summary: _Summary) -> list[str]:
    return sentences(summary.alarms) or ["healthy"]


def _line(summary: _Summary) -> str:
    metrics = "".join(f", {title} {value.text}" for title, value in summary.metrics)
    return f"{summary.name}: {summary.pairs} pairs{metrics}; {'; '.join(_state(summary))}"


def _table(snapshot: Snapshot, script: Script) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, leading=1, padding=(0, 1, 0, 0))
    table.add_column("Model", no_wrap=True)
    table.add_column(f"Last {int(_WINDOW):,}", no_wrap=True)
    table.add_column("", justify="right", no_wrap=True)
    table.add_column("95% interval", style="dim", no_wrap=True)
    table.add_column("State")
    for summary in map(_summarise, snapshot.models):
        headings = {alert.heading for alert in summary.alarms}
        colour = "red" if headings - {DRIFTED} else "yellow" if headings else "green"
        about = f"\n{summary.task}\n{summary.pairs} pairs"
        table.add_row(
            Text.assemble((summary.name, "bold"), (about, "dim")),
            "\n".join(title for title, _ in summary.metrics),
            "\n".join(value.text for _, value in summary.metrics),
            "\n".join(value.note for _, value in summary.metrics),
            Text("\n".join(_state(summary)), colour),
        )
    seconds = (script.trouble_at - snapshot.taken_at) // SECOND
    coming, past = f"In {seconds} s, card-fraud starts", f"{-seconds} s ago, card-fraud began"
    when = coming if seconds > 0 else past
    return Group(table, Text(f"{when} to get cents from phones in the US. Ctrl-C stops.", "dim"))
