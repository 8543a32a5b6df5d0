"""Reads the steps that have ended, and says what is degraded, broken or drifted."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from monitor.alerts import gauges, plan, versions
from monitor.alerts.degradation.order import RecentScores
from monitor.alerts.degradation.pardons import Pardons
from monitor.alerts.degradation.views import OrderView
from monitor.alerts.degradation.watch import MODEL, Tables, Watch
from monitor.alerts.estimates.errors import ErrorEstimates
from monitor.alerts.estimates.windows import Estimates
from monitor.alerts.fields.vectors import VectorWatch
from monitor.alerts.fields.watch import FieldWatch
from monitor.alerts.incidents import Alarm, IncidentLog
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Histogram
from monitor.alerts.inputs.steps import CLASSES, FIELD, HEARD, LOSS, VECTORS, Steps, step_length
from monitor.alerts.limits import breaches
from monitor.alerts.silences import Silences
from monitor.config import ModelConfig
from monitor.config.model import OTHER_VERSIONS
from monitor.core.events import FEEDBACK, LATE, PAIRS, PREDICTIONS, SEGMENT, VERSION
from monitor.core.incidents import Incident
from monitor.core.parts import Part, Parts, Record, SavedParts, new_revision
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER, NEVER
from monitor.decode.names import spell
from monitor.metrics.versions.verdicts import Standing

_ORDER = "order"
_FLAG = "prediction"  # the field that a new threshold changes


class AlertEvaluator:
    """It never sees an event, so a backlog, a replay and a cluster reach the same verdicts."""

    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint: str | None = None  # of the reference files that were learned
        self.log = IncidentLog()
        self._model = model
        self._step = step = step_length(model)
        self._watermark = NEVER
        self._decided_from = NEVER  # when the threshold last changed
        self._paused = False
        waits = model.wait_for(FEEDBACK) + model.grace_for(FEEDBACK) if model.feedback else 0
        self._patience = waits + 2 * step  # after which some pair must have come
        self._kinds = {LOSS + planned.name: planned.kind for planned in plan.views(model)}
        self._kinds |= {FIELD + planned.name: planned.kind for planned in plan.fields(model)}
        self._kinds |= {PAIRS: PAIRS, CLASSES + PAIRS: PAIRS}  # of change, by table
        self._pairs = next((name for name, kind in self._kinds.items() if kind == PAIRS), PAIRS)
        self._watches = [Watch(model, step, p.name, p.view, p.labels) for p in plan.views(model)]
        self._recent: dict[str, RecentScores] = {}
        if plan.scored_pairs(model) != PAIRS:
            self._watches.append(Watch(model, step, _ORDER, OrderView(), {}))
            self._recent = {
                name: RecentScores(model.score_type) for name in [MODEL, *model.segments]
            }
        self._pardons = Pardons()
        for watch in self._watches:
            if self._kinds.get(LOSS + watch.name, PAIRS) == PAIRS:
                watch.pardons = self._pardons
        self._fields = [FieldWatch(model, step, p.name, p.role) for p in plan.fields(model)]
        signals = (signal for watch in self._watches for signal in watch.view.signals)
        tolerances = {signal.metric: signal.tolerance for signal in signals}
        self._versions = versions.VersionWatch(tolerances | model.alerts.tolerance)
        self._silences = Silences(model, step)
        self._vectors = [VectorWatch(model, step, name) for name in plan.vectors(model)]
        self._estimates: Estimates | ErrorEstimates | None = None
        if model.spec.watched().as_binary:
            self._estimates = Estimates(model, step)
        elif model.spec.watched().estimated:
            self._estimates = ErrorEstimates(model, step, list(plan.sampled(model)))
        self._changed()

    def update(self, steps: Steps, watermark: int) -> None:
        """Judge steps that have ended. Those without a time only feed the estimates."""
        if watermark // self._step != self._watermark // self._step:
            self._forget_samples()  # the estimates' windows have moved
        self._watermark = watermark
        if not steps:
            return
        timeless, steps = steps.split(-FOREVER // 2)
        if steps:
            self._silences.follow(steps[HEARD], steps[self._pairs])
            self._pardons.follow(steps[LATE], steps[self._pairs])
            steps = self._without_outages(steps)
            self._judge(steps)
        if self._estimates:
            self._estimates.update(timeless)
            self._estimates.update(steps)
        self._changed()

    def judge_versions(self, standings: Sequence[Standing]) -> None:
        """Follow the verdicts of the comparisons, which come from the statistics."""
        shown = self._versions.shown
        alarms = self._versions.update(standings, self._watermark, self.log)
        if self._watermark > NEVER and not self._paused:
            self.log.apply(alarms)
        if alarms or shown != self._versions.shown:  # what was learned need not be stored again
            self._verdicts_revision = new_revision()
            self._forget_samples()

    def learn_reference(self, steps: Steps, fingerprint: str) -> None:
        """Take these steps as all that is normal, in place of what was learned before."""
        self._close_all()
        self._decided_from = NEVER
        self._pardons.restore(Pardons().record())
        self._recent = {name: RecentScores(self._model.score_type) for name in self._recent}
        numbers = steps.numbers
        timed = len(numbers) and numbers[0] * self._step > -FOREVER // 2
        span = int(numbers[-1] - numbers[0]) * self._step if timed else 0
        length = span / self._model.alerts.cycle
        for watch in self._watches:
            watch.learn(self._tables(watch, steps), length, span or FOREVER)
        for field in self._fields:
            field.learn(steps[FIELD + field.name], length)
        for vector in self._vectors:
            vector.learn(steps[VECTORS + vector.name])
        if self._estimates:
            self._estimates.learn(steps)
        self.fingerprint = fingerprint
        self._changed()

    def accept(self) -> None:
        """Close every incident, and learn what is normal again from the traffic to come."""
        for watch in self._watches:
            watch.accept()
        self._versions.accept(self.log)
        for field in self._fields:
            field.forget()
        for vector in self._vectors:
            vector.forget()
        self._close_all()
        self._changed()

    def retire(self, column: str, name: str) -> None:
        grouping = MODEL if column == VERSION else column.removeprefix(SEGMENT)
        if column == VERSION or column.startswith(SEGMENT):
            for watch in self._watches:
                if series := watch.series.get(grouping):
                    series.drop(name)
            if recent := self._recent.get(grouping):
                recent.drop(name)
            labels = {VERSION: name} if column == VERSION else {"segment": grouping, "slice": name}
            self.log.forget(labels, self._watermark)
        if self._estimates and column == VERSION:
            self._estimates.retire(name)
        self._changed()

    def samples(self, measured: Sequence[Sample] = ()) -> list[Sample]:
        """The unsliced gauges. Fixed limits are checked against these and the `measured` ones."""
        return [*self._samples, *breaches(self._model, [*measured, *self._samples])]

    def slice_samples(self, measured: Sequence[Sample] = ()) -> list[Sample]:
        return [*self._slice_samples, *breaches(self._model, measured)]

    @cached_property
    def incidents(self) -> tuple[Incident, ...]:
        return tuple(self.log)

    def why_not_judged(self) -> str | None:
        """Why a fault would go unnoticed just now, as far as the events that counted can show."""
        model, silences, step = self._model, self._silences, self._watermark / self._step
        if self._watermark == NEVER or silences.first is None:
            return "no_predictions" if self._watermark == NEVER else "learning"
        if silences.is_silent(PREDICTIONS, step - 1 - model.alerts.cycle / 24 / self._step):
            return "no_predictions"
        if self._paused:
            return "paused"
        awaited = [FEEDBACK] * bool(model.feedback) + [PAIRS] * (not model.unlabelled)
        overdue = (step - silences.first) * self._step > self._patience
        watches = [watch for watch in self._watches if "outcome" not in watch.labels]
        for stream in awaited if watches else ():
            never = silences.first_heard(stream) > step and not any(w.normal for w in watches)
            if silences.is_silent(stream, step - 1) or (never and overdue):
                return "no_labels"
        rated = not model.spec.label_columns  # its outcomes are its quality
        if (model.unlabelled and not rated) or not self._watches:
            return None if any(field.armed for field in self._fields) else "learning"
        return None if any(watch.judging for watch in watches or self._watches) else "learning"

    def parts(self) -> Parts:
        self.log.trim()  # only here, so that a backtest reports every incident
        about = {
            "settings": self._settings(),
            "threshold": self._model.threshold,
            "decided_from": self._decided_from,
            "paused": self._paused,
            "fingerprint": self.fingerprint,
            "watermark": self._watermark,
        }
        readers = {"silences": self._silences.record}
        readers |= {"pardons": self._pardons.record} if self._model.counts_silence else {}
        readers |= {f"loss/{watch.name}": watch.record for watch in self._watches}
        readers |= {f"scores/{name}.": recent.record for name, recent in self._recent.items()}
        readers |= {f"{self._folder(field)}/now": field.record for field in self._fields}
        vectors = [vector for vector in self._vectors if vector.seen]
        readers |= {f"vector/{vector.name}/now": vector.record for vector in vectors}
        readers |= {"estimates": self._estimates.record} if self._estimates else {}
        parts = {name: Part(self._revision, read) for name, read in readers.items()}
        parts["incidents"] = Part(self._verdicts_revision, self.log.record)
        parts["versions"] = Part(self._verdicts_revision, self._versions.record)
        for field in self._fields:
            parts[f"{self._folder(field)}/past"] = Part(field.revision, field.history.record)
            if field.role == "score":
                parts[f"{self._folder(field)}/scales"] = Part(self._revision, field.scales.record)
        for vector in vectors:
            parts[f"vector/{vector.name}/past"] = Part(vector.revision, vector.past)
        return {
            "about": Part(f"{self._revision}.{self._watermark // self._step}", lambda: about),
            **parts,
        }

    def restore(self, saved: SavedParts) -> None:
        """What was learned with another step or cycle, or about another nDCG, is learned again."""
        records = {name: part.record for name, part in saved.items()}
        about = records["about"]
        self.log.restore(records["incidents"])
        self._watermark = about["watermark"]
        if about["settings"] != self._settings():
            self._close_all()
            return self._changed()
        self.fingerprint = about["fingerprint"]
        self._decided_from, self._paused = about["decided_from"], about["paused"]
        holders = {f"loss/{watch.name}": watch for watch in self._watches}
        others = {f"scores/{name}.": recent for name, recent in self._recent.items()}
        single = {"silences": self._silences, "estimates": self._estimates}
        for name, holder in {**holders, **others, **single}.items():
            if holder and name in records:
                holder.restore(records[name])
        if "pardons" in records:
            self._pardons.restore(records["pardons"])
        if "versions" in records:
            self._versions.restore(records["versions"])
        afresh = set()  # the tests of fields that are now read as another kind
        for field in self._fields:
            if (now := records.get(f"{self._folder(field)}/now")) is not None:
                field.restore(now, records[f"{self._folder(field)}/past"])
                if scales := records.get(f"{self._folder(field)}/scales"):
                    field.scales.restore(scales)
            elif "given" not in records:
                afresh.update(field.tests)
        for vector in self._vectors:
            if (now := records.get(f"vector/{vector.name}/now")) is not None:
                vector.restore(now, records[f"vector/{vector.name}/past"])
        if given := records.get("given"):
            self._start_from(given)
        everything: list[Watch | FieldWatch | VectorWatch] = [*self._watches, *self._fields]
        everything += self._vectors
        tests = {test for own in everything for test in own.tests} - afresh
        if self._cuts_moved(about["threshold"]):
            tests -= set(self._forget_decisions())
        self.log.keep_tests([*tests, versions.TEST], self._watermark)
        for segment in {dict(labels).get("segment") for _, labels in self.log.counts}:
            if segment and segment not in self._model.segments:
                self.log.forget({"segment": segment}, self._watermark)
        return self._changed()

    def _start_from(self, given: Record) -> None:
        """Take over a normal that is only a level for each metric and some values of each field."""
        for watch in self._watches:
            watch.start_from(given["levels"])
        for field in self._fields:
            if (found := given.get(f"{field.name}.keys")) is not None:
                values = Histogram(found, given[f"{field.name}.counts"])
                field.start_from(values, given[f"{field.name}.drifted"])

    def _settings(self) -> list[object]:
        model = self._model
        return [self._step, model.alerts.cycle, model.task, model.score_type, model.k[0]]

    def _folder(self, field: FieldWatch) -> str:
        kind = self._model.features.get(field.name.removeprefix("feature."), "auto")
        return f"field/{kind}/{field.name}"

    def _cuts_moved(self, old: float | dict[str, float] | None) -> bool:
        """A threshold for a version that is still to come changes nothing that was learned."""
        new = self._model.threshold
        if old is None or MODEL not in self._recent:
            return old not in (None, new)
        return any(_cut(old, name) != _cut(new, name) for name in self._recent[MODEL].names)

    def _forget_decisions(self) -> list[str]:
        """A new threshold is planned, so what it decides is learned afresh. Returns those tests."""
        self._decided_from = self._watermark
        flags = [field for field in self._fields if field.name == _FLAG]
        decided = [watch for watch in self._watches if watch.view.decided]
        affected: list[Watch | FieldWatch] = [*decided, *flags]
        for own in affected:
            own.forget()
        return [test for own in affected for test in own.tests]

    def _close_all(self) -> None:
        self.log.forget({}, self._watermark)

    def _judge(self, steps: Steps) -> None:
        made = steps[PREDICTIONS]
        self.log.apply(a for own in self._fields for a in own.update(steps[FIELD + own.name], made))
        self.log.apply(a for own in self._vectors for a in own.update(steps[VECTORS + own.name]))
        began = int(steps.numbers[0]) if self._silences.first is None else self._silences.first
        alarms: list[Alarm] = []
        for watch in self._watches:
            alarms += watch.update(self._tables(watch, steps), began, self.log)
        self.log.apply(alarms)

    def _tables(self, watch: Watch, steps: Steps) -> Tables:
        name = plan.scored_pairs(self._model) if watch.name == _ORDER else LOSS + watch.name
        tables = {of: steps[f"{name}/{of}" if of != MODEL else name] for of in watch.series}
        for grouping, table in tables.items():
            if len(table) and watch.name == _ORDER:
                tables[grouping] = self._recent[grouping].placed(table)
            elif len(table) and watch.view.decided and self._decided_from > NEVER:
                oldest = keys.ages((keys.parts(table.keys)[0] + 1).clip(max=keys.AGES - 1))
                tables[grouping] = table.where(
                    table.row_steps() * self._step - oldest >= self._decided_from
                )
        return tables

    def _without_outages(self, steps: Steps) -> Steps:
        """Leave out the pairs and outcomes whose silence may only be a source that was lost."""
        model, tables = self._model, dict(steps.tables)
        streams = {PAIRS: FEEDBACK} if model.counts_silence else {}
        for kind, stream in (streams | {name: name for name in model.outcome_names}).items():
            own = [name for name in tables if self._kinds.get(name.partition("/")[0]) == kind]
            numbers = Steps(steps.length, {name: tables[name] for name in own}).numbers
            spoiled = self._silences.spoiled(stream, numbers)
            if kind == PAIRS and len(numbers):
                spoiled |= numbers + 1 < self._silences.first_heard(stream)
                self._paused = bool(spoiled[-1])
            for name in own if spoiled.any() else ():
                tables[name] = tables[name].where(
                    ~np.isin(tables[name].row_steps(), numbers[spoiled])
                )
        longest = max([0, *(model.wait_for(s) + model.grace_for(s) for s in model.answer_streams)])
        self._silences.forget_before(int(steps.numbers[-1]) - longest / self._step)
        return Steps.of(steps.length, tables)

    def _changed(self) -> None:
        self._revision = self._verdicts_revision = new_revision()
        self._forget_samples()

    def _forget_samples(self) -> None:
        for cached in ("_samples", "_slice_samples", "incidents"):
            self.__dict__.pop(cached, None)

    @cached_property
    def _samples(self) -> list[Sample]:
        found = [*gauges.of_fields(self._fields, self._vectors, self.log)]
        if self._watermark > NEVER:
            found += gauges.of_model(self._watches, self.log)
            found += gauges.of_versions(self._versions, self.log)
        if self._model.counts_silence:
            found.append(Sample("model_alerts_paused", {}, float(self._paused)))
        if self._estimates:
            found += self._estimates.samples(self._watermark)
        return self._exported(found, sliced=False)

    @cached_property
    def _slice_samples(self) -> list[Sample]:
        found = gauges.of_slices(self._watches, self.log) if self._watermark > NEVER else ()
        return self._exported(found, sliced=True)

    def _exported(self, samples: Iterable[Sample], sliced: bool) -> list[Sample]:
        model, samples = self._model, list(samples)
        names = {n for n in {s.name for s in samples} if model.metrics.exports(n, sliced=sliced)}
        return [
            Sample(name, {"model": model.name, **labels}, value)
            for name, labels, value in samples
            if name in names
        ]


def _cut(threshold: float | dict[str, float], version: str) -> float | None:
    if not isinstance(threshold, dict):
        return threshold
    cuts = {spell(name): cut for name, cut in threshold.items()}
    return cuts.get(spell(version), cuts.get(OTHER_VERSIONS))
