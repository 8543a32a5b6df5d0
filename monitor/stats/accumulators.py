"""An accumulator turns a batch of changes into updates of its own fields.

Each is defined beside the metrics that need it. Its fields are stored as `ACCUMULATOR.FIELD`, and
are kept or dropped together, so they always cover the same rows.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array, Categories, factorize
from monitor.core.events import Changes
from monitor.stats.updates import Cells, Itemised, Sum, Update
from monitor.stats.vocabulary import Numbering

CLASS_BITS = 15


class ChangeBatch:
    """Changes, with what several accumulators need from them."""

    def __init__(self, model: ModelConfig, changes: Changes, classes: Numbering[str]) -> None:
        self.model, self.changes, self.classes = model, changes, classes
        self.columns, self.signs = changes.columns, changes.signs.astype(np.int64)
        self.memo: dict[Any, Any] = {}

    @cached_property
    def weights(self) -> Array:
        """Signed, as every term is. Whole numbers where they can be, which are quicker to sum."""
        return self.signs * self.columns["weight"] if "weight" in self.columns else self.signs

    def weigh(self, cells: Cells | None = None, where: Array | None = None) -> list[Sum]:
        """The sums of weights and of squared weights, which give the effective sample size."""
        weights = self.weights if where is None else self.weights * where
        if "weight" not in self.columns:
            return [Sum(("weight", "weight_squared"), weights, cells)]
        return [Sum("weight", weights, cells), Sum("weight_squared", weights * abs(weights), cells)]

    def moments(self, field: str, values: Array) -> list[Sum]:
        """The weighted sums of the values and of their squares."""
        terms = self.weights * values
        return [Sum(field, terms), Sum(f"{field}_squared", terms * values)]

    def only(
        self, rows: Array, prepare: Callable[["ChangeBatch"], Iterable[Update]]
    ) -> Iterable[Update]:
        """What `prepare` makes of the changes in a mask."""
        if rows.all():
            return prepare(self)
        chosen = np.flatnonzero(rows)
        part = ChangeBatch(self.model, self.changes[chosen], self.classes)
        return [Itemised(chosen, update) for update in prepare(part)] if len(chosen) else []

    def class_numbers(self, column: str) -> Array:
        values: Categories | Array = self.columns[column]
        return (
            self.numbers_of(values) if isinstance(values, Categories) else values.astype(np.int64)
        )

    def numbers_of(self, values: Categories) -> Array:
        used = np.flatnonzero(np.bincount(values.codes))
        numbers = np.zeros(len(values.names), np.int64)
        numbers[used] = self.classes.number_all(values.names[code] for code in used.tolist())
        return np.asarray(numbers.take(values.codes))

    def class_cells(self, actual: Array, predicted: Array) -> Cells:
        width = len(self.classes.names)
        codes, pairs = factorize(actual * width + predicted)
        return Cells(codes, (pairs // width << CLASS_BITS) | pairs % width)

    @cached_property
    def labels(self) -> Array:
        return self.class_numbers("label")


@dataclass(frozen=True, slots=True)
class Accumulator:
    name: str  # has no dot. State keeps it, so other fields or meanings need another name.
    prepare: Callable[[ChangeBatch], Iterable[Update]]
    by_class: Sequence[str] = ()  # its fields whose cells come from `class_cells`
    class_prefix: str | None = None  # it has a field for each class, named this and the class
    reads: Sequence[str] = ()  # for predictions: the columns it needs, which are otherwise dropped

    def field(self, name: str) -> str:
        return f"{self.name}.{name}"

    def updates(self, batch: ChangeBatch) -> list[tuple[list[str], Update]]:
        """Each update with the stored names of its fields."""
        return [(list(map(self.field, update.fields)), update) for update in self.prepare(batch)]


# Every track has this one.
COUNT = Accumulator("count", lambda batch: [Sum("rows", batch.signs)])
