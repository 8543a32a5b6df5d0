"""Turns the engines' state into snapshots, as often as is cheap."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from monitor.alerts.judged import judged_sample
from monitor.core.snapshot import ModelProblem, ModelSnapshot, Sample, Snapshot
from monitor.core.times import wall_clock
from monitor.live.pace import Pace, Pause

# Reading and reloads wait for a turn, so it is short. A rest of three times its length follows.
_TURN_SECONDS, _REST = 0.8, 3


class Reports(Protocol):
    def snapshot(self, thorough: bool = True) -> ModelSnapshot: ...


class _Shown(NamedTuple):
    engine: Reports
    caught_up: bool
    snapshot: ModelSnapshot  # its last sample is `caught_up`
    taken_at: int


@dataclass
class _Round:
    """One refresh of every model, which takes several turns if they are many."""

    waiting: deque[str]
    thorough: bool
    cost: float = 0.0


class Publisher:
    def __init__(self) -> None:
        self.latest = Snapshot(wall_clock(), problems=["starting"])
        self.frozen: Set[str] = set()  # models that keep the numbers they have for now
        self._shown: dict[str, _Shown] = {}
        self._quick = Pace(live=Pause(0.5, 1, share=0.02), backlog=Pause(5, 30, share=0.01))
        self._thorough = Pace(live=Pause(2, 60, share=0.01), backlog=Pause(60, 60, share=0.01))
        self._round: _Round | None = None
        self._next_turn_at = 0.0

    def publish(
        self,
        engines: Mapping[str, Reports],
        caught_up: Mapping[str, bool],
        health: Sequence[Sample],
        problems: Sequence[str],
        model_problems: Mapping[str, ModelProblem],
        config_problem: str | None,
    ) -> None:
        """Health and problems show at once, as does a model that is new or has fallen behind."""
        self._shown = {
            name: shown
            if (shown := self._shown.get(name)) and shown.engine is engine
            else _show(engine, caught_up[name], thorough=True)
            for name, engine in engines.items()
        }
        deadline = time.thread_time() + _TURN_SECONDS
        for name, shown in self._shown.items():
            if shown.caught_up and not caught_up[name]:
                self._shown[name] = _behind(shown)
            elif caught_up[name] > shown.caught_up and time.thread_time() < deadline:
                # Once a model shows as caught up, all its numbers must be current, slices too.
                self._shown[name] = _show(shown.engine, True, thorough=True)
        if time.monotonic() >= self._next_turn_at:
            self._refresh(caught_up, deadline)
        taken_at = min((shown.taken_at for shown in self._shown.values()), default=wall_clock())
        models = [
            _unless_blind(shown.snapshot, model_problems.get(name))
            for name, shown in self._shown.items()
        ]
        health = [*health, *_model_health(engines, model_problems)]
        self.latest = Snapshot(taken_at, models, health, problems, model_problems, config_problem)

    def _refresh(self, caught_up: Mapping[str, bool], deadline: float) -> None:
        """Take new numbers from one model after another, until this thread's CPU `deadline`."""
        if not self._round and self._quick.rested(caught_up):
            self._round = _Round(deque(self._shown), self._thorough.rested(caught_up))
        if not (current := self._round):
            return
        started = time.thread_time()
        while current.waiting and time.thread_time() < deadline:
            name = current.waiting.popleft()
            if name not in self.frozen and (shown := self._shown.get(name)):
                self._shown[name] = _show(shown.engine, shown.caught_up, current.thorough)
        current.cost += (cost := time.thread_time() - started)
        self._next_turn_at = time.monotonic() + _REST * min(cost, _TURN_SECONDS)
        if not current.waiting:
            (self._thorough if current.thorough else self._quick).rest(caught_up, current.cost)
            self._quick.rest(caught_up)
            self._round = None


def _show(engine: Reports, caught_up: bool, thorough: bool) -> _Shown:
    model = engine.snapshot(thorough)
    samples = [*model.samples, Sample("monitor_caught_up", {"model": model.name}, float(caught_up))]
    return _Shown(engine, caught_up, replace(model, samples=samples), wall_clock())


def _behind(shown: _Shown) -> _Shown:
    *samples, flag = shown.snapshot.samples
    snapshot = replace(shown.snapshot, samples=[*samples, flag._replace(value=0.0)])
    return shown._replace(caught_up=False, snapshot=snapshot)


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
