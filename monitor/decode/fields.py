"""An event's fields as typed columns. A value that breaks a rule rejects its event."""

import numpy as np

from monitor.core.columns import LARGEST, Array, Categories
from monitor.decode.batches import EventView
from monitor.decode.hashing import combine, hashes
from monitor.decode.mapping import StreamMapping
from monitor.decode.names import EXACT_FLOATS, categories
from monitor.decode.numbers import numbers
from monitor.decode.rejects import Reason, Screen
from monitor.decode.steps import parse_embedded
from monitor.decode.values import FLOAT, NESTED, NULL, Values


class Fields:
    """Reads one stream's fields. With `offsets`, `values` are the items of each event's list."""

    def __init__(self, mapping: StreamMapping, view: EventView, screen: Screen) -> None:
        self.mapping, self.view, self.screen = mapping, view, screen
        self.model = mapping.model

    def get(self, name: str) -> Values:
        return self.parts(name)[0]

    def parts(self, name: str) -> list[Values]:
        field = self.mapping.fields[name]
        parts = [self.view.get(choice) for choice in field.parts]
        if field.constant is not None and len(parts) == 1 and parts[0].seen & NULL:
            rows = np.flatnonzero(parts[0].are(NULL))
            return [parts[0].put(rows, field.constant[np.zeros(len(rows), np.int64)])]
        return parts

    def collection(self, name: str) -> Values:
        """A field that may hold lists or maps, perhaps as JSON text."""
        values = parse_embedded(self.get(name), self.view.batch.depth)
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
            fix = "say where it is under `fields`, or give it under `constants`"
            self.screen.reject(lacking, "missing_field", f"{titles} is missing; {fix}")

    def numbers(
        self, name: str, values: Values, low: float = -LARGEST, high: float = LARGEST,
        offsets: Array | None = None, fix: str = "",
    ) -> Array:  # fmt: skip
        """Floats, NaN where absent. Rejects non-numbers, those out of range and empty items."""
        floats, readable = numbers(values)
        inside = (floats >= low) & (floats <= high)
        if np.count_nonzero(inside) < len(inside):
            wrong = ~readable if offsets is not None else ~readable & ~values.are(NULL)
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
        if values.seen & FLOAT:
            inexact = values.are(FLOAT) & ~(np.abs(values.data.view(np.float64)) < EXACT_FLOATS)
            rule = "is a float that is not finite or has lost digits; send an integer or text"
            self.reject(inexact, name, "out_of_range", rule, offsets)
        return hashes(values)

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

    def _require_scalars(self, name: str, values: Values, offsets: Array | None = None) -> None:
        if values.seen & NESTED:
            rule = "holds a list or a map where text or a number belongs"
            self.reject(values.are(NESTED), name, "wrong_type", rule, offsets)
