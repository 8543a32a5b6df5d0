"""Each version's differences from its baseline, and the verdicts on them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.catalogue.quality import describe, gauge
from monitor.config import ModelConfig
from monitor.config.kinds import Kind, compared_kinds
from monitor.core.columns import OTHER, Array
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, VERSION
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER
from monitor.metrics.labels.allowance import allow_for_missing
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.samples import to_samples
from monitor.metrics.uncertainty import delays_of
from monitor.metrics.versions.baseline import baselines
from monitor.metrics.versions.jackknife import bucket_members
from monitor.metrics.versions.matchup import Gap, Matchup, independent
from monitor.metrics.versions.mix import Mix, mix_effects, uneven_mixes
from monitor.metrics.versions.verdicts import (
    VERDICT,
    Standing,
    Tenure,
    directions,
    judge,
    standings,
    verdict_samples,
)
from monitor.metrics.windows import Windows
from monitor.stats import ModelStats
from monitor.stats.cohorts import Cohorts, newest_holding
from monitor.stats.plan import BY_COHORT, BY_TIME, EVER, UNITS, VERSIONS
from monitor.stats.totals import Periods
from monitor.stats.vocabulary import Group

COMPARED, MIX_GAP = "model_compared_samples", "model_slice_mix_gap"
_NEWEST = 2000  # predictions, among which a version that still has traffic has some

# fmt: off
describe(
    "Versions",
    gauge("verdict", "Verdict", "number",
          "1 if the version is better than the one in `against`, -1 if it is worse, and 0 if that "
          "is not known yet. It covers all the time that both ran, so it has no `window`.",
          labels=("against", "metric", "average", "k", "quantile", "fpr", "share", "outcome"),
          absent="The two have no ids and no span of prediction time in common.",
          use="To promote or roll back. It may be read as often as you like.",
          misleads="Traffic that is split by something other than chance or a segment can make an "
                   "equal version win."),
    gauge("compared_samples", "Pairs compared", "count",
          "The pairs behind a difference, of whichever version has fewer. `basis` is `ids` or "
          "`time`, for what the two have in common.",
          labels=("against", "basis", "outcome"), absent="There is no difference.",
          use="To see how much stands behind a difference or a verdict.",
          misleads="With `unit`, the number of units matters more."),
    gauge("slice_mix_gap", "Slice mix gap", "ratio",
          "The share of a version's pairs that would have to change slice of the segment `of` to "
          "match the mix of the version in `against`.",
          labels=("against", "of", "outcome"),
          absent="The two mixes differ by no more than chance.",
          use="To see that traffic is not split at random. Verdicts allow for it.",
          misleads="Differences do not allow for it, so they can disagree with the verdict."),
)
# fmt: on


class Comparisons(NamedTuple):
    samples: list[Sample]
    standings: list[Standing]


def compare(stats: ModelStats) -> Comparisons:
    """The differences between a model's versions, and the verdicts."""
    stats.catch_up()
    groups, found = stats.vocabulary.groups.numbers, Comparisons([], [])
    if sum(column == VERSION and name not in ("", OTHER) for column, name in groups) > 1:
        with np.errstate(all="ignore"):
            for kind in filter(partial(_headlines, stats.model), compared_kinds(stats.model)):
                for result in _Comparison(stats, kind).results():
                    if isinstance(result, Sample):
                        found.samples.append(result)
                    else:
                        found.standings.append(result)
    return found


def _headlines(model: ModelConfig, kind: Kind) -> list[Metric]:
    return [metric for metric in model.spec.metrics(kind.base) if CATALOGUE[metric.name].headline]


class _Comparison:
    """The versions of one model, on one kind of change."""

    def __init__(self, stats: ModelStats, kind: Kind) -> None:
        self._model, self._stats, self._kind = stats.model, stats, kind
        self._kept, self._cohorts = stats.of_kind(kind.name), Cohorts(stats, kind.name)
        self._shared_kind = kind._replace(shared=True).name
        self._metrics = _headlines(stats.model, kind)
        summaries = self._kept.windows(stats.windows, VERSIONS, stats.now)
        self._windows = Windows(stats, kind, VERSIONS, summaries)
        self._values = {m.name: m.compute(self._windows.totals) for m in self._metrics}
        self._delays = delays_of(stats, kind)

    def results(self) -> Iterator[Sample | Standing]:
        names = [own["version"] for own in self._windows.names[1:] if own["version"] != OTHER]
        members = self._members(names)
        by_pane = zip(names, self._cohorts.counts(members, len(names)), strict=True)
        counts = {name: own for name, own in by_pane if own.any()}
        # Every kind goes by the same history, so that a version has one baseline throughout.
        began = Cohorts(self._stats, PREDICTIONS, scale=EVER).firsts(members, len(names))
        firsts = dict(zip(names, began, strict=True))
        for name, own in counts.items():
            if not len(firsts[name]):  # it predicted only under an earlier release
                firsts[name] = np.column_stack((self._cohorts.starts, own))[own > 0][:1]
        chosen = baselines(self._model, counts, firsts)
        for version, against in chosen.items():
            if (matchup := self._matchup(version, against)).pairs():
                yield from self._compare(matchup, version, against, counts[version])

    def _compare(
        self, matchup: Matchup, version: str, against: str, counts: Array
    ) -> Iterator[Sample | Standing]:
        model, stats = self._model, self._stats
        labels = {"model": model.name, "version": version, "against": against, **self._kind.labels}
        mixes: list[Mix] = []
        if matchup.paired:
            gaps, pairs = matchup.gaps_in(self._metrics, self._shared_windows())
        else:
            gaps, pairs = self._over_time(matchup, version, against, counts)
            plain = self._by_time(version, against) if matchup.bucketed else matchup
            sides = self._members([version, against])
            mixes += uneven_mixes(stats, self._cohorts, sides, plain.weights)
        rows = [{**labels, "window": window.label} for window in stats.windows]
        compared = Measured(pairs[:, None], labels=[{"basis": "ids" if matchup.paired else "time"}])
        series = {f"{n}_difference": self._honest(n, gap, version) for n, gap in gaps.items()}
        if self._kind.base != PREDICTIONS or model.unlabelled:
            series[COMPARED] = compared
        for name, values in series.items():
            yield from to_samples(name, values, rows, pairs > 0, model.metrics.exports)
        if model.metrics.exports(MIX_GAP):
            yield from (Sample(MIX_GAP, labels | {"of": mix.segment}, mix.gap) for mix in mixes)
        better = directions(model, self._kind)
        judged = [metric for metric in self._metrics if metric.name in better]
        effects = [mix_effects(stats, self._kind, mix, matchup.began, judged) for mix in mixes]
        verdicts = self._verdicts(matchup, judged, gaps, effects)
        if model.metrics.exports(VERDICT):
            yield from verdict_samples(verdicts, gaps, labels)
        for name, effect in effects[0].items() if effects else ():
            gaps[name] = gaps[name].less(effect)
        yield from standings(
            better, verdicts, gaps, labels, Tenure(matchup.began, self._ended(version))
        )

    def _ended(self, version: str) -> int | None:
        """When it last predicted, if it has no share in the model's newest predictions."""
        made = Cohorts(self._stats, PREDICTIONS)
        everyone = np.zeros(len(made.vocabulary.groups.names), np.int64)
        own = np.flatnonzero(made.counts(self._members([version]), 1)[0] > 0)
        if not len(own) or own[-1] >= newest_holding(made.counts(everyone, 1)[0], _NEWEST):
            return None
        return int(made.starts[own[-1]] + made.lengths[own[-1]])

    def _members(self, versions: list[str]) -> Array:
        groups = self._stats.vocabulary.groups
        members = np.full(len(groups.names), -1)
        members[[groups.numbers[Group(VERSION, name)] for name in versions]] = range(len(versions))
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
        members = self._members([version, against])
        return Matchup(self._model, self._cohorts, members, bucketed=False, paired=False)

    def _matchup(self, version: str, against: str) -> Matchup:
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
        self, matchup: Matchup, version: str, against: str, counts: Array
    ) -> tuple[dict[str, Gap], Array]:
        """A row for each window, and the pairs behind each."""
        rows = self._windows.rows_of(version), self._windows.rows_of(against)
        own, other = (self._windows.counts.take(each) for each in rows)
        gaps = {name: independent(values, *rows) for name, values in self._values.items()}
        pairs, steady = np.minimum(own, other), self._steady(matchup)
        if steady.all():
            return gaps, pairs
        # Labels may come long after predictions, so a window stands for as many pairs as it holds.
        starts = self._cohorts.starts[[newest_holding(counts, size) for size in own.tolist()]]
        panes = matchup.cohorts.starts
        firsts = panes.searchsorted(starts).clip(max=len(panes) - 1).tolist()
        fair = matchup.gaps(self._metrics, firsts)
        pairs = np.where(steady | (pairs == 0), pairs, [matchup.pairs(first) for first in firsts])
        return {name: gap.or_else(steady, fair[name]) for name, gap in gaps.items()}, pairs

    def _steady(self, matchup: Matchup) -> Array:
        """For each window, whether traffic was split one way for all the predictions behind it.

        Its own values are then a fair comparison.
        """
        model, kind = self._model, self._kind
        if matchup.bucketed:
            return np.zeros(len(self._windows.starts), np.bool_)
        since = self._kept.kept_since(f"{BY_COHORT}.{VERSIONS}")
        if matchup.steady_from:
            stream = FEEDBACK if kind.base == PAIRS else kind.base
            reach = kind.age.length if kind.age else model.wait_for(stream)
            reach = (reach or 0) + model.grace_for(stream) if stream in model.answer_streams else 0
            changed = int(np.append(matchup.cohorts.starts, FOREVER)[matchup.steady_from])
            since = max(since, changed + reach)
        return np.array([start >= since for start in self._windows.starts])

    def _honest(self, name: str, gap: Gap, version: str) -> Measured:
        """Wider by as much as the missing labels could move the version's own value."""
        if not self._delays:
            return gap.measured
        windows, plain = self._windows, self._values[name]
        rows = windows.rows_of(version)
        arrived = self._delays.in_windows(windows.starts, [version])
        arrived = arrived._replace(so_far=arrived.so_far.repeat(len(windows.names), axis=0))
        wide = allow_for_missing(name, plain, windows.totals, arrived)
        ends = (np.abs(np.subtract(*own))[rows] for own in zip(wide[1:3], plain[1:3], strict=True))  # type: ignore[arg-type]
        (value, lower, upper, labels), more = gap.measured, np.maximum(*ends)
        assert lower is not None and upper is not None
        low, high = value - np.hypot(value - lower, more), value + np.hypot(upper - value, more)
        return Measured(
            value, np.where(more == 0, lower, low), np.where(more == 0, upper, high), labels
        )

    def _verdicts(
        self,
        matchup: Matchup,
        judged: Sequence[Metric],
        gaps: Mapping[str, Gap],
        effects: Sequence[Mapping[str, Array]],
    ) -> dict[str, Array]:
        """From the last row of the gaps, which is the window `all`."""
        model, starts = self._model, matchup.cohorts.starts
        verdicts = judge(model, self._kind, gaps, matchup.pairs(), effects)
        # Quick labels can flatter a version, so a win must also hold where most labels are in.
        settled = self._delays.settled_until() if self._delays else FOREVER
        end = int((starts + matchup.cohorts.lengths // 2).searchsorted(settled))
        if not matchup.pairs(end) or not any(1 in own for own in verdicts.values()):
            return verdicts
        older = matchup.pairs(0, end)
        held = (
            judge(model, self._kind, matchup.gaps(judged, [0], end), older, effects)
            if older
            else {}
        )
        return {n: np.minimum(own, np.maximum(held.get(n, 0), 0)) for n, own in verdicts.items()}
