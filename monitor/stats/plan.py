"""What a config has the statistics keep, and what earlier configs had them keep."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.core.events import PREDICTIONS, SEGMENT, VERSION, WAITS, Changes
from monitor.stats.grid import Grid
from monitor.stats.topics import topics_of

# A track is one timeline: a way to step through time, then a way to group.
BY_TIME = "time"  # for time windows and `all`
BY_COUNT = "count"  # the newest facts in fine steps, for count windows
BY_HOUR = "hour"  # by the hour of the prediction, to set outcomes beside metrics
VERSIONS = "versions"
SLICES = "slices"


class Track(NamedTuple):
    columns: list[str]
    topics: list[str]


class Plan(NamedTuple):
    """Of one kind of fact."""

    tracks: dict[str, Track]
    lengths: list[int]  # of the time windows
    shadow: list[str]

    def within(self, earlier: "Plan") -> "Plan":
        """What both keep, for facts that the earlier plan may have counted."""
        tracks = {
            name: Track(
                [column for column in track.columns if column in earlier.tracks[name].columns],
                [topic for topic in track.topics if topic in earlier.tracks[name].topics],
            )
            for name, track in self.tracks.items()
            if name in earlier.tracks
        }
        return Plan(tracks, self.lengths, earlier.shadow)


def plan_for(model: ModelConfig, kind: str) -> Plan:
    topics = topics_of(model, kind)
    headline = [name for name, topic in topics.items() if topic.headline]
    widened = any(not name.endswith(("_lower", "_upper")) for name in model.metrics.sliced)
    sliced = list(topics) if widened else headline
    if not widened and not model.metrics.exports("model_roc_auc", sliced=True):
        sliced = [name for name in sliced if name != "order"]
    tracks = {}
    for steps in (BY_TIME, BY_COUNT) if any(w.pairs for w in model.windows) else (BY_TIME,):
        tracks[f"{steps}.{VERSIONS}"] = Track([VERSION], list(topics))
        if model.segments and sliced:
            tracks[f"{steps}.{SLICES}"] = Track([SEGMENT + s for s in model.segments], sliced)
    if model.outcomes and kind not in (PREDICTIONS, WAITS):
        tracks[f"{BY_HOUR}.{VERSIONS}"] = Track([VERSION], headline)
    lengths = sorted({window.length for window in model.windows if window.length})
    return Plan(tracks, lengths, sorted(model.shadow))


class ConfigEpoch(NamedTuple):
    """Facts up to `until` were counted under this plan and grid, so they are retracted likewise."""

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


def by_era(
    changes: Changes, eras: Sequence[ConfigEpoch], plan: Plan
) -> Iterator[tuple[Changes, Plan, list[Grid]]]:
    """The facts of each era, with the plan for them and the grids that they have been through."""
    if not eras or changes.times.min() > eras[-1].until:
        yield changes, plan, []
        return
    indexes = np.searchsorted([era.until for era in eras], changes.times)
    for index in np.unique(indexes).tolist():
        kept = plan
        for era in reversed(eras[index:]):
            kept = kept.within(era.plan)
        yield changes[indexes == index], kept, [era.grid for era in eras[index:]]
