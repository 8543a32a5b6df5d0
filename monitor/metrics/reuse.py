"""Results that are kept from one snapshot to the next, while their inputs stay the same."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from monitor.stats import ModelStats

_Result = TypeVar("_Result")


class _Known(NamedTuple):
    inputs: Sequence[object]
    settings: object
    result: Any


_known: WeakKeyDictionary[ModelStats, dict[Hashable, _Known]] = WeakKeyDictionary()


def reuse(
    stats: ModelStats,
    key: Hashable,
    inputs: Sequence[object],
    work: Callable[[], _Result],
    settings: object = None,
) -> _Result:
    """Work again only when an input, which is immutable, is another object, or `settings` differ.

    The result must not refer to `stats`, or they would never be freed.
    """
    known = _known.setdefault(stats, {})
    last = known.get(key)
    if not last or last.settings != settings or [*map(id, last.inputs)] != [*map(id, inputs)]:
        known[key] = _Known(inputs, settings, work())
    result: _Result = known[key].result
    return result
