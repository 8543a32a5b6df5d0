"""Turns the engines' state into snapshots, as often as is cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from monitor.core.snapshot import ModelSnapshot, Sample, Snapshot
from monitor.core.times import wall_clock
from monitor.live.pace import Pace


class Reports(Protocol):
    def snapshot(self, thorough: bool = True) -> ModelSnapshot: ...


class Publisher:
    def __init__(self) -> None:
        self.latest = Snapshot(wall_clock(), problems=["starting"])
        self._quick = Pace(0.5, share=0.02, longest_seconds=1)
        self._thorough = Pace(2, share=0.01, longest_seconds=60)
        # While every model reads the past, its numbers are in no hurry.
        self._quick_in_backlog = Pace(5, share=0.01, longest_seconds=30)
        self._thorough_in_backlog = Pace(60, share=0.01, longest_seconds=60)
        self._caught_up: Mapping[str, bool] = {}

    def due(self, caught_up: Mapping[str, bool]) -> bool:
        return self._paces(caught_up)[0].due or caught_up != self._caught_up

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
            # Whoever sees that a backlog is over may rely on every number, slices too.
            arrived = {n for n, up in caught_up.items() if up and not self._caught_up.get(n)}
            quick, thorough = self._paces(caught_up)
            is_thorough = thorough.due
            with (thorough if is_thorough else quick).turn():
                models = [
                    _with_flag(engine.snapshot(is_thorough or name in arrived), caught_up[name])
                    for name, engine in engines.items()
                ]
            quick.rest()
            self._caught_up, taken_at = caught_up, wall_clock()
        self.latest = Snapshot(taken_at, models, health, problems)

    def _paces(self, caught_up: Mapping[str, bool]) -> tuple[Pace, Pace]:
        if any(caught_up.values()):
            return self._quick, self._thorough
        return self._quick_in_backlog, self._thorough_in_backlog


def _with_flag(model: ModelSnapshot, caught_up: bool) -> ModelSnapshot:
    flag = Sample("monitor_caught_up", {"model": model.name}, float(caught_up))
    return replace(model, samples=[*model.samples, flag])
