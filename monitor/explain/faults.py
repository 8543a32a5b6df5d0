"""Finds the groups whose outputs broke, from the evidence that `standin` has for each pair.

That evidence adds up, so the best ranges of two fields are a rectangle with the highest sum.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Array
from monitor.explain.bins import CODES, Binned, Condition, count_codes
from monitor.explain.evidence import NEW
from monitor.explain.search import EDGES, SAME_ROWS, Candidate, members, overlap
from monitor.explain.standin import Judged
from monitor.native.compiled import kernel

_SPELLS = 21  # of time. The stand-in's mistakes less than one apart are alike,
_ALIKE, _HARM_ALIKE = 0.15, 0.05  # with about these correlations,
_BUNCHED = 6  # and this many count as one in a group that has all the pairs of its time
_MOMENTS, _CLOSELY_ALIKE = 600, 0.25  # the same for much shorter spells
_ENOUGH, _ENOUGH_HARM = 6.0, 2.5
_NEEDED = 8.0  # the evidence that a second condition must have for what it leaves out
_PRIOR = 3  # rows' worth of trust that a group used to suit the stand-in
_VETTED = 16
_MOST = 3
_FEWEST_ROWS = 5
_LARGEST_SHARE = 0.3  # beyond it, the stand-in's level and spread take up the fault


class _Axis(NamedTuple):
    """The codes of a field that occur: first those of ranges, and then the single ones."""

    cells: Array  # of each row, with one more for the values that no condition can name
    codes: Array
    ranges: int
    edge: float  # the cost of choosing one end of a range
    single: float  # and of choosing a category

    @classmethod
    def of(cls, field: Binned) -> "_Axis":
        codes = np.flatnonzero(count_codes(field.codes)[: field.used])
        ranges = int(codes.searchsorted(field.missing))
        costs = (math.log(max(n, 2)) for n in (min(ranges, EDGES), len(codes) - ranges))
        return cls(codes.searchsorted(np.arange(CODES))[field.codes], codes, ranges, *costs)


def broken_groups(
    fields: Sequence[Binned], times: Array, normal: int, judged: Judged
) -> list[Candidate]:
    """The clearest first. Each is sought among the rows that no earlier one covers."""
    later, times = [field[normal:] for field in fields], times[normal:]
    axes = [_Axis.of(field) for field in later]
    crowd, free = _neighbours(times, times, _SPELLS), np.ones(len(times), np.bool_)
    found: list[Candidate] = []
    while len(found) < _MOST:
        passed = []
        for score, cost, conditions in sorted(_boxes(axes, judged.evidence * free))[-_VETTED:]:
            mask = members(later, conditions) & free
            if not _FEWEST_ROWS <= mask.sum() <= _LARGEST_SHARE * len(mask):
                continue
            near, close = (_neighbours(times[mask], times, n) - 1 for n in (_SPELLS, _MOMENTS))
            alike = near * (_ALIKE + _BUNCHED / crowd[mask]) + close * _CLOSELY_ALIKE
            earlier = members(fields, conditions)[:normal]
            # Some groups, such as the extremes of a feature, never did suit the stand-in.
            habit = (judged.before[earlier] - judged.before.mean()).sum() / (earlier.sum() + _PRIOR)
            evidence = (judged.evidence[mask] - max(habit, 0)) / (1 + alike)
            harm = judged.harm[mask] / (1 + near * _HARM_ALIKE)
            if evidence.sum() - cost > _ENOUGH and harm.sum() > _ENOUGH_HARM:
                new = earlier.mean() < NEW * mask.mean()
                passed.append(Candidate("new" if new else "worse", conditions, score + cost, cost))
        if not passed:
            break
        best = max(passed, key=lambda candidate: candidate.score)
        # "In DE on iOS" says more than "where `amount` is missing".
        alike = (c for c in passed if c.kind == "worse" and overlap(later, c, best) > SAME_ROWS)
        chosen = max(alike, key=lambda candidate: candidate.score, default=best)
        found.append(_widened(later, chosen, judged.evidence, free))
        free &= ~members(later, found[-1].conditions) & ~members(later, best.conditions)
    return found


def _widened(fields: Sequence[Binned], group: Candidate, evidence: Array, free: Array) -> Candidate:
    """Drop a condition unless the rows that it leaves out are clearly sound, like the rest."""
    inside = members(fields, group.conditions) & free
    for condition in group.conditions:
        wider = members(fields, [condition]) & free
        beside, rest = evidence[wider & ~inside], evidence[free & ~wider]
        if not (len(beside) and len(rest)):
            continue
        if beside.sum() > -_NEEDED or 2 * beside.mean() > evidence[inside].mean() + rest.mean():
            return group._replace(conditions=(condition,))
    return group


def _neighbours(own: Array, times: Array, spells: int) -> Array:
    """For each of `own` times, how many of them are less than a spell from it."""
    spell = (times[-1] - times[0]) // spells
    return np.asarray(own.searchsorted(own + spell, "right") - own.searchsorted(own - spell))


def _boxes(
    axes: Sequence[_Axis], evidence: Array
) -> Iterator[tuple[float, float, tuple[Condition, ...]]]:
    """For each field and each two: the best group's score, its cost and its conditions."""
    whole = _Axis(np.zeros(len(evidence), np.int64), np.zeros(1), 1, 0.0, 0.0)
    box, strip = np.zeros(4, np.int64), np.empty(CODES)
    for count in 1, 2:
        for numbers in itertools.combinations(range(len(axes)), count):
            one, other, *_ = (*(axes[number] for number in numbers), whole)
            height, width = len(one.codes) + 1, len(other.codes) + 1
            table = np.bincount(one.cells * width + other.cells, evidence, height * width)
            table = table.reshape(height, width)[:-1, :-1].copy()
            if not table.size:
                continue
            score = _best_box(table, one[2:], other[2:], strip, box)
            score -= math.log(math.comb(len(axes), count))
            total = table[box[0] : box[1] + 1, box[2] : box[3] + 1].sum()
            ends = zip(numbers, box.reshape(2, 2), strict=False)
            conditions = (Condition(n, *axes[n].codes[own].tolist()) for n, own in ends)
            yield score, total - score, tuple(conditions)


@kernel
def _best_box(
    table: Array,
    down: tuple[int, float, float],
    across: tuple[int, float, float],
    strip: Array,
    box: Array,
) -> float:
    """Kadane's algorithm on each strip of rows. An end of a range is free at the table's edge."""
    (tall, top_cost, row_cost), (wide, side_cost, column_cost) = down, across
    best = -np.inf
    for top in range(table.shape[0]):
        for column in range(table.shape[1]):
            strip[column] = 0
        for bottom in range(top, max(tall, top + 1)):
            cost = top_cost * ((top > 0) + (bottom < tall - 1)) if top < tall else row_cost
            run, left = 0.0, 0
            for right in range(table.shape[1]):
                strip[right] += table[bottom, right]
                if right >= wide:
                    score, left = strip[right] - column_cost, right
                else:
                    if run < -side_cost:
                        run, left = -side_cost, right
                    run += strip[right]
                    score = run - side_cost * (right < wide - 1)
                if score - cost > best:
                    best, box[0], box[1], box[2], box[3] = score - cost, top, bottom, left, right
    return best
