"""Results as Markdown, as JSON, and as the chart of the main suite."""

import itertools
import json
import math
import os
import platform
from html import escape
from pathlib import Path

from benchmarks.harness.bench import Row
from benchmarks.harness.process import WORK, BenchmarkError

RESULTS = WORK / "results"


def markdown(rows: list[Row]) -> str:
    """A table for each run of rows with the same columns."""
    tables = []
    for columns, group in itertools.groupby(rows, key=tuple):
        cells = [columns, ["---"] * len(columns), *(map(_text, row.values()) for row in group)]
        tables.append("\n".join(f"| {' | '.join(line)} |" for line in cells))
    return "\n\n".join(tables)


def save(suite: str, rows: list[Row], scale: float) -> None:
    RESULTS.mkdir(exist_ok=True)
    machine = {"cores": os.cpu_count(), "python": platform.python_version()}
    defined = [{key: None if _is_nan(v) else v for key, v in row.items()} for row in rows]
    document = {**machine, "scale": scale, "rows": defined}
    (RESULTS / f"{suite}.json").write_text(json.dumps(document, indent=1))


def chart(path: Path) -> None:
    """Bars of the last saved main suite, start-up aside, on a ground that suits any theme."""
    saved = RESULTS / "main.json"
    rows = json.loads(saved.read_text())["rows"] if saved.exists() else []
    rates = {
        row["program"]: row["without start-up"]
        for row in rows
        if row.get("program") and row["without start-up"] and row["case"] != "limit"
    }
    if len(rates) < 2:
        raise BenchmarkError("there is nothing to draw; run the main suite first")
    width, left, longest, step = 760, 320, 350, 30
    height = 56 + step * len(rates)
    title = "Events per CPU second on simulated traffic, start-up aside"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
    ]
    for place, (name, rate) in enumerate(sorted(rates.items(), key=lambda item: -item[1])):
        top, length = 44 + step * place, round(longest * rate / max(rates.values()))
        colour = "#0969da" if name == "monitor run" else "#afb8c1"
        parts += [
            f'<text x="{left - 10}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{left + length + 8}" y="{top + 15}">{_text(rate)}</text>',
        ]
    path.write_text("\n".join([*parts, "</svg>\n"]))


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _text(value: object) -> str:
    if _is_nan(value):
        return "-"
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
