"""How long each class's labels take to come, and so which of them a window still lacks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.columns import Array
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, VERSION, WAITS
from monitor.core.times import FOREVER, NEVER
from monitor.metrics.pooling import pooled_row
from monitor.stats import ModelStats
from monitor.stats.circumstances import DELAYS, LABEL_GROUPS, delay_bounds
from monitor.stats.cohorts import Cohorts
from monitor.stats.plan import EVER, VERSIONS
from monitor.stats.totals import add_by
from monitor.stats.vocabulary import Group

_MOMENTS = np.linspace(0, 1, 17)[1::2]  # at which a window is looked at, as shares of its length
_SETTLED = 0.9  # the share of labels from which predictions count as labelled
_ENOUGH = 30  # labels of a group, to learn its delays from
_OLDEST = 200  # predictions, which show how many labels come in the longest time seen


class Arrived(NamedTuple):
    """Shares of the predictions. The last axis is the label's group, which is mostly its class."""

    so_far: Array  # whose label is in, with a row for each set of predictions
    in_the_end: Array  # whose label will come, by the delays seen
    unknown: float  # whose label may come, since no prediction has waited long enough to tell
    trusted: Array  # which groups have enough labels for their own delays to be known

    @property
    def completeness(self) -> Array:
        return np.asarray(self.so_far.sum(axis=-1) / (self.in_the_end.sum() + self.unknown))


class Delays:
    """The Aalen-Johansen estimate: a prediction that still waits counts for as long as it has."""

    def __init__(
        self,
        model: ModelConfig,
        now: int,
        older: bool,
        labels: Cohorts,
        pairs: Cohorts,
        made: Cohorts,
    ) -> None:
        """`older` says that waits had ended before these panes began, as in upgraded state."""
        self._now, self._model, self._pairs, self._made = now, model, pairs, made
        self._asked: dict[tuple[tuple[int, ...], str], Array] = {}
        served = self._members("")
        _, _, cells, amounts = labels.cells(DELAYS, "rows", served)
        buckets, places = np.unique(cells // LABEL_GROUPS, return_inverse=True)
        places = places * LABEL_GROUPS + cells % LABEL_GROUPS
        counts = add_by(places, amounts, len(buckets) * LABEL_GROUPS).reshape(-1, LABEL_GROUPS)
        self._starts, self._ends = delay_bounds(buckets)

        labelled = pairs.counts(served, 1)[0] @ np.equal.outer(pairs.starts, made.starts)
        shares = self._shares(counts, made.counts(served, 1)[0], labelled)
        self._by_age = np.vstack((np.zeros(LABEL_GROUPS), shares.cumsum(axis=0)))
        self._trusted = counts.sum(axis=0) >= _ENOUGH
        self.known = bool(counts.sum() > 0 and made.blocks)

        wait = self._model.wait_for(FEEDBACK)
        oldest = self._times("")[0].min(initial=FOREVER)
        seen_through = older or wait >= FOREVER or now - oldest >= wait
        self._unknown = 0.0 if seen_through else max(1 - float(shares.sum()), 0.0)

    def _shares(self, counts: Array, predicted: Array, labelled: Array) -> Array:
        """The share of all predictions whose label comes in each bucket of delays, by group.

        A prediction that is partway through a bucket has had part of its chance if labels trickle
        in, and none if they come on a fixed day. What the oldest ones still lack tells which it is.
        """
        waiting = (predicted - labelled).clip(0)
        longest = self._now - self._made.starts.astype(float)
        shortest = (longest - self._made.lengths).clip(0)
        spans = (longest - shortest).clip(1)
        entered, passed = (
            ((longest - bounds[:, None]) / spans).clip(0, 1) @ waiting
            for bounds in (self._starts, self._ends)
        )
        trickling = _aalen_johansen(counts, (entered + passed) / 2)
        fixed = _aalen_johansen(counts, np.less_equal.outer(self._ends, shortest) @ waiting)

        oldest = slice(int(predicted.cumsum().searchsorted(_OLDEST)) + 1)
        total = max(predicted[oldest].sum(), 1)
        came = 1 - waiting[oldest].sum() / total
        at_least = came - 2 * np.sqrt(came * (1 - came) / total)
        part = np.interp(at_least, (trickling.sum(), fixed.sum()), (0, 1))
        return np.asarray(trickling + part * (fixed - trickling))

    @classmethod
    def frozen(cls, stats: ModelStats) -> Callable[[], "Delays"]:
        """Takes the panes now, and learns from them when it is called."""
        stats.catch_up()  # so that all three know the same versions
        tracks = (
            Cohorts(stats, PAIRS, scale=EVER),
            Cohorts(stats, PAIRS),
            Cohorts(stats, PREDICTIONS),
        )
        began = stats.of_kind(PAIRS).kept_since(f"{EVER}.{VERSIONS}")
        older = min(began, stats.of_kind(WAITS).newest) > NEVER
        return partial(cls, stats.model, stats.now, older, *tracks)

    @staticmethod
    def matter(stats: ModelStats) -> bool:
        """Where no feedback means the default label, a pair counts only when its wait is over."""
        return bool(stats.model.feedback) and not stats.model.counts_silence and stats.timed

    def at(self, ages: Array) -> Arrived:
        """For predictions of each of these ages."""
        bounds = np.column_stack((self._starts, self._ends)).ravel()
        places = np.interp(ages, bounds, np.arange(1, len(bounds) + 1) // 2)
        whole, part = places.astype(np.int64), (places % 1)[:, None]
        following = self._by_age.take(whole + 1, axis=0, mode="clip")
        so_far = (1 - part) * self._by_age[whole] + part * following
        return Arrived(so_far, self._by_age[-1], self._unknown, self._trusted)

    def in_windows(self, starts: Sequence[int], versions: Sequence[str]) -> Arrived:
        """By window and then version, with "" for those that are served.

        A window takes labels as they come, slow ones too, once a version has run for long enough.
        """
        so_far = np.stack([self._so_far(tuple(starts), version) for version in versions], axis=1)
        rows = so_far.reshape(-1, LABEL_GROUPS)
        return Arrived(rows, self._by_age[-1], self._unknown, self._trusted)

    def _so_far(self, starts: tuple[int, ...], version: str) -> Array:
        """By window and group. Each metric of a comparison asks for the same."""
        if (starts, version) not in self._asked:
            so_far = self._asked[starts, version] = np.zeros((len(starts), LABEL_GROUPS))
            times, counts = self._times(version)
            if len(times):
                younger = np.array(starts) > (first := times.min())
                begun = np.array(starts)[younger, None]
                ages = begun - first + _MOMENTS * (self._now - begun)
                found = self.at(np.concatenate((self._now - times, ages.ravel()))).so_far
                so_far[:] = counts @ found[: len(times)] / counts.sum()
                so_far[younger] = (
                    found[len(times) :].reshape(*ages.shape, LABEL_GROUPS).mean(axis=1)
                )
        return self._asked[starts, version]

    @property
    def median(self) -> int:
        arrived = self._by_age[1:].sum(axis=1)
        return int(self._starts[arrived.searchsorted(arrived[-1] / 2)])

    def settled_until(self) -> int:
        """Predictions made before this time have most of their labels, of each common class."""
        end = self._by_age[-1]
        common = self._trusted & (self._model.spec.has_positive_class | (end > 0.05 * end.sum()))
        enough = (self._by_age[1:] >= _SETTLED * end)[:, common].all(axis=1)
        enough &= self._by_age[1:].sum(axis=1) >= _SETTLED * (end.sum() + self._unknown)
        return self._now - int(self._starts[enough.argmax()]) if enough.any() else NEVER

    def _members(self, version: str) -> Array:
        vocabulary = self._made.vocabulary
        if not version:
            return pooled_row(self._model, vocabulary)
        number = vocabulary.groups.numbers.get(Group(VERSION, version))
        return np.where(np.arange(len(vocabulary.groups.names)) == number, 0, -1)

    def _times(self, version: str) -> tuple[Array, Array]:
        """The mean time and the count of its predictions, in each pane that has some."""
        members = self._members(version)
        counts, times = self._made.counts(members, 1)[0], self._made.mean_times(members, 1)[0]
        # State from an earlier release has pairs of predictions that were never put in these panes.
        older = self._pairs.starts < self._made.starts[counts > 0].min(initial=FOREVER)
        if older.any():
            counts = np.append(self._pairs.counts(members, 1)[0, older], counts)
            times = np.append(self._pairs.mean_times(members, 1)[0, older], times)
        return times[counts > 0], counts[counts > 0]


def _aalen_johansen(counts: Array, waiting: Array) -> Array:
    """Shares from the labels by bucket and group, and those with none that are at risk in each."""
    came = counts.sum(axis=1)
    at_risk = (came[::-1].cumsum()[::-1] + waiting).clip(1)
    left = np.append(1, np.cumprod(1 - came / at_risk))
    return np.asarray(counts * (left[:-1] / at_risk)[:, None])
