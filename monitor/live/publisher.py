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
        self._backlog = Pace(0.5, share=0.01, longest_seconds=5)  # the past is in no hurry
        self._thorough = Pace(2, share=0.01, longest_seconds=60)
        self._caught_up: Mapping[str, bool] = {}

    def due(self, caught_up: Mapping[str, bool]) -> bool:
        pace = self._quick if any(caught_up.values()) else self._backlog
        return pace.due or caught_up != self._caught_up

    def publish(
        self,
        engines: Mapping[str, Reports],
        caught_up: Mapping[str, bool],
        health: Sequence[Sample],
        problems: Sequence[str],
    ) -> None:
        # Whoever sees that a backlog is over may rely on every number, slices too.
        arrived = {name for name, up in caught_up.items() if up and not self._caught_up.get(name)}
        thorough = self._thorough.due
        with self._backlog.turn(), (self._thorough if thorough else self._quick).turn():
            models = [
                _with_flag(engine.snapshot(thorough or name in arrived), caught_up[name])
                for name, engine in engines.items()
            ]
        self._caught_up = caught_up
        self.latest = Snapshot(wall_clock(), models, health, problems)


def _with_flag(model: ModelSnapshot, caught_up: bool) -> ModelSnapshot:
    flag = Sample("monitor_caught_up", {"model": model.name}, float(caught_up))
    return replace(model, samples=[*model.samples, flag])
