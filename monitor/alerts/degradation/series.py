"""The series of one grouping: the model alone, or the slices of one segment."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.alerts.degradation import periods, spans
from monitor.alerts.degradation.normal import Normal
from monitor.alerts.degradation.spans import CURRENT, LEARNED
from monitor.alerts.degradation.views import Signal
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import StepCounts
from monitor.alerts.named import copied, from_lanes, in_lanes, to_lanes
from monitor.core.columns import Array
from monitor.core.parts import Record
from monitor.native.compiled import read_only

POOL = None  # the name of the series of all served versions

# Half-lives in cycles. Nothing is kept from one step to the next at 0.
_SPANS = np.array([0, 1 / 96, 1 / 24, 1 / 8, 1 / 3, 1, 3, 8])
_SLICE_SPANS = np.array([1 / 48, 1 / 4, 1, 4])
_EVIDENCE = 9.0  # minus the log of the chance that passes a test, over a span of one cycle
_YOUTH = 14.0  # cycles, after which the extra for a short record has halved
MARGIN = 1.5  # times the worst that normal traffic has done
_STEADY, _PROVEN = 1.2, 28  # the highest peak of a steady model, and the cycles that prove it
_NEXT = 0.9  # of a peak, that counts for the spans beside its own
_IN_LANES = ("sums", "bars", "swings")  # by span


class Series:
    """Every array has a row for each name."""

    def __init__(self, losses: int, signals: int, cycle: float, of_slices: bool) -> None:
        self.of_slices = of_slices
        self.spans = _SLICE_SPANS if of_slices else _SPANS
        self._cycle, self._margin = cycle, MARGIN
        count = len(self.spans)
        self.names: list[str | None] = []
        self.tables: dict[str, Array] = {
            "series": np.zeros(0, spans.SERIES),
            "sums": np.zeros((0, losses), in_lanes(spans.SUMS, count)),
            "normal": np.zeros((0, losses), spans.NORMAL),
            "bars": np.zeros((0, signals), in_lanes(spans.BARS, count)),
            "alarms": np.zeros((0, signals), spans.ALARM),
            "levels": np.zeros((0, 3, losses), spans.LEVELS),
            "swings": np.zeros((0, 3, signals), in_lanes(spans.SWINGS, count)),
            "faulty": np.zeros(0, bool),  # it has fired in the current period
        }
        self.add([] if of_slices else [POOL])

    def __getitem__(self, table: str) -> Array:
        return self.tables[table]

    def add(self, names: Sequence[str | None]) -> None:
        new = sorted(set(names) - set(self.names), key=str)
        if not new or (self.names and not self.of_slices):  # versions are pooled
            return
        self.names += new
        for name, table in self.tables.items():
            self.tables[name] = np.zeros((len(self.names), *table.shape[1:]), table.dtype)
            self.tables[name][: len(table)] = table

    def drop(self, name: str) -> None:
        if name in self.names:
            row = self.names.index(name)
            del self.names[row]
            self.tables = {key: np.delete(table, row, 0) for key, table in self.tables.items()}

    def judge(
        self, table: StepCounts, coded: keys.Coded, normal: Normal, signals: Array,
        shadow: Sequence[str], step_length: int, trail: Array, caution: float,
    ) -> Iterator[tuple[int, int, int]]:  # fmt: skip
        """Yields the step's index, the row and the signal of each alarm as it changes.

        `coded` has the table's keys, and `caution` multiplies the evidence that is needed.
        """
        places = {name: row for row, name in enumerate(self.names)}
        rows = [places.get(n, -1) if self.of_slices else -(n in shadow) for n in table.names]
        kinds, found = coded
        recency = _recency(self.of_slices, self._cycle, step_length, normal.youngest)
        # Short spans and many slices each give chance more tries.
        tries = 2 + np.log(len(self.names)) if self.of_slices else 0
        about = _about(self.of_slices, self._cycle, tries, caution)
        terms, own = normal.terms(found).view(spans.SUMS)[..., 0], self.tables
        now, run = np.zeros(own["normal"].shape, spans.SUMS), np.zeros(terms.shape[1], spans.SUMS)
        index = 0
        while index < len(table.steps):
            index = spans.judge_steps(
                index, table.steps, table.offsets, read_only(table.groups), kinds, table.counts,
                np.array(rows), keys.parts(found)[0], terms, recency, about, self._cycle, signals,
                own["series"], own["sums"], now, own["normal"], own["bars"], own["alarms"],
                own["levels"], own["swings"], run, trail,
            )  # fmt: skip
            if not own["alarms"]["changed"].any():
                break
            for row, signal in np.argwhere(own["alarms"]["changed"]).tolist():
                own["faulty"][row] = True
                yield index - 1, row, signal
                if not own["alarms"]["firing"][row, signal]:
                    # The fault is over, and must not fire again as it fades.
                    sums, level = own["sums"][row], own["normal"]["level"][row, :, None]
                    sums["observed"] = np.minimum(sums["observed"], sums["expected"] * level)
                    bars = own["bars"]["peak"][row, signal]
                    peaks = own["swings"]["peak"][row, CURRENT, signal]
                    np.maximum(bars, self._margin * _spread(peaks), out=bars)
            own["alarms"]["changed"] = 0

    def excess(self, losses: Sequence[int], half_life: float, step: float) -> tuple[Array, Array]:
        """Each series' loss beyond its normal, and what chance gives, over about that span."""
        span = min(int(self.spans.searchsorted(half_life)), len(self.spans) - 1)
        sums = from_lanes(self["sums"][:, list(losses)])[..., span]
        level = self["normal"]["level"][:, list(losses)]
        kept = 0.5 ** (
            (step - self["series"]["last_step"]).clip(0) / (self.spans[span] * self._cycle)
        )
        excess = (sums["observed"] - sums["expected"] * level).sum(axis=1)
        return excess * kept, np.sqrt((sums["variance"] * level).sum(axis=1) + 0.1) * kept

    def end_period(self, fade: float, clean: bool, broken: bool) -> None:
        """Learn the held period and hold the current one, where that was free of incidents."""
        firing = self._firing()
        # Swings are noted only between incidents, so one that is over does not spoil them.
        calm = ~firing & (not broken)
        periods.move_on(self["levels"], self["swings"], clean & ~self["faulty"], calm, fade)
        self["faulty"][:] = firing

    def learn_current(self, swings: bool) -> None:
        """Take the current period for all that is known, and start afresh."""
        for name in ("levels", "swings"):
            self[name][:, LEARNED], self[name][:, CURRENT] = self[name][:, CURRENT], 0
        if not swings:
            self["swings"][:] = 0
        self["sums"][:], self["series"][:], self["normal"]["last_variance"] = 0, 0, 0

    def hold_to(self, row: int, signal: int, target: float) -> None:
        """Make a signal fire, until its losses are within `target` of the series' level."""
        alarm, normal = self["alarms"][row, signal], self["normal"][row]
        alarm["firing"], alarm["span"] = 1, len(self.spans) - 1
        alarm["target"], alarm["expected"] = target, 0
        normal["size"] = normal["size"].clip(periods.FEWEST)
        self["faulty"][row] = True

    def refit(
        self, normal: Normal, signals: Sequence[Signal], tolerances: Array, youth: Array,
        seen: float, with_held: bool,
    ) -> None:  # fmt: skip
        """Work out each series' level and bars, after `seen` cycles.

        `tolerances` has each signal's own, and the one that the extra for short spans is made of.
        `youth` is each one's allowance for swings that have not been seen yet.
        """
        levels, swings, bars = self["levels"], self["swings"], self["bars"]
        if with_held:
            levels, swings, every = copied(levels), copied(swings), np.ones(len(bars), bool)
            periods.move_on(levels, swings, every, every, 1.0)
        priors = 2 * normal.totals / np.maximum(normal.weights, 1e-300) + 1e-300
        firing = self._firing()
        periods.fit_levels(levels, firing, priors, normal.sizes, self.of_slices, self["normal"])
        follows = np.array([signal.follows for signal in signals])
        tolerances = np.ascontiguousarray(tolerances * (2 if self.of_slices else 1))
        extra, peaks = _YOUTH / (seen + _YOUTH), swings["peak"][:, LEARNED]
        periods.fit_bars(swings, self.spans, tolerances, follows, youth, extra, bars)
        self._margin = MARGIN + extra
        bars["peak"] = self._margin * _spread(peaks)
        if not self.of_slices:
            # A storm can push the errors one way for a day. Only a steady past rules that out.
            stormy = (peaks.max(axis=2, keepdims=True) > _STEADY) | (seen < _PROVEN)
            one_way = np.array([[signal.fewest > 0] for signal in signals])
            bars["patience"] = self._cycle * (stormy & one_way & (self.spans <= 1))

    def record(self) -> Record:
        tables = {k: (from_lanes if k in _IN_LANES else copied)(self[k]) for k in self.tables}
        return {"names": list(self.names), **tables}

    def restore(self, record: Record) -> None:
        self.names = list(record["names"])
        self.tables = {k: (to_lanes if k in _IN_LANES else copied)(record[k]) for k in self.tables}

    def _firing(self) -> Array:
        return np.asarray(self["alarms"]["firing"].any(axis=1))


@lru_cache(maxsize=256)
def _about(of_slices: bool, cycle: float, tries: float, caution: float) -> np.void:
    """The record of `spans.SPANS`."""
    lengths = _SLICE_SPANS if of_slices else _SPANS
    about = np.zeros(1, in_lanes(spans.SPANS, len(lengths)))
    about["half_life"] = half_lives = lengths * cycle
    about["fading"] = [0.5 ** (1 / steps) if steps else 0 for steps in half_lives.tolist()]
    about["needed"] = (_EVIDENCE - np.log(lengths.clip(1 / 150)) + tries) * caution
    record: np.void = about[0]
    return record


@lru_cache(maxsize=256)
def _recency(of_slices: bool, cycle: float, step_length: int, youngest: float) -> Array:
    """A label counts for less the older its prediction is, so spans follow prediction time."""
    half_lives = (_SLICE_SPANS if of_slices else _SPANS) * cycle
    behind = (keys.AGE_LENGTHS - youngest).clip(0) / step_length
    weights = np.where(half_lives > 0, 0.5 ** (behind[:, None] / half_lives.clip(1)), 1)
    return to_lanes(weights.view(spans.RECENCY))


def _spread(peaks: Array) -> Array:
    """A peak over one span could nearly as well have been over the next."""
    spread = peaks.copy()
    np.maximum(spread[..., 1:], _NEXT * peaks[..., :-1], out=spread[..., 1:])
    np.maximum(spread[..., :-1], _NEXT * peaks[..., 1:], out=spread[..., :-1])
    return spread
