"""Which events of a batch a stream reads: `where`, then `rows`."""

from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Array, Categories
from monitor.decode.batches import Batch, EventView
from monitor.decode.mapping import Condition, StreamMapping
from monitor.decode.names import categories, spell
from monitor.decode.paths import ANY, PAYLOAD
from monitor.decode.rejects import TOMBSTONE, Rejection, Screen
from monitor.decode.steps import parse_embedded
from monitor.decode.values import LIST, NULL

_NO_ROWS = np.empty(0, np.int64)


def matches(found: Categories, condition: Condition) -> Array:
    table = np.array([condition.accepts(spell(name)) for name in found.names], np.bool_)
    return table.take(found.codes)


def select_events(batch: Batch, mapping: StreamMapping) -> tuple[EventView, Screen]:
    """The stream's events, and a screen that has counted those filtered or rejected so far."""
    faults = batch.faults(mapping.model.limits)
    if mapping.expects_tombstones:  # the preset's `where` then filters them
        faults = _without_tombstones(faults)
    by_row = [c for c in mapping.where if any(path.per_row for path in c.choice)]
    by_message = [c for c in mapping.where if c not in by_row]
    view = _where(batch, by_message, [mask for _, mask in faults])
    screen = Screen(batch.count, view.messages)
    for fault, mask in faults:
        screen.reject(view.pick(mask), *fault)
    if mapping.rows is None:
        return view, screen

    lists = parse_embedded(view.get(mapping.rows), batch.depth)
    most = mapping.model.limits.list_items
    missing = "; ".join(filter(None, [f"{mapping.rows_title} is missing", mapping.hint]))
    screen.reject(lists.are(NULL), "missing_field", missing)
    screen.reject(~lists.are(LIST), "wrong_type", f"{mapping.rows_title} is not a list")
    rule = f"has more than {most:,} items; raise `limits.list_items`"
    screen.reject(lists.sizes > most, "too_large", f"{mapping.rows_title} {rule}")
    screen.filter(lists.sizes > 0)
    view = view.expand(lists.keep(screen.kept))
    screen.start(view.messages)
    for condition in by_row:
        screen.filter(matches(categories(view.get(condition.choice)), condition))
    return view, screen


def _without_tombstones(faults: Sequence[tuple[Rejection, Array]]) -> list[tuple[Rejection, Array]]:
    empty = next((mask for fault, mask in faults if fault == TOMBSTONE), np.False_)
    return [(fault, mask & ~empty) for fault, mask in faults]


def _where(batch: Batch, conditions: Sequence[Condition], faults: Sequence[Array]) -> EventView:
    rows = None
    for condition in conditions:
        if ANY in condition.spellings:  # the field may well be an id, with a group for each row
            absent = batch.choose(condition.choice).are(NULL)
            groups = {"": np.flatnonzero(absent), ANY: np.flatnonzero(~absent)}
        else:
            groups = batch.groups(condition.choice)
        parts = [groups[spelling] for spelling in condition.spellings if spelling in groups]
        if faults and any(path.origin == PAYLOAD for path in condition.choice):
            # An unreadable message could be this stream's, so it is rejected and not filtered.
            unknown = groups.get("", _NO_ROWS)
            parts += [unknown[mask[unknown]] for mask in faults]
        found = parts[0] if len(parts) == 1 else np.unique(np.concatenate([_NO_ROWS, *parts]))
        rows = found if rows is None else rows[np.isin(rows, found, kind="table")]
    if rows is None or len(rows) == batch.count:
        return EventView(batch, np.arange(batch.count), whole=True)
    return EventView(batch, rows)
