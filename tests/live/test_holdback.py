"""When the watermark is held back, on a simulated wall clock."""

import numpy as np

from monitor.config import parse_model
from monitor.core.events import Decoded, Events
from monitor.core.times import DAY, NEVER, SECOND
from monitor.engine import Engine
from monitor.live.holdback import Holdback
from tests.join.harness import START, at


class Live:
    """A perfect model with `default_label`. Times are seconds, and odd ids are positive."""

    def __init__(self, engines=1, **settings):
        timing = {"wait": "20s", "default_label": 0, "feedback": {}, **settings}
        self.engine = Engine(parse_model({"name": "m", "task": "binary", **timing}))
        self._holdback, self._engines = Holdback(), engines

    def send(self, stream, ids, time):
        ids = np.array([id for id in ids if id % 2 or stream == "predictions"], np.uint64)
        columns = {"label" if stream == "feedback" else "prediction": (ids % 2).astype(np.int8)}
        hashes = np.column_stack([ids * np.uint64(0x9E3779B97F4A7C15), ids + 1])
        events = Events(hashes, np.full(len(ids), at(time)), columns, np.arange(len(ids)))
        self._holdback.see(self.engine, stream, events)
        self.engine.add(stream, Decoded(events, (), 0, str))

    def look(self, now, read_to=None, caught_up=True):
        reading = at(now if read_to is None else read_to), caught_up
        return self._holdback.advance(self.engine, reading, at(now), self._engines)

    @property
    def clock(self):
        return (self.engine.watermark - START) / SECOND

    def value(self, name):
        wanted = {"model": "m", "window": "all"}
        samples = self.engine.snapshot().samples
        return next((s.value for s in samples if (s.name, s.labels) == (name, wanted)), None)


def test_after_an_outage_producers_get_time_to_send_what_they_buffered():
    live = Live()
    live.send("predictions", range(100), 0)
    for now in range(45):
        live.look(now, read_to=0, caught_up=now < 10)
    assert not any(live.look(now) for now in range(45, 55))
    assert live.clock == 0
    live.send("feedback", range(100), 5)
    assert [live.look(now) for now in range(55, 75)][-1]
    assert live.clock == 74
    assert live.value("model_accuracy") == 1


def test_a_pause_of_the_process_itself_is_no_outage():
    live = Live()
    live.look(0)
    live.look(30, read_to=0, caught_up=False)
    assert live.look(31)


def test_the_clock_trails_a_slow_producer_so_that_its_numbers_stay_right():
    live, seen = Live(), []
    for now in range(120):
        live.send("predictions", range(20 * now, 20 * now + 20), now)
        if now >= 30:
            live.send("feedback", range(20 * (now - 30), 20 * (now - 29)), now - 30)
        live.look(now)
        seen.append(live.value("model_accuracy") if now % 10 == 0 else seen[-1])
    assert set(seen[40:]) == {1}
    assert 85 <= live.clock <= 91
    for now in range(120, 135):
        live.look(now)
    assert live.clock == 134


def test_stragglers_and_old_history_hold_nothing_back():
    live = Live()
    for now in range(10):
        live.look(now)
        live.send("feedback", range(1000 * now, 1000 * now + 500), now)
        live.send("feedback", range(10), now - 200)
        live.send("predictions", range(500), now - 4000)
    live.look(10)
    assert live.clock == 10


def test_a_backlog_moves_the_clock_only_after_many_events_and_forgets_nothing():
    live, days = Live(engines=100), DAY // SECOND
    live.send("predictions", range(100), -30 * days)
    assert not live.look(0, -20 * days, caught_up=False)
    assert live.engine.watermark == NEVER
    for day in -20, -10:
        live.send("predictions", range(-day * 10**6, -day * 10**6 + 150_000, 1), day * days)
        live.look(1, day * days, caught_up=False)
        assert live.clock == day * days
    live.send("feedback", range(100), -30 * days)
    assert live.engine.ledger.counts["feedback"]["matched"] == 50
