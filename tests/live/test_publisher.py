"""Many models share the publisher's time. The clock here is moved by the test."""

from types import SimpleNamespace

import pytest

from monitor.live import pace, publisher
from monitor.live.publisher import Publisher
from tests.export.snapshots import model


class Slow:
    """An engine whose snapshots take a tenth of a second."""

    def __init__(self, name, clock):
        self._snapshot, self._clock, self.asked = model(name), clock, []

    def snapshot(self, thorough):
        self._clock.cpu += 0.1
        self._clock.now += 0.1
        self.asked.append(thorough)
        return self._snapshot


@pytest.fixture
def fleet(monkeypatch):
    clock = SimpleNamespace(cpu=0.0, now=1000.0)
    clock.thread_time, clock.monotonic = lambda: clock.cpu, lambda: clock.now
    for module in (pace, publisher):
        monkeypatch.setattr(module, "time", clock)
    engines, shown = {f"m{n}": Slow(f"m{n}", clock) for n in range(40)}, Publisher()

    def step(caught_up):
        """What it cost, and how many models show as caught up."""
        clock.now, before = clock.now + 0.4, clock.cpu
        shown.publish(engines, dict.fromkeys(engines, caught_up), [], [], {}, None)
        samples = (sample for each in shown.latest.models for sample in each.samples)
        return clock.cpu - before, sum(s.value for s in samples if s.name == "monitor_caught_up")

    step(False)
    return step, engines, clock


def test_models_take_turns_within_a_share_of_the_time(fleet):
    step, engines, clock = fleet
    while step(True)[1] < len(engines):
        pass
    began, costs = clock.now, [step(True)[0] for _ in range(300)]
    assert max(costs) < 1 and 0.15 < sum(costs) / (clock.now - began) < 0.26
    turns = [len(engine.asked) for engine in engines.values()]
    assert min(turns) > 8 and max(turns) - min(turns) <= 1


def test_a_model_shows_as_behind_at_once_and_as_caught_up_only_with_all_its_numbers(fleet):
    step, engines, _ = fleet
    for engine in engines.values():
        engine.asked.clear()
    _, caught_up = step(True)
    assert 0 < caught_up == sum(engine.asked == [True] for engine in engines.values()) < 40
    assert step(False)[1] == 0


def test_a_frozen_model_keeps_its_numbers_until_it_has_caught_up():
    clock = SimpleNamespace(cpu=0.0, now=0.0)
    engines, shown = {name: Slow(name, clock) for name in "ab"}, Publisher()
    shown.frozen = {"a"}

    shown.publish(engines, {"a": False, "b": False}, [], [], {}, None)
    assert [len(engine.asked) for engine in engines.values()] == [1, 2]
    shown.publish(engines, {"a": True, "b": False}, [], [], {}, None)
    assert len(engines["a"].asked) == 2
