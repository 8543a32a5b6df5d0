"""Classes that gave up their place. What they counted goes to the class `__other__`."""

from collections.abc import Callable, Iterable

import numpy as np

from monitor.core.columns import MISSING, OTHER
from monitor.stats.accumulators import Accumulator
from monitor.stats.records import renumber_classes
from monitor.stats.summary import SUMS, Summary, rekey, unpack
from monitor.stats.vocabulary import Vocabulary


class RetiredClasses:
    """Collects them, so that the panes are rewritten once for many."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._classes, self._fields = vocabulary.classes, vocabulary.fields
        self._numbers: list[int] = []
        self._own_fields: list[int] = []

    def add(self, name: str, accumulators: Iterable[Accumulator]) -> None:
        if name not in self._classes.numbers or name in (OTHER, MISSING):
            return
        self._numbers.append(number := self._classes.numbers.pop(name))
        self._classes.names[number] = ""
        fields = {
            a.field(a.class_prefix + name) for a in accumulators if a.class_prefix is not None
        }
        self._own_fields += map(self._fields.numbers.pop, fields & self._fields.numbers.keys())

    def take(
        self, accumulators: Callable[[], Iterable[Accumulator]]
    ) -> Callable[[Summary], Summary] | None:
        """The change to make to every summary at once, since their numbers are now free."""
        if not self._numbers:
            return None
        other, apart = self._classes.number_all([OTHER, MISSING]).tolist()
        classes, dropped = np.arange(len(self._classes.names)), self._own_fields
        classes[self._numbers] = other
        names = (own.field(field) for own in accumulators() for field in own.by_class)
        by_class = [self._fields.numbers.get(name, -1) for name in names]
        self._classes.free += self._numbers
        self._fields.free += dropped
        self._numbers, self._own_fields = [], []

        def fold(summary: Summary) -> Summary:
            kept = rekey(
                summary, lambda keys: np.where(np.isin(unpack(keys)[2], dropped), -1, keys)
            )
            if sums := kept.get(SUMS):
                chosen = np.isin(unpack(sums.keys)[2], by_class)
                return {**kept, SUMS: renumber_classes(sums, chosen, classes, apart)}
            return kept

        return fold
