"""The numbers that stand for names inside one model's summaries. Stored state holds the names."""

from collections.abc import Container, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from monitor.core.columns import Array
from monitor.core.events import VERSION

_Name = TypeVar("_Name", bound=Hashable)


class Group(NamedTuple):
    column: str  # `version`, or a segment's column
    name: str


class Numbering(Generic[_Name]):
    def __init__(self, names: Iterable[_Name] = ()) -> None:
        self.names: list[_Name] = []  # by number; a released number keeps its last name
        self.numbers: dict[_Name, int] = {}
        self.free: list[int] = []
        for name in names:
            self.number(name)

    def number(self, name: _Name) -> int:
        if name not in self.numbers:
            if self.free:
                self.numbers[name] = self.free.pop()
                self.names[self.numbers[name]] = name
            else:
                self.numbers[name] = len(self.names)
                self.names.append(name)
        return self.numbers[name]

    def number_all(self, names: Iterable[_Name]) -> Array:
        return np.fromiter(map(self.number, names), np.int64)

    def copy(self) -> "Numbering[_Name]":
        copied: Numbering[_Name] = Numbering()
        copied.names, copied.numbers = self.names.copy(), self.numbers.copy()
        return copied


class Vocabulary(NamedTuple):
    groups: Numbering[Group]
    fields: Numbering[str]
    classes: Numbering[str]

    def copy(self) -> "Vocabulary":
        return Vocabulary(self.groups.copy(), self.fields.copy(), self.classes.copy())

    def served(self, shadow: Container[str]) -> Array:
        """For each group, whether it is a version that is served."""
        served = [column == VERSION and name not in shadow for column, name in self.groups.names]
        return np.array(served, np.bool_)
