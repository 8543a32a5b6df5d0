"""Fine panes are skipped only when a backlog is about to end, and never for long."""

from types import SimpleNamespace

import pytest

from monitor.core.parts import freeze
from monitor.core.times import DAY, MINUTE, SECOND
from monitor.live.last_stretch import LastStretch
from tests.join.harness import at
from tests.live.test_holdback import Live

NOW = 20_000 * DAY
OLD = NOW - 5 * DAY


@pytest.fixture
def reader():
    stretch, skipped = LastStretch(), []

    def follow(second, lag, read_to=OLD):
        engine = SimpleNamespace(skip_panes_to=skipped.append)
        stretch.follow(engine, read_to, lag, NOW + second * SECOND)
        return stretch.under_way

    return follow, skipped


def test_a_long_backlog_shows_its_numbers_until_half_a_minute_is_left(reader):
    follow, skipped = reader
    frozen = [follow(second, 100_000_000 - second * 1_000_000) for second in range(100)]
    assert frozen == [False] * 71 + [True] * 29
    assert skipped == [NOW + 71 * SECOND]
    assert not follow(100, 5, NOW + 71 * SECOND)


def test_one_that_stalls_shows_them_again_after_a_minute_and_is_not_skipped_twice(reader):
    follow, skipped = reader
    assert [follow(0, 900_000), follow(1, 800_000), follow(60, 700_000)] == [False, True, True]
    assert [follow(61, 700_000), follow(62, 300_000)] == [False, False]
    assert len(skipped) == 1


@pytest.mark.parametrize(
    ("lags", "read_to"),
    [
        ((900_000, 900_000, 950_000), OLD),
        ((90_000, 50_000, 10_000), OLD),
        ((900_000, 600_000, 300_000), NOW - 10 * MINUTE),
    ],
    ids=["not gaining", "few records", "few panes"],
)
def test_nothing_is_skipped_without_a_gain(reader, lags, read_to):
    follow, skipped = reader
    assert not any(follow(second, lag, read_to) for second, lag in enumerate(lags))
    assert skipped == []


def test_the_next_backlog_is_judged_afresh(reader):
    follow, skipped = reader
    for start in (0, 86_400):
        assert [follow(start, 900_000), follow(start + 1, 800_000)] == [False, True]
        assert not any(follow(start + late, 0, NOW + (start + late) * SECOND) for late in (2, 3))
    assert len(skipped) == 2


def test_windows_are_absent_and_not_empty_until_the_skipped_time_is_reached():
    def predictions(live):
        samples = (s for s in live.engine.snapshot().samples if s.name == "model_predictions")
        return {sample.labels["window"]: sample.value for sample in samples}

    live, restarted = Live(windows=["1h"]), Live(windows=["1h"])
    live.send("predictions", range(100), 0)
    live.look(0)
    assert predictions(live) == {"1h": 100, "all": 100}

    live.engine.skip_panes_to(at(90_000))
    restarted.engine.restore(freeze(live.engine.parts()))
    for own in (live, restarted):
        assert predictions(own) == {"all": 100}
        own.send("predictions", range(100, 130), 89_000)
        own.engine.advance(at(90_000))
        assert predictions(own) == {"1h": 30, "all": 130}
