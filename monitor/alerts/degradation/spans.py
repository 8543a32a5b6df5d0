"""The test behind `model_degraded`, as it runs at each step.

Each series keeps exponentially weighted sums of its losses over several spans. A signal fires when,
over one span, its losses exceed what was expected by more than an allowance and beyond chance. The
two are combined as the sides of a right triangle. Chance is Hoeffding's bound for a loss between 0
and 1 with a known variance, which is exact for an error rate.

Real traffic has heavier tails than any such bound. So a rise also has a size, measured against
the tolerance and chance alone, and this must be well past the peak of the model's normal past.
"""

import math
from typing import Any

import numpy as np

from monitor.alerts.named import floats
from monitor.core.columns import Array
from monitor.native.compiled import kernel, u64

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


@kernel
def _expected(sums: Any, normal: Any) -> float:
    """Half a mistake is added to the normal pairs, so that a perfect record is no certainty."""
    return float(sums.expected * normal.level + sums.weight * (0.5 / normal.size))


@kernel
def _noise(sums: Any, normal: Any) -> float:
    """The variance that chance gives the ratio of observed to expected."""
    half = 0.5 / normal.size
    each = sums.variance * normal.level / sums.squared_weight + half
    pairs = normal.dispersion * (sums.squared_weight + sums.weight**2 * 2 * half)
    return float(each * pairs / _expected(sums, normal) ** 2)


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
def _is_ordinary(rise: float, proof: float, bar: Any, peak: float) -> bool:
    """Whether a rise can neither fire nor pass `peak`, with at most this share of the evidence.

    Nearly all are, which spares working out their evidence.
    """
    size = proof * rise**2 / (proof * bar.tolerance**2 + rise**2)  # squared, and at most
    return bool((rise <= 0) | (size < peak**2) & ((size < bar.peak**2) | (proof < 1)))


@kernel
def _test(
    sums: Array, normal: Array, signal: Any, bars: Array, swings: Array, alarm: Any,
    step: int, needed: Array,
) -> None:  # fmt: skip
    """Test one signal of one series over each span, and note how far it swings."""
    one, other, shown = signal.first, signal.second, signal.shown
    if normal[one].size == 0 or normal[other].size == 0:
        return
    for span in range(len(bars)):
        first, second, bar = sums[one, span], sums[other, span], bars[span]
        if first.squared_weight < 1e-200 or second.squared_weight < 1e-200:
            continue
        ratio = first.observed / _expected(first, normal[one])
        noise = _noise(first, normal[one])
        most_evidence = (ratio - 1) ** 2 / noise  # chi-squared, which `_evidence` never exceeds
        if one != other:
            ratio_too = second.observed / _expected(second, normal[other])
            noise_too = _noise(second, normal[other])
            most_evidence += (ratio_too - 1) ** 2 / noise_too
            ratio = min(math.sqrt(ratio * ratio_too), signal.balance * min(ratio, ratio_too))
            noise = (noise + noise_too) / 4
        # Anscombe's roots keep one wild day from ruling the variance.
        squared = 4 * (math.sqrt(ratio + 3 / 8 * noise) - math.sqrt(1 + noise / 8)) ** 2
        if signal.balance < 3 and one != other:  # the lesser of two is low by its nature
            squared *= 2 * (ratio > 1)
        weight = 1 / (noise + signal.tolerance**2) ** 2
        swings[span].weight += weight
        swings[span].excess += weight * (squared - noise)
        over_since, bar.over_since = bar.over_since or step, 0
        bar.streak += 1
        if ratio - 1 < bar.allowance / 2:
            bar.calm_at, bar.streak = step, 0
        if _is_ordinary(ratio - 1, most_evidence / needed[span], bar, swings[span].peak):
            continue
        usual = sums[shown, span].expected * normal[shown].level
        pairs = sums[shown, span].weight ** 2 / sums[shown, span].squared_weight
        worse = sums[shown, span].observed > usual * (1 + signal.tolerance)
        fewest, burst = signal.fewest, normal[one].dispersion - _BURST
        if burst > 1:
            fewest = burst * (_BURSTS_ONE_SIDED if one == other else _BURSTS)
        if ratio - 1 <= bar.tolerance / 2 or not worse or pairs < fewest:
            continue
        against = sums[signal.against, span]
        if sums[shown, span].observed <= signal.odds * (against.weight - against.observed):
            continue
        evidence = 0.0
        for loss in range(one, other + 1):
            own = sums[loss, span].observed / _expected(sums[loss, span], normal[loss])
            rise = min(own, ratio * signal.balance) - 1
            evidence += _evidence(sums[loss, span], normal[loss], rise) if rise > 0 else 0
        chance = (needed[span] + 2 * (one != other or signal.steps > 0)) / (evidence + 1e-300)
        size = 1 / math.sqrt((bar.tolerance / (ratio - 1)) ** 2 + chance)
        bar_now = max(size * math.sqrt((bar.allowance / (ratio - 1)) ** 2 + chance), bar.peak)
        swings[span].peak = max(swings[span].peak, min(size, bar_now))
        if size <= bar_now or bar.streak < signal.steps:
            continue
        doubled = sums[shown, span].observed > 2 * usual and not signal.odds
        if bar.patience and size < _FAR_OVER * bar_now and not (doubled and chance < _BUSY):
            lately = sums[one, _HOURS]
            if lately.observed > _expected(lately, normal[one]) * (1 + bar.allowance / 2):
                bar.over_since = over_since
            if not bar.over_since or step - over_since < bar.patience:
                continue
        if not alarm.firing:
            alarm.firing = alarm.changed = 1
            alarm.span, alarm.since, alarm.expected = span, step, 0
            lately = sums[shown, max(span - 2, 0)]
            worst = max(ratio, lately.observed / (lately.expected * normal[shown].level + 1e-300))
            doubt = _RECOVERED * math.sqrt(first.variance / first.squared_weight / normal[one].size)
            doubt *= first.weight / _expected(first, normal[one])
            usually = math.hypot(bars[len(bars) // 2 + 1].allowance, doubt)
            alarm.target = min((worst - 1) / 2, usually)


@kernel
def _recover(
    now: Array, normal: Array, signal: Any, bars: Array, alarm: Any,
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
    if margin > needed * math.sqrt(alarm.variance + (bars[span].swing * alarm.expected) ** 2):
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
        lately, usual = sums[loss, _LATELY], normal[loss]
        usual.damping = 0
        if usual.size > 0 and lately.squared_weight > 1e-200:
            most = _expected(lately, usual) * (
                _BAD_DAY + _BAD_SDS * math.sqrt(_noise(lately, usual))
            )
            usual.damping = 1 - most / max(lately.observed, most)


@kernel
def _add(sums: Any, terms: tuple[float, ...], weight: float, damping: float) -> None:
    sums.weight += weight * terms[0]
    sums.observed += weight * terms[1] * (1 - damping)
    sums.expected += weight * terms[2]
    sums.squared_weight += weight * weight * terms[3]
    sums.variance += weight * weight * terms[4]


@kernel
def _fade(sums: Any, kept: float) -> None:
    sums.weight *= kept
    sums.observed *= kept
    sums.expected *= kept
    sums.squared_weight *= kept * kept
    sums.variance *= kept * kept


@kernel
def _start_step(series: Any, sums: Array, now: Array, step: int, fading: Array) -> None:
    for span in range(len(fading)):
        kept = fading[span] ** max(step - int(series.last_step), 1)
        for loss in range(len(now)):
            _fade(sums[loss, span], kept)
    for loss in range(len(now)):
        _fade(now[loss], 0.0)
    if series.steps == 0:
        series.first_step = step
    series.last_step, series.touched = step, 1
    series.steps += 1


@kernel
def judge_steps(
    start: int, steps: Array, offsets: Array, groups: Array, kinds: Array, counts: Array,
    rows: Array, ages: Array, terms: Array, recency: Array,
    spans: Array, fading: Array, cycle: float, signals: Array, needed: Array,
    series: Array, sums: Array, now: Array, normal: Array, bars: Array, alarms: Array,
    levels: Array, swings: Array, run: Array, trail: Array,
) -> int:  # fmt: skip
    """Judge the steps from index `start` on, until an alarm changes. Returns the next index.

    `rows` gives each group's series, or -1. `ages` and `terms` are by kind of
    key, and `recency` is the weight of a label by age and span. `fading` is the share that each
    span keeps over one step. `trail` gets series 0's sums.
    """
    losses = now.shape[1]
    for index in range(start, len(steps)):
        step, end, changed = steps[index], offsets[index + 1], False
        for at in range(offsets[index], end):
            group, kind, count = groups[u64(at)], u64(kinds[u64(at)]), counts[u64(at)]
            for term in range(len(run)):
                run[term] += count * terms[kind, term]
            ahead = u64(at + 1)
            if at + 1 < end and groups[ahead] == group and ages[u64(kinds[ahead])] == ages[kind]:
                continue
            if rows[group] >= 0:
                place, weights = u64(rows[group]), recency[u64(ages[kind])]
                if not series[place].touched:
                    _start_step(series[place], sums[place], now[place], step, fading)
                for loss in range(losses):
                    of_loss = run[5 * loss :]
                    added = of_loss[0], of_loss[1], of_loss[2], of_loss[3], of_loss[4]
                    damping = normal[place, loss].damping
                    _add(now[place, loss], added, 1.0, 0.0)
                    for span in range(len(spans)):
                        _add(
                            sums[place, loss, span], added, weights[span], damping * (span >= _LONG)
                        )
            for term in range(len(run)):
                run[term] = 0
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
                alarm, about = alarms[row, signal], signals[signal]
                if alarm.firing:
                    _recover(
                        now[row], normal[row], about, bars[row, signal], alarm, step, spans, cycle
                    )
                else:
                    own_bars, own_swings = bars[row, signal], swings[row, CURRENT, signal]
                    _test(
                        sums[row],
                        normal[row],
                        about,
                        own_bars,
                        own_swings,
                        alarm,
                        step,
                        needed,
                    )
                firing |= alarm.firing > 0
                changed |= alarm.changed > 0
            # A slice that has gone stops firing after a dozen of its usual gaps.
            own.silent_after = firing * (step + 12 * (step + 1 - own.first_step) / own.steps)
            _note_levels(now[row], normal[row], levels[row, CURRENT])
            if len(spans) > _LONG:
                _damp(sums[row], normal[row])
            if row == 0:
                for loss in range(losses):
                    trail[index, loss] = now[0, loss]
        if changed:
            return index + 1
    return len(steps)
