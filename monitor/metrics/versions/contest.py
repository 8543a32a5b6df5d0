"""A model's versions on one kind of change: who meets whom, and on which rows."""

from functools import cached_property

import numpy as np

from monitor.config.kinds import Kind
from monitor.core.columns import OTHER, Array
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, VERSION
from monitor.core.times import FOREVER
from monitor.metrics.chosen import headline_metrics
from monitor.metrics.versions.baseline import baselines
from monitor.metrics.versions.jackknife import bucket_members
from monitor.metrics.versions.matchup import Gap, Matchup, independent
from monitor.metrics.versions.mix import Mix, uneven_mixes
from monitor.metrics.windows import Windows
from monitor.stats import ModelStats
from monitor.stats.cohorts import Cohorts, newest_holding
from monitor.stats.plan import BY_COHORT, BY_TIME, EVER, UNITS, VERSIONS
from monitor.stats.totals import Periods
from monitor.stats.vocabulary import Group


class Contest:
    def __init__(self, stats: ModelStats, kind: Kind) -> None:
        self._model, self._stats, self._kind = stats.model, stats, kind
        self._kept, self._cohorts = stats.of_kind(kind.name), Cohorts(stats, kind.name)
        self._shared_kind = kind._replace(shared=True).name
        self.metrics = headline_metrics(stats.model, kind.base)
        windows = Windows.of(stats, kind, VERSIONS)
        assert windows
        self.windows, self.values = windows, windows.measure(self.metrics)
        names = [own["version"] for own in self.windows.names[1:] if own["version"] != OTHER]
        by_pane = zip(names, self._cohorts.counts(self.members(names), len(names)), strict=True)
        self.counts = {name: own for name, own in by_pane if own.any()}

    @cached_property
    def firsts(self) -> dict[str, Array]:
        """Each version's first few minutes of predictions, with their counts."""
        names, made = list(self.counts), Cohorts(self._stats, PREDICTIONS, scale=EVER)
        firsts = dict(zip(names, made.firsts(self.members(names), len(names)), strict=True))
        for name, own in self.counts.items():
            if not len(firsts[name]):  # it predicted only under an earlier release
                firsts[name] = np.column_stack((self._cohorts.starts, own))[own > 0][:1]
        return firsts

    @property
    def reach(self) -> int:
        """How long after its prediction a row may come."""
        model, kind = self._model, self._kind
        stream = FEEDBACK if kind.base == PAIRS else kind.base
        if stream not in model.answer_streams:
            return 0
        wait = kind.age.length if kind.age else model.wait_for(stream)
        return (wait or 0) + model.grace_for(stream)

    def baselines(self) -> dict[str, str]:
        """Every kind goes by when the versions first predicted, so that they all agree."""
        return baselines(self._model, self.counts, self.firsts)

    def gaps(self, matchup: Matchup, version: str, against: str) -> tuple[dict[str, Gap], Array]:
        """A row for each window, and the pairs behind each."""
        if matchup.paired:
            return matchup.gaps_in(self.metrics, self._shared_windows())
        return self._over_time(matchup, version, against)

    def mixes(self, matchup: Matchup, version: str, against: str) -> list[Mix]:
        if matchup.paired:
            return []
        plain = self._by_time(version, against) if matchup.bucketed else matchup
        sides = self.members([version, against])
        return list(uneven_mixes(self._stats, self._cohorts, sides, plain.weights))

    def members(self, versions: list[str]) -> Array:
        groups = self._stats.vocabulary.groups
        members = np.full(len(groups.names), -1)
        for row, name in enumerate(versions):
            members[groups.numbers[Group(VERSION, name)]] = row
        return members

    @cached_property
    def _shared(self) -> Cohorts | None:
        return Cohorts(self._stats, self._shared_kind, UNITS) if self._kind.base == PAIRS else None

    @cached_property
    def _by_unit(self) -> Cohorts:
        return Cohorts(self._stats, self._kind.name, UNITS)

    def _shared_windows(self) -> Periods:
        stats, kept = self._stats, self._stats.of_kind(self._shared_kind)
        starts = [kept.start_of(window, stats.now) for window in stats.windows]
        summaries = kept.windows(stats.windows, UNITS, stats.now)
        return Periods(summaries, starts, kept.began(f"{BY_TIME}.{UNITS}"))

    def _by_time(self, version: str, against: str) -> Matchup:
        members = self.members([version, against])
        return Matchup(self._model, self._cohorts, members, bucketed=False, paired=False)

    def matchup(self, version: str, against: str) -> Matchup:
        """On shared ids if those are most of what the two have, and else over the same time."""
        model, by_time = self._model, self._by_time(version, against)
        if self._shared and len(self._shared.starts):
            couples = {(version, against): 0, (against, version): 1}
            members = bucket_members(self._shared.vocabulary, lambda own: couples.get(own[:2], -1))
            by_id = Matchup(model, self._shared, members, bucketed=True, paired=True)
            if 2 * by_id.pairs() > by_time.pairs():
                return by_id
        if not model.unit:
            return by_time
        sides = {(version, ""): 0, (against, ""): 1}
        members = bucket_members(self._by_unit.vocabulary, lambda own: sides.get(own[:2], -1))
        return Matchup(model, self._by_unit, members, bucketed=True, paired=False)

    def _over_time(
        self, matchup: Matchup, version: str, against: str
    ) -> tuple[dict[str, Gap], Array]:
        rows = self.windows.rows_of(version), self.windows.rows_of(against)
        own, other = (self.windows.counts.take(each) for each in rows)
        gaps = independent(self.values, self.windows.counts, *rows)
        pairs, steady = np.minimum(own, other), self._steady(matchup)
        if steady.all():
            return gaps, pairs
        # Labels may come long after predictions, so a window stands for as many pairs as it holds.
        starts = self._cohorts.starts[
            [newest_holding(self.counts[version], size) for size in own.tolist()]
        ]
        panes = matchup.cohorts.starts
        firsts = panes.searchsorted(starts).clip(max=len(panes) - 1).tolist()
        fair = matchup.gaps(self.metrics, firsts)
        pairs = np.where(steady | (pairs == 0), pairs, [matchup.pairs(first) for first in firsts])
        return {name: gap.or_else(steady, fair[name]) for name, gap in gaps.items()}, pairs

    def _steady(self, matchup: Matchup) -> Array:
        """For each window, whether traffic was split one way for all the predictions behind it.

        Its own values are then a fair comparison.
        """
        if matchup.bucketed:
            return np.zeros(len(self.windows.starts), np.bool_)
        since = self._kept.kept_since(f"{BY_COHORT}.{VERSIONS}")
        if matchup.steady_from:
            changed = int(np.append(matchup.cohorts.starts, FOREVER)[matchup.steady_from])
            since = max(since, changed + self.reach)
        return np.array([start >= since for start in self.windows.starts])
