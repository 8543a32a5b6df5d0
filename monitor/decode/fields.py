"""An event's fields as typed columns. A value that breaks a rule rejects its event."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import LARGEST, Array, Categories
from monitor.decode.batches import EventView
from monitor.decode.hashing import combine, hashes
from monitor.decode.mapping import StreamMapping
from monitor.decode.marks import no_value_marks, printed_objects
from monitor.decode.names import EXACT_FLOATS, categories
from monitor.decode.numbers import numbers
from monitor.decode.objects import from_objects
from monitor.decode.rejects import Reason, Screen
from monitor.decode.steps import parse_embedded
from monitor.decode.values import FLOAT, LIST, NESTED, NULL, STRING, Values

_ROUNDING = 1e-3  # the step of a 16-bit float just above 1


class Fields:
    """Reads one stream's fields. With `offsets`, `values` are the items of each event's list."""

    def __init__(self, mapping: StreamMapping, view: EventView, screen: Screen) -> None:
        self.mapping, self.view, self.screen = mapping, view, screen
        self.model = mapping.model
        self._marked: set[str] = set()  # the fields that held a mark for no value

    def get(self, name: str) -> Values:
        """A field that holds one value. A one-hot label becomes its class."""
        values = self.parts(name)[0]
        if name == "label" and values.seen & LIST and self.model.classes:
            values = _from_one_hot(values, self.model.classes)
        rule = "holds a printed list or object where one plain value belongs"
        self._refuse_printed(name, values, rule, tokens=True)
        return values

    def parts(self, name: str) -> list[Values]:
        """The values at each of the field's paths. A mark for no value, such as NA, is null."""
        field = self.mapping.fields[name]
        parts = [self.view.get(choice) for choice in field.parts]
        if not field.verbatim:
            parts = [self._without_marks(name, part) for part in parts]
        if field.constant is not None and len(parts) == 1 and parts[0].seen & NULL:
            rows = np.flatnonzero(parts[0].are(NULL))
            return [parts[0].put(rows, field.constant[np.zeros(len(rows), np.int64)])]
        return parts

    def collection(self, name: str) -> Values:
        """A field that may hold lists or maps, perhaps as text."""
        values = parse_embedded(self.parts(name)[0], self.view.batch.depth)
        self._refuse_printed(name, values, "is a list that cannot be read; write it as JSON")
        most = self.model.limits.list_items
        rule = f"has more than {most:,} items; raise `limits.list_items`"
        over = values.lengths(NESTED) > most
        self.reject(over, name, "too_large", rule)
        return values.keep(~over)

    def reject(
        self, faulty: Array, name: str, reason: Reason, rule: str, offsets: Array | None = None
    ) -> None:
        if not np.count_nonzero(faulty):
            return
        if offsets is not None:
            events = np.searchsorted(offsets, np.flatnonzero(faulty), "right") - 1
            faulty = np.bincount(events, minlength=len(self.view)).astype(np.bool_)
        self.screen.reject(faulty, reason, f"{self.mapping.fields[name].title} {rule}")

    def require(self, **alternatives: Values) -> None:
        """Reject the events that have none of these fields."""
        if all(values.seen & NULL for values in alternatives.values()):
            lacking = np.logical_and.reduce([values.are(NULL) for values in alternatives.values()])
            titles = " or ".join(self.mapping.fields[name].title for name in alternatives)
            fix = "map it under `fields`, as `monitor init` does, or give it under `constants`"
            if self._marked & alternatives.keys():
                fix = "NA, None, null and the like are no value, unless they are among `classes`"
            elif self.mapping.hint:
                fix = self.mapping.hint
            self.screen.reject(lacking, "missing_field", f"{titles} is missing; {fix}")

    def numbers(
        self, name: str, values: Values, low: float = -LARGEST, high: float = LARGEST,
        offsets: Array | None = None, fix: str = "",
    ) -> Array:  # fmt: skip
        """Floats, NaN where absent. Rejects non-numbers, those out of range and empty items."""
        floats, readable = numbers(values)
        inside = (floats >= low) & (floats <= high)
        if np.count_nonzero(inside) < len(inside):
            if high == 1:  # a probability may be a rounding error outside
                inside = (floats >= low - _ROUNDING) & (floats <= high + _ROUNDING)
                floats = np.where(inside, floats.clip(low, high), floats)
            wrong = ~readable if offsets is not None else ~readable & ~values.are(NULL)
            listed = "is a list; take one item, as a path that ends in `[1]` does"
            self.reject(values.are(LIST), name, "wrong_type", listed, offsets)
            self.reject(wrong, name, "wrong_type", "is not a number", offsets)
            huge = readable & ~(np.abs(floats) <= LARGEST)
            self.reject(huge, name, "out_of_range", "is not finite, or is beyond 1e30", offsets)
            rule = f"is below {low:g}" if high == LARGEST else f"is outside {low:g} to {high:g}"
            self.reject(readable & ~inside, name, "out_of_range", rule + fix, offsets)
        return floats

    def names(self, name: str, values: Values, *, trim: bool = True) -> Categories:
        self._require_scalars(name, values)
        return categories(values, trim=trim)

    def hashes(self, name: str, values: Values, offsets: Array | None = None) -> Array:
        """(n, 2) hashes, 0 where absent. Rejects nested values, inexact floats and empty items."""
        self._require_scalars(name, values, offsets)
        if offsets is not None and values.seen & NULL:
            self.reject(values.are(NULL), name, "wrong_type", "has an empty item", offsets)

        def refuse(inexact: Array) -> None:
            rule = "is not finite, or may have lost digits as a float; write it with all its digits"
            self.reject(inexact, name, "out_of_range", rule, offsets)

        if values.seen & FLOAT:
            refuse(values.are(FLOAT) & ~(np.abs(values.data.view(np.float64)) < EXACT_FLOATS))
        return hashes(values, refuse)

    def identity(self, name: str, required: bool) -> Array:
        """The hash of a field that may be made of several; 0 unless all of them are there."""
        parts = self.parts(name)
        for part in parts if required else ():
            self.require(**{name: part})
        combined = combine([self.hashes(name, part) for part in parts])
        for part in parts if len(parts) > 1 else ():
            if part.seen & NULL:
                combined[part.are(NULL)] = 0
        return combined

    def _without_marks(self, name: str, values: Values) -> Values:
        """NaN is no value where a label or a class belongs. As a model's score it is a fault."""
        nan_is_absent = name == "label" or self.mapping.fields[name].role != "number"
        absent = None
        if values.seen & STRING:
            kept = (self.model.classes or ()) if nan_is_absent else ("NaN", "nan")
            absent = no_value_marks(values, kept)
        if values.seen & FLOAT and nan_is_absent:
            nans = values.are(FLOAT) & np.isnan(values.data.view(np.float64))
            absent = nans if absent is None else absent | nans
        if absent is None or not absent.any():
            return values
        self._marked.add(name)
        return values.keep(~absent)

    def _refuse_printed(self, name: str, values: Values, rule: str, tokens: bool = False) -> None:
        field = self.mapping.fields[name]
        if values.seen & STRING and field.role == "text" and not field.verbatim:
            printed = printed_objects(values, self.model.classes or (), tokens)
            self.reject(printed, name, "wrong_type", rule)

    def _require_scalars(self, name: str, values: Values, offsets: Array | None = None) -> None:
        if values.seen & NESTED:
            rule = "holds a list or a map where text or a number belongs"
            self.reject(values.are(NESTED), name, "wrong_type", rule, offsets)


def _from_one_hot(values: Values, classes: Sequence[str]) -> Values:
    rows = np.flatnonzero(values.lengths(LIST) == len(classes))
    matrix = numbers(values[rows].items())[0].reshape(-1, len(classes))
    hot = ((matrix == 1).sum(axis=1) == 1) & (np.count_nonzero(matrix, axis=1) == 1)
    return values.put(rows[hot], from_objects(list(classes))[matrix[hot].argmax(axis=1)])
