"""A bounded set of names, each with a small code."""

from collections.abc import Callable, Sequence

import numpy as np

from monitor.core.columns import Array, Categories, Rows
from monitor.core.parts import Part, Record, new_revision
from monitor.core.times import NEVER
from monitor.native.numbering import occurring

FULL = -1
_NOT_RETIRED = NEVER - 1


class BoundedNames:
    def __init__(self, limit: int, pinned: Sequence[str] = ()) -> None:
        """`pinned` names always have a code, and do not count towards the limit."""
        self._pinned = list(dict.fromkeys(pinned))
        self._size = limit + len(self._pinned)
        self._revision = new_revision()
        self.restore({"names": [], "last_seen": [], "retired_until": []})

    @property
    def full(self) -> bool:
        return len(self.names) >= self._size

    def encode(
        self,
        column: Categories,
        newest: int = NEVER,
        idle_until: int = NEVER,
        retire: Callable[[str], None] = lambda name: None,
        spare: int = 0,
    ) -> Array:
        """The code of each row, or FULL. New names get codes in the order they appear.

        When there is no room, a name last seen before `idle_until` is retired to make some.
        The last `spare` codes that were never used are left for other callers.
        """
        used = occurring(column.codes, len(column.names))
        codes = np.array([self._codes.get(name, FULL) for name in column.names], np.int32)
        known = codes[used & (codes != FULL)]
        self._last_seen[known] = np.maximum(self._last_seen[known], newest)
        if len(known) < used.sum():
            free = self._free_codes(idle_until, known, spare)
            if free:
                new, first_rows = np.unique(column.codes[codes[column.codes] == FULL], True)
                for local, code in zip(new[np.argsort(first_rows)], free, strict=False):
                    self._assign(code, column.names[local], retire)
                    self._last_seen[code] = newest
                    codes[local] = code
        return codes.take(column.codes)

    def was_retired(self, codes: Array, times: Array) -> Rows:
        """Which rows are from a time when their code stood for a name that has been retired."""
        if self._retired_until.max(initial=_NOT_RETIRED) == _NOT_RETIRED:
            return slice(0)
        retired: Array = times <= self._retired_until[codes]
        return retired

    def part(self) -> Part:
        names, last_seen = list(self.names), self._last_seen[: len(self.names)].copy()
        revision = f"{self._revision}.{hash(last_seen.tobytes())}"
        retired = {"retired_until": self._retired_until[: len(names)].copy()}
        return Part(revision, lambda: {"names": names, "last_seen": last_seen, **retired})

    def restore(self, record: Record) -> None:
        self.names: tuple[str, ...] = tuple(dict.fromkeys([*record["names"], *self._pinned]))
        self._codes = {name: code for code, name in enumerate(self.names)}
        self._last_seen = np.full(max(self._size, len(self.names)), NEVER)
        self._last_seen[: len(record["names"])] = record["last_seen"]
        self._retired_until = np.full(len(self._last_seen), _NOT_RETIRED)
        self._retired_until[: len(record["retired_until"])] = record["retired_until"]

    def _free_codes(self, idle_until: int, in_use: Array, spare: int) -> list[int]:
        idle = self._last_seen[: len(self.names)] < idle_until
        idle[[self._codes[name] for name in self._pinned]] = idle[in_use] = False
        longest_idle_first = sorted(np.flatnonzero(idle).tolist(), key=self._last_seen.item)
        return [*range(len(self.names), self._size - spare), *longest_idle_first]

    def _assign(self, code: int, name: str, retire: Callable[[str], None]) -> None:
        if code < len(self.names):
            retire(self.names[code])
            self._retired_until[code] = max(self._retired_until[code], self._last_seen[code])
            del self._codes[self.names[code]]
        self.names = (*self.names[:code], name, *self.names[code + 1 :])
        self._codes[name] = code
        self._revision = new_revision()
