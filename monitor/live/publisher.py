"""Turns the engines' state into snapshots, as often as is cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from monitor.core.snapshot import ModelSnapshot, Sample, Snapshot
from monitor.core.times import wall_clock
from monitor.live.pace import Pace, Pause


class Reports(Protocol):
    def snapshot(self, thorough: bool = True) -> ModelSnapshot: ...


class Publisher:
    def __init__(self) -> None:
        self.latest = Snapshot(wall_clock(), problems=["starting"])
        self._quick = Pace(live=Pause(0.5, 1, share=0.02), backlog=Pause(5, 30, share=0.01))
        self._thorough = Pace(live=Pause(2, 60, share=0.01), backlog=Pause(60, 60, share=0.01))

    def due(self, caught_up: Mapping[str, bool]) -> bool:
        return self._quick.due(caught_up)

    def publish(
        self,
        engines: Mapping[str, Reports],
        caught_up: Mapping[str, bool],
        health: Sequence[Sample],
        problems: Sequence[str],
    ) -> None:
        """Between the turns that are `due`, only the health and the problems are new."""
        models, taken_at = self.latest.models, self.latest.taken_at
        if self.due(caught_up):
            # Once a model shows as caught up, all its numbers must be current, slices too.
            arrived = {n for n, up in caught_up.items() if up and not self._quick.caught_up.get(n)}
            is_thorough = self._thorough.rested(caught_up)
            with (self._thorough if is_thorough else self._quick).turn(caught_up):
                models = [
                    _with_flag(engine.snapshot(is_thorough or name in arrived), caught_up[name])
                    for name, engine in engines.items()
                ]
            self._quick.rest(caught_up)
            taken_at = wall_clock()
        self.latest = Snapshot(taken_at, models, health, problems)


def _with_flag(model: ModelSnapshot, caught_up: bool) -> ModelSnapshot:
    flag = Sample("monitor_caught_up", {"model": model.name}, float(caught_up))
    return replace(model, samples=[*model.samples, flag])
