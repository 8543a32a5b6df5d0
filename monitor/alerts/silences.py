"""Notices when a source of events goes quiet for longer than it ever does.

While feedback is lost, a model that reads silence as an answer seems to get no clicks or no
fraud, so those pairs are left out. Such a silence is measured in the predictions made during it,
so a quiet night is none. It is forgiven once its events turn up late, or once it proves a habit.
"""

from dataclasses import astuple, dataclass

import numpy as np

from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.inputs.steps import TICKS
from monitor.alerts.schedule import WEEK
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.parts import Record

_LOST = 15  # events that a silence must have cost
_HABIT = 3  # silences of about one length that make it usual
_UNUSUAL = 1.25  # times the usual longest silence
_CAUGHT_UP = 1.5  # times its events, in as long again after a silence, that show nothing was lost
_MEMORY = 8 * WEEK
_MATERIAL = 0.02  # of a wait
_ENDLESS = 1e30


@dataclass
class _Silence:
    """Times are in steps. `length` and `noticed` are on the source's own scale."""

    start: float
    end: float
    length: float
    noticed: float
    forgiven: float = _ENDLESS
    due: float = 0  # it is forgiven if by this position the source has sent `owed` events in all
    owed: float = 0


class _Source:
    def __init__(self) -> None:
        self.events = self.time = self.position = 0.0  # as of its last event
        self.usual = self.first = 0.0
        self.longest: list[list[float]] = []  # the length and the time of each
        self.outages: list[_Silence] = []

    def follow(
        self, times: Array, positions: Array, counts: Array, memory: float, tick: float
    ) -> None:
        """Times are known to within a `tick`, so events in successive ticks show no silence."""
        self.first = self.first or float(times[0])
        totals = self.events + counts.cumsum()
        before = totals - counts
        starts, marks = np.append(self.time, times[:-1]), np.append(self.position, positions[:-1])
        rates = before / marks.clip(1)
        gaps = np.flatnonzero(((positions - marks) * rates > _LOST) & (times - starts > 1.5 * tick))
        for at in gaps.tolist():
            length, end = float(positions[at] - marks[at]), float(times[at])
            silence = self._silence(float(starts[at]), float(marks[at]), float(rates[at]))
            if positions[at] > silence.noticed:
                silence.end, silence.length = end, length
                silence.due = float(positions[at]) + length
                silence.owed = float(before[at] + _CAUGHT_UP * length * rates[at])
                self.outages.append(silence)
            recent = [seen for seen in self.longest if seen[1] > end - memory]
            self.longest = sorted([*recent, [length, end]])[-2 * _HABIT :]
            self.usual = self.longest[-_HABIT][0] if len(self.longest) >= _HABIT else 0
            for outage in self.outages:
                if outage.length <= _UNUSUAL * self.usual:
                    outage.forgiven = min(outage.forgiven, end)
        for outage in self.outages:
            at = int(totals.searchsorted(outage.owed))
            if at < len(totals) and positions[at] <= outage.due:
                outage.forgiven = min(outage.forgiven, float(times[at]))
        self.events, self.time, self.position = map(float, (totals[-1], times[-1], positions[-1]))

    def current(self) -> _Silence:
        """The silence since its last event."""
        return self._silence(self.time, self.position, self.events / max(self.position, 1))

    def _silence(self, start: float, position: float, rate: float) -> _Silence:
        return _Silence(start, _ENDLESS, 0, position + max(_LOST / rate, _UNUSUAL * self.usual))


def source_name(stream: str, topic: str) -> str:
    """Each topic of labels or outcomes can be lost alone. Predictions are taken together."""
    return stream if stream == PREDICTIONS else f"{stream}/{topic}"


class Silences:
    def __init__(self, model: ModelConfig, step: int) -> None:
        self._model, self._step = model, step
        self._memory = _MEMORY * model.alerts.cycle / step
        self._sources: dict[str, _Source] = {}
        self.first: int | None = None  # the step of the first prediction
        self._times, self._made = np.zeros(0), np.zeros(1)  # the predictions by each of these times

    def follow(self, heard: StepCounts, pairs: StepCounts) -> None:
        """Take the next steps. `spoiled` can then be asked about them."""
        times = heard.row_steps() + (heard.keys + 1) / TICKS
        rows = {heard.names[group]: heard.groups == group for group in heard.used_groups()}
        made = rows.get(PREDICTIONS, np.zeros(len(heard), bool))
        self._times = times[made]
        self._made = np.append(0, heard.counts[made].cumsum()) + self._made[-1]
        if self.first is None and made.any():
            self.first = int(heard.row_steps()[made][0])
        arrivals = {name: (times[own], heard.counts[own]) for name, own in rows.items()}
        if len(pairs):  # labels may arrive and yet meet no prediction
            arrivals[PAIRS] = pairs.steps + 1.0, pairs.totals()
        for name, (at, counts) in arrivals.items():
            source = self._sources.setdefault(name, _Source())
            at = np.maximum(at, source.time)  # late events do not turn time back
            tick = 1 if name == PAIRS else 1 / TICKS
            source.follow(at, self._positions(name, at), counts, self._memory, tick)

    def is_silent(self, stream: str, step: float) -> bool:
        """Whether one of the stream's sources has been quiet for unusually long by this step."""
        position = self._positions(stream, np.array([step]))[0]
        return any(step > s.time and position > s.current().noticed for s in self._of(stream))

    def first_heard(self, stream: str) -> float:
        return min((source.first for source in self._of(stream)), default=np.inf)

    def spoiled(self, stream: str, steps: Array) -> Array:
        """Which of these steps end waits of which an outage took a real part, or the very start."""
        wait = self._model.wait_for(stream) / self._step
        predicted = steps - wait - self._model.grace_for(stream) / self._step
        positions, spoiled = self._positions(stream, steps + 1.0), np.zeros(len(steps), bool)
        for source in self._of(stream):
            lost = np.zeros(len(steps))
            for outage in (*source.outages, source.current()):
                end = np.minimum(outage.end, steps + 1)
                counts = (
                    (positions > outage.noticed) & (steps + 1 < outage.forgiven) & (end > predicted)
                )
                lost += counts * (end - np.maximum(outage.start, predicted))
                spoiled |= counts & (outage.start - (end - outage.start).clip(1) < steps + 1 - wait)
            spoiled |= lost > _MATERIAL * wait
        return spoiled

    def forget_before(self, step: float) -> None:
        for source in self._sources.values():
            source.outages = [o for o in source.outages if min(o.end, o.forgiven) > step][-100:]

    def record(self) -> Record:
        sources = {
            name: vars(source) | {"outages": [astuple(outage) for outage in source.outages]}
            for name, source in self._sources.items()
        }
        return {"first": self.first, "made": float(self._made[-1]), "sources": sources}

    def restore(self, record: Record) -> None:
        self.first, self._made = record["first"], np.array([record["made"]])
        configured = {source_name(name, stream.topic or "") for name, stream in self._model.streams}
        for name in record["sources"].keys() & {PAIRS, *configured}:
            saved, self._sources[name] = record["sources"][name], _Source()
            outages = [_Silence(*outage) for outage in saved["outages"]]
            vars(self._sources[name]).update(saved, outages=outages)

    def _of(self, stream: str) -> list[_Source]:
        return [own for name, own in self._sources.items() if name.partition("/")[0] == stream]

    def _positions(self, stream: str, times: Array) -> Array:
        """Predictions themselves are silent by the clock, and the rest by predictions made."""
        if stream == PREDICTIONS:
            return times - (self.first or 0)
        return self._made[self._times.searchsorted(times, "right")]
