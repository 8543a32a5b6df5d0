"""Writes the reference page: `python -m monitor.catalogue > docs/metrics.md`."""

import sys
from collections.abc import Iterable
from pathlib import Path

from monitor.catalogue import ALERTS, HEALTH, REPLAY, Entry
from monitor.catalogue.quality import SECTIONS
from monitor.catalogue.tasks import load_tasks


def reference_page() -> str:
    load_tasks()
    blocks = [Path(__file__).with_name("introduction.md").read_text("utf-8").rstrip()]
    titles = list(SECTIONS)
    built_in = titles.index("Outcomes") + 1  # the rest come in the order of their files' imports
    for title in [*titles[:built_in], *sorted(titles[built_in:])]:
        blocks += [f"## {title}", *map(_describe, SECTIONS[title])]
    blocks += ["## Alerts and estimates", _table(ALERTS), "## The monitor's health", _table(HEALTH)]
    blocks += ["## Only in a replay", _table(REPLAY)]
    return "\n\n".join(blocks) + "\n"


def _series(entry: Entry) -> str:
    return f"`{entry.name}{{{','.join(entry.labels)}}}`" if entry.labels else f"`{entry.name}`"


def _describe(entry: Entry) -> str:
    return (
        f"### {entry.title}\n\n"
        f"{_series(entry)}{' (headline)' if entry.headline else ''}: {entry.definition}\n\n"
        f"- **Absent:** {entry.absent}\n"
        f"- **Use:** {entry.use}\n"
        f"- **Misleads:** {entry.misleads}"
    )


def _table(entries: Iterable[Entry]) -> str:
    rows = (
        f"| {_series(entry)} | {entry.definition}{entry.absent and f' Absent: {entry.absent}'} |"
        for entry in entries
    )
    return "\n".join(("| series | meaning |", "|---|---|", *rows))


if __name__ == "__main__":
    sys.stdout.buffer.write(reference_page().encode())
