"""Finds a table's header, and the wanted columns in it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.errors import MonitorError
from monitor.core.tables import Wanted

INDEX_COLUMN = "Unnamed: 0"
_SEPARATORS = ",;\t|"
_MOST_LISTED = 40


class Header(NamedTuple):
    lines_above: int
    separator: str
    names: list[str]


def find_header(lines: Sequence[str], wanted: Wanted | None) -> Header:
    """The first line that names the most wanted columns, or else that fills the table's width."""
    keys = {_key(name) for name in wanted.roles} if wanted else set()
    best: tuple[int, ...] = ()
    header = Header(0, ",", [])
    for separator in _SEPARATORS:
        rows = [_with_index(_cells(line, separator)) for line in lines]
        widths = Counter(len(row) for row in rows if any(row))
        for index, row in enumerate(rows):
            mostly_filled = len(row) > 1 and 2 * sum(map(bool, row)) > len(row)
            rank = len(keys.intersection(map(_key, row))), mostly_filled, widths[len(row)], -index
            if any(row) and rank > best:
                best, header = rank, Header(index, separator, row)
    return header


def match_columns(file: str, names: Sequence[str], wanted: Wanted | None) -> dict[str, int]:
    """Where each wanted column is. An exact name wins over one that differs in case or spacing."""
    keys = [_key(name) for name in names]
    places = {}
    for name in wanted.roles if wanted else filter(None, names):
        exact = [i for i, given in enumerate(names) if given == name]
        found = exact or [i for i, key in enumerate(keys) if key == _key(name)]
        if len(found) > 1 and wanted:
            problem = f"has {len(found)} columns named {name!r}"
            raise MonitorError(f"{file} {problem}; rename all but one")
        if found:
            places[name] = found[0]
    for group in wanted.required if wanted else ():
        if not places.keys() & group:
            listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED])
            raise MonitorError(
                f"{file} has no column {' or '.join(map(repr, group))}. Its columns are {listed}"
                f"{', ...' if len(names) > _MOST_LISTED else ''}. "
                "Rename one, or map it under `fields` in the config"
            )
    # A frame cannot have rows without a column.
    return places or dict.fromkeys(names[:1], 0)


def _cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _with_index(row: list[str]) -> list[str]:
    """pandas and R leave the column of row names unnamed. It gets the name that pandas gives it."""
    unnamed = len(row) > 1 and not row[0] and all(row[1:]) and INDEX_COLUMN not in row
    return [INDEX_COLUMN, *row[1:]] if unnamed else row


def _key(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()
