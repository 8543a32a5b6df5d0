"""Groups models into lanes, each with a source of its own, so that a backlog delays no other.

Models normally share one lane, and one read of each topic. A model that needs a topic's history
reads it in another lane, which joins the first once it has caught up.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Generic, Protocol, TypeVar

from monitor.config import ModelConfig
from monitor.core.snapshot import Sample
from monitor.core.times import MINUTE
from monitor.live import combined_health
from monitor.live.intake import Intake
from monitor.live.offsets import Progress

_CLOSE_ENOUGH = 10_000  # records that a merge may make the first lane read again
_SETTLED_SECONDS = 5.0
_LISTED_SECONDS = 30.0  # a source that lists no partition by then has none


class Lane(Protocol):
    @property
    def intake(self) -> Intake: ...

    def close(self) -> None: ...


_Lane = TypeVar("_Lane", bound=Lane)


def trailing(models: Mapping[str, tuple[int, Progress]]) -> set[str]:
    """Given each model's stored watermark and progress, those with more to read than the rest."""
    newest = max((watermark for watermark, _ in models.values()), default=0)
    return {
        name
        for name, (watermark, progress) in models.items()
        if watermark < newest - MINUTE or progress.has_unread_stream
    }


class Lanes(Generic[_Lane]):
    """`open` makes a lane for some models. It also gets the lanes that have just been closed."""

    def __init__(self, open: Callable[[list[ModelConfig], Sequence[_Lane]], _Lane]) -> None:
        self.all: list[_Lane] = []
        self._open = open
        self._arranged_at = time.monotonic()
        self._past: list[Sample] = []  # the counters of closed lanes

    def arrange(self, models: Mapping[str, ModelConfig], apart: Set[str] = frozenset()) -> None:
        """Read exactly these. A model stays in its lane unless it is `apart` or has new topics."""
        left = dict(models)
        groups = [
            [
                left.pop(old.name)
                for old in lane.intake.models
                if old.name in left
                and old.name not in apart
                and _topics(left[old.name]) <= _topics(old)
            ]
            for lane in self.all
        ]
        groups.append([model for name, model in left.items() if name not in apart])
        groups.append([model for name, model in left.items() if name in apart])
        self._regroup(groups)

    def merge_caught_up(self) -> None:
        """Move the lanes that have caught up into the first, if it has on the same topics."""
        age = time.monotonic() - self._arranged_at
        if len(self.all) < 2 or age < _SETTLED_SECONDS:
            return
        groups = [list(lane.intake.models) for lane in self.all]
        first = self.all[0].intake.latest.partitions
        for lane, group in zip(self.all[1:], groups[1:], strict=True):
            own = lane.intake.latest.partitions
            lags = [s.lag for p in own for s in (own[p], first.get(p)) if s]
            listed = bool(own) or age > _LISTED_SECONDS
            if listed and None not in lags and sum(filter(None, lags)) <= _CLOSE_ENOUGH:
                groups[0] += group
                group.clear()
        if not all(groups):
            self._regroup(groups)

    def turns(self, seconds: float) -> Iterator[tuple[_Lane, float]]:
        """Each lane with its share of the time. While some are behind, the others do not wait."""
        behind = [
            any(state.lag != 0 for state in lane.intake.latest.partitions.values())
            for lane in self.all
        ]
        waiting = behind if any(behind) else [True] * len(behind)
        for lane, waits in zip(self.all, waiting, strict=True):
            yield lane, waits * seconds / sum(waiting)
        if not self.all:
            time.sleep(seconds)

    def in_backlog(self) -> bool:
        states = (state for lane in self.all for state in lane.intake.latest.partitions.values())
        return sum(state.lag or 0 for state in states) > _CLOSE_ENOUGH

    def health(self) -> list[Sample]:
        current = (sample for lane in self.all for sample in lane.intake.latest.health)
        return combined_health.combine([*self._past, *current])

    def problems(self) -> list[str]:
        """Trouble that is not of one topic."""
        found = (problem for lane in self.all for problem in lane.intake.latest.problems)
        return list(dict.fromkeys(found))

    def topic_problems(self) -> dict[str, str]:
        return {t: why for lane in self.all for t, why in lane.intake.latest.topic_problems.items()}

    def _regroup(self, groups: list[list[ModelConfig]]) -> None:
        """`groups` begins with what each present lane is to read. Unchanged lanes stay open."""
        kept = {
            index: lane
            for index, lane in enumerate(self.all)
            if list(map(id, lane.intake.models)) == list(map(id, groups[index]))
        }
        closed = [lane for index, lane in enumerate(self.all) if index not in kept]
        for lane in closed:
            self._past = combined_health.counters([*self._past, *lane.intake.latest.health])
            lane.close()
        self.all = [kept.get(i) or self._open(g, closed) for i, g in enumerate(groups) if g]
        self._arranged_at = time.monotonic()


def _topics(model: ModelConfig) -> set[tuple[str, str | None]]:
    return {(label, stream.topic) for label, stream in model.streams}
