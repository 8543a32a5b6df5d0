"""The fields that sampled messages hold, each under the path that a config would give it."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from monitor.config import Config, StreamConfig
from monitor.config.model import BINARY_WORDS
from monitor.core.columns import Array
from monitor.core.messages import Messages
from monitor.core.notation import NO_VALUE, TimeNotation
from monitor.core.times import NEVER
from monitor.decode import read_documents
from monitor.decode.literals import parse_literal
from monitor.decode.names import spell
from monitor.decode.objects import from_objects
from monitor.decode.timestamps import timestamps
from monitor.inspect import names
from monitor.sources.kafka.wire import headers_of

_DEEPEST = 8
_WIDEST = 300  # members of one map
_MOST_NUMBERED_CLASSES = 20
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([T ]\d|$)")
_TIME_NAMES = {"time", "timestamp", "ts", "date", "datetime", "at", "created", "ms"}


@dataclass(frozen=True, eq=False)
class SeenField:
    path: str
    cells: Sequence[Any]  # one for each sampled row, and None where it has no value
    values: Sequence[Any]  # all that were seen

    @classmethod
    def of(cls, path: str, cells: Sequence[Any]) -> "SeenField":
        return cls(path, cells, [cell for cell in cells if cell is not None])

    def member(self, name: str) -> str:
        return _member(self.path, name)

    def item(self, place: int) -> str:
        each = self.path if "[*]" in self.path else f"{self.path}[*]"
        return each.replace("[*]", f"[{place}]")

    @cached_property
    def rows(self) -> int:
        return sum(cell is not None for cell in self.cells)

    @property
    def share(self) -> float:
        return self.rows / len(self.cells)

    # The name.

    @cached_property
    def _steps(self) -> list[list[str]]:
        steps = re.sub(r"\[(\d+|\*)\]", "", self.path).split(".")
        return list(filter(None, map(names.words_of, steps))) or [[]]

    @cached_property
    def words(self) -> list[str]:
        """Those of its own name, after its parent's if it is as bare as `prediction.label`."""
        *parents, own = self._steps
        bare = parents and not names.subject(own) and not names.TRUTH & set(own)
        return [*parents[-1], *own] if bare and not names.subject(parents[-1]) else own

    def is_sibling_of(self, other: "SeenField") -> bool:
        """Whether the names differ only in a number, as `label_7d` and `label_30d` do."""
        return (
            self.path != other.path
            and len({re.sub(r"\d+", "", f.path) for f in (self, other)}) == 1
        )

    def says(self, words: Set[str]) -> bool:
        return not words.isdisjoint(self.words)

    @cached_property
    def is_input(self) -> bool:
        return any(step[0] in names.INPUT for step in self._steps[:-1])

    @property
    def is_id(self) -> bool:
        return names.is_id(self.words)

    @cached_property
    def is_output(self) -> bool:
        """By its name. `actual_score` is not, and nor is `risk_level`, which is no number."""
        scored = self.says(names.CHANCE) or (self.says(names.SCORE) and not self.says(names.TRUTH))
        return self.says(names.PREDICTED) or (scored and (self.is_amount or not self.texts))

    @cached_property
    def is_verdict(self) -> bool:
        """Whether its name or its values say "right" and "wrong"."""
        said = {word for text in self.texts for word in names.words_of(text)}
        named = self.says(names.VERDICT) and self.is_flag and not self.says(names.LABEL)
        cells = "fn" in said or {"false", "negative"} <= said  # of a confusion matrix
        return named or (
            len(self.texts) <= 4 and bool(cells or said & {"correct", "incorrect", "wrong"})
        )

    # The values.

    @cached_property
    def texts(self) -> Counter[str]:
        """Empty unless the field holds single values."""
        if any(isinstance(value, list | dict) for value in self.values):
            return Counter()
        return Counter(map(spell, self.values))

    @property
    def examples(self) -> str:
        return examples(self.texts or map(json.dumps, self.values))

    @cached_property
    def spelled(self) -> Array:
        """The text of each cell, and "" for none."""
        single = (None if isinstance(cell, list | dict) else cell for cell in self.cells)
        return np.array(["" if cell is None else spell(cell)[:200] for cell in single], str)

    @cached_property
    def classes(self) -> Array:
        """`spelled`, with yes and no as 1 and 0."""
        if not self.is_flag:
            return self.spelled
        return np.array([str(BINARY_WORDS.get(text.lower(), "")) for text in self.spelled], str)

    @cached_property
    def array(self) -> Array:
        """The number in each cell, and NaN for none."""
        return np.array([_number(cell) for cell in self.cells], float)

    @cached_property
    def numbers(self) -> list[float]:
        """Empty unless nearly every value is a number."""
        numbers = [number for number in map(_number, self.values) if math.isfinite(number)]
        return numbers if len(numbers) >= 0.95 * len(self.values) else []

    @cached_property
    def fractional(self) -> bool:
        return any(not number.is_integer() for number in self.numbers)

    @cached_property
    def is_amount(self) -> bool:
        return self.fractional or (bool(self.numbers) and len(self.texts) > _MOST_NUMBERED_CLASSES)

    @cached_property
    def is_flag(self) -> bool:
        return bool(self.texts) and {text.lower() for text in self.texts} <= BINARY_WORDS.keys()

    @cached_property
    def is_probability(self) -> bool:
        inside = sum(-1e-3 <= number <= 1 + 1e-3 for number in self.numbers)
        return self.fractional and inside >= 0.99 * len(self.numbers)

    @cached_property
    def is_prose(self) -> bool:
        many = len(self.texts) > min(_MOST_NUMBERED_CLASSES, len(self.values) / 2)
        return many and 2 * sum(text.count(" ") >= 2 for text in self.texts) > len(self.texts)

    @cached_property
    def is_time(self) -> bool:
        if self.numbers:
            return bool(_TIME_NAMES.intersection(self.words[-1:])) and min(self.numbers) > 1e8
        some = list(islice(self.texts, 50))
        if not some or not all(re.search(r"\d\D+\d", text) for text in some):
            return False
        # A date that could be read in two ways is a time too, and the reader will say so.
        read = timestamps(from_objects(some), TimeNotation()) > NEVER
        return bool(np.mean(read | [bool(_DATE.match(text)) for text in some]) > 0.9)

    @cached_property
    def members(self) -> list[list[Any]]:
        """The items of each list, or the values of each map."""
        nested = (value for value in self.values if isinstance(value, list | dict))
        return [list(value.values()) if isinstance(value, dict) else value for value in nested]

    @cached_property
    def first(self) -> "SeenField":
        """The first item of each list."""
        cells = [cell[0] if cell and isinstance(cell, list) else None for cell in self.cells]
        return SeenField.of(self.item(0), cells)

    def shares_classes(self, other: "SeenField") -> bool:
        """Whether the two could be a label and its prediction, as classes."""
        if self.fractional or other.fractional:
            return False
        if self.is_flag and other.is_flag:
            return True
        shared = self.texts.keys() & other.texts.keys()
        covered = sorted(
            sum(f.texts[text] for text in shared) / len(f.values) for f in (self, other)
        )
        return covered[1] > 0.5 and (not self.numbers or covered[0] > 0.25)


def examples(texts: Iterable[str], count: int = 3) -> str:
    distinct = list(dict.fromkeys(islice(texts, 10_000)))
    shown = [repr(text if len(text) <= 60 else f"{text[:57]}...") for text in distinct[:count]]
    return ", ".join(shown + ["..."] * (len(distinct) > count))


def _number(cell: Any) -> float:
    if type(cell) in (int, float, str):
        with suppress(ValueError, OverflowError):
            return float(cell)
    return math.nan


def survey(
    batches: Sequence[Messages | pl.DataFrame], config: Config, settings: StreamConfig
) -> dict[str, SeenField]:
    """Every field of these rows, with a cell for each row."""
    rows = [row for batch in batches for row in _rows(batch, config, settings)]
    cells: dict[str, list[Any]] = defaultdict(lambda: [None] * len(rows))
    # Maps keyed by user or item would make a field of every key.
    common = dict(Counter(path for row in rows for path in row).most_common(4 * _WIDEST))
    for index, row in enumerate(rows):
        for path, value in row.items():
            if path in common:
                cells[path][index] = value
    fields = {path: SeenField.of(path, found) for path, found in cells.items()}
    # The only item of a list stands for it, unless other rows have more.
    lists = (f for f in fields.values() if isinstance(f.values[0], list))
    longer = [f.path for f in lists if 10 * sum(len(v) > 1 for v in f.members) > len(f.values)]
    firsts = tuple(f"{path.partition('[*]')[0]}[0]" for path in longer)
    return {path: found for path, found in fields.items() if not path.startswith(firsts)}


def _rows(
    batch: Messages | pl.DataFrame, config: Config, settings: StreamConfig
) -> Iterator[dict[str, Any]]:
    if isinstance(batch, pl.DataFrame):
        yield from (dict(_leaves("", row)) for row in batch.to_dicts())
        return
    for row, document in enumerate(read_documents(batch, config, settings)):
        (key, key_size), (start, size) = batch.keys[row], batch.headers[row]
        headers = headers_of(batch.buffer[start : start + size]) if size > 0 else []
        around = {f"$header.{name.decode(errors='replace')}": value for name, value in headers}
        around["$key"] = batch.buffer[key : key + max(key_size, 0)].tobytes()
        texts = {path: value.decode(errors="replace") for path, value in around.items() if value}
        yield {**dict(_leaves("", document)), **texts}


def _leaves(path: str, node: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(node, str) and node[:1] in ("{", "["):
        try:
            node = json.loads(node)
        except (ValueError, RecursionError):
            node = parse_literal(node) or node
    if node is None or node != node or depth > _DEEPEST:
        return
    if isinstance(node, dict):
        if path and node and all(type(value) in (int, float) for value in node.values()):
            yield path, node
        for name, value in list(node.items())[:_WIDEST]:
            yield from _leaves(_member(path, str(name)), value, depth + 1)
    elif isinstance(node, list):
        if len(node) == 1:
            yield from _leaves(f"{path}[0]", node[0], depth + 1)
        if node and all(isinstance(item, dict) for item in node):
            for name in node[0]:
                yield _member(f"{path}[*]", name), [item.get(name) for item in node]
        else:
            yield path, node
    elif not isinstance(node, str):
        yield path, node if isinstance(node, int | float) else str(node)
    elif node and node not in NO_VALUE:
        yield path, node


@lru_cache(4 * _WIDEST)  # every row has the same names
def _member(path: str, name: str) -> str:
    odd = re.search(r"[.\[\]]" if path else r"^\.|\.$|\.\.|[\[\]]", name)
    if name.startswith("$") or " | " in name or odd or not name:
        return f'{path}["{name}"]'
    return f"{path}.{name}" if path else name
