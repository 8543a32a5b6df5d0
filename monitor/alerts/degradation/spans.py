"""The test behind `model_degraded`, as it runs at each step.

Each series keeps exponentially weighted sums of its losses over several spans. A signal fires when,
over one span, its losses exceed what was expected by more than an allowance and beyond chance. The
two are combined as the sides of a right triangle. Chance is Hoeffding's bound for a loss between 0
and 1 with a known variance, which is exact for an error rate.

Real traffic has heavier tails than any such bound. So a rise also has a size, measured against
the tolerance and chance alone, and this must be well past the peak of the model's normal past.

A quantity's spans lie side by side (`named.in_lanes`), so all are worked on at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.named import floats
from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64
from monitor.native.lanes import Lanes, lane, load, sqrt, store, where

CURRENT, HELD, LEARNED = range(3)  # periods

# By series, loss and span. The last two are weighted by the square of each pair's weight.
SUMS = floats("weight", "observed", "expected", "squared_weight", "variance")
# By series and loss: what is normal for it.
NORMAL = floats(
    "level",  # its usual loss, as a multiple of what the model's normal expects
    "size",  # the pairs that this rests on. With none, it is not judged.
    "dispersion",  # how many times more than independent pairs successive steps differ
    "last_excess",
    "last_variance",
    "damping",  # the share of each loss that the longest spans leave out just now
)
# By series and loss, and by series, signal and span: what a period adds to the normal.
LEVELS = floats("observed", "expected", "size", "jumps", "chance", "steps")
SWINGS = floats("weight", "excess", "peak")  # the first two give the variance beyond chance
# By series, signal and span.
BARS = floats(
    "tolerance", "allowance", "peak", "swing",
    "patience",  # the steps for which a rise must stay over the bar, unless it is far over
    "calm_at", "streak", "over_since",
)  # fmt: skip
# By series and signal. The sums cover the steps since the incident was at its worst.
ALARM = floats("firing", "changed", "span", "target", "since", "observed", "expected", "variance")
SERIES = floats("last_step", "steps", "first_step", "silent_after", "touched")
# By span: its half-life in steps, the share that it keeps over one, and the evidence that it needs.
SPANS = floats("half_life", "fading", "needed")
RECENCY = floats("weight")  # of a label, by its age and span
# See `views.Signal`. `odds` is the normal ratio of the shown loss to the hits of `against`.
SIGNAL = np.dtype(
    [(name, int) for name in ("first", "second", "shown", "against")]
    + [(name, float) for name in ("balance", "tolerance", "fewest", "steps", "odds")]
)

_RECOVERED = 2.5  # standard errors
_HOURS, _LATELY, _LONG = 3, 4, 6  # places among the model's spans
# A rise need not wait if it is this far over its bar, or doubles the errors of so many pairs that
# this share of the evidence would do.
_FAR_OVER, _BUSY = 3, 1 / 12
_BAD_DAY, _BAD_SDS = 2.0, 2.0  # times the expected loss, and standard errors beyond that
_BURST = 8  # pairs. A dispersion up to this may be only noise in its estimate.
# Bursts that a span must hold. One long session can be wrong throughout, but only on one side.
_BURSTS, _BURSTS_ONE_SIDED = 30, 600
_SURE = 5  # cycles under the target, after which any margin will do


class _Sums(NamedTuple):
    """`SUMS` over one span, or over all as lanes."""

    weight: Any
    observed: Any
    expected: Any
    squared_weight: Any
    variance: Any


@kernel
def _all_spans(sums: Any) -> _Sums:
    return _Sums(
        load(sums.weight), load(sums.observed), load(sums.expected),
        load(sums.squared_weight), load(sums.variance),
    )  # fmt: skip


@kernel
def _one_span(sums: Any, span: int) -> _Sums:
    return _Sums(
        sums.weight[span], sums.observed[span], sums.expected[span],
        sums.squared_weight[span], sums.variance[span],
    )  # fmt: skip


@kernel
def _expected(sums: Any, normal: Any) -> Any:
    """Half a mistake is added to the normal pairs, so that a perfect record is no certainty."""
    return sums.expected * normal.level + sums.weight * (0.5 / normal.size)


@kernel
def _noise(sums: Any, normal: Any) -> Any:
    """The variance that chance gives the ratio of observed to expected."""
    half, expected = 0.5 / normal.size, _expected(sums, normal)
    each = sums.variance * normal.level / sums.squared_weight + half
    pairs = normal.dispersion * (sums.squared_weight + sums.weight * sums.weight * (2 * half))
    return each * pairs / (expected * expected)


@kernel
def _evidence(sums: Any, normal: Any, rise: float) -> float:
    """Minus the log of the chance of such a rise."""
    mean = min(_expected(sums, normal) / sums.weight, 1 - 1e-9)
    variance = sums.variance * normal.level / sums.squared_weight + 1 / (2 * normal.size)
    scale = (1 - mean) ** 2 + variance
    usual, seen = variance / scale, min((mean * rise * (1 - mean) + variance) / scale, 1 - 1e-12)
    each = seen * math.log(seen / usual) + (1 - seen) * math.log((1 - seen) / (1 - usual))
    pairs = 1 / (sums.squared_weight / sums.weight**2 + 1 / normal.size)
    return float(each * pairs / normal.dispersion)


@kernel
def _measure(sums: Any, normal: Any) -> tuple[int, Lanes, Lanes, Lanes]:
    """A loss's empty spans, its ratio to what is expected, the noise of that, and chi-squared.

    `_evidence` is never more than chi-squared.
    """
    own = _all_spans(sums)
    ratio, noise = own.observed / _expected(own, normal), _noise(own, normal)
    return own.squared_weight < 1e-200, ratio, noise, (ratio - 1) * (ratio - 1) / noise


@kernel
def _lesser(values: Lanes, others: Lanes) -> Lanes:
    return where(others < values, others, values)


@kernel
def _ordinary(rise: Lanes, evidence: Lanes, needed: Lanes, bars: Any, peak: Lanes) -> int:
    """The spans whose rise can neither fire nor pass `peak`, with at most this evidence.

    That is nearly always all, which spares working their evidence out.
    """
    tolerance, bar = load(bars.tolerance), load(bars.peak)
    # The size of the rise is at most the root of `over / under`.
    over, under = evidence * rise * rise, evidence * tolerance * tolerance + needed * rise * rise
    quiet = (over < bar * bar * under) | (evidence < needed)
    return int((rise < tolerance * 0.5) | (over < peak * peak * under) & quiet)


@kernel
def _test(
    sums: Array, normal: Array, signal: Any, bars: Any, swings: Any, alarm: Any,
    step: int, needed: Array,
) -> None:  # fmt: skip
    """Test one signal of one series over each span, and note how far it swings."""
    one, other = signal.first, signal.second
    if normal[one].size == 0 or normal[other].size == 0:
        return
    empty, ratio, noise, evidence = _measure(sums[one], normal[one])
    if one != other:
        empty_too, ratio_too, noise_too, evidence_too = _measure(sums[other], normal[other])
        ratio = _lesser(sqrt(ratio * ratio_too), signal.balance * _lesser(ratio, ratio_too))
        empty, noise, evidence = empty | empty_too, (noise + noise_too) / 4, evidence + evidence_too
    # Anscombe's roots keep one wild day from ruling the variance.
    swing = sqrt(ratio + 3 / 8 * noise) - sqrt(1 + noise / 8)
    squared = 4 * swing * swing
    if signal.balance < 3 and one != other:  # the lesser of two is low by its nature
        squared = where(ratio > 1, 2 * squared, 0)
    spread = noise + signal.tolerance**2
    weight = 1 / (spread * spread)
    store(swings.weight, load(swings.weight) + where(empty, 0, weight))
    store(swings.excess, load(swings.excess) + where(empty, 0, weight * (squared - noise)))
    over_since, streak = load(bars.over_since), load(bars.streak)
    calm = (ratio - 1 < load(bars.allowance) / 2) & ~empty
    store(bars.over_since, where(empty, over_since, 0))
    store(bars.streak, where(calm, 0, where(empty, streak, streak + 1)))
    store(bars.calm_at, where(calm, step, load(bars.calm_at)))
    passed = empty | _ordinary(ratio - 1, evidence, load(needed), bars, load(swings.peak))
    if passed + 1 < 1 << len(needed):
        for span in range(len(needed)):
            if not passed >> span & 1:
                _weigh(
                    sums, normal, signal, bars, swings, alarm, step, span,
                    needed[span], lane(ratio, span), lane(over_since, span) or step,
                )  # fmt: skip


@kernel
def _weigh(
    sums: Array, normal: Array, signal: Any, bars: Any, swings: Any, alarm: Any,
    step: int, span: int, needed: float, ratio: float, over_since: float,
) -> None:  # fmt: skip
    """Find the size of a rise over one span, and fire if that is past the bar."""
    one, other, shown = signal.first, signal.second, _one_span(sums[signal.shown], span)
    tolerance, allowance, patience = bars.tolerance[span], bars.allowance[span], bars.patience[span]
    level = normal[signal.shown].level
    usual, pairs = shown.expected * level, shown.weight**2 / shown.squared_weight
    worse = shown.observed > usual * (1 + signal.tolerance)
    fewest, burst = signal.fewest, normal[one].dispersion - _BURST
    if burst > 1:
        fewest = burst * (_BURSTS_ONE_SIDED if one == other else _BURSTS)
    if ratio - 1 <= tolerance / 2 or not worse or pairs < fewest:
        return
    against = _one_span(sums[signal.against], span)
    if shown.observed <= signal.odds * (against.weight - against.observed):
        return
    evidence = 0.0
    for loss in range(one, other + 1):
        own = _one_span(sums[loss], span)
        rise = min(own.observed / _expected(own, normal[loss]), ratio * signal.balance) - 1
        evidence += _evidence(own, normal[loss], rise) if rise > 0 else 0
    chance = (needed + 2 * (one != other or signal.steps > 0)) / (evidence + 1e-300)
    size = 1 / math.sqrt((tolerance / (ratio - 1)) ** 2 + chance)
    bar = max(size * math.sqrt((allowance / (ratio - 1)) ** 2 + chance), bars.peak[span])
    swings.peak[span] = max(swings.peak[span], min(size, bar))
    if size <= bar or bars.streak[span] < signal.steps:
        return
    doubled = shown.observed > 2 * usual and not signal.odds
    if patience and size < _FAR_OVER * bar and not (doubled and chance < _BUSY):
        lately = _one_span(sums[one], _HOURS)
        if lately.observed > _expected(lately, normal[one]) * (1 + allowance / 2):
            bars.over_since[span] = over_since
        if not bars.over_since[span] or step - over_since < patience:
            return
    if not alarm.firing:
        alarm.firing = alarm.changed = 1
        alarm.span, alarm.since, alarm.expected = span, step, 0
        first, lately = _one_span(sums[one], span), _one_span(sums[signal.shown], max(span - 2, 0))
        worst = max(ratio, lately.observed / (lately.expected * level + 1e-300))
        doubt = _RECOVERED * math.sqrt(first.variance / first.squared_weight / normal[one].size)
        doubt *= first.weight / _expected(first, normal[one])
        usually = math.hypot(bars.allowance[len(bars.allowance) // 2 + 1], doubt)
        alarm.target = min((worst - 1) / 2, usually)


@kernel
def _recover(
    now: Array, normal: Array, signal: Any, bars: Any, alarm: Any,
    step: int, spans: Array, cycle: float,
) -> None:  # fmt: skip
    """Stop firing once the steps since the worst point are clearly under the target."""
    if alarm.expected == 0:
        alarm.observed, alarm.variance, alarm.since = 0, 0, step
    for loss in range(signal.first, signal.second + 1):
        if normal[loss].size > 0:
            alarm.observed += now[loss].observed
            alarm.expected += _expected(now[loss], normal[loss])
            alarm.variance += now[loss].variance * normal[loss].level * normal[loss].dispersion
    margin = alarm.expected * (1 + alarm.target) - alarm.observed
    if margin <= 0:
        alarm.expected = 0
        return
    if step - alarm.since < min(spans[int(alarm.span)], cycle):
        return
    span = 0
    while span + 1 < len(spans) and 2 * spans[span + 1] <= step - alarm.since:
        span += 1
    needed = _RECOVERED * (1 - (step - alarm.since) / (_SURE * cycle))
    if margin > needed * math.sqrt(alarm.variance + (bars.swing[span] * alarm.expected) ** 2):
        alarm.firing, alarm.changed = 0, 1


@kernel
def _note_levels(now: Array, normal: Array, levels: Array) -> None:
    for loss in range(len(now)):
        sums, usual, learned = now[loss], normal[loss], levels[loss]
        if sums.weight > 0:
            excess = sums.observed - sums.expected * usual.level
            learned.observed += sums.observed
            learned.expected += sums.expected
            learned.size += sums.weight**2 / sums.squared_weight
            if usual.last_variance > 0:
                learned.jumps += (excess - usual.last_excess) ** 2
                learned.chance += sums.variance * usual.level + usual.last_variance
                learned.steps += 1
            usual.last_excess, usual.last_variance = excess, sums.variance * usual.level


@kernel
def _damp(sums: Array, normal: Array) -> None:
    """The longest spans are for faults that last, so one very bad day counts for little there."""
    for loss in range(len(normal)):
        lately, usual = _one_span(sums[loss], _LATELY), normal[loss]
        usual.damping = 0
        if usual.size > 0 and lately.squared_weight > 1e-200:
            most = _expected(lately, usual) * (
                _BAD_DAY + _BAD_SDS * math.sqrt(_noise(lately, usual))
            )
            usual.damping = 1 - most / max(lately.observed, most)


@kernel
def _add(sums: Any, added: Any, weight: Lanes, damping: float) -> None:
    old, undamped = _all_spans(sums), where(-1 << _LONG, weight * (1 - damping), weight)
    store(sums.weight, old.weight + weight * added.weight)
    store(sums.observed, old.observed + undamped * added.observed)
    store(sums.expected, old.expected + weight * added.expected)
    store(sums.squared_weight, old.squared_weight + weight * weight * added.squared_weight)
    store(sums.variance, old.variance + weight * weight * added.variance)


@kernel
def _fade(sums: Any, kept: Lanes) -> None:
    old = _all_spans(sums)
    store(sums.weight, old.weight * kept)
    store(sums.observed, old.observed * kept)
    store(sums.expected, old.expected * kept)
    store(sums.squared_weight, old.squared_weight * (kept * kept))
    store(sums.variance, old.variance * (kept * kept))


@kernel
def _power(base: Lanes, exponent: int) -> Lanes:
    result, rest = base, exponent - 1
    while rest > 0:
        result = where(-(rest & 1), result * base, result)
        base, rest = base * base, rest >> 1
    return result


@kernel
def _start_step(series: Any, sums: Array, now: Array, step: int, fading: Lanes) -> None:
    kept = _power(fading, max(step - int(series.last_step), 1))
    for loss in range(len(now)):
        _fade(sums[loss], kept)
        store(now[loss], 0)
    if series.steps == 0:
        series.first_step = step
    series.last_step, series.touched = step, 1
    series.steps += 1


@kernel
def judge_steps(
    start: int, steps: Array, offsets: Array, groups: Array, kinds: Array, counts: Array,
    rows: Array, ages: Array, terms: Array, recency: Array,
    spans: Any, cycle: float, signals: Array,
    series: Array, sums: Array, now: Array, normal: Array, bars: Array, alarms: Array,
    levels: Array, swings: Array, run: Array, trail: Array,
) -> int:  # fmt: skip
    """Judge the steps from index `start` on, until an alarm changes. Returns the next index.

    `rows` gives each group's series, or -1. `ages` and `terms` are by kind of key. `run` adds up
    the terms of one group and age, and `now` those of one step. `trail` gets series 0's sums.
    """
    losses = len(run)
    for index in range(start, len(steps)):
        step, end, changed = steps[index], offsets[index + 1], False
        for at in range(offsets[index], end):
            group, kind, count = groups[u64(at)], u64(kinds[u64(at)]), counts[u64(at)]
            for loss in range(losses):
                store(run[loss], load(run[loss]) + count * load(terms[kind, loss]))
            ahead = u64(at + 1)
            if at + 1 < end and groups[ahead] == group and ages[u64(kinds[ahead])] == ages[kind]:
                continue
            if rows[group] >= 0:
                place, weight = u64(rows[group]), load(recency[u64(ages[kind])].weight)
                if not series[place].touched:
                    _start_step(series[place], sums[place], now[place], step, load(spans.fading))
                for loss in range(losses):
                    store(now[place, loss], load(now[place, loss]) + load(run[loss]))
                    _add(sums[place, loss], run[loss], weight, normal[place, loss].damping)
            for loss in range(losses):
                store(run[loss], 0)
        for row in range(len(series)):
            own = series[row]
            if not own.touched:
                if own.silent_after > 0 and step > own.silent_after:
                    own.silent_after, changed = 0, True
                    for signal in range(len(signals)):
                        alarm = alarms[row, signal]
                        alarm.changed, alarm.firing = alarm.firing, 0
                continue
            own.touched, firing = 0, False
            for signal in range(len(signals)):
                alarm, about, bar = alarms[row, signal], signals[signal], bars[row, signal]
                if alarm.firing:
                    _recover(now[row], normal[row], about, bar, alarm, step, spans.half_life, cycle)
                else:
                    swing = swings[row, CURRENT, signal]
                    _test(sums[row], normal[row], about, bar, swing, alarm, step, spans.needed)
                firing |= alarm.firing > 0
                changed |= alarm.changed > 0
            # A slice that has gone stops firing after a dozen of its usual gaps.
            own.silent_after = firing * (step + 12 * (step + 1 - own.first_step) / own.steps)
            _note_levels(now[row], normal[row], levels[row, CURRENT])
            if len(spans.needed) > _LONG:
                _damp(sums[row], normal[row])
            if row == 0:
                for loss in range(losses):
                    trail[index, loss] = now[0, loss]
        if changed:
            return index + 1
    return len(steps)
