"""What a config has the statistics keep, and what earlier configs had them keep."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.config import ModelConfig
from monitor.config.kinds import Kind
from monitor.core.buckets import UNIT
from monitor.core.events import LATE, PAIRS, PREDICTIONS, SEGMENT, VERSION, WAITS, Changes
from monitor.stats.accumulators import COUNT
from monitor.stats.circumstances import DELAYS, EARLIEST, PREDICTED_AT, SLICE_MIX
from monitor.stats.grid import Grid

# A track is one timeline, named SCALE.GROUPS: how time is cut into panes, and how rows are grouped.
BY_TIME = "time"  # for time windows and `all`
BY_COUNT = "count"  # the newest changes in fine panes, for count windows
BY_HOUR = "hour"  # by the hour of the prediction, to set outcomes beside metrics
BY_COHORT = "cohort"  # by the time of the prediction, in panes that grow with age
EVER = "ever"  # one pane
VERSIONS = "versions"
SLICES = "slices"
UNITS = "units"  # each version in buckets, for the jackknife


class Track(NamedTuple):
    columns: list[str]
    accumulators: list[str]


class Plan(NamedTuple):
    """Of one kind of change."""

    tracks: dict[str, Track]
    lengths: list[int]  # of the time windows
    shadow: list[str]

    def within(self, earlier: "Plan") -> "Plan":
        """What both keep, for changes that the earlier plan may have counted."""
        tracks = {
            name: Track(
                [column for column in track.columns if column in earlier.tracks[name].columns],
                [own for own in track.accumulators if own in earlier.tracks[name].accumulators],
            )
            for name, track in self.tracks.items()
            if name in earlier.tracks
        }
        return Plan(tracks, self.lengths, earlier.shadow)


def plan_for(model: ModelConfig, kind: Kind) -> Plan:
    """Versions keep every accumulator. Other tracks keep those of the metrics they show."""
    metrics = model.spec.metrics(kind.base)
    sliced = [m for m in metrics if model.metrics.exports_any(m.name, sliced=True)]
    headline = [m for m in metrics if CATALOGUE[m.name].headline]
    for_versions, for_slices, for_headlines = (
        sorted({COUNT.name, *(needed.name for metric in chosen for needed in metric.needs)})
        for chosen in (metrics, sliced, headline)
    )
    scales = (BY_TIME, BY_COUNT) if any(w.pairs for w in model.windows) else (BY_TIME,)
    lengths = sorted({window.length for window in model.windows if window.length})
    by_unit = Track([UNIT], sorted([*for_headlines, PREDICTED_AT.name]))
    tracks = {}
    if kind.base == LATE:
        return Plan({f"{BY_COHORT}.{VERSIONS}": Track([VERSION], [COUNT.name])}, lengths, [])
    if kind.shared:
        if BY_COUNT in scales:  # where a count window starts
            tracks[f"{BY_COUNT}.{VERSIONS}"] = Track([VERSION], [COUNT.name])
        tracks |= {f"{scale}.{UNITS}": Track([UNIT], for_headlines) for scale in scales}
        return Plan(tracks | {f"{BY_COHORT}.{UNITS}": by_unit}, lengths, sorted(model.shadow))
    for scale in scales:
        tracks[f"{scale}.{VERSIONS}"] = Track([VERSION], for_versions)
        if model.segments and sliced:
            tracks[f"{scale}.{SLICES}"] = Track([SEGMENT + s for s in model.segments], for_slices)
    if kind.base != WAITS:
        judged = kind.base != PREDICTIONS
        for_cohorts = sorted([*by_unit.accumulators, *[SLICE_MIX.name] * judged])
        tracks[f"{BY_COHORT}.{VERSIONS}"] = Track([VERSION], for_cohorts)
        if model.unit and headline:
            tracks[f"{BY_COHORT}.{UNITS}"] = by_unit
        if model.outcomes and kind.name in (PAIRS, *model.outcome_names):
            tracks[f"{BY_HOUR}.{VERSIONS}"] = Track([VERSION], for_headlines)
        as_they_come = kind.name == PAIRS and bool(model.feedback) and not model.counts_silence
        if as_they_come or kind.name == PREDICTIONS:
            for_ever = DELAYS if as_they_come else EARLIEST
            tracks[f"{EVER}.{VERSIONS}"] = Track([VERSION], [for_ever.name])
    return Plan(tracks, lengths, sorted(model.shadow))


class ConfigEpoch(NamedTuple):
    """An earlier config. Rows up to `until` were counted under it, and are retracted under it."""

    until: int
    plan: Plan
    grid: Grid

    def to_json(self) -> dict[str, Any]:
        tracks = {name: track._asdict() for name, track in self.plan.tracks.items()}
        grid = {"edges": list(self.grid.edges), "sizes": list(self.grid.sizes)}
        return {"until": self.until, **self.plan._asdict(), "tracks": tracks, **grid}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "ConfigEpoch":
        tracks = {name: Track(**track) for name, track in given["tracks"].items()}
        plan = Plan(tracks, given["lengths"], given["shadow"])
        return cls(given["until"], plan, Grid(tuple(given["edges"]), tuple(given["sizes"])))


def by_epoch(
    changes: Changes, epochs: Sequence[ConfigEpoch], plan: Plan
) -> Iterator[tuple[Changes, Plan, list[Grid]]]:
    """Split changes by epoch. Each part has its plan, and the grids that have applied to it."""
    if not epochs or changes.times.min() > epochs[-1].until:
        yield changes, plan, []
        return
    indexes = np.searchsorted([epoch.until for epoch in epochs], changes.times)
    for index in np.unique(indexes).tolist():
        kept = plan
        for epoch in reversed(epochs[index:]):
            kept = kept.within(epoch.plan)
        yield changes[indexes == index], kept, [epoch.grid for epoch in epochs[index:]]
