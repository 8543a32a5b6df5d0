"""Groups for the jackknife: a version's rows, dealt into buckets by their unit or their id."""

import json
from typing import NamedTuple

import numpy as np

from monitor.core.buckets import BUCKETS, RIVAL, UNIT, scattered
from monitor.core.columns import Categories, factorize
from monitor.core.events import VERSION, Changes


class Bucket(NamedTuple):
    version: str
    rival: str  # the other version that has these ids, or ""
    number: int

    @classmethod
    def named(cls, name: str) -> "Bucket":
        return cls(*json.loads(name))

    @property
    def name(self) -> str:
        return json.dumps(self)


def buckets_of(changes: Changes) -> Categories:
    """Each row's `Bucket`, as a group's name."""
    columns, rows = changes.columns, len(changes)
    versions, rivals = columns[VERSION], columns.get(RIVAL, Categories.constant("", rows))
    units = columns.get(UNIT, np.zeros(rows, np.uint8))
    if not units.all():
        units = np.where(units, units, scattered(columns["predicted_at"]))
    couples = versions.codes.astype(np.int64) * len(rivals.names) + rivals.codes
    codes, found = factorize(couples * BUCKETS + (units - 1) % BUCKETS)
    used = np.flatnonzero(np.bincount(codes))
    names = []
    for key in found[used].tolist():
        version, rival = divmod(key // BUCKETS, len(rivals.names))
        names.append(Bucket(versions.names[version], rivals.names[rival], key % BUCKETS).name)
    return Categories(used.searchsorted(np.arange(len(found))).take(codes), names)
