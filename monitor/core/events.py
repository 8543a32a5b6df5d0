"""Events, which decoders pass to the join, and changes, which the join passes to the aggregates.

Columns of a prediction. Those in brackets are absent when no row has them.

    [version]        Categories; "" is no version
    [weight]         float64, at least 0; 1 when absent
    segment.NAME     Categories, MISSING for no value
    [number.NAME]    float64: a feature's value, NaN unless it is a number
    [text.NAME]      Categories: a feature's value, MISSING unless it is text
    [vector.NAME]    Lists of float32: a feature's value, empty unless it is a list of numbers
    [draw]           uint32: random bits from the id, so that a pair is sampled with its prediction
    [defaultable]    bool: matches `default_label_where`

Each file in `monitor/tasks` lists its own columns, and those of its feedback. With no feedback
stream these are on the prediction, beside [labelled], a bool that is false where a row has none.

Predictions and feedback from Kafka may have [ahead], an int64: by how much the event's time lay in
the future when it was read.

Columns of an outcome.

    [value]          float64; 0 when absent
    [event_id]       uint64 hash, 0 for none
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.core.columns import (
    Array,
    Columns,
    Rows,
    concatenate,
    layout,
    select,
    size_of,
    stack,
    take,
)

# Streams. An outcome's stream has the outcome's name.
PREDICTIONS = "predictions"
FEEDBACK = "feedback"

# Kinds of change, besides PREDICTIONS and each outcome's name.
PAIRS = "pairs"
WAITS = "waits"
EARLY = "early"
LATE = "@late"  # labels too late to take back a default, each at the time when it was read

VERSION = "version"
CLASSES = "classes"  # stands for a column where a class is retired
SEGMENT = "segment."
NUMBER = "number."
TEXT = "text."
VECTOR = "vector."
DRAW = "draw"
AHEAD = "ahead"
ORIGINAL = "original."  # see `decode.originals`; these columns never reach the join
ROW = "row"  # int64: a number that the caller gave a prediction, which its pairs carry


@dataclass(frozen=True, slots=True)
class Events:
    """Valid events of one stream of one model, in the order they were read."""

    ids: Array  # (n, 2) uint64, a stable 128-bit hash; both 0 for an event that has no id
    times: Array  # int64
    columns: Columns
    rows: Array  # the message or file row that each came from, as an index into the batch

    def __len__(self) -> int:
        return len(self.times)

    @property
    def size_bytes(self) -> int:
        return self.ids.nbytes + self.times.nbytes + self.rows.nbytes + size_of(self.columns)

    def __getitem__(self, rows: Rows) -> "Events":
        ids, times, origins = (take(array, rows) for array in (self.ids, self.times, self.rows))
        return Events(ids, times, select(self.columns, rows), origins)


def without_id(ids: Array) -> Array:
    mask: Array = ids[:, 0] | ids[:, 1] == 0
    return mask


class Rejects(NamedTuple):
    """Rows of a batch that were refused for one cause."""

    reason: str  # a label value from a short fixed list
    detail: str  # names the field and the rule; never quotes the payload
    rows: Array


@dataclass(frozen=True, slots=True)
class Decoded:
    """One batch as one stream sees it. Each event read is in `events`, `rejects` or `filtered`."""

    events: Events
    rejects: Sequence[Rejects]
    filtered: int  # left out by `where` or `sample`
    position: Callable[[int], str]  # where a row of the batch is, in words
    # The row of each filtered event. Made on demand: where many models share a topic, it is long.
    filtered_rows: Callable[[], Array] = lambda: np.empty(0, np.int64)
    topic: str = ""  # of the stream's config, also where a file stands in for that topic


@dataclass(frozen=True, slots=True)
class Changes:
    """Signed rows out of the join: +1 adds a row, and -1 retracts an identical earlier one.

    Every kind has `version`, `segment.NAME`, [weight] and `predicted_at` (int64). Beyond those:

        PREDICTIONS  the prediction's columns; features only where signs are +1
        PAIRS        the prediction's columns without features, and the feedback's
        WAITS        `labelled` (bool), for each prediction whose wait ended
        an outcome   `count` (int64) and `value` (float64), for each prediction whose wait ended

    With `default_label`, a pair counts only when its wait ends. EARLY then has the same columns as
    PAIRS, for each prediction as its first label arrives. It is never retracted.
    """

    times: Array  # int64: when each row counts
    signs: Array  # int8
    columns: Columns

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Rows) -> "Changes":
        return Changes(self.times[rows], self.signs[rows], select(self.columns, rows))

    def as_read(self) -> "Changes":
        """With rows that were dated ahead moved to when they were read, as count windows need."""
        if AHEAD not in self.columns:
            return self
        return Changes(self.times - self.columns[AHEAD], self.signs, self.columns)


def gather_changes(batches: Iterable[Changes]) -> Iterator[Changes]:
    """Concatenate consecutive batches that have the same columns, keeping their order."""
    for _, alike in itertools.groupby(batches, lambda changes: layout(changes.columns)):
        times, signs, columns = zip(*((c.times, c.signs, c.columns) for c in alike), strict=True)
        yield Changes(concatenate(times), concatenate(signs), stack(columns))
