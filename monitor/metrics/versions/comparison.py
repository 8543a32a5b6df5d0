"""Each version's differences from its baseline, and the verdicts on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.catalogue.quality import describe, gauge
from monitor.config.kinds import Kind, compared_kinds
from monitor.core.columns import OTHER, Array
from monitor.core.events import PREDICTIONS, VERSION
from monitor.core.snapshot import Sample
from monitor.core.times import FOREVER
from monitor.metrics.chosen import exported, headline_metrics
from monitor.metrics.labels.allowance import allow_for_missing
from monitor.metrics.metric import Measured, Metric
from monitor.metrics.samples import to_samples
from monitor.metrics.uncertainty import delays_of
from monitor.metrics.versions.baseline import warn_of_missing_baseline
from monitor.metrics.versions.contest import Contest
from monitor.metrics.versions.dating import Lifetime, first_passed
from monitor.metrics.versions.floor import MEAN_OUTPUT, error_floors, has_floors
from monitor.metrics.versions.matchup import Gap, Matchup
from monitor.metrics.versions.mix import mix_effects
from monitor.metrics.versions.verdicts import (
    VERDICT,
    Standing,
    directions,
    judge,
    standings,
    verdict_samples,
)
from monitor.stats import ModelStats
from monitor.stats.cohorts import Cohorts, newest_holding

COMPARED, MIX_GAP = "model_compared_samples", "model_slice_mix_gap"
_MOST, _COMPLETE = 0.5, 0.9  # shares of a window's labels
_ENOUGH = 100  # pairs, to know the baseline's usual errors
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
    versions = [name for column, name in groups if column == VERSION and name not in ("", OTHER)]
    if len(versions) > 1:
        warn_of_missing_baseline(stats.model, versions)
        kinds = [k for k in compared_kinds(stats.model) if headline_metrics(stats.model, k.base)]
        with np.errstate(all="ignore"):
            for kind in kinds:
                for result in _Comparison(stats, kind).results():
                    if isinstance(result, Sample):
                        found.samples.append(result)
                    else:
                        found.standings.append(result)
    return found


def _fair(gaps: dict[str, Gap], effects: Sequence[Mapping[str, Array]]) -> dict[str, Gap]:
    """Less what the first uneven mix of slices explains."""
    return gaps | {n: gaps[n].less(effect) for own in effects[:1] for n, effect in own.items()}


class _Comparison:
    """The results on one kind of change."""

    def __init__(self, stats: ModelStats, kind: Kind) -> None:
        self._model, self._stats, self._kind = stats.model, stats, kind
        self._contest, self._delays = Contest(stats, kind), delays_of(stats, kind)

    def results(self) -> Iterator[Sample | Standing]:
        for version, against in self._contest.baselines().items():
            # A shadow is credited with the outcomes of whichever version was served.
            if "outcome" in self._kind.labels and {version, against} & {*self._model.shadow}:
                continue
            if (matchup := self._contest.matchup(version, against)).pairs():
                yield from self._compare(matchup, version, against)

    def _compare(self, matchup: Matchup, version: str, against: str) -> Iterator[Sample | Standing]:
        model, stats, kind = self._model, self._stats, self._kind
        labels = {"model": model.name, "version": version, "against": against, **kind.labels}
        gaps, pairs = self._contest.gaps(matchup, version, against)
        mixes = self._contest.mixes(matchup, version, against)
        rows = [{**labels, "window": window.label} for window in stats.windows]
        series = {f"{n}_difference": self._honest(n, gap, version) for n, gap in gaps.items()}
        if kind.base != PREDICTIONS or model.unlabelled:
            basis = "ids" if matchup.paired else "time"
            series[COMPARED] = Measured(pairs[:, None], labels=[{"basis": basis}])
        shown, wanted = pairs > 0, exported(model, False)
        for name, values in series.items():
            yield from to_samples(name, values, rows, shown, wanted)
        if model.metrics.exports(MIX_GAP):
            yield from (Sample(MIX_GAP, labels | {"of": mix.segment}, mix.gap) for mix in mixes)
        if not (better := directions(model, kind)):
            return
        judged = [metric for metric in self._contest.metrics if metric.name in better]
        effects = [mix_effects(stats, kind, mix, matchup.began, judged) for mix in mixes]
        verdicts = self._verdicts(matchup, judged, gaps, effects)
        fair = _fair(gaps, effects)
        if floors := {} if mixes else self._floors(version, against):
            for name, signs in judge(model, kind, gaps | floors, matchup.pairs(), []).items():
                if name in floors and signs[0] < 0 and verdicts[name][0] <= 0:
                    verdicts[name], fair[name] = signs, floors[name]
        if model.metrics.exports(VERDICT):
            yield from verdict_samples(verdicts, gaps, labels)
        began = max(int(self._contest.firsts[own][:, 0].min()) for own in (version, against))
        lifetime = Lifetime(began, self._ended(version, began))

        def since(metric: str, test: Callable[[Standing], bool]) -> int | None:
            def passes(gaps: dict[str, Gap], pairs: float) -> bool:
                verdicts = judge(model, kind, gaps, pairs, effects)
                found = standings(better, verdicts, _fair(gaps, effects), labels, lifetime)
                return any(test(own) for own in found if own.labels["metric"] == metric)

            with np.errstate(all="ignore"):
                made = first_passed(matchup, partial(matchup.gaps, judged, [0]), lifetime, passes)
            delay = self._delays.median if self._delays else self._contest.reach
            return None if made is None else made + delay

        for own in standings(better, verdicts, fair, labels, lifetime):
            yield own._replace(since=partial(since, own.labels["metric"]))

    def _floors(self, version: str, against: str) -> dict[str, Gap]:
        """While most of the version's labels are yet to come, what its outputs alone show."""
        contest = self._contest
        if not self._delays or not has_floors(contest.values):
            return {}
        arrived = self._delays.in_windows(contest.windows.starts, [version, against])
        own, other = arrived.completeness.reshape(-1, 2).T
        rows = contest.windows.rows_of(against)
        sizes = contest.windows.counts.take(rows)
        usable = np.flatnonzero((other >= _COMPLETE) & (sizes >= _ENOUGH))
        if own[-1] >= _MOST or not len(usable):
            return {}
        outputs = Contest(self._stats, Kind(PREDICTIONS))
        if {version, against} - outputs.counts.keys() or MEAN_OUTPUT not in outputs.values:
            return {}
        if not (matchup := outputs.matchup(version, against)).pairs():
            return {}
        shift = outputs.gaps(matchup, version, against)[0][MEAN_OUTPUT]
        return error_floors(shift, contest.values, int(rows[usable[sizes[usable].argmin()]]))

    def _ended(self, version: str, began: int) -> int | None:
        """When it last predicted, if it has no share in the model's newest predictions."""
        made = Cohorts(self._stats, PREDICTIONS)
        everyone = np.zeros(len(made.vocabulary.groups.names), np.int64)
        members = self._contest.members([version])
        own = np.flatnonzero(made.counts(members, 1)[0] > 0)
        if not len(own) or own[-1] >= newest_holding(made.counts(everyone, 1)[0], _NEWEST):
            return None
        start, length = int(made.starts[own[-1]]), int(made.lengths[own[-1]])
        # Its last pane's predictions reach about as far past their mean time as they start before.
        middle = int(made.mean_times(members, 1)[0, own[-1]])
        return min(max(2 * middle - max(start, began), middle), start + length)

    def _honest(self, name: str, gap: Gap, version: str) -> Measured:
        """Wider by as much as the missing labels could move the version's own value."""
        if not self._delays:
            return gap.measured
        windows, plain = self._contest.windows, self._contest.values[name]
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
