"""An explanation as text for people, or as JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

from monitor.alerts.wording import subject
from monitor.config import ModelConfig
from monitor.core.incidents import Incident
from monitor.core.times import format_instant
from monitor.explain.bins import Value
from monitor.explain.changes import Change
from monitor.explain.explanation import NO_LABELS, Explanation, Group, Period
from monitor.export.readings import Cell
from monitor.export.summary import TextTable
from monitor.export.terminal import open_console, print_table
from monitor.export.text import format_value, printable

_KINDS = {
    "worse": "This group got worse",
    "more": "There is more of a group that was always hard",
    "new": "This group is new, and does worse than the rest",
}
_MOST_CHANGES = 3  # within a group
_MOST_COLUMNS = 4  # of examples, besides the outputs


def json_lines(found: Explanation) -> Iterator[str]:
    for group in found.groups:
        line: dict[str, Any] = {"where": group.where, "share": group.share, "metric": found.metric}
        line |= {**found.series, **group._asdict()}
        line["changed"] = [_fields_of(change) for change in group.changed]
        if found.traced:
            line["changed"] = [_traced_in(group, found.traced), *line["changed"]]
        line["examples"] = [row["id"] for row in group.examples if row.get("id") is not None]
        yield json.dumps(line)


def heading(incident: Incident) -> str:
    return printable(f"Incident: {incident.summary or incident.kind}")


def verdict(found: Explanation) -> str:
    """Why there is no group to show."""
    if found.metric == NO_LABELS:
        finding = "no group stands out" if found.traced else "no field has changed"
        caveat = f" The contents of {', '.join(found.uncompared)} were not compared."
        return f"No cause: {_lack(found.model)}, and {finding}." + caveat * bool(found.uncompared)
    if not found.fields:
        return "There are no groups to search: list `segments` or `features`, or give --field."
    if not found.worse:
        return f"No cause: {_title(found)} was no worse than normal, and no group stands out."
    return "No cause: no group stands out. The change is spread over the traffic, or is chance."


def _lack(model: ModelConfig) -> str:
    if not model.spec.label_columns:
        return "there are too few ratings"
    return "the model has no labels" if model.unlabelled else "there are too few labels"


def print_explanation(found: Explanation, out: TextIO) -> None:
    console = open_console(out)

    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style, markup=False, emoji=False, soft_wrap=True)

    if found.metric == NO_LABELS:
        lack = _lack(found.model).capitalize()
        say(f"{lack}, so this is about the predictions' fields alone.")
    if found.metric != NO_LABELS or found.traced:
        say(f"{found.model.name}: {_versus(found, found.period.value, found.normal.value)}", "bold")
    say(f"Explained: {_period(found.period)} {_rows(found)}")
    say(f"Normal:    {_period(found.normal)} {_rows(found)}")
    if found.sampled < 1:
        say(f"These are a sample of {found.sampled:.1%} of the ids.")
    say("")
    for place, group in enumerate(found.groups, 1):
        say(f"{place}. {_where(group.where)}: {group.share:.0%} of the rise", "bold")
        for line in _details(found, group):
            say(f"   {line}")
        say("")
    if not found.groups:
        say(verdict(found), "bold")
        say("")
    for table in _changes(found.changed), _examples(found):
        if table.rows:
            print_table(console, table)


def _details(found: Explanation, group: Group) -> Iterator[str]:
    yield f"{_KINDS[group.kind]}: {_versus(found, group.value, group.normal)}"
    whole = "weight" if found.weighted else _rows(found)
    now, before = _percent(group.traffic), _percent(group.traffic_before)
    yield f"It has {now} of the {whole}, normally {before}."
    for change in group.changed[:_MOST_CHANGES]:
        shares = f"{_percent(change.share)} of it, normally {_percent(change.share_before)}"
        yield f"{_where({change.field: change.value})} in {shares}."


def _changes(changes: Sequence[Change]) -> TextTable:
    rows = [
        [_where({change.field: change.value}), *map(_percent, (change.share, change.share_before))]
        for change in changes
    ]
    columns = ["Value that grew", "Share", "Normally"]
    return TextTable("Fields that changed", columns, [list(map(Cell, row)) for row in rows])


def _examples(found: Explanation) -> TextTable:
    about = [name for group in found.groups[:1] for name in group.where]
    changes = found.groups[0].changed if found.groups else found.changed
    changes = [found.traced] if found.traced else changes
    about = [*about, *(change.field for change in changes)][:_MOST_COLUMNS]
    given = {name for row in found.examples for name, value in row.items() if value is not None}
    results = *found.model.spec.outputs, "label", found.series.get("outcome", ""), "weight"
    names = [name for name in ("id", "timestamp", *results) if name in given]
    names = list(dict.fromkeys([*names, *about]))
    rows = [[Cell(_shown(name, row.get(name))) for name in names] for row in found.examples]
    return TextTable("Worst examples" + " of group 1" * bool(found.groups), names, rows)


def _shown(name: str, value: Any) -> str:
    if name == "timestamp":
        return format_instant(value)
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)[:80]


def _where(conditions: Mapping[str, Value]) -> str:
    def one(value: Value) -> str:
        if isinstance(value, tuple):
            low, high = (f"{float(f'{edge:.6g}'):.15g}" for edge in value)
            return low if low == high else f"{low} to {high}"
        return "missing" if value is None else value

    return " and ".join(f"{field} is {one(value)}" for field, value in conditions.items())


def _rows(found: Explanation) -> str:
    return "predictions" if found.metric == NO_LABELS or "outcome" in found.series else "pairs"


def _title(found: Explanation) -> str:
    if found.traced:
        return f"Share where {_where({found.traced.field: found.traced.value})}:"
    return subject({"metric": found.metric, **found.series}, found.weighted)


def _versus(found: Explanation, value: float, normal: float | None) -> str:
    usual = "" if normal is None else f", normally {format_value(normal)}"
    return f"{_title(found)} {format_value(value)}{usual}."


def _period(period: Period) -> str:
    first, last = format_instant(period.first), format_instant(period.last)
    return f"{first} to {last} UTC, {period.pairs:,}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else f"{share:.0%}"


def _traced_in(group: Group, traced: Change) -> dict[str, Any]:
    return _fields_of(traced._replace(share=group.value, share_before=group.normal or 0))


def _fields_of(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in ("field", "value", "share_before", "share")}
