"""Classes as they are held: small codes, which an idle class gives up when room is needed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import (
    Array,
    Categories,
    ClassLists,
    Columns,
    Lists,
    Probabilities,
    SparseProbabilities,
    spans,
)
from monitor.core.events import CLASSES
from monitor.join.bounded_names import FULL, BoundedNames

# The class of each of a row's scores. A row that has scores but not this has the first codes.
SCORED = "scored_classes"
_SCORES = "probabilities"
_CODES_PER_CLASS = 4
_MOST_CODES = 32_000  # the statistics number classes in 15 bits


class ClassCodes:
    """`limits.classes` bounds the classes that are predicted or labelled.

    Those that only have scores get room of their own, so stray keys cannot shut a real class out.
    """

    def __init__(self, model: ModelConfig, retire: Callable[[str, str], None]) -> None:
        self._columns, limit = model.spec.class_columns, model.limits.classes
        declared = [*(model.classes or ()), *filter(None, [model.default_label])]
        pinned = declared if self._columns else ()
        size = min(_CODES_PER_CLASS * limit, max(_MOST_CODES - len(pinned), limit))
        self.codes, self.decided = BoundedNames(size, pinned), BoundedNames(limit, pinned)
        self._reserved = min(limit, size - limit)
        self._retire = partial(retire, CLASSES)

    def code(self, name: str) -> int:
        return int(self.codes.encode(Categories.constant(name, 1))[0])

    def pack(self, columns: Columns, newest: int, idle_until: int, refused: Array) -> Columns:
        """Those of the columns that name classes. Marks the rows with one that has no room."""
        encode = partial(self.codes.encode, newest=newest, idle_until=idle_until)
        encode = partial(encode, retire=self._retire)
        packed: dict[str, Any] = {}
        for name in (name for name in self._columns if name in columns):
            column = columns[name]
            named = column.flat if isinstance(column, ClassLists) else column
            codes = self.decided.encode(named, newest, idle_until)
            admitted = slice(None) if codes.min(initial=0) != FULL else codes != FULL
            codes[admitted] = encode(named[admitted])
            packed[name] = _held(codes, column, refused)
        if (given := columns.get(_SCORES)) is None:
            return packed
        if isinstance(given, Probabilities):
            every = Categories(np.arange(len(given.names)), given.names)
            codes = encode(every, spare=self._reserved)
            if np.array_equal(np.sort(codes), every.codes):
                return packed | {_SCORES: _in_code_order(given, codes)}
            given = given.sparse()
        codes = encode(given.classes.flat, spare=self._reserved)
        scored = _held(codes, given.classes, refused)
        return packed | {SCORED: scored, _SCORES: Lists(scored.offsets, given.scores)}

    def unpack(self, packed: Columns) -> dict[str, Any]:
        names, columns = self.codes.names, dict[str, Any]()
        for name in packed.keys() & self._columns:
            if isinstance(held := packed[name], Lists):
                columns[name] = ClassLists(Lists(held.offsets, held.values.astype(np.int32)), names)
            else:
                columns[name] = Categories(held.astype(np.int32), names)
        if _SCORES in packed:
            columns[_SCORES] = self._scores(packed[_SCORES], packed.get(SCORED))
        return columns

    def _scores(self, scores: Lists, scored: Lists | None) -> Probabilities | SparseProbabilities:
        lengths, names = scores.lengths, self.codes.names
        width, named = int(lengths.max()), scored is not None and len(scored.values) > 0
        if width and not named and len(scores.values) == len(scores) * width:
            return Probabilities(scores.values.reshape(-1, width), names[:width])
        codes = spans(np.zeros_like(lengths), lengths).astype(np.int32)
        if scored is not None:
            codes[(scored.lengths > 0).repeat(lengths)] = scored.values
        return SparseProbabilities(ClassLists(Lists(scores.offsets, codes), names), scores.values)


def _held(codes: Array, column: Categories | ClassLists, refused: Array) -> Any:
    if isinstance(column, Categories):
        refused |= codes == FULL
        return codes.astype(np.uint16)
    offsets = column.codes.offsets
    refused[offsets.searchsorted(np.flatnonzero(codes == FULL), "right") - 1] = True
    return Lists(offsets, codes.astype(np.uint16))


def _in_code_order(given: Probabilities, codes: Array) -> Lists:
    known = given.known
    matrix = given.matrix if known.all() else given.matrix[known]
    if (np.diff(codes) < 0).any():
        matrix = matrix.take(codes.argsort(), axis=1)
    return Lists.from_lengths(known * len(codes), matrix.reshape(-1))
