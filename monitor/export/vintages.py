"""The vintage table: each day's predictions on their own, at each label age."""

from monitor.core.events import FEEDBACK
from monitor.core.times import DAY, SECOND, format_instant, parse_duration
from monitor.core.views import Vintage
from monitor.export.readings import Cell, Gauge, Readings, cell, headlines
from monitor.export.summary import TextTable, lead
from monitor.export.text import format_value

_TITLE, _MOST_DAYS = "Vintages", 14


def vintages(readings: Readings) -> TextTable:
    """Empty where labels take under a day and no `ages` are set: the windows then say it all."""
    ages = {sample.labels["age"] for sample in readings.model.samples if "age" in sample.labels}
    slow = (readings.health("wait_seconds", stream=FEEDBACK) or 0) > DAY / SECOND
    views = readings.model.views().get("all") if ages or slow else None
    days = views.vintages if views else ()
    present = {Gauge(name): 0.0 for day in days for own in day.values.values() for name in own}
    if (first := lead(readings, present)) is None:
        return TextTable(_TITLE, [], [])
    shown = [(first, age) for age in sorted(ages, key=parse_duration)]
    shown += [(gauge, "") for gauge in dict.fromkeys([first, *headlines(present)])]
    rows = [
        [*_about(day), *(_value(day, gauge, age) for gauge, age in shown)] for day in reversed(days)
    ]
    titles = [f"{gauge.title} at {age}" if age else gauge.title for gauge, age in shown]
    columns = ["Predicted on", "Predictions", "Pairs", "Labels in", *titles]
    caption = "By UTC day. Compare days at the same age, since a young one lacks its slow labels."
    return TextTable(_TITLE, columns, rows, caption=caption, most=_MOST_DAYS)


def _about(day: Vintage) -> list[Cell]:
    date = format_instant(int(day.start) * SECOND).partition(" ")[0]
    counts = (Cell(format_value(n, "count"), value=n) for n in (day.predictions, day.pairs))
    share = day.completeness
    labels_in = Cell("") if share is None else Cell(f"{int(100 * share + 1e-6)}%", value=share)
    return [Cell(date, "" if day.finished else "unfinished"), *counts, labels_in]


def _value(day: Vintage, gauge: Gauge, age: str) -> Cell:
    return cell({Gauge(name): value for name, value in day.values.get(age, {}).items()}, gauge)
