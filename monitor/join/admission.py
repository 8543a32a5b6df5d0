"""Puts a batch into a buffer, and finds the duplicates in it and among what is held."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array, Columns, select
from monitor.join.buffer import EventBuffer, HeldRows, Near
from monitor.join.codes import VERSION_HASH, without_features
from monitor.join.matching import Groups, crowds, repeats
from monitor.join.run import DUPLICATE

_NONE = HeldRows([], np.empty(0, np.int64))


class Admitted(NamedTuple):
    before: HeldRows  # what was already held for these ids
    added: HeldRows  # the rows now held, duplicates too
    crowded: Array  # rows of the batch that were not: their id is at its limit
    original: Array  # rows of the batch that are held and are no duplicates
    displaced: HeldRows  # held rows that have just become duplicates of an earlier event


def admit(
    buffer: EventBuffer, packed: Columns, groups: Groups, limit: int, wait: int, span: int | None
) -> Admitted:
    """An event is a duplicate when one like it is at most `span` older. With None, none is.

    It is crowded out when its id has `limit` events in the `wait` before it.
    """
    before = buffer.find(groups.distinct, Near(groups.owners, packed["time"], wait))
    crowded = np.zeros(len(groups.owners), np.bool_)
    if np.bincount(before.owners).max(initial=0) + groups.ranks.max(initial=0) >= limit:
        owners = np.concatenate([before.owners, groups.owners])
        times = np.concatenate([before.times, packed["time"]])
        crowded = crowds(owners, times, limit, wait)[len(before) :]
    rows = ~crowded if crowded.any() else slice(None)
    added = buffer.append(select(without_features(packed), rows), groups.owners[rows])
    original = ~crowded
    if span is None or (not before and not groups.ranks.any()):
        return Admitted(before, added, crowded, original, _NONE)

    everything = before + added
    contested = np.bincount(everything.owners)[everything.owners] > 1
    repeated = np.zeros(len(everything), np.bool_)
    repeated[contested] = _repeats(everything.where(contested), span)
    original[rows] = ~repeated[len(before) :]
    displaced = before.where(repeated[: len(before)]).originals()
    everything.where(repeated).mark(DUPLICATE)
    return Admitted(before, added, crowded, original, displaced)


def _repeats(held: HeldRows, span: int) -> Array:
    """Predictions are alike when their versions are, and outcomes when their event ids are."""
    columns = held.columns(["version", VERSION_HASH, "event_id"])
    if "event_id" in columns:
        repeated: Array = repeats(held.owners, columns["event_id"], held.times, span)
        repeated &= columns["event_id"] != 0
        return repeated
    versions = np.zeros(len(held), np.uint64)
    for name, shift in (("version", 32), (VERSION_HASH, 0)):
        if name in columns:
            versions |= columns[name].astype(np.uint64) << np.uint64(shift)
    return repeats(held.owners, versions, held.times, span)
