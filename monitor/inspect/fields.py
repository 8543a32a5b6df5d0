"""The fields that sampled messages hold, each under the path that a config would give it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from monitor.config import Config, StreamConfig
from monitor.core.messages import Messages
from monitor.decode import read_documents
from monitor.decode.names import spell
from monitor.sources.kafka.wire import headers_of

_MESSAGES = 3000
_DEEPEST = 8
_WIDEST = 300  # members of one map
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([T ]\d|$)")
_TIME_NAME = re.compile(r"(^|_)(time|timestamp|ts|date|datetime|at|created|ms)$")


@dataclass(frozen=True)
class SeenField:
    path: str
    values: Sequence[Any]  # of the messages that have it
    share: float  # of all messages

    @cached_property
    def name(self) -> str:
        """The last name in the path, in snake case."""
        last = re.sub(r"(\[(\d+|\*)\])+$", "", self.path).rpartition(".")[2]
        return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", last)).lower()

    @cached_property
    def texts(self) -> Counter[str]:
        """Empty unless the field holds single values."""
        if any(isinstance(value, list | dict) for value in self.values):
            return Counter()
        return Counter(map(spell, self.values))

    @cached_property
    def numbers(self) -> list[float]:
        """Empty unless nearly every value is a number."""
        numbers = []
        for text in self.texts.elements():
            with suppress(ValueError):
                numbers.append(float(text))
        return numbers if len(numbers) >= 0.95 * len(self.values) else []

    @cached_property
    def fractional(self) -> bool:
        return any(not number.is_integer() for number in self.numbers)

    @cached_property
    def is_probability(self) -> bool:
        inside = sum(0 <= number <= 1 for number in self.numbers)
        return self.fractional and inside >= 0.99 * len(self.numbers)

    @property
    def is_time(self) -> bool:
        if self.numbers:
            return bool(_TIME_NAME.search(self.name)) and min(self.numbers) > 1e8
        return bool(self.texts) and all(map(_DATE.match, self.texts))

    @cached_property
    def members(self) -> list[list[Any]]:
        """The items of each list, or the values of each map."""
        nested = (value for value in self.values if isinstance(value, list | dict))
        return [list(value.values()) if isinstance(value, dict) else value for value in nested]


def survey(
    batches: Sequence[Messages | pl.DataFrame], config: Config, settings: StreamConfig
) -> dict[str, SeenField]:
    """From messages spread over the sample, which may be sorted by class or by version."""
    stride = sum(map(len, batches)) // _MESSAGES + 1
    rows = [row for batch in batches for row in _rows(batch, stride, config, settings)]
    values = defaultdict(list)
    for row in rows:
        for path, value in row.items():
            values[path].append(value)
    return {path: SeenField(path, found, len(found) / len(rows)) for path, found in values.items()}


def _rows(
    batch: Messages | pl.DataFrame, stride: int, config: Config, settings: StreamConfig
) -> Iterator[dict[str, Any]]:
    if isinstance(batch, pl.DataFrame):
        yield from (dict(_leaves("", row)) for row in batch.gather_every(stride).to_dicts())
        return
    batch = batch[::stride]
    for row, document in enumerate(read_documents(batch, config, settings)):
        (key, key_size), (start, size) = batch.keys[row], batch.headers[row]
        headers = headers_of(batch.buffer[start : start + size]) if size > 0 else []
        around = {f"$header.{name.decode(errors='replace')}": value for name, value in headers}
        around["$key"] = batch.buffer[key : key + max(key_size, 0)].tobytes()
        texts = {path: value.decode(errors="replace") for path, value in around.items() if value}
        yield {**dict(_leaves("", document)), **texts}


def _leaves(path: str, node: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(node, str) and node[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            node = json.loads(node)
    if node is None or node == "" or depth > _DEEPEST:
        return
    if isinstance(node, dict):
        if path and all(isinstance(value, int | float) for value in node.values()):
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
    else:
        yield path, node if isinstance(node, str | int | float) else str(node)


def _member(path: str, name: str) -> str:
    if name.startswith("$") or " | " in name or (path and re.search(r"[.\[\]]", name)):
        return f'{path}["{name}"]'
    return f"{path}.{name}" if path else name
