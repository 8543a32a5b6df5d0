"""A batch in which paths can be looked up, and the events that one stream sees in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.config import Limits
from monitor.core.columns import Array, rows_by_code, spans
from monitor.core.notation import TimeNotation
from monitor.decode.names import categories
from monitor.decode.paths import INDEX, ROW, Alternatives, Path, Step
from monitor.decode.rejects import Rejection
from monitor.decode.steps import READ_TEXT, parse_embedded, take_step
from monitor.decode.values import INT, LIST, NULL, Values

_OPEN = Step("open", "")  # comes before each step that looks inside a value
_EACH = Step("each", "*")


class Batch(ABC):
    """Messages or rows. Each path is followed once, however many streams ask for it."""

    times: Array | None = None  # the timestamps of the Kafka records

    def __init__(self, count: int, depth: int, dates: TimeNotation) -> None:
        self.count, self.dates = count, dates
        self.depth = depth  # the deepest JSON to read out of a string
        self._values: dict[Path, Values] = {}
        self._groups: dict[Alternatives, dict[str, Array]] = {}

    @abstractmethod
    def start(self, path: Path) -> Values | None:
        """The path's values, or None if its steps must be followed. Never None with no steps."""

    def faults(self, limits: Limits) -> Sequence[tuple[Rejection, Array]]:
        """The messages that cannot be read within these limits, as masks."""
        return ()

    def has_column(self, name: str) -> bool:
        """Whether every row is meant to have a value under this name."""
        return False

    def get(self, path: Path) -> Values:
        if (values := self._values.get(path)) is None:
            values = self._values[path] = self._follow(path)
        return values

    def choose(self, choice: Alternatives) -> Values:
        return _first(choice, self.get)

    def groups(self, choice: Alternatives) -> dict[str, Array]:
        """The rows that have each spelling, computed once for all the streams that filter on it."""
        if choice not in self._groups:
            found = categories(self.choose(choice))
            parts = rows_by_code(found.codes, len(found.names))
            self._groups[choice] = dict(zip(found.names, parts, strict=True))
        return self._groups[choice]

    def _follow(self, path: Path) -> Values:
        if (values := self.start(path)) is not None:
            return values
        origin, steps = path
        cut = steps.index(_EACH) if _EACH in steps else len(steps) - 1
        if steps[cut] == _OPEN:
            return parse_embedded(self.get(Path(origin, steps[:cut])), self.depth)
        before = steps[:cut] if steps[cut] in READ_TEXT else (*steps[:cut], _OPEN)
        return _walk(self.get(Path(origin, before)), steps[cut:], self.depth)


@dataclass(frozen=True, slots=True)
class EventView:
    """Some of a batch's messages, or the rows inside them. Each is one event."""

    batch: Batch
    messages: Array  # where each event is in the batch
    whole: bool = False  # whether that is simply every message
    row: Values | None = None
    index: Array | None = None

    def __len__(self) -> int:
        return len(self.messages)

    def expand(self, lists: Values) -> "EventView":
        """One event for each item of each event's list."""
        lengths = lists.lengths(LIST)
        index = spans(np.zeros_like(lengths), lengths)
        return EventView(self.batch, np.repeat(self.messages, lengths), False, lists.items(), index)

    def pick(self, array: Array) -> Array:
        return array if self.whole else array[self.messages]

    def get(self, choice: Alternatives) -> Values:
        return _first(choice, self._get) if choice else Values.nulls(len(self))

    def _get(self, path: Path) -> Values:
        origin, steps = path
        if not path.per_row:
            values = self.batch.get(path)
            return values if self.whole else values[self.messages]
        assert self.row is not None and self.index is not None  # such a path needs `rows`
        if origin in (ROW, INDEX):
            values = self.row if origin == ROW else Values.scalars(INT, self.index)
        else:  # all that is the same for a message's rows is worked out once
            cut = next(place for place, step in enumerate(steps) if step.action == "own")
            values, steps = self._get(Path(origin, (*steps[:cut], _OPEN))), steps[cut:]
        return _walk(values, steps, self.batch.depth, self.index)


def _first(choice: Alternatives, get: Callable[[Path], Values]) -> Values:
    values = get(choice[0])
    for path in choice[1:]:
        if values.seen == NULL:
            values = get(path)
        elif values.seen & NULL:
            rows = np.flatnonzero(values.are(NULL))
            values = values.put(rows, get(path)[rows])
    return values


def _walk(values: Values, steps: Sequence[Step], depth: int, index: Array | None = None) -> Values:
    for place, step in enumerate(steps):
        if step not in READ_TEXT:
            values = parse_embedded(values, depth)
        if step == _EACH:
            lengths = values.lengths(LIST)
            inner = None if index is None else np.repeat(index, lengths)
            items = _walk(values.items(), steps[place + 1 :], depth, inner)
            return Values.nested(LIST, lengths, items).keep(values.are(LIST))
        if index is not None and step.action == "own":
            values = values.item(index)
        elif step != _OPEN:
            values = take_step(values, step, depth)
    return values
