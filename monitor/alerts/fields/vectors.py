"""Judges one feature that is a vector, by the mean of its directions.

Vectors are read in windows of at least a hundred, and in periods of one or more whole
cycles. A window is tested for breaks and for a large shift, and a period for a small one. Both are
compared with the past periods, and with how far those strayed.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import wording
from monitor.alerts.incidents import Alarm, subject_of
from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.inputs.vectors import KEYS, SIZES, WIDTH, Vectors
from monitor.alerts.schedule import WEEK
from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.incidents import Incident
from monitor.core.parts import Record, new_revision

# Each cause has a share from 0 to 1 in every window, which breaks it at this much over its worst.
MARGINS = {"zeros": 0.1, "size": 0.1, "range": 0.3, "stuck": 0.5, "replaced": 0.5}
CAUSES = tuple(MARGINS)
_WINDOW, _PERIOD = 100, 500  # the fewest vectors in each
_PERIODS = 8 * WEEK  # that are remembered
_CONTRASTS, _FEWEST_CONTRASTS = 48, 8
_SWING = 1.5  # times the furthest that the normal has been
_USUAL_SWING = 3.0  # times the mean square of how far its periods have been
_FEWEST_PERIODS = 3
_TOLERANCE = 0.01  # a distance that never counts, at the default `drift_tolerance`
_SURE_OF_PERIOD, _SURE_OF_WINDOW, _LIKELY = 3.0, 6.0, 2.0  # standard deviations


@dataclass
class _Period:
    size: float = 0  # its usable vectors
    width: int = 0  # their commonest size
    lengths: list[int] = field(default_factory=lambda: [0, 0])  # the least and greatest exponent
    shares: list[float] = field(default_factory=lambda: [0.0] * len(CAUSES))  # its windows' worst
    distance: float = 0.0  # of its furthest window


class _Normal(NamedTuple):
    size: float
    mean: Array
    spread: float  # the mean squared distance of a vector from the mean
    freedom: float  # how many independent directions that spread amounts to; 0 if not known yet

    def excess(self, sums: Array, size: float, deviations: float = 0) -> float:
        """The squared distance of the two means, in spreads, less chance's and so many deviations.

        Chance makes it a scaled chi-square, whose quantiles are Wilson and Hilferty's.
        """
        gap, variance = sums / size - self.mean, 2 / (9 * (self.freedom or 1))
        chance = (1 - variance + deviations * math.sqrt(variance)) ** 3 if deviations else 1
        return float(gap @ gap) / self.spread - chance * (1 / size + 1 / self.size)

    def distance(self, sums: Array, size: float, deviations: float = 0) -> float:
        return math.sqrt(max(self.excess(sums, size, deviations), 0))


class VectorWatch:
    def __init__(self, model: ModelConfig, step: int, name: str) -> None:
        self.name = name
        self.tests = [f"vector.{name}/{test}" for test in (*CAUSES, "window", "period")]
        self._step, self._cycle = step, model.alerts.cycle / step
        self._tolerance = _TOLERANCE * math.sqrt(model.alerts.drift_tolerance / 0.1)
        self.forget()

    def forget(self) -> None:
        self.revision = new_revision()  # of the past
        self.distance: float | None = None
        self._past: list[_Period] = []
        self._sums = np.zeros((0, WIDTH), np.float32)  # of each of those
        self._trusted = False  # the past came from files, and stays as it is
        self._contrasts = np.zeros((0, WIDTH), np.float32)  # between neighbouring windows
        self._pending = self._contrasts  # those of the open period
        self._current, self._broke = _Period(), False
        # The open window's and the open period's totals and first steps. Most features have none.
        self._totals, self._firsts = np.zeros((2, 0)), [0, 0]
        self._strayed: int | None = None  # the first step of the last window, if that was far
        self._last = 0  # the last step that had a vector
        self._unpaired = np.zeros(0)  # the last window's mean and its size
        self._firing: list[str] = []
        self._refit()

    @property
    def seen(self) -> bool:
        """Whether the feature has ever been a vector."""
        return bool(self._totals.size)

    def update(self, table: StepCounts) -> Iterator[Alarm]:
        if not len(table):
            return
        if not self.seen:
            self._totals = np.zeros((2, KEYS))
        arrived = np.add.reduceat(table.counts * (table.keys >= SIZES), table.offsets[:-1]).cumsum()
        start, steps = 0, table.steps
        while start < len(steps):
            yield from self._end_period_by(int(steps[start]))
            held = self._totals[:, SIZES:].sum(axis=1)
            for kind in np.flatnonzero(held == 0):
                self._firsts[kind] = int(steps[start])
            before = arrived[start - 1] if start else 0
            full = int(arrived.searchsorted(_WINDOW - held[0] + before)) + 1
            end = min(full, int(steps.searchsorted(self._next_cycle(int(steps[start])))))
            rows = slice(table.offsets[start], table.offsets[end])
            self._totals += np.bincount(table.keys[rows], table.counts[rows], KEYS)
            self._last, start = int(steps[end - 1]), end
            if end == full:
                yield from self._judge_window(Vectors.of(self._totals[0]), self._last)
                self._totals[0] = 0
            yield from self._end_period_by(self._last + 1)

    def learn(self, table: StepCounts) -> None:
        """Take these steps as all that is normal."""
        self.forget()
        list(self.update(table))
        if self.seen:
            if self._totals[1, SIZES:].sum() >= _WINDOW:
                self._keep(Vectors.of(self._totals[1]))
            self._totals[:], self._current = 0, _Period()
        self._trusted, self._firing, self._broke = bool(self._past), [], False
        self.distance = None
        self._refit()

    def record(self) -> Record:
        """What changes at every step. `past` has the rest."""
        places = np.flatnonzero(self._totals)
        return {
            "seen": self.seen,
            "places": places,
            "totals": self._totals.take(places),
            "steps": [*self._firsts, self._last],
            "unpaired": self._unpaired,
            "pending": self._pending,
            "current": asdict(self._current),
            "state": [self._broke, self._strayed, list(self._firing), self.distance],
        }

    def past(self) -> Record:
        plain = {"periods": list(map(asdict, self._past)), "trusted": self._trusted}
        return plain | {"sums": self._sums, "contrasts": self._contrasts}

    def restore(self, record: Record, past: Record) -> None:
        self._totals = np.zeros((2, KEYS * record["seen"]))
        self._totals.flat[record["places"]] = record["totals"]
        (*self._firsts, self._last), self._unpaired = record["steps"], np.array(record["unpaired"])
        self._current, self._pending = _Period(**record["current"]), np.array(record["pending"])
        self._broke, self._strayed, firing, self.distance = record["state"]
        self._firing = list(firing)
        self._past, self._trusted = [_Period(**own) for own in past["periods"]], past["trusted"]
        self._sums, self._contrasts = np.array(past["sums"]), np.array(past["contrasts"])
        self._refit()

    def _next_cycle(self, step: int) -> int:
        return max(math.ceil((step // self._cycle + 1) * self._cycle), step + 1)

    def _judge_window(self, window: Vectors, step: int) -> Iterator[Alarm]:
        shares, size, current = self._shares(window), window.lengths.sum(), self._current
        was = next((cause for cause in self._firing if cause in CAUSES), None)
        over = [
            cause
            for cause, share, worst in zip(CAUSES, shares, self._worst, strict=True)
            if self._normal and share > worst + MARGINS[cause] / (2 if cause == was else 1)
        ]
        # One fault is one incident, under the first cause that fits it.
        cause = was if was in over else next(iter(over), None)
        for own in {was, cause} - {None}:
            yield from self._set(str(own), own == cause, self._firsts[0], step)
        if cause or was:  # the window in which a break ends may hold some of it
            self._broke, self._strayed, self._unpaired = True, None, np.zeros(0)
            for test in ("window", "period"):
                yield from self._set(test, False, step, step)
            return
        current.shares = np.maximum(current.shares, shares).tolist()
        if not size:
            return
        self._contrast(window.sums / size, size)
        if normal := self._normal:
            self.distance = normal.distance(window.sums, size)
        if normal and normal.freedom:
            current.distance = max(current.distance, normal.distance(window.sums, size, _LIKELY))
            yield from self._test("window", window, _SURE_OF_WINDOW, self._firsts[0], step)

    def _shares(self, window: Vectors) -> list[float]:
        """By cause."""
        count, size = window.sizes.sum(), window.lengths.sum()
        shares = dict.fromkeys(CAUSES, 0.0) | {"zeros": window.empty / count}
        width = self._width or window.sizes.argmax()
        shares["size"] = 1 - window.sizes[width] / count
        if size >= _WINDOW / 2:
            mean, normal = window.sums / size, self._normal
            square = (size * (mean @ mean) - 1) / (size - 1)  # the mean cosine of two vectors
            shares["stuck"] = float(square > 0.9999)
            if normal:
                low, high = self._lengths
                shares["range"] = 1 - window.lengths[max(low - 1, 0) : high + 2].sum() / size
                # Another encoder's mean points elsewhere. That needs a mean well clear of chance.
                usual = normal.mean @ normal.mean - normal.spread / normal.size
                if usual * size > 2 * normal.spread:
                    lengths = math.sqrt(usual * max(square, usual / 4))
                    shares["replaced"] = min(max(1 - mean @ normal.mean / lengths, 0) / 1.5, 1)
        return [float(share) for share in shares.values()]

    def _contrast(self, mean: Array, size: float) -> None:
        """Neighbouring windows differ mostly by chance, and so show the shape that chance has."""
        if not len(self._unpaired):
            self._unpaired = np.append(mean, size)
        else:
            gap = (mean - self._unpaired[:-1]) / math.sqrt(1 / size + 1 / self._unpaired[-1])
            self._pending = np.vstack([self._pending, gap.astype(np.float32)])[-_CONTRASTS:]
            self._unpaired = np.zeros(0)

    def _test(
        self, test: str, vectors: Vectors, sure: float, first: int, step: int
    ) -> Iterator[Alarm]:
        assert self._normal
        firing, size = test in self._firing, vectors.lengths.sum()
        distance = self._normal.distance(vectors.sums, size, _LIKELY if firing else sure)
        far = distance > self._limits[test] * (0.8 if firing else 1)
        if test == "window":  # one alone may be a burst, or the start of a break
            before, self._strayed = self._strayed, first if far else None
            far, first = far and before is not None, before or first
        yield from self._set(test, far, first, step)

    def _set(self, test: str, firing: bool, first: int, step: int) -> Iterator[Alarm]:
        if firing == (test in self._firing):
            return
        self._firing = sorted({*self._firing} ^ {test})
        labels, began, time = {"field": self.name}, first * self._step, (step + 1) * self._step
        if test in CAUSES:
            summary = wording.broken(self.name, f"vector {test}", began)
            found = Incident("broken", labels | {"cause": test}, began, time, None, summary)
        else:
            found = Incident("drifted", labels, began, time, None, wording.moved(self.name, began))
        subject = subject_of(found.kind, found.labels)
        yield Alarm(time, f"vector.{self.name}/{test}", subject, found if firing else None)

    def _end_period_by(self, step: int) -> Iterator[Alarm]:
        """A period ends with a cycle, once it has enough vectors and spans half of one."""
        end = self._next_cycle(self._last)
        if step < end or end - self._firsts[1] < self._cycle / 2:
            return
        if (period := Vectors.of(self._totals[1])).sizes.sum() < _PERIOD:
            return
        if not self._broke and period.lengths.any():
            if self._normal and self._normal.freedom:
                yield from self._test("period", period, _SURE_OF_PERIOD, self._firsts[1], step - 1)
            if not self._trusted:
                self._keep(period)
            self._contrasts = np.vstack([self._contrasts, self._pending])[-_CONTRASTS:]
            self._refit()
        self._totals[1], self._pending = 0, self._pending[:0]
        self._current, self._broke = _Period(), False

    def _keep(self, period: Vectors) -> None:
        if not len(used := np.flatnonzero(period.lengths)):
            return
        kept = self._current
        kept.size, kept.width = float(period.lengths.sum()), int(period.sizes.argmax())
        kept.lengths = [int(used[0]), int(used[-1])]
        self._past = [*self._past, kept][-_PERIODS:]
        self._sums = np.vstack([self._sums, period.sums.astype(np.float32)])[-_PERIODS:]

    def _refit(self) -> None:
        """The newest periods are held back, so that a shift is seen before it can become normal."""
        self.revision = new_revision()
        held_back = 0 if self._trusted else min(len(self._past) // 4, WEEK)
        past = self._past[: len(self._past) - held_back]
        self._normal: _Normal | None = None
        self._width, self._worst = 0, [0.0] * len(CAUSES)
        if not past:
            return
        sums, sizes = self._sums[: len(past)].astype(np.float64), [own.size for own in past]
        self._normal = normal = self._normal_of(sums.sum(axis=0), sum(sizes), self._freedom())
        self._width, self._worst = past[-1].width, np.max([own.shares for own in past], 0).tolist()
        self._lengths = min(own.lengths[0] for own in past), max(own.lengths[1] for own in past)
        period, excesses = self._tolerance, [0.0]
        for own, size in zip(sums, sizes, strict=True) if len(past) > 1 else ():
            rest = self._normal_of(sums.sum(axis=0) - own, normal.size - size, normal.freedom)
            period = max(period, _SWING * rest.distance(own, size, _LIKELY))
            excesses.append(rest.excess(own, size))
        period = max(period, math.sqrt(_USUAL_SWING * max(sum(excesses), 0) / len(past)))
        window = max(period, *(_SWING * own.distance for own in past)) + 10 * self._tolerance
        # It takes a week to know how periods differ, and a few of them to know how their hours do.
        self._limits = {
            "period": period if len(self._past) >= WEEK or self._trusted else math.inf,
            "window": window if len(past) >= _FEWEST_PERIODS else math.inf,
        }

    def _normal_of(self, sums: Array, size: float, freedom: float) -> _Normal:
        mean = sums / size
        return _Normal(
            size, mean, max(float(1 - mean @ mean) * size / max(size - 1, 1), 1e-6), freedom
        )

    def _freedom(self) -> float:
        """The square of the covariance's trace over the trace of its square."""
        if len(self._contrasts) < _FEWEST_CONTRASTS:
            return 0
        products = self._contrasts.astype(np.float64) @ self._contrasts.T
        apart = products[np.triu_indices(len(products), 1)]
        return max(float(products.diagonal().mean() ** 2 / max((apart**2).mean(), 1e-300)), 1)
