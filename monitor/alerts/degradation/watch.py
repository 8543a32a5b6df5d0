"""Judges one view of the pairs: for the model and for each slice."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from monitor.alerts.degradation import spans
from monitor.alerts.degradation.decay import rises
from monitor.alerts.degradation.history import FEWEST, History
from monitor.alerts.degradation.normal import Normal
from monitor.alerts.degradation.onset import onset
from monitor.alerts.degradation.pardons import Pardons
from monitor.alerts.degradation.series import Series
from monitor.alerts.degradation.views import Signal, View
from monitor.alerts.incidents import Alarm, IncidentLog, subject_of
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram, StepCounts
from monitor.alerts.named import from_lanes, plain
from monitor.alerts.schedule import WEEK
from monitor.alerts.wording import degraded
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.incidents import Incident
from monitor.core.parts import Record, nest, unnest

MODEL = ""  # the grouping of the whole model. The others are named after their segments.
Tables = Mapping[str, StepCounts]  # by grouping
_Keys = Mapping[str, keys.Coded]  # of those tables
_TRAIL = 512  # steps of the model's own sums, by which an incident is dated


class Watch:
    def __init__(
        self, model: ModelConfig, step: int, name: str, view: View, labels: Mapping[str, str]
    ) -> None:
        self.name, self.view, self.labels = name, view, labels
        self._model, self._step = model, step
        self._cycle = model.alerts.cycle / step
        self._losses = 1 + max(max(*s.losses, s.shown) for s in view.signals)
        self.pardons = Pardons()
        self.heard = False  # whether it has ever had a pair
        self.forget()

    def forget(self) -> None:
        self.history = History(self._cycle)
        self.normal: Normal | None = None
        shape = self._losses, len(self.view.signals), self._cycle
        segments = self._model.segments if self.view.sliced else []
        self.series = {name: Series(*shape, name != MODEL) for name in [MODEL, *segments]}
        self._trail_steps = np.zeros(0, np.int64)
        self._trail = np.zeros((0, self._losses), spans.SUMS)

    @property
    def tests(self) -> list[str]:
        return [f"{self.name}/{index}" for index in range(len(self.view.signals))]

    def update(self, tables: Tables, began: int, log: IncidentLog) -> Iterator[Alarm]:
        """Judge steps that have ended. The model's first prediction was made in step `began`."""
        schedule = self.history.schedule
        while len(tables[MODEL]):
            step, self.heard = int(tables[MODEL].steps[0]), True
            if schedule.first is None:
                schedule.begin(step)
            elif step >= schedule.end and self.history.current.counts.sum() < FEWEST:
                schedule.extend(step)
            elif step >= schedule.end:
                yield from self._end_period(step, began, log)
            period = {name: table.between(end=schedule.end) for name, table in tables.items()}
            tables = {name: table.between(schedule.end) for name, table in tables.items()}
            coded = _coded(period)
            served = self._served(period[MODEL], coded[MODEL])
            self.history.current = self.history.current.plus(served)
            yield from self._judge(period, coded)

    def learn(self, tables: Tables, length: float, reach: float) -> None:
        """Take these steps, `length` cycles of them, as all that is normal."""
        self.forget()
        coded = _coded(tables)
        pairs = Histogram().plus(self._served(tables[MODEL], coded[MODEL]))
        if not len(pairs.keys):
            return
        history, self.heard = self.history, True
        history.learned, history.reach, history.seen = pairs, reach, length
        history.trusted = pairs.counts.sum() >= FEWEST
        # Twice, since a slice's swings are measured from the level that the first round finds.
        for _ in range(2):
            self._refit()
            self._judge_quietly(tables, coded)
            for series in self.series.values():
                series.learn_current(swings=length > 0)
        self._refit()
        self._trail_steps, self._trail = self._trail_steps[:0], self._trail[:0]

    def start_from(self, levels: Sequence[Sequence[Any]]) -> None:
        """Each is a test, a grouping, a name, a metric's value and whether it is degraded now."""
        for test, grouping, name, value, is_open in levels:
            if test in self.tests and grouping in self.series:
                self.series[grouping].add([name])
                self.history.given.append([self.tests.index(test), grouping, name, value, is_open])

    def accept(self) -> None:
        """Learn again. The series stay, so that their gauges read 0."""
        names = {grouping: series.names for grouping, series in self.series.items()}
        self.forget()
        for grouping, series in self.series.items():
            series.add(names[grouping])

    @property
    def learned(self) -> bool:
        """Whether the normal covers every phase of the cycle."""
        return bool(self.normal) and (self.history.trusted or self.history.seen >= 1)

    @property
    def judging(self) -> bool:
        return self.normal is not None and self.normal.judges_most(self.history.current)

    def limits(self, index: int) -> tuple[float, float]:
        """A signal's normal value, and the worst that it may keep for a whole cycle."""
        if not self.normal:
            given = (g[3] for g in self.history.given if g[:3] == [index, MODEL, None])
            return next(given, math.nan), math.nan
        signal, model = self.view.signals[index], self.series[MODEL]
        level = model["normal"]["level"][0, signal.shown]
        allowance = model["bars"]["allowance"][0, index, model.spans.searchsorted(1)]
        return self._normal_value(signal, level), self._normal_value(
            signal, level * (1 + allowance)
        )

    def shares(self, index: int) -> dict[str, list[tuple[str, float]]]:
        """By segment: the slices that got worse, with their share of the model's excess loss."""
        loss, model = self.view.signals[index].losses, self.series[MODEL]
        half_life = model.spans[int(model["alarms"]["span"][0, index])]
        now = model["series"]["last_step"][0]
        found = {}
        for segment, series in self.series.items():
            if segment != MODEL:
                excess, chance = series.excess(loss, half_life, now)
                shares = (excess / max(excess.sum(), 1e-300)).clip(max=1)
                worse = np.flatnonzero((excess > 3 * chance) & (excess.sum() > 0))
                named = [(str(series.names[row]), float(shares[row])) for row in worse]
                found[segment] = sorted(named, key=lambda cause: (-cause[1], cause[0]))
        return found

    def value(self, signal: Signal, totals: Array, weights: Array) -> float:
        """The signal's metric at these sums of the losses. NaN where it is undefined."""
        assert self.normal
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.view.value(signal, totals, weights, self.normal.pairs)

    def record(self) -> Record:
        record = nest("history", self.history.record())
        for name, series in self.series.items():
            record |= nest(f"series.{name}", series.record())
        return record | {
            "heard": self.heard,
            "trail_steps": self._trail_steps,
            "trail": self._trail,
        }

    def restore(self, record: Record) -> None:
        self.history.restore(unnest("history", record))
        self.heard = record["heard"]
        for name, series in self.series.items():
            if saved := unnest(f"series.{name}", record):
                series.restore(saved)
        self._trail_steps, self._trail = record["trail_steps"], record["trail"]
        raised = [series["bars"]["peak"].copy() for series in self.series.values()]
        self._refit()
        for series, peaks in zip(self.series.values(), raised, strict=True):
            series["bars"]["peak"] = peaks  # an incident of this period may have raised them

    def _served(self, table: StepCounts, coded: keys.Coded) -> Histogram:
        if not len(table):
            return Histogram()
        shadows = np.array([name in self._model.shadow for name in table.names])
        counts = table.counts * ~shadows[table.groups] if shadows.any() else table.counts
        return Histogram(coded.keys, np.bincount(coded.codes, counts, len(coded.keys)))

    def _judge_quietly(self, tables: Tables, coded: _Keys) -> None:
        for grouping, series in self.series.items():
            series.add([tables[grouping].names[group] for group in tables[grouping].used_groups()])
            series["bars"]["peak"] = np.inf
        list(self._judge(tables, coded))

    def _judge(self, tables: Tables, coded: _Keys) -> Iterator[Alarm]:
        for grouping, series in self.series.items():
            if not len(table := tables[grouping]):
                continue
            series.add([table.names[group] for group in table.used_groups()])
            if not self.normal:
                continue
            table = self.pardons.trimmed(table, coded[grouping], self.normal)
            trail = np.zeros((len(table.steps), self._losses), spans.SUMS)
            caution = self.history.caution
            changes = series.judge(
                table, coded[grouping], self.normal, self._signals,
                self._model.shadow, self._step, trail, caution,
            )  # fmt: skip
            kept = 0
            for index, row, signal in changes:
                if grouping == MODEL:
                    self._extend_trail(table.steps[kept : index + 1], trail[kept : index + 1])
                    kept = index + 1
                yield self._alarm(grouping, row, signal, int(table.steps[index]))
            if grouping == MODEL:
                self._extend_trail(table.steps[kept:], trail[kept:])

    def _extend_trail(self, steps: Array, sums: Array) -> None:
        self._trail_steps = np.concatenate([self._trail_steps, steps])[-_TRAIL:]
        joined = np.concatenate([plain(self._trail), plain(sums)])
        self._trail = joined[-_TRAIL:].view(spans.SUMS)[..., 0]

    def labels_of(self, grouping: str, name: str | None, signal: Signal) -> dict[str, str]:
        labels = {"metric": signal.metric, **self.labels}
        return labels if name is None else labels | {"segment": grouping, "slice": name}

    def _alarm(
        self, grouping: str, row: int, index: int, step: int, since: int | None = None
    ) -> Alarm:
        series, signal = self.series[grouping], self.view.signals[index]
        labels = self.labels_of(grouping, series.names[row], signal)
        alarm = Alarm((step + 1) * self._step, self.tests[index], subject_of("degraded", labels))
        state = series["alarms"][row, index]
        if not state["firing"]:
            return alarm
        assert self.normal
        sums = from_lanes(series["sums"][row])[:, int(state["span"])]
        if since is None:
            calm_at = series["bars"]["calm_at"][row, index, int(state["span"])]
            since = min(int(max(calm_at + 1, series["series"]["first_step"][row])), step)
            if (grouping, row) == (MODEL, 0):
                since, sums = self._dated(signal, since)
        usual = sums["expected"] * series["normal"]["level"][row]
        value, normal = (
            self.value(signal, each, sums["weight"]) for each in (sums["observed"], usual)
        )
        if signal.against is not None and value < (overall := self._normal_value(signal, 1)):
            normal = min(normal, overall)  # more positives raise what is expected of precision
        began = since * self._step - int(self.normal.youngest)
        summary = degraded(labels, value, normal, began, self.view.weighted)
        numbers = (number if math.isfinite(number) else None for number in (value, normal))
        incident = Incident("degraded", labels, began, alarm.time, None, summary, *numbers)
        return alarm._replace(incident=incident)

    def _dated(self, signal: Signal, guess: int) -> tuple[int, Array]:
        """The step in which the model's incident began, and its sums since."""
        own = self._trail[:, signal.losses]
        start = min(int(self._trail_steps.searchsorted(guess)), len(own) - 1)
        totals = [own[key].sum(axis=1) for key in ("observed", "expected", "variance")]
        first = onset(totals[0], totals[1], totals[2], start)
        sums = self._trail[first:].view(np.float64).sum(axis=0).view(spans.SUMS)
        return int(self._trail_steps[first]) if first else min(guess, self._trail_steps[0]), sums

    def _end_period(self, step: int, began: int, log: IncidentLog) -> Iterator[Alarm]:
        history, model = self.history, self.series[MODEL]
        start, end = history.schedule.start * self._step, step * self._step
        broken = log.broke_between(start, end)
        clean = not model["faulty"][0] and not broken
        if clean and self.normal and history.schedule.length(step) >= WEEK / 2:
            yield from self._check_decay(step, self.normal)
            clean = not model["faulty"][0]
        before, pairs = self.normal, history.current
        fade = history.end_period(step, clean, (step - began) * self._step)
        for series in self.series.values():
            series.end_period(fade, clean, broken)
        self._refit()
        if before and self.normal and history.ends:
            old, new = before.sums(pairs), self.normal.sums(pairs)
            # An error's loss is in usual errors, so the same pairs may have another total now.
            column = np.where((old[:, 1] > 0) & (new[:, 1] > 0), 1, 0)
            was, now = (own[np.arange(len(own)), column] for own in (old, new))
            moved = [_log_ratio(s, new[:, 2] * was, old[:, 2] * now) for s in self.view.signals]
            history.offsets = [a + (b or 0) for a, b in zip(history.offsets, moved, strict=True)]

    def _check_decay(self, step: int, normal: Normal) -> Iterator[Alarm]:
        history, model = self.history, self.series[MODEL]
        sums, signals = model["levels"][0, spans.CURRENT], self.view.signals
        history.offsets = history.offsets or [0.0] * len(signals)
        ratios = [_log_ratio(signal, sums["observed"], sums["expected"]) for signal in signals]
        levels = [
            None if r is None else r + o for r, o in zip(ratios, history.offsets, strict=True)
        ]
        weights, totals = normal.sums(history.current)[:, :2].T
        unadjusted = [self.view.level(signal, totals, weights, normal.pairs) for signal in signals]
        history.note_levels(step / self._cycle, levels, unadjusted)
        for index, signal in enumerate(signals):
            if signal.explained or signal.against is not None:
                continue
            # Levels allow for the mix of cases, but chain many normals, whose errors add up.
            chained, measured = history.levels_of(index)
            adjusted = rises(chained, lambda _: self._tolerances[:, index])  # noqa: B023
            found = set(adjusted)
            if self.view.fixed_scale:
                found &= set(rises(measured, partial(self._rises_from, signal, normal)))
            if found:
                rise = adjusted[since := max(found)]
                baseline = math.exp(ratios[index] or 0) / rise
                model["normal"]["level"][0, [*signal.losses, signal.shown]] = baseline
                model.hold_to(0, index, (rise - 1) / 2)
                yield self._alarm(MODEL, 0, index, step - 1, int(since * self._cycle))

    def _rises(self, signal: Signal, normal: Normal, totals: Array) -> Array:
        """How far the loss may rise from these totals, and by what for each further tolerance."""
        own = self._model.alerts.tolerance.get(signal.metric, signal.tolerance)
        sizes = own, min(own, signal.tolerance)
        shares = (self.view.rise(signal, size, totals, normal.weights) for size in sizes)
        return np.array([min(max(share, 1e-9), 1e9) for share in shares])

    def _rises_from(self, signal: Signal, normal: Normal, level: float) -> Array:
        """From an earlier level: the tolerance of then or of now, whichever is less in the metric.

        A tolerance of AUC or recall is a far larger share of a small loss.
        """
        totals = normal.floored(normal.totals)
        now = self.view.level(signal, totals, normal.weights, normal.pairs)
        scale = 1.0 if now is None else math.exp(level - now)
        then = self._rises(signal, normal, normal.floored(totals * scale))
        return np.asarray(np.minimum(then, self._rises(signal, normal, totals) / scale))

    def _refit(self) -> None:
        history, view = self.history, self.view
        if not len((pairs := history.normal_pairs()).keys):
            return
        self.normal = normal = Normal(view, pairs, history.held, history.reach)
        totals = normal.floored(normal.totals)
        self._tolerances = np.array([self._rises(s, normal, totals) for s in view.signals]).T
        hits = (normal.weights - totals).clip(1e-300)
        self._signals = np.zeros(len(view.signals), spans.SIGNAL)
        for row, (s, tolerance) in enumerate(zip(view.signals, self._tolerances[0], strict=True)):
            odds = (
                0 if s.against is None else (1 + tolerance / 2) * totals[s.shown] / hits[s.against]
            )
            places = s.losses[0], s.losses[-1], s.shown, s.against or 0
            self._signals[row] = (*places, s.balance, tolerance, s.fewest, s.steps, min(odds, 1e9))
        # However young the model, a loss that gets half way to its worst is a fault.
        room = (hits / totals)[[signal.shown for signal in view.signals]] / 2
        youth = self._tolerances[1] * [history.youth(signal.explained) for signal in view.signals]
        # False positives come in the largest bursts of all.
        youth = np.minimum(youth * [1 if s.against is None else 2 for s in view.signals], room)
        for series in self.series.values():
            series.refit(normal, view.signals, self._tolerances, youth, history.seen, history.young)
        self._hold_to_given()

    def _hold_to_given(self) -> None:
        """Until the model has a past of its own, it must be no worse than the levels given."""
        history = self.history
        history.given = [given for given in history.given if history.young]
        for place, (index, grouping, name, value, is_open) in enumerate(history.given):
            if (series := self.series.get(grouping)) is None or name not in series.names:
                continue
            signal, row = self.view.signals[index], series.names.index(name)
            if is_open or (name is None and not series["alarms"]["firing"][row, index]):
                scales = np.geomspace(0.01, 1, 500)
                misses = [abs(self._normal_value(signal, scale) - value) for scale in scales]
                level = scales[np.nan_to_num(misses, nan=np.inf).argmin()]
                series["normal"]["level"][row, [*signal.losses, signal.shown]] = level
            if is_open:
                series.hold_to(
                    row, index, math.hypot(self._tolerances[0, index], 0.25 / level - 0.25)
                )
                history.given[place] = [index, grouping, name, value, False]

    def _normal_value(self, signal: Signal, scale: float) -> float:
        """The signal's metric if its loss were this many times the normal one."""
        assert self.normal
        totals, weights = self.normal.totals.copy(), self.normal.weights
        totals[signal.shown] *= scale
        return self.value(signal, totals.clip(0, weights), weights)


def _coded(tables: Tables) -> _Keys:
    return {grouping: keys.kinds(table.keys) for grouping, table in tables.items()}


def _log_ratio(signal: Signal, above: Array, below: Array) -> float | None:
    if not all(above[loss] > 0 and below[loss] > 0 for loss in signal.losses):
        return None
    return float(np.mean([math.log(above[loss] / below[loss]) for loss in signal.losses]))
