"""Turns the engines' state into snapshots, as often as is cheap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from monitor.alerts.judged import judged_sample
from monitor.core.snapshot import ModelProblem, ModelSnapshot, Sample, Snapshot
from monitor.core.times import wall_clock
from monitor.live.pace import Pace, Pause


class Reports(Protocol):
    def snapshot(self, thorough: bool = True) -> ModelSnapshot: ...


class _Shown(NamedTuple):
    engine: Reports
    caught_up: bool
    snapshot: ModelSnapshot


class Publisher:
    def __init__(self) -> None:
        self.latest = Snapshot(wall_clock(), problems=["starting"])
        self._shown: dict[str, _Shown] = {}
        self._quick = Pace(live=Pause(0.5, 1, share=0.02), backlog=Pause(5, 30, share=0.01))
        self._thorough = Pace(live=Pause(2, 60, share=0.01), backlog=Pause(60, 60, share=0.01))

    def due(self, caught_up: Mapping[str, bool]) -> bool:
        """Whether `publish` will take new numbers from any engine that it knows."""
        flags = {name: shown.caught_up for name, shown in self._shown.items()}
        return flags != caught_up or self._quick.rested(caught_up)

    def publish(
        self,
        engines: Mapping[str, Reports],
        caught_up: Mapping[str, bool],
        health: Sequence[Sample],
        problems: Sequence[str],
        model_problems: Mapping[str, ModelProblem],
        config_problem: str | None,
    ) -> None:
        """Health and problems show at once, as does a model that is new or changes `caught_up`."""
        # Once a model shows as caught up, all its numbers must be current, slices too.
        fresh = {
            name: _show(engine, caught_up[name], thorough=True)
            for name, engine in engines.items()
            if self._shown.get(name, ())[:2] != (engine, caught_up[name])
        }
        if self._quick.rested(caught_up):
            is_thorough = self._thorough.rested(caught_up)
            with (self._thorough if is_thorough else self._quick).turn(caught_up):
                for name in engines.keys() - fresh.keys():
                    fresh[name] = _show(engines[name], caught_up[name], is_thorough)
            self._quick.rest(caught_up)
        taken_at = wall_clock() if len(fresh) == len(engines) else self.latest.taken_at
        self._shown = {name: fresh.get(name) or self._shown[name] for name in engines}
        models = [
            _unless_blind(shown.snapshot, model_problems.get(name))
            for name, shown in self._shown.items()
        ]
        health = [*health, *_model_health(engines, model_problems)]
        self.latest = Snapshot(taken_at, models, health, problems, model_problems, config_problem)


def _show(engine: Reports, caught_up: bool, thorough: bool) -> _Shown:
    model = engine.snapshot(thorough)
    flag = Sample("monitor_caught_up", {"model": model.name}, float(caught_up))
    return _Shown(engine, caught_up, replace(model, samples=[*model.samples, flag]))


def _unless_blind(model: ModelSnapshot, problem: ModelProblem | None) -> ModelSnapshot:
    """The engine cannot know that one of its topics is missing."""
    if problem is None or problem.cause != "topic":
        return model
    blind = judged_sample(model.name, "topic_missing")
    return replace(model, samples=[blind if s.name == blind.name else s for s in model.samples])


def _model_health(
    engines: Mapping[str, Reports], problems: Mapping[str, ModelProblem]
) -> Iterator[Sample]:
    for name in {**engines, **problems}:
        yield Sample("monitor_model_up", {"model": name}, float(name not in problems))
    for name, problem in problems.items():
        yield Sample("monitor_model_problem", {"model": name, "cause": problem.cause}, 1)
        if name not in engines:  # its alert takes the team's labels from this
            yield Sample("monitor_model_info", {"model": name, **problem.labels}, 1)
