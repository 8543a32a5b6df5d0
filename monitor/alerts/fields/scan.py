"""Reads a field's steps in order: follows runs of suspect values, and fills the windows for drift.

A run goes on for as long as more than a set share of its values is suspect. It is a break once it
is beyond chance, and longer than the bar that the field's own past runs have set.
"""

import math
from typing import Any

import numpy as np

from monitor.alerts.fields.bins import (
    IS_MARK,
    IS_MISSING,
    IS_OUTSIDE,
    IS_SIZED,
    IS_SMALL,
    IS_UNSEEN,
    below,
)
from monitor.alerts.inputs.keys import ABSENT
from monitor.alerts.named import floats
from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64

CAUSES = ("missing", "range", "replaced", "stuck")
MISSING, RANGE, REPLACED, STUCK = range(4)
WINDOW = 500  # the fewest values that are compared for drift

# By cause. `usual` is the normal share of suspect values, and a run must beat both bars.
BAR = floats("usual", "size", "evidence", "length", "fewest")
RUN = floats(
    "excess", "values", "suspect", "first",
    "at", "elapsed", "length",  # in steps, of which a gap in traffic counts only a few
    "firing", "changed", "calm", "calm_from",
)  # fmt: skip
PERIOD = floats("values", "suspect", "evidence", "length")  # totals, and the worst runs
FIELD = floats(
    "steps", "first", "mixed",  # the steps that held several values
    "changes", "changed_at", "last_key", "older_key", "highest", "records", "stuck_key",
    "small_key",  # the last value that was under the usual range
    # For this period: the sum of the products of successive steps' mean ranks, and their number.
    "last_rank", "shared", "products",
    "exempt",  # 1 if it holds one value at a time, as a date does; 2 if it counts up
)  # fmt: skip
SLOW, COUNTER = 1, 2
WINDOWS = floats("size", "first", "last", "suspect", "exempt", "kind")

_SHARES = (0.3, 0.3, 0.8, 0.95)  # by cause: how much of the way from the usual share to all
_EVIDENCE = 16.0
_FEWEST = 4
_TURNING = 3 / 4  # of a cycle, in which a date has two values, since time zones differ
_BRIEF = 1 / 8  # of a cycle: a shorter run needs `WINDOW` values


@kernel
def _evidence(run: Any, bar: Any) -> float:
    """Minus the log of the chance that independent values make such a run."""
    usual = min(max(bar.usual, 0.5 / bar.size), 1 - 1e-9)
    seen = min(max(run.suspect / run.values, usual), 1 - 1e-12)
    each = seen * math.log(seen / usual) + (1 - seen) * math.log((1 - seen) / (1 - usual))
    return float(each / (1 / run.values + (usual > 0.5) / bar.size))


@kernel
def _follow(
    run: Any, bar: Any, period: Any, share: float, values: float, suspect: float,
    step: int, brief: float, armed: bool,
) -> bool:  # fmt: skip
    """Add a step to one run. Returns whether that is beyond chance."""
    period.values += values
    period.suspect += suspect
    run.elapsed, run.at = run.elapsed + min(step - run.at, brief), step
    if run.firing:
        period.length = max(period.length, run.elapsed)  # learned only if it proves a habit
        run.calm = max(run.calm + (1 + bar.usual) / 2 * min(2 * share, 1) * values - suspect, 0)
        if run.calm == 0:
            run.calm_from, run.values = step + 1, 0
        else:
            run.values += values
            if run.calm >= _FEWEST and (run.values >= WINDOW or step + 1 - run.calm_from >= brief):
                run.firing, run.changed, run.excess = 0, 1, 0
        return True
    gain = suspect - (bar.usual + share * (1 - bar.usual)) * values
    if run.excess == 0:
        if gain <= 0:
            return False
        run.values, run.suspect, run.first, run.elapsed = 0, 0, step, 1
    if run.excess + gain <= 0:
        period.evidence = max(period.evidence, _evidence(run, bar))
        period.length = max(period.length, run.length)
        run.excess = 0
        return False
    run.excess = min(run.excess + gain, max(3 * values, _FEWEST) * (1 - share))
    run.values += values
    run.suspect += suspect
    if gain > 0:
        run.length = run.elapsed
    evidence, length = _evidence(run, bar), run.length
    if not armed or evidence < _EVIDENCE:
        return False
    if (
        evidence > bar.evidence
        and run.suspect >= bar.fewest
        and length > bar.length
        and (length > brief or run.suspect >= WINDOW)
    ):
        run.firing, run.changed, run.calm, run.calm_from, run.values = 1, 1, 0, step + 1, 0
        period.evidence = max(period.evidence, evidence)
    return bool(evidence > bar.evidence)


@kernel
def _share_of(key: int, known: Array, shares: Array) -> float:
    place = below(known, key)
    return float(shares[place]) if place < len(known) and known[place] == key else 0.0


@kernel
def _note_habits(
    field: Any, step: int, distinct: int, first_key: int, last_key: int, highest: int, cycle: float
) -> None:
    if field.steps == 0:
        field.first, field.last_key, field.changed_at = step, first_key, -np.inf
    for key in (first_key, last_key):
        known = key == field.older_key
        if key != field.last_key and not (known and step - field.changed_at < _TURNING * cycle):
            field.changes += 1
            field.older_key, field.last_key = field.last_key, key
            field.changed_at = field.changed_at if known else step
    field.steps += 1
    field.mixed += distinct > 1
    field.records += int(highest > field.highest)
    field.highest = max(field.highest, highest)
    if field.changes <= 3 * (1 + (step - field.first) / cycle) and 2 * field.mixed <= field.steps:
        field.exempt = SLOW
    else:
        field.exempt = COUNTER * (field.records > 0.7 * field.steps and field.steps > 1)


@kernel
def scan_steps(
    start: int, steps: Array, offsets: Array, found: Array, counts: Array, places: Array,
    bins: Array, flags: Array, ranks: Array, known: Array, shares: Array, dropped: int,
    cycle: float, is_output: bool, bars: Array, field: Array, runs: Array, period: Array,
    open_windows: Array, open_counts: Array, closed: Array, closed_counts: Array, filled: Array,
) -> int:  # fmt: skip
    """Read the steps from index `start` on, until a run starts or stops firing.

    Returns the next index. Windows that end are added to `closed`, of which `filled[0]` are used.
    """
    own, stuck, short, long = field[0], runs[STUCK], open_counts[0], open_counts[1]
    for index in range(start, len(steps)):
        step, exact, rank = steps[index], True, 0.0
        size = missing = sized = outside = unseen = same = distinct = top = 0
        top_key = first_key = last_key = highest = 0
        small_key, stuck_key = np.int64(own.small_key), np.int64(own.stuck_key)
        for at in range(offsets[index], offsets[index + 1]):
            key, count, place = found[u64(at)], counts[u64(at)], places[u64(at)]
            flag, slot = flags[place], u64(bins[place])
            if flag & IS_MARK:
                exact = False
                continue
            size += count
            short[slot] += count
            long[slot] += count
            if flag & IS_MISSING:
                missing += count
                continue
            first_key, last_key = first_key if distinct else key, key
            distinct += 1
            rank += count * ranks[slot]
            # One small value again and again is another way to write zero, not another unit.
            sized += count * (flag & IS_SIZED > 0 and key != small_key)
            if flag & (IS_OUTSIDE | IS_UNSEEN):
                outside += count * (flag & IS_OUTSIDE > 0 and key != small_key)
                unseen += count * (flag & IS_UNSEEN > 0)
                small_key = key if flag & IS_SMALL else small_key
            same += count * (key == stuck_key)
            highest = key if key < ABSENT else highest
            if count > top:
                top, top_key = count, key
        own.small_key = small_key
        if distinct:
            _note_habits(own, step, distinct, first_key, last_key, highest, cycle)
            own.shared += own.last_rank * rank / (size - missing)
            own.products += 1
            own.last_rank = rank / (size - missing)
        usual = not own.exempt or is_output
        suspect = False
        for cause in range(len(runs)):
            values = size if cause == MISSING else sized if cause == RANGE else size - missing
            if values == 0 or (cause == REPLACED and not exact):
                continue
            bad = missing if cause == MISSING else outside if cause == RANGE else unseen
            for again in range(1 + (cause == STUCK)):
                if cause == STUCK:
                    if again and (stuck.excess > 0 or stuck.firing or top_key == own.stuck_key):
                        break
                    if again:  # another value may start a run in this step
                        own.stuck_key, same = top_key, top
                        coarse = top_key >> dropped << dropped if top_key < ABSENT else top_key
                        bars[STUCK].usual = _share_of(coarse, known, shares)
                    bad = same
                armed = bars[cause].length < np.inf and (usual or cause == MISSING)
                suspect |= _follow(
                    runs[cause], bars[cause], period[cause], _SHARES[cause], values, bad,
                    step, _BRIEF * cycle, armed,
                )  # fmt: skip
        for kind in range(2):
            window = open_windows[kind]
            if window.size == 0:
                window.first, window.suspect = step, 0
            window.size += size
            window.last, window.exempt, window.kind = step, own.exempt, kind
            window.suspect = max(window.suspect, suspect)
            if window.size >= WINDOW and step + 1 - window.first >= kind * cycle:
                closed[filled[0]] = window
                kept, counted = closed_counts[filled[0]], open_counts[kind]
                for each in range(len(counted)):
                    kept[each], counted[each] = counted[each], 0
                window.size = 0
                filled[0] += 1
        if runs[0].changed + runs[1].changed + runs[2].changed + runs[3].changed:
            return index + 1
    return len(steps)
