"""Finds a probability for each class: in a list, in a map, or in a column each."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from monitor.core.columns import Array
from monitor.inspect import names
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.table import Table

_WIDEST = 1000
_FEWEST_SORTED = 10  # fewer rows may all be in falling order by luck


@dataclass(frozen=True, eq=False)
class Distribution:
    path: str | list[str]
    columns: list[SeenField]  # one for each class
    names: list[str]  # the classes as the events name them; empty for a list
    fields: list[SeenField]  # those of the table that it uses up

    @cached_property
    def likeliest(self) -> SeenField:
        """The number of each row's likeliest column. No value where two tie."""
        matrix = np.nan_to_num(np.column_stack([column.array for column in self.columns]))
        tied = (matrix == matrix.max(axis=1, keepdims=True)).sum(axis=1) > 1
        return SeenField.of("", np.ma.array(matrix.argmax(axis=1), mask=tied).tolist())


def distributions(table: Table) -> list[Distribution]:
    found = _find(tuple(f for f in table.outputs if not f.is_input and not f.says(names.SHADOW)))
    if table.told("probabilities"):
        path = table.choices.fields["probabilities"]
        return [each for each in found if each.fields[0].path == path]
    return found


@lru_cache(maxsize=1)
def _find(fields: tuple[SeenField, ...]) -> list[Distribution]:
    found = [each for nested in fields if (each := _nested(nested, fields))]
    used = [field for each in found for field in each.fields]
    chances = [f for f in fields if f.is_probability and f not in used]
    groups = defaultdict(list)
    for column in chances:
        groups[*names.words_of(column.path)[:1], "..."].append(column)
        groups["...", *names.words_of(column.path)[-1:]].append(column)
    neighbours = (
        chances[a:b] for a in range(min(len(chances), 9)) for b in range(len(chances), a, -1)
    )
    for columns in (*groups.values(), *neighbours):
        if len(columns) > 1 and not set(columns) & set(used) and _adds_up(columns):
            paths = [column.path for column in columns]
            found.append(Distribution(paths, columns, _differences(paths), columns))
            used += columns
    return found


def _nested(found: SeenField, fields: tuple[SeenField, ...]) -> Distribution | None:
    first = found.values[0]
    if not isinstance(first, list | dict) or not 2 <= len(first) <= _WIDEST:
        return None
    signed = min(SeenField.of("", found.members[0]).numbers, default=-1) < 0  # as a vector is
    if (signed and not found.says(names.MARGIN)) or (
        isinstance(first, list) and _is_ranked(found, fields)
    ):
        return None
    if isinstance(first, dict):
        keys = list(dict.fromkeys(k for v in found.values if isinstance(v, dict) for k in v))
        maps = [cell if isinstance(cell, dict) else {} for cell in found.cells]
        cells = {found.member(key): [row.get(key) for row in maps] for key in keys[:_WIDEST]}
    else:
        keys, blank = [], [None] * len(first)
        rows = [c if isinstance(c, list) and len(c) == len(first) else blank for c in found.cells]
        cells = {found.item(i): list(c) for i, c in enumerate(zip(*rows, strict=True))}
    columns = [SeenField.of(path, column) for path, column in cells.items()]
    logits = found.says(names.MARGIN) and all(column.numbers for column in columns)
    # A map of the top few classes adds up to less than 1.
    top = keys and found.is_output and len(keys) > len(first) and _total(columns).max() <= 1.02
    constant = len(found.values) > 1 and all(value == first for value in found.values)
    one_hot = (constant or not found.is_output) and not any(f.fractional for f in columns)
    if one_hot or not (_adds_up(columns) or logits or top):
        return None
    inside = [f for f in fields if f.path in cells]
    return Distribution(found.path, columns, list(map(str, keys)), [found, *inside])


def _is_ranked(found: SeenField, fields: tuple[SeenField, ...]) -> bool:
    """Whether a list's order changes from row to row, so that no place stands for one class."""
    width = len(found.values[0])
    for other in fields:
        alike = [items for items in other.members if len(items) == width]
        beside = "[*]" in found.path and other.path.startswith(found.path.partition("[*]")[0])
        kinds = (str, int, bool) if beside and other is not found else (str,)
        worded = alike and all(type(item) in kinds for items in alike for item in items)
        if worded and len(alike) == len(found.values) and any(items != alike[0] for items in alike):
            return not other.says(names.TRUTH)
    rows = (SeenField.of("", items).numbers for items in found.members)
    many = width > 2 and len(found.values) >= _FEWEST_SORTED
    return many and all(row == sorted(row, reverse=True) for row in rows)


def _total(columns: list[SeenField]) -> Array:
    matrix = np.column_stack([column.array for column in columns])
    return np.asarray(np.nansum(matrix, axis=1)[np.isfinite(matrix).any(axis=1)])


def _adds_up(columns: list[SeenField]) -> bool:
    total = _total(columns)
    inside = all(np.nanmin(column.array, initial=0) >= 0 for column in columns)
    return bool(inside and len(total) and np.mean(np.abs(total - 1) <= 0.02) > 0.9)


def _differences(paths: list[str]) -> list[str]:
    """
    >>> _differences(["prob_cat", "prob_cow"]), _differences(["p0", "p1"])
    (['cat', 'cow'], ['0', '1'])
    """
    start = _common_start(paths)
    start = start if all(path[len(start) :].isdecimal() for path in paths) else _to_joint(start)
    end = _to_joint(_common_start([path[::-1] for path in paths]))
    return [path[len(start) : len(path) - len(end)] for path in paths]


def _common_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071


def _to_joint(text: str) -> str:
    return re.sub(r"[^\W_]+$", "", text)
