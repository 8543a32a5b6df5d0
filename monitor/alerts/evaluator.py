"""Reads closed steps and says what is degraded, what has drifted and what to expect."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from monitor.alerts.degradation import Degradation
from monitor.alerts.drift import Drift, sources
from monitor.alerts.estimates import Estimates
from monitor.alerts.limits import breaches
from monitor.alerts.outages import Outages
from monitor.alerts.settling import Settling
from monitor.alerts.steps import CLASSES, Steps, step_length
from monitor.config import ModelConfig
from monitor.core.events import PAIRS, SEGMENT, VERSION
from monitor.core.parts import Part, Parts, SavedParts, new_revision
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER, NEVER

_STEPS_AT_ONCE = 512  # bounds the tables that have a row for each step

_Holder = Degradation | Outages | Settling | Estimates | Drift


class AlertEvaluator:
    def __init__(self, model: ModelConfig) -> None:
        self.fingerprint: str | None = None  # of the reference files that were learned
        self._model = model
        self._step = step = step_length(model)
        self._watermark = NEVER
        self._degradation = Degradation(model, step)
        self._drifts = self._new_drifts()
        self._outages = Outages(model, step) if model.counts_silence else None
        delayed = model.feedback and not model.counts_silence
        self._settling = Settling(model, step) if delayed else None
        self._estimates = Estimates(model, step) if model.task in ("binary", "multiclass") else None
        self._changed()

    def update(self, steps: Steps, watermark: int) -> None:
        """Judge steps that have ended. Those without a time only feed the estimates."""
        if watermark // self._step != self._watermark // self._step:
            self._forget_samples()  # the estimates' windows have moved
        self._watermark = watermark
        if not steps:
            return
        timeless, steps = steps.split(-FOREVER // 2)
        self._estimate(timeless)
        while self._settling and (end := self._settling.next_end(steps)) is not None:
            piece, steps = steps.split(end * self._step)
            self._judge(piece)
            if not steps:
                break
            if self._settling.end_cycle() and self.fingerprint is None:
                self._degradation.learn_again()
                self._drifts["label"] = self._new_drifts()["label"]
        self._judge(steps)
        self._changed()

    def learn_reference(self, steps: Steps, fingerprint: str) -> None:
        """Take these steps as all that is normal, in place of what was learned before."""
        self._degradation, self._drifts = Degradation(self._model, self._step), self._new_drifts()
        self._degradation.update(steps, trusted=True)
        self._degradation.fix_reference()
        for drift in self._drifts.values():
            drift.update(steps[drift.source.tally], trusted=True)
            drift.fix_reference()
        if self._estimates:
            for piece in _pieces(steps, self._estimates.steps_at_once):
                self._estimates.calibrate(piece)
        self.fingerprint = fingerprint
        self._changed()

    def accept(self) -> None:
        """Close every incident, and learn the reference again from the traffic to come."""
        self._degradation.accept()
        self._drifts = self._new_drifts()
        self._changed()

    def retire(self, column: str, name: str) -> None:
        self._degradation.retire(column, name)
        if self._estimates and column == VERSION:
            self._estimates.retire(name)
        self._changed()

    def samples(self, measured: Sequence[Sample] = ()) -> list[Sample]:
        """The unsliced gauges. Fixed limits are checked against the `measured` ones."""
        return [*self._samples, *breaches(self._model, measured)]

    def slice_samples(self, measured: Sequence[Sample] = ()) -> list[Sample]:
        return [*self._slice_samples, *breaches(self._model, measured)]

    def parts(self) -> Parts:
        about = {
            "settings": self._settings(),
            "fingerprint": self.fingerprint,
            "clock": self._watermark,
        }
        return {
            "about": Part(f"{self._revision}.{self._watermark // self._step}", lambda: about),
            **{name: Part(self._revision, held.record) for name, held in self._holders().items()},
        }

    def restore(self, saved: SavedParts) -> None:
        """What was learned with another step or cycle, or about another nDCG, is learned again."""
        about = saved["about"].record
        if about["settings"] == self._settings():
            self.fingerprint, self._watermark = about["fingerprint"], about["clock"]
            for name, holder in self._holders().items():
                if name in saved:
                    holder.restore(saved[name].record)
            self._changed()

    def _settings(self) -> list[object]:
        model = self._model
        return [self._step, model.alerts.cycle, model.task, model.score_type, model.k[0]]

    def _holders(self) -> dict[str, _Holder]:
        holders: dict[str, _Holder | None] = {
            "degradation": self._degradation,
            "outages": self._outages,
            "settling": self._settling,
            "estimates": self._estimates,
        }
        for name, drift in self._drifts.items():
            kind = self._model.features.get(name.removeprefix("feature."), "auto")
            holders[f"drift/{kind}/{name}"] = drift
        return {name: holder for name, holder in holders.items() if holder}

    def _new_drifts(self) -> dict[str, Drift]:
        model = self._model
        return {name: Drift(model, self._step, name, of) for name, of in sources(model).items()}

    def _judge(self, steps: Steps) -> None:
        for piece in _pieces(steps):
            piece = self._without_outages(piece)
            used = self._degradation.update(piece)
            if self._settling:
                self._settling.add(used, self._degradation.cap)
            for drift in self._drifts.values():
                drift.update(piece[drift.source.tally])
            self._estimate(piece)

    def _without_outages(self, steps: Steps) -> Steps:
        if not self._outages or not len(spoiled := self._outages.spoiled(steps)):
            return steps
        of_pairs = {PAIRS, CLASSES + PAIRS}
        of_pairs |= {d.source.tally for d in self._drifts.values() if d.source.of_pairs}
        kept = {
            name: tally.without(spoiled) if name in of_pairs or name.startswith(SEGMENT) else tally
            for name, tally in steps.tallies.items()
        }
        return Steps(steps.length, {name: tally for name, tally in kept.items() if len(tally)})

    def _estimate(self, steps: Steps) -> None:
        if self._estimates:
            for piece in _pieces(steps, self._estimates.steps_at_once):
                self._estimates.calibrate(piece)
                self._estimates.count(piece)

    def _changed(self) -> None:
        self._revision = new_revision()
        self._forget_samples()

    def _forget_samples(self) -> None:
        for cached in ("_samples", "_slice_samples"):
            self.__dict__.pop(cached, None)

    @cached_property
    def _samples(self) -> list[Sample]:
        found = [*self._degradation.samples()] if self._watermark > NEVER else []
        for drift in self._drifts.values():
            found += drift.samples()
        if self._outages:
            found.append(Sample("model_alerts_paused", {}, float(self._outages.paused)))
        if self._estimates:
            found += self._estimates.samples(self._watermark)
        return self._exported(found, sliced=False)

    @cached_property
    def _slice_samples(self) -> list[Sample]:
        found = self._degradation.slice_samples() if self._watermark > NEVER else ()
        return self._exported(found, sliced=True)

    def _exported(self, samples: Iterable[Sample], sliced: bool) -> list[Sample]:
        model, samples = self._model, list(samples)
        names = {n for n in {s.name for s in samples} if model.metrics.exports(n, sliced=sliced)}
        return [
            Sample(name, {"model": model.name, **labels}, value)
            for name, labels, value in samples
            if name in names
        ]


def _pieces(steps: Steps, size: int = _STEPS_AT_ONCE) -> Iterator[Steps]:
    for end in steps.numbers[size::size].tolist():
        piece, steps = steps.split(end * steps.length)
        yield piece
    if steps:
        yield steps
