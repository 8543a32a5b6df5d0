"""The sequential test behind `model_degraded`, and the reference that it learns as it goes.

Every metric is the mean of a loss between 0 and 1. The hypothesis to reject is that this mean is
at most `CEILING + MARGIN`: the worst phase of the normal cycle, plus the tolerance and the
reference's own uncertainty. A ladder of CUSUMs tests it, each against a rise twice as large as the
last. Their likelihood ratios are those of the two-valued loss with the same mean and variance,
which is exact for an error rate and, by Bennett's inequality, cautious for any other loss.
A lasting rise that stays under the worst phase is left to a second test, of whole cycles.
"""

import math

import numpy as np

from monitor.core.columns import Array
from monitor.native.compiled import kernel

PHASES = 24
RUNGS = 7
HISTORY = 512

# What a series is. Series 0 is the pool of served versions.
POOL, VERSION, SHADOW, SLICE = range(4)

# The state of one metric of one series.
COUNT, TOTAL, SQUARES, FIRST, FIXED = range(5)  # the reference
JITTER, JITTERS, LAST_COUNT, LAST_MEAN = range(5, 9)  # differences between successive steps
BLOCK, FRESH, DERIVED_AT, HELD_UNTIL, LEARNING, OWN = range(9, 15)
CEILING, USUAL, MARGIN, DOUBT, VARIANCE, DISPERSION = range(15, 21)  # derived from the reference
OPEN, BEGAN, RECOVERY, LAST, INCIDENTS = range(21, 26)
SUSPECT, RUN_COUNT, RUN_TOTAL, RUN_STEPS, RUN_FIRST = range(26, 31)  # since it was last calm
EPISODE, EXCESS, EXCESS_COUNT, WRITTEN = range(31, 35)  # since the pool was last calm
WHOLE_COUNT, WHOLE_TOTAL, WHOLE_EXPECTED, WHOLE_FIRST = range(35, 39)  # in the current cycle
ENDED, CHECKED = range(39, 41)  # the steps of the last recovery, and of a relapse's last test
SUMS, STARTS, SLOPES, COSTS = range(41, 41 + 4 * RUNGS, RUNGS)  # one for each rung
FIELDS = COSTS + RUNGS

ENOUGH = 200  # pairs, below which a reference goes on learning however long that takes
_LONGEST = 7  # cycles of learning, once there are enough
_UNSEEN_PHASE = 3.0  # times the tolerance, in a phase of the cycle that is being met first
_AROUND = 2  # phases on each side
_CALM = 1.0  # log likelihood ratio up to which a series may teach its reference
_RECOVERED = 10.0
_WHOLE_Z = 4.0
_WHOLE_VARIANCE = 25.0  # of a total, from which it is near enough normal
_HOLD = 12  # steps for which the pool stops learning after a step of a part's incident


def thresholds(odds: float) -> Array:
    """For each rung, the sum that healthy traffic passes in about one step of `odds`.

    Healthy traffic is a margin below the hypothesis, so a rung that looks for a rise of `r` margins
    sees its sum fall `1 + 2 / r` times as steeply. No more than twice that is relied on.
    """
    rises = 2.0 ** np.arange(-1, RUNGS - 1)
    limits: Array = math.log(odds) / np.minimum(1 + 2 / rises, 2)
    return limits


@kernel
def _cycle(phases: Array, phase: int, mean: float, variance: float) -> tuple[float, float]:
    """The worst normal loss of the cycle, and the usual loss around this phase.

    Each phase's mean is shrunk towards the whole by as much as chance explains. That can hide a
    peak in a thin reference, so the worst is never below what the phases around this one showed.
    """
    count, spread, freedom = 0.0, 0.0, -1
    for other in range(PHASES):
        size = phases[other, 0]
        if size > 0:
            count += size
            spread += (phases[other, 1] - size * mean) ** 2 / size
            freedom += 1
    real = max(0.0, spread - (freedom + 3 * math.sqrt(2 * freedom)) * variance) / count
    worst = around_count = around_total = 0.0
    here = 1.0
    for other in range(PHASES):
        size = phases[other, 0]
        if size > 0:
            level = mean + (phases[other, 1] / size - mean) * real / (real + variance / size)
            worst = max(worst, level)
            if other == phase:
                here = level
            if (other - phase + _AROUND) % PHASES <= 2 * _AROUND:
                around_count += size
                around_total += phases[other, 1]
    if around_count == 0:
        return worst, worst
    around = around_total / around_count
    return max(worst, around), min(here, around)


@kernel
def _derive(own: Array, phases: Array, phase: int, tolerance: Array, is_slice: bool) -> None:
    """Work out the hypothesis and the ladder from the reference."""
    count = own[COUNT]
    mean = min(max(own[TOTAL] / count, 1e-9), 1 - 1e-9)
    # The variance as a share of the most that a loss with this mean can have.
    share = min((own[SQUARES] - own[TOTAL] * mean + 1) / (count * mean * (1 - mean) + 1), 1.0)
    variance = share * mean * (1 - mean)
    dispersion = 1.0
    if own[JITTERS] > 0:  # steps that differ by more than chance carry less evidence
        seen = own[JITTER] / own[JITTERS] / variance
        dispersion = max(1.0, seen / (1 + 3 * math.sqrt(3 / own[JITTERS])))

    ceiling, usual = _cycle(phases, phase, mean, variance * dispersion)

    z = 4.0 if is_slice else 3.0
    weight = z * z * share * dispersion / count  # Wilson's upper bound
    doubt = weight * (0.5 - mean) + math.sqrt(weight * (mean * (1 - mean) + weight / 4))
    doubt /= 1 + weight
    allowed = (tolerance[0] + tolerance[1] * ceiling) * (2 if is_slice else 1)
    young = own[LAST] - own[FIRST] < _LONGEST * tolerance[2] or count < ENOUGH
    own[LEARNING] = not own[FIXED] and (own[FRESH] > 0 or (young and doubt > allowed / 2))
    margin = math.hypot(allowed * (_UNSEEN_PHASE if own[FRESH] else 1), doubt)

    limit = min(ceiling + margin, 1 - 1e-9)
    low = limit * (1 - share)
    high_share = share * limit / (1 - low)
    tilt = margin / (1 - low) / (high_share * (1 - high_share)) / 2
    for rung in range(RUNGS):
        slope = min(tilt * 2**rung, 4.0)
        own[SLOPES + rung] = slope / (1 - low) / dispersion
        cost = slope * low / (1 - low) + math.log1p(high_share * math.expm1(slope))
        own[COSTS + rung] = cost / dispersion
    own[CEILING], own[USUAL] = ceiling, usual
    own[MARGIN], own[DISPERSION], own[DERIVED_AT] = margin, dispersion, count
    own[VARIANCE], own[DOUBT] = share * limit * (1 - limit), doubt


@kernel
def _learn(own: Array, phase: Array, step: int, count: float, total: float, squares: float) -> None:
    if own[COUNT] == 0:
        own[FIRST] = step
    else:
        own[JITTER] += (total / count - own[LAST_MEAN]) ** 2 / (1 / count + 1 / own[LAST_COUNT])
        own[JITTERS] += 1
    own[LAST_COUNT], own[LAST_MEAN] = count, total / count
    own[COUNT] += count
    own[TOTAL] += total
    own[SQUARES] += squares
    phase[0] += count
    phase[1] += total


@kernel
def _open(own: Array, began: float) -> None:
    own[OPEN] = own[SUSPECT] = 1
    own[BEGAN], own[RECOVERY], own[WHOLE_COUNT] = began, 0, 0
    own[INCIDENTS] += 1


@kernel
def _test(own: Array, basis: Array, limits: Array, step: int, count: float, total: float) -> float:
    """Add a step to the ladder, open an incident if a rung trips, and return the largest sum."""
    largest, began, tripped = 0.0, 0.0, False
    for rung in range(RUNGS):
        before = own[SUMS + rung]
        after = max(0.0, before + basis[SLOPES + rung] * total - basis[COSTS + rung] * count)
        own[SUMS + rung] = after
        if after > 0:
            if before == 0:
                own[STARTS + rung] = step
            if after > largest:
                largest, began = after, own[STARTS + rung]
            tripped |= after > limits[rung]
    if tripped:
        _open(own, began)
    return largest


@kernel
def _test_cycle(
    own: Array, basis: Array, phase: Array, tolerance: Array, step: int, count: float, total: float
) -> None:
    """Add a step to this cycle's sums, and at its end compare them with a normal cycle's."""
    mean = basis[TOTAL] / basis[COUNT]
    if own[WHOLE_COUNT] == 0:
        own[WHOLE_TOTAL], own[WHOLE_EXPECTED], own[WHOLE_FIRST] = 0, 0, step
    own[WHOLE_COUNT] += count
    own[WHOLE_TOTAL] += total
    own[WHOLE_EXPECTED] += count * (phase[1] / phase[0] if phase[0] > 0 else mean)
    size, variance = own[WHOLE_COUNT], own[WHOLE_COUNT] * basis[VARIANCE]
    if step + 1 - own[WHOLE_FIRST] >= tolerance[2] and variance >= _WHOLE_VARIANCE:
        # The mean is right if labels came at other hours, and the phases if some never came.
        normal = max(mean, own[WHOLE_EXPECTED] / size)
        margin = math.hypot(tolerance[0] + tolerance[1] * normal, basis[DOUBT])
        chance = _WHOLE_Z * math.sqrt(variance * basis[DISPERSION])
        if own[WHOLE_TOTAL] - size * (normal + margin) > chance:
            _open(own, own[WHOLE_FIRST])
        own[WHOLE_COUNT] = 0


@kernel
def _recover(own: Array, basis: Array, cycle: float, step: int, count: float, total: float) -> None:
    """Close the incident once the loss is clearly within the margin of this phase's usual value.

    A mild relapse would close at the same hour every day, so it is judged by whole cycles.
    """
    usual, margin = basis[USUAL], basis[MARGIN]
    rise = min(max(own[RUN_TOTAL] / own[RUN_COUNT] - usual, 2 * margin), 4 * margin)
    slope = min(rise / basis[VARIANCE], 1 / margin) / basis[DISPERSION]
    own[RECOVERY] += slope * ((usual + margin) * count - total)
    relapsed = own[INCIDENTS] > 1 and own[BEGAN] - own[ENDED] < 2 * cycle
    if relapsed and own[RUN_TOTAL] / own[RUN_COUNT] < basis[CEILING] + 3 * margin:
        if step - max(own[CHECKED], own[RUN_FIRST]) < cycle:
            return
        own[CHECKED] = step
    own[RECOVERY] = max(own[RECOVERY], 0.0)
    if own[RECOVERY] > _RECOVERED:
        own[OPEN], own[SUSPECT], own[ENDED] = 0, 0, step
        for rung in range(RUNGS):
            own[SUMS + rung] = 0


@kernel
def judge_runs(
    steps: Array,
    series: Array,
    sums: Array,
    kinds: Array,
    tolerances: Array,
    limits: Array,
    trusted: bool,
    state: Array,
    phases: Array,
    history: Array,
) -> None:
    """Judge runs in order of step, the pool's first. A trusted run is learned without a test.

    `sums` is [run, metric, (count, total, squares)], and `tolerances` is [metric, (constant,
    factor of the loss, steps in a cycle)]. `history` keeps the pool's steps before an incident.
    """
    for run in range(len(steps)):
        step, row = steps[run], series[run]
        kind = kinds[row]
        block = math.floor(step * (PHASES / tolerances[0, 2]))
        phase = block % PHASES
        for metric in range(sums.shape[1]):
            count, total = sums[run, metric, 0], sums[run, metric, 1]
            if count <= 0:
                continue
            own, pool = state[row, metric], state[0, metric]
            learns = kind in (POOL, SLICE) or own[OWN] > 0
            basis = own if learns else pool
            own[LAST] = step
            if learns:
                moved = block != own[BLOCK] or own[COUNT] == 0
                if moved:
                    own[BLOCK] = block
                    own[FRESH] = phases[row, metric, phase, 0] == 0 and not own[FIXED]
                if own[COUNT] > 0 and (moved or own[COUNT] > 1.25 * own[DERIVED_AT]):
                    _derive(own, phases[row, metric], phase, tolerances[metric], kind == SLICE)

            was_suspect, largest = own[SUSPECT], 0.0
            if own[OPEN]:
                _recover(own, basis, tolerances[metric, 2], step, count, total)
            elif basis[DERIVED_AT] > 0 and not trusted:
                largest = _test(own, basis, limits[kind], step, count, total)
                own[SUSPECT] = largest > _CALM
                if kind != SLICE and not own[OPEN] and not basis[FRESH]:
                    now = phases[row if learns else 0, metric, phase]
                    _test_cycle(own, basis, now, tolerances[metric], step, count, total)
                if kind == POOL:
                    entry = history[metric, int(own[WRITTEN]) % HISTORY]
                    entry[0], entry[1], entry[2] = step, count, total
                    own[WRITTEN] += 1
            if own[SUSPECT]:
                if not was_suspect:
                    own[RUN_COUNT] = own[RUN_TOTAL] = own[RUN_STEPS] = 0
                    own[RUN_FIRST] = step
                own[RUN_COUNT] += count
                own[RUN_TOTAL] += total
                own[RUN_STEPS] += 1
            if pool[SUSPECT] and basis[COUNT] > 0:
                if own[EPISODE] != pool[RUN_FIRST]:
                    own[EPISODE], own[EXCESS], own[EXCESS_COUNT] = pool[RUN_FIRST], 0, 0
                own[EXCESS] += total - count * basis[TOTAL] / basis[COUNT]
                own[EXCESS_COUNT] += count
            if own[OPEN] and kind != SHADOW:
                pool[HELD_UNTIL] = step + _HOLD

            # Leaving out a step for what came before it does not bias the reference.
            calm = not was_suspect and largest < limits[kind, 0] / 2
            held = pool[HELD_UNTIL] > step > pool[HELD_UNTIL] - 2 * _HOLD
            held = held and (kind == POOL or pool[OPEN] > 0)
            wanted = own[LEARNING] > 0 or own[COUNT] == 0
            if learns and (trusted or (wanted and calm and not held)):
                _learn(own, phases[row, metric, phase], step, count, total, sums[run, metric, 2])
                if trusted or own[DERIVED_AT] == 0:
                    _derive(own, phases[row, metric], phase, tolerances[metric], kind == SLICE)
