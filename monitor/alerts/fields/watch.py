"""Judges one field."""

import math
import statistics
from collections.abc import Generator, Iterator
from datetime import UTC, datetime

import numpy as np

from monitor.alerts import wording
from monitor.alerts.fields import distances, scan
from monitor.alerts.fields.bins import BINS, Bins
from monitor.alerts.fields.history import FieldHistory, Habits, worst
from monitor.alerts.fields.scales import Scales
from monitor.alerts.fields.scan import CAUSES, RANGE, REPLACED, STUCK
from monitor.alerts.incidents import Alarm, subject_of
from monitor.alerts.inputs.counts import EMPTY, Histogram, StepCounts
from monitor.alerts.inputs.keys import ABSENT
from monitor.alerts.schedule import WEEK, Schedule
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.incidents import Incident
from monitor.core.parts import Record, new_revision
from monitor.core.times import SECOND

_FEWEST = 150  # values in a period
_BARS = np.array([2, 2, 2, 3])  # by cause: times the field's worst run
_SWING = 1.5  # times the furthest that a normal window has been
_SEASON = 4 * WEEK  # a shorter past shows little of how far the seasons move a field
_FEWEST_SUSPECT = (4, 4, 24, 4)  # by cause
_IN_SPELLS = 0.2  # of `Habits.shared`, from which a field moves in spells as the weather does
_HABIT = 2.5  # breaks that came and went, after which the field is taken to be like that
_YOUNG_EVIDENCE = 200  # what a run needs before the field's own runs are known
_OUTPUTS = ("output", "score")
_STATE = ("field", "runs", "period", "bars", "windows", "counts")


class FieldWatch:
    """`role` is `feature`, `output`, `score` or `label`.

    A score is an output whose scale may change with the version. A label is never broken.
    """

    def __init__(self, model: ModelConfig, step: int, name: str, role: str) -> None:
        self.name, self.role = name, role
        self.tests = [f"field.{name}/{test}" for test in (*CAUSES, "drift")]
        self._step, self._cycle = step, model.alerts.cycle / step
        self._tolerance = math.sqrt(model.alerts.drift_tolerance)
        self._shadow = model.shadow
        self.forget()

    def forget(self) -> None:
        self.history = FieldHistory(self._cycle)
        self.bins: Bins | None = None
        self.scales = Scales(self._shadow)
        self.revision = new_revision()  # of the history
        self.gauges: dict[str, float] = {}
        self.field, self.runs = np.zeros(1, scan.FIELD), np.zeros(len(CAUSES), scan.RUN)
        self.period, self.bars = np.zeros(len(CAUSES), scan.PERIOD), np.zeros(len(CAUSES), scan.BAR)
        self.windows, self.counts = np.zeros(2, scan.WINDOWS), np.zeros((2, BINS))
        self._drifting: int | None = None  # the kind of window that shows it
        self._drifted_at = -(2**62)  # the last step at which a short window did
        self._distances = [0.0, 0.0]  # the furthest of this period's windows
        self._broken = False  # at some time in this period
        self._reported: int | None = None  # the cause of the open incident
        self._mended = 0.0  # breaks that ended, which fade in the periods without one

    @property
    def armed(self) -> bool:
        """Whether a break would be noticed."""
        return bool(self.bins and self.bars["length"][0] < np.inf)

    @property
    def always_missing(self) -> bool:
        return bool(self.bins and self.bins.keys[0] == ABSENT == self.bins.keys[-1])

    def update(self, table: StepCounts, made: StepCounts) -> Iterator[Alarm]:
        """`made` counts the predictions by version."""
        while len(table):
            step = int(table.steps[0])
            if self.always_missing and table.keys[0] != ABSENT:
                self.forget()  # it was configured before it was sent
            schedule = self.history.schedule
            if schedule.first is None:
                schedule.begin(step)
            elif step >= schedule.end and self.history.size < _FEWEST:
                schedule.extend(step)
            elif step >= schedule.end:
                yield from self._end_period(step)
            end = schedule.end
            if self.always_missing and len(sent := table.row_steps()[table.keys != ABSENT]):
                end = min(end, max(int(sent[0]), step + 1))
            if self.bins:
                end = yield from self._scan(table.between(end=end), self.bins, made)
            else:
                self.history.add(table.between(end=end))
            table = table.between(end)

    def learn(self, table: StepCounts, length: float) -> None:
        """Take these steps, `length` cycles of them, as all that is normal."""
        self.forget()
        self.history.add(table)
        if self.history.size < _FEWEST:
            return self.forget()
        self.history.trusted = self.history.take_current()
        self._refit()
        if length and self.bins:
            self.bars["length"], self._limits = np.inf, [np.inf] * 2
            list(self._scan(table, self.bins, EMPTY))
            self.history.take_current()
            self._keep(Histogram(), length)
            self.gauges, self.runs[:], self.windows[:], self.counts[:] = {}, 0, 0, 0
            self._refit()
        return None

    def start_from(self, values: Histogram, drifted: bool) -> None:
        """Take these for its first normal values. Its habits are still to be learned."""
        if len(values.keys):
            self.history.keep(Histogram().plus(values), Habits())
            self._drifting = 0 if drifted else None
            self._refit()

    def record(self) -> Record:
        """What changes at every step. `history.record()` has the rest."""
        return {
            **{name: getattr(self, name).copy() for name in _STATE},
            "keys": self.history.current.keys,
            "values": self.history.current.counts,
            "gauges": dict(self.gauges),
            "schedule": dict(vars(self.history.schedule)),
            "drift": [self._drifting, self._drifted_at, list(self._distances)],
            "breaks": [self._broken, self._mended, self._reported],
        }

    def restore(self, record: Record, history: Record) -> None:
        self.history.restore(history)
        self.history.schedule = Schedule(**record["schedule"])
        self._drifting, self._drifted_at, furthest = record["drift"]
        self._distances = list(furthest)
        self._broken, self._mended, self._reported = record["breaks"]
        self._refit()
        for name in _STATE:
            setattr(self, name, np.array(record[name]))
        self.history.current = Histogram(record["keys"], record["values"])
        self.gauges = dict(record["gauges"])

    def _scan(self, table: StepCounts, bins: Bins, made: StepCounts) -> Generator[Alarm, None, int]:
        """Returns the step to go on from, which is early if all is to be learned again."""
        most = 2 * min(len(table.steps), int(table.counts.sum()) // scan.WINDOW + 1)
        closed, counts, index = np.zeros(most, scan.WINDOWS), np.empty((most, BINS)), 0
        places = bins.places(table.keys)
        while index < len(table.steps):
            filled, first = np.zeros(1, np.int64), int(table.steps[index])
            index = scan.scan_steps(
                index, table.steps, table.offsets, table.keys, table.counts, places,
                bins.bins, bins.flags, bins.ranks, bins.keys, bins.shares, bins.dropped,
                self._cycle, self.role in _OUTPUTS, self.bars, self.field, self.runs, self.period,
                self.windows, self.counts, closed, counts, filled,
            )  # fmt: skip
            yield from self._compare(closed[: filled[0]], counts[: filled[0]], bins)
            step = int(table.steps[index - 1])
            self.history.add(scanned := table.between(first, step + 1))
            if self.role == "score" and self._reported is None:
                self.scales.add(scanned, made, bins, self.runs)
                if self._rescaled(bins):
                    yield from self._drift(None, step)
                    self.forget()
                    break
            yield from self._report(step)
            self.runs["changed"] = 0
        return step + 1

    def _rescaled(self, bins: Bins) -> bool:
        """Whether all that fires is down to a version on another scale.

        The first version to be served is held to the reference files.
        """
        firing, recent = np.flatnonzero(self.runs["firing"]).tolist(), self.history.current
        if not firing or (self.history.trusted and not self.scales):
            return False
        return all(self.scales.explain(cause, recent, bins) for cause in firing)

    def _report(self, step: int) -> Iterator[Alarm]:
        """One fault is one incident, under the first cause that fits it."""
        firing, time = np.flatnonzero(self.runs["firing"]).tolist(), (step + 1) * self._step
        if self._reported is not None and self._reported not in firing:
            labels = {"field": self.name, "cause": CAUSES[self._reported]}
            yield Alarm(time, self.tests[self._reported], subject_of("broken", labels))
            self._reported, self._mended = None, self._mended + (not firing)
        if self._reported is None and firing:
            self._reported, self._broken = (cause := firing[0]), True
            self.scales.broke()
            labels = {"field": self.name, "cause": CAUSES[cause]}
            began = int(self.runs["first"][cause]) * self._step
            summary = wording.broken(self.name, CAUSES[cause], began)
            incident = Incident("broken", labels, began, time, None, summary)
            yield Alarm(time, self.tests[cause], subject_of("broken", labels), incident)
            yield from self._drift(None, step)

    def _compare(self, windows: Array, counts: Array, bins: Bins) -> Iterator[Alarm]:
        if not len(windows):
            return
        if len(short := (windows["kind"] == 0).nonzero()[0]):
            self.gauges = distances.gauges(counts[short[-1]], bins)
        index, likely, clear, least = distances.psi(counts, bins)
        for at, (_, first, last, suspect, exempt, of_cycle) in enumerate(windows.tolist()):
            kind = int(of_cycle)
            if suspect or (kind and first <= self._drifted_at):
                continue
            if (
                self._drifting is None
                and least[at] > self._limits[kind]
                and self._can_drift(exempt)
            ):
                yield from self._drift(kind, int(last), int(first), index[at])
            elif self._drifting == kind and likely[at] < 0.8 * self._limits[kind]:
                yield from self._drift(None, int(last))
            if self._drifting == 0:
                self._drifted_at = int(last)
            if self._drifting is None or not self.history.trusted:
                self._distances[kind] = max(self._distances[kind], clear[at])

    def _can_drift(self, exempt: float) -> bool:
        """An id may not. A constant may, unless it is a month or a year that has turned."""
        if self.bins and self.bins.of_ids:
            return False
        if exempt != scan.SLOW or not self.bins or self.bins.distinct > 1:
            return not exempt or self.role != "feature"
        changed_at = self.field["changed_at"][0] * self._step / SECOND
        turned = (
            self.field["changes"][0] and not 2 <= datetime.fromtimestamp(changed_at, UTC).day <= 27
        )
        return not turned and bool(self.history.trusted or self.history.seen > 2 * WEEK)

    def _drift(
        self, kind: int | None, step: int, first: int = 0, psi: float = 0
    ) -> Iterator[Alarm]:
        labels, time, began = {"field": self.name}, (step + 1) * self._step, first * self._step
        alarm, self._drifting = Alarm(time, self.tests[-1], subject_of("drifted", labels)), kind
        if kind is not None:
            summary = wording.drifted(self.name, psi, began)
            alarm = alarm._replace(incident=Incident("drifted", labels, began, time, None, summary))
        yield alarm

    def _end_period(self, step: int) -> Iterator[Alarm]:
        history, windows = self.history, self.windows
        if self.bins and _FEWEST <= windows["size"][0] == history.size:  # a thin period is a window
            yield from self._compare(windows, self.counts, self.bins)
        values = history.take_current()
        if not self._broken or (self._mended >= _HABIT and not self.runs["firing"].any()):
            self._keep(values, history.schedule.length(step))
        self._mended *= 1 if self._broken else 0.5 ** (history.schedule.length(step) / _SEASON)
        self._broken, self._distances = bool(self.runs["firing"].any()), [0.0, 0.0]
        self.period[:], self.windows[:], self.counts[:] = 0, 0, 0
        self.field["shared"], self.field["products"] = 0, 0
        history.schedule.begin(step)
        self.scales.fade()
        self._refit()

    def _keep(self, values: Histogram, length: float) -> None:
        history = self.history
        early = history.seen < 1 and not history.trusted
        habits = Habits(length, early, bool(self.bins), distances=self._distances)
        habits.values, habits.suspect, habits.evidence, habits.lengths = (
            self.period[name].tolist() for name in ("values", "suspect", "evidence", "length")
        )
        habits.shared = float(self.field["shared"][0] / max(self.field["products"][0], 1))
        habits.sizes = Bins.sizes(values if len(values.keys) else history.trusted or values)
        history.keep(Histogram() if history.trusted else values, habits)
        self.period[:], self._distances = 0, [0.0, 0.0]

    def _refit(self) -> None:
        history, bars, self.revision = self.history, self.bars, new_revision()
        if not len((values := history.normal_values()).keys):
            return
        habits = history.normal_habits()
        furthest = worst(habits[-26:], "distances")
        in_spells = bool(habits) and statistics.median(own.shared for own in habits) > _IN_SPELLS
        self.bins = bins = Bins(values, history.extremes() if in_spells else None)
        known = history.seen >= 1 and bool(habits)
        young = 1 if history.seen >= WEEK or history.trusted else 2
        swing = _SWING * (1 + _SEASON / (history.seen + _SEASON))
        self._limits = [swing * distance + young * self._tolerance for distance in furthest]
        if not known and not history.trusted and self._drifting is None:
            self._limits = [np.inf] * 2

        recent = np.reshape([[h.suspect, h.values] for h in habits[-8:]], (-1, 2, len(CAUSES)))
        totals = recent.sum(axis=0)
        bars["usual"][:STUCK] = np.maximum(bins.usual, (totals[0] / totals[1].clip(1))[:STUCK])
        bars["size"] = bins.size
        bars["evidence"] = _BARS * worst(habits, "evidence")
        bars["length"] = _BARS * worst(habits, "lengths")
        unknown = np.interp(history.seen, [1, 2 * WEEK], [_YOUNG_EVIDENCE, 0])
        bars["evidence"][RANGE:] = bars["evidence"][RANGE:].clip(unknown)
        bars["fewest"] = _FEWEST_SUSPECT
        if in_spells:  # a new category may come in a spell too, and spells take weeks to learn
            bars["length"][REPLACED] = max(bars["length"][REPLACED], bars["length"][STUCK])
            if history.seen < 2 * _SEASON:  # nor is its range known before the weather has turned
                bars["length"][RANGE] = max(bars["length"][RANGE], self._cycle / 2)
            if history.seen < 2 * WEEK:
                bars["length"][REPLACED:] = np.inf
        if not known:
            bars["length"][REPLACED if history.trusted else 0 :] = np.inf
        if bins.of_ids:
            bars["length"][REPLACED] = np.inf
        if self.role == "label":
            bars["length"] = np.inf
