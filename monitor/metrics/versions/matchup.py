"""One version against another, on rows that make the comparison fair."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.core.buckets import BUCKETS
from monitor.core.columns import Array
from monitor.metrics import intervals
from monitor.metrics.metric import Measured, Metric, columns_of
from monitor.metrics.versions.jackknife import RESOLUTION, Replicates, replicates, standard_error
from monitor.metrics.versions.spans import common_span
from monitor.stats import summary as summaries
from monitor.stats.accumulators import COUNT
from monitor.stats.cohorts import Cohorts, reweighted
from monitor.stats.tables import Resolution
from monitor.stats.totals import Periods, Totals

_RESOLUTION = Resolution(1024)
_MANY = 1e6  # degrees of freedom


class Gap(NamedTuple):
    """One metric of the version less that of its baseline, with a row for each period."""

    measured: Measured
    freedom: Array  # of each interval
    base: Array  # the baseline's own value

    def or_else(self, kept: Array, other: "Gap") -> "Gap":
        """These rows where `kept`, and the other's in the rest."""
        mine: list[Any] = [*self.measured[:3], *self[1:]]
        theirs: list[Any] = [*other.measured[:3], *other[1:]]
        chosen = (np.where(kept[:, None], a, b) for a, b in zip(mine, theirs, strict=True))
        value, lower, upper, freedom, base = chosen
        return Gap(Measured(value, lower, upper, self.measured.labels), freedom, base)

    def thinned(self, share: float) -> "Gap":
        """As it would be on this share of its pairs."""
        value, lower, upper = intervals.ends(self.measured)
        low, high = (value + (end - value) / share**0.5 for end in (lower, upper))
        return self._replace(measured=Measured(value, low, high, self.measured.labels))

    def less(self, amounts: Array) -> "Gap":
        value, lower, upper = (np.asarray(own) - amounts for own in self.measured[:3])
        measured = Measured(value, lower, upper, self.measured.labels)
        return Gap(measured, self.freedom, self.base + amounts)


class Matchup:
    """Side 0 is the version, and side 1 its baseline."""

    def __init__(
        self, model: ModelConfig, cohorts: Cohorts, members: Array, bucketed: bool, paired: bool
    ) -> None:
        """`members` gives each group its side, or if `bucketed` its side and bucket."""
        self.cohorts, self.bucketed, self.paired = cohorts, bucketed, paired
        self._model, self._members = model, members
        self._sides = members // BUCKETS if bucketed else members
        self.counts = cohorts.counts(self._sides, 2)
        self.weights, self.steady_from = np.ones(self.counts.shape), 0
        if not paired:
            own, other = cohorts.mean_times(self._sides, 2)
            skew = (own - other) / cohorts.lengths
            self.weights, self.steady_from = common_span(self.counts, skew)

    @property
    def began(self) -> int:
        """When the oldest pane that is compared starts."""
        return int(self.cohorts.starts[(self.counts * self.weights).all(axis=0).argmax()])

    def pairs(self, first: int = 0, end: int | None = None) -> float:
        """How many rows the smaller side has in these panes."""
        return float((self.counts * (self.weights > 0))[:, first:end].sum(axis=1).min())

    def gaps(
        self, metrics: Sequence[Metric], firsts: Sequence[int], end: int | None = None
    ) -> dict[str, Gap]:
        """Over the panes from each of `firsts` up to `end`."""
        cohorts, weights = self.cohorts, self.weights.copy()
        weights[:, len(cohorts.starts) if end is None else end :] = 0
        resolution = RESOLUTION if self.bucketed else _RESOLUTION
        merged = cohorts.weighted(self._members, weights[self._sides], firsts, resolution)
        within = np.greater_equal.outer(np.arange(len(cohorts.starts)), firsts)
        sizes = ((self.counts * weights) @ within) ** 2 / ((self.counts * weights**2) @ within)
        periods = Periods(merged, cohorts.starts[[*firsts]], cohorts.began)
        return self._gaps(metrics, periods, sizes.T.ravel())

    def gaps_in(self, metrics: Sequence[Metric], windows: Periods) -> tuple[dict[str, Gap], Array]:
        """Over windows of shared pairs, which need no weights. Also gives the pairs in each."""
        vocabulary, even = self.cohorts.vocabulary, np.ones((len(self._members), 1))
        pairs = Totals(self._model, vocabulary, windows, [self._sides], 2).of(COUNT).sum("rows")
        own = (reweighted(each, vocabulary, self._members, even) for each in windows.summaries)
        periods = windows._replace(summaries=[summaries.merge([s], RESOLUTION) for s in own])
        return self._gaps(metrics, periods, pairs), pairs.reshape(-1, 2).min(axis=1)

    def _gaps(self, metrics: Sequence[Metric], periods: Periods, sizes: Array) -> dict[str, Gap]:
        """`sizes` has the effective number of pairs by period and then side."""
        model, vocabulary = self._model, self.cohorts.vocabulary
        rows = np.arange(0, len(sizes), 2)
        if not self.bucketed:
            totals = Totals(model, vocabulary, periods, [np.arange(2)], 2)
            return independent({m.name: m.compute(totals) for m in metrics}, sizes, rows, rows + 1)
        names = [metric.name for metric in metrics]
        found = dict(zip(names, replicates(model, vocabulary, periods, 2, metrics), strict=True))
        plain = independent({name: own.whole for name, own in found.items()}, sizes, rows, rows + 1)
        return {name: self._gap(name, found[name], plain[name]) for name in names}

    def _gap(self, name: str, found: Replicates, plain: Gap) -> Gap:
        gap, low, high, labels = plain.measured
        assert low is not None and high is not None
        error = standard_error(found.left_out[:, 0] - found.left_out[:, 1], found.filled)
        entry, freedom = CATALOGUE[name], found.freedom.repeat(len(labels), axis=1)
        if self.paired and (entry.unit, entry.better) == ("ratio", "higher"):
            # A few disagreements that all go one way show no spread. This adds about one more.
            error = np.hypot(error, ((high - low) / 2) ** 2)
        half = intervals.student(freedom) * error
        if self.paired:
            return Gap(Measured(gap, gap - half, gap + half, labels), freedom, plain.base)
        ends = np.minimum(low, gap - half), np.maximum(high, gap + half)
        return Gap(Measured(gap, *ends, labels), freedom, plain.base)


def independent(
    values: Mapping[str, Measured], sizes: Array, rows: Array, against: Array
) -> dict[str, Gap]:
    """`sizes` has the number of pairs behind each row. All the metrics are taken side by side."""
    if not values:
        return {}
    both, places = np.concatenate((rows, against)), columns_of(values)
    ends = zip(*map(intervals.ends, values.values()), strict=True)
    value, lower, upper = (np.concatenate(own, axis=1).take(both, axis=0) for own in ends)
    own, other = np.arange(len(both)).reshape(2, -1)
    # A small sample of a loss tends to lack the rare large ones, and then looks both better
    # and surer than it is. So it is taken to spread upwards at least as the larger one does.
    loss = np.array(
        [CATALOGUE[n].better == "lower" for n in values for _ in values[n].labels], bool
    )
    rival, sizes = np.concatenate((other, own)), sizes.take(both)[:, None]
    borrowed = value + (upper - value)[rival] * np.sqrt(sizes[rival] / sizes)
    upper = np.where(loss & (sizes < sizes[rival]) & (borrowed > upper), borrowed, upper)
    gap, low, high = intervals.ends(intervals.difference(Measured(value, lower, upper), own, other))
    freedom, base = np.full(gap.shape, _MANY), value[other]
    return {
        name: Gap(
            Measured(gap[:, at], low[:, at], high[:, at], values[name].labels),
            freedom[:, at],
            base[:, at],
        )
        for name, at in places.items()
    }
