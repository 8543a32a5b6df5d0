"""What a difference owes to two versions getting different slices of the traffic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.config.kinds import Kind
from monitor.config.segments import fields_of
from monitor.core.columns import Array
from monitor.core.events import SEGMENT, VERSION
from monitor.metrics.metric import Metric
from monitor.stats import ModelStats
from monitor.stats import summary as summaries
from monitor.stats.accumulators import COUNT
from monitor.stats.circumstances import SLICE_MIX, slice_cell
from monitor.stats.cohorts import Cohorts, reweighted
from monitor.stats.plan import BY_TIME, SLICES
from monitor.stats.tables import Resolution
from monitor.stats.totals import Periods, Totals, add_by

_RESOLUTION = Resolution(1024)
_BEYOND_CHANCE = 3.0  # standard errors of Pearson's statistic


class Mix(NamedTuple):
    segment: str
    cells: Array  # one for each slice
    shares: Array  # by version and slice

    @property
    def gap(self) -> float:
        """The share of one version's traffic that must move for the two mixes to be the same."""
        return float(np.abs(self.shares[0] - self.shares[1]).sum() / 2)


def uneven_mixes(
    stats: ModelStats, cohorts: Cohorts, members: Array, weights: Array
) -> Iterator[Mix]:
    """For each segment whose slices the two sides got in different shares, in weighted panes."""
    model = stats.model
    for segment in model.segments:
        if {VERSION, *model.spec.outputs} & {*fields_of(segment)}:  # the version causes these
            continue
        sides, panes, cells, counts = cohorts.cells(SLICE_MIX, segment, members)
        cells, places = np.unique(cells, return_inverse=True)
        places, factors = sides * len(cells) + places, weights[sides, panes]
        table, squares = (
            add_by(places, counts * factors**power, 2 * len(cells)).reshape(2, -1).clip(0)
            for power in (1, 2)
        )
        totals, used = table.sum(axis=1), table.any(axis=0)
        if totals.all() and (freedom := used.sum() - 1):
            shares, sizes = table[:, used] / totals[:, None], totals**2 / squares.sum(axis=1)
            pooled = sizes @ shares / sizes.sum()
            statistic = ((shares[0] - shares[1]) ** 2 / pooled).sum() / (1 / sizes).sum()
            if statistic > freedom + _BEYOND_CHANCE * np.sqrt(2 * freedom):
                yield Mix(segment, cells[used], shares)


def mix_effects(
    stats: ModelStats, kind: Kind, mix: Mix, since: int, metrics: Sequence[Metric]
) -> dict[str, Array]:
    """The differences that two equal versions would show under these two mixes.

    Each slice's pairs, of all served versions, stand for both. They come from the shortest window
    that reaches back to `since`. A metric that slices do not keep is left out.
    """
    model, kept, vocabulary = stats.model, stats.of_kind(kind.name), stats.vocabulary
    track = kept.plan.tracks.get(f"{BY_TIME}.{SLICES}")
    if track is None:
        return {}
    starts = {w: kept.start_of(w, stats.now) for w in stats.windows if not w.pairs}
    window = max(starts, key=lambda window: (starts[window] <= since, starts[window]))
    summary = kept.windows(stats.windows, SLICES, stats.now)[stats.windows.index(window)]
    began, size = kept.began(f"{BY_TIME}.{SLICES}"), len(vocabulary.groups.names)
    periods = Periods([summary], [starts[window]], began)
    counts = Totals(model, vocabulary, periods, [np.arange(size)], size).of(COUNT).sum("rows")
    by_cell, shares = dict(zip(mix.cells.tolist(), mix.shares.T, strict=True)), np.zeros((size, 2))
    for (column, name), number in vocabulary.groups.numbers.items():
        if column == SEGMENT + mix.segment and counts[number] > 0:
            shares[number] = by_cell.get(slice_cell(name), 0) / counts[number]
    sides = (reweighted(summary, vocabulary, np.full(size, n), shares[:, [n]]) for n in (0, 1))
    periods = Periods([summaries.merge(sides, _RESOLUTION)], [starts[window]], began)
    totals = Totals(model, vocabulary, periods, [np.arange(2)], 2)
    return {
        metric.name: np.subtract(*metric.compute(totals).value)
        for metric in metrics
        if {own.name for own in metric.needs} <= {*track.accumulators}
    }
