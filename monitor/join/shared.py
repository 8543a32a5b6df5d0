"""Pairs of the ids that two versions both predict, on which those versions are compared."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.config.kinds import Kind
from monitor.core.buckets import UNIT, unit_column
from monitor.core.columns import Array, select
from monitor.core.events import FEEDBACK, PAIRS, VERSION
from monitor.core.times import FOREVER, NEVER
from monitor.join.ages import Age
from monitor.join.buffer import HeldRows, Near
from monitor.join.changes import ChangeWriter
from monitor.join.feedback import wait_of
from monitor.join.join_state import JoinState
from monitor.join.matching import Groups, group

_FIRST_NAMED = 2  # the codes below stand for no version, and for those past the limit


class Couples(NamedTuple):
    """Two versions' predictions for one id."""

    held: HeldRows
    rows: Array  # (n, 2), into `held`: the earlier prediction and the later


class SharedPairs:
    """A couple counts when both its predictions are pairs, and that depends only on what is held.

    So whatever changes an id is preceded by `recount` with -1, and followed by it with +1. Until
    two versions have shared an id, nothing is looked up.
    """

    def __init__(self, model: ModelConfig, held: JoinState, write: ChangeWriter) -> None:
        self._model, self._held, self._write = model, held, write
        self._wait = wait_of(model, FEEDBACK)

    def notice(self, alike: HeldRows) -> None:
        """Look for a shared id among new predictions and those that were held for their ids."""
        versions, some = alike.column(VERSION, np.uint16), np.zeros(len(alike), np.uint16)
        some[alike.owners] = versions
        if (shared := versions != some[alike.owners]).any():
            newest = int(alike.times[np.isin(alike.owners, alike.owners[shared])].max())
            self._held.shared_until = max(self._held.shared_until, newest)

    def couples(self, groups: Groups, times: Array) -> Couples | None:
        """Those that events with these ids and times may affect."""
        predictions = self._held.predictions
        if all(run.earliest > self._held.shared_until for run in predictions.runs.values()):
            return None
        near = Near(groups.owners, times, 3 * self._wait)
        held = predictions.find(groups.distinct, near).originals()
        held = held.where(np.bincount(held.owners)[held.owners] > 1)
        rows = _nearest(held.owners, held.column(VERSION, np.uint16), held.times, self._wait)
        if not len(rows):
            return None
        needed = held.times.copy()
        np.maximum.at(needed, rows[:, 0], held.times[rows[:, 1]])
        held.keep_for(needed)
        return Couples(held, rows)

    def recount(self, couples: Couples | None, sign: int) -> None:
        if couples is None:
            return
        held, times = self._held, couples.held.times[couples.rows]
        counted = times[:, 0] > (held.feedback.final if held.feedback else NEVER - 1)
        if held.feedback and not held.immediate:
            counted &= times[:, 1] <= held.feedback.ended
        self._count(couples, counted, None, sign)
        for age in held.ages:
            self._count(couples, np.asarray(age.correctable(times).all(axis=1)), age, sign)

    def fall_due(self, due: HeldRows, age: Age | None) -> None:
        """Count the couples whose later prediction has just reached this age, or ended its wait."""
        ((run, rows),) = due.pieces
        if run.earliest > self._held.shared_until:
            return
        if couples := self.couples(group(due.column("id", np.uint64)), due.times):
            is_due = [np.isin(own, rows) & (other is run) for other, own in couples.held.pieces]
            counted = np.concatenate(is_due)[couples.rows[:, 1]]
            if age:
                counted &= couples.held.times[couples.rows[:, 0]] > age.began
            self._count(couples, counted, age, 1)

    def _count(self, couples: Couples, counted: Array, age: Age | None, sign: int) -> None:
        if not counted.any():
            return
        used = np.zeros(len(couples.held), np.bool_)
        used[couples.rows[counted]] = True
        held, rows = couples.held.where(used), (used.cumsum() - 1)[couples.rows[counted]]
        columns, paired, times = self._write.standing(held, self._held.feedback, age)
        if not len(rows := rows[paired[rows].all(axis=1)]):
            return
        # Both rows take the couple's times and bucket, so that they are always counted together.
        earlier, times = np.tile(rows[:, 0], 2), np.tile(times[rows].max(axis=1), 2)
        units = held.column(UNIT, np.uint8) if self._model.unit else None
        units = unit_column(held.column("id", np.uint64)) if units is None else units
        columns = select(columns, rows.T.ravel())
        columns |= {"time": held.times[earlier], UNIT: units[earlier]}
        if self._held.feedback and (age or not self._held.immediate):
            times = np.minimum(times, self._held.watermark)
        kind = age.kind if age else Kind(PAIRS)
        self._write.shared(kind._replace(shared=True).name, times, columns, sign)


def _nearest(owners: Array, versions: Array, times: Array, wait: int) -> Array:
    """For each two versions, the rows of an id that are each other's nearest in time."""
    found = [np.empty((0, 2), np.int64)]
    order = np.lexsort((versions, times, owners))
    named = np.flatnonzero(np.bincount(versions)[_FIRST_NAMED:]) + _FIRST_NAMED
    for one, other in combinations(named.tolist(), 2):
        rows = order[(versions[order] == one) | (versions[order] == other)]
        gaps = np.diff(times[rows])
        beside = (np.diff(owners[rows]) == 0) & (np.diff(versions[rows]) != 0) & (gaps <= wait)
        gaps = np.pad(np.where(beside, gaps, 7 * FOREVER), 1, constant_values=7 * FOREVER)
        chosen = np.flatnonzero((gaps[1:-1] < gaps[:-2]) & (gaps[1:-1] <= gaps[2:]))
        found.append(np.column_stack((rows[chosen], rows[chosen + 1])))
    return np.concatenate(found)
