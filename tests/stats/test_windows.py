import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.times import DAY, HOUR, MILLISECOND, MINUTE, NEVER, SECOND
from monitor.metrics import evaluate
from monitor.stats import ModelStats
from tests.stats.support import (
    START,
    Gauges,
    binary,
    close,
    gauges,
    model_of,
    regression,
    retracted,
    simulated,
    state_bytes,
    stats_of,
)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=4), st.integers(0, 10 * DAY))
def test_a_time_window_holds_its_length_and_at_most_a_thirtieth_more(seconds, offset):
    now, model = START + offset, model_of("binary", windows=[f"{s}s" for s in seconds])
    ages = np.concatenate([np.linspace(0, 1.1 * s * SECOND, 500) for s in seconds]).astype(int)
    stats = stats_of(model, binary(ages * 0, ages * 0, times=now - ages), kind=PREDICTIONS)
    for later in (0, min(seconds) * SECOND // 3, max(seconds) * SECOND // 2):
        found = Gauges(stats, now + later)
        for s in seconds:
            least, most = ((ages + later <= s * SECOND * part).sum() for part in (1, 31 / 30))
            assert least <= found("predictions", window=f"{s}s") <= most
        assert found("predictions") == len(ages)


def test_facts_a_little_ahead_of_the_clock_are_in_every_window():
    found = gauges(model_of("regression"), regression([1], [2], times=START + 59 * MINUTE))
    assert [found("mae", window=w) for w in ("1h", "1d", "7d", "1000", "all")] == [1] * 5


def test_facts_without_times_count_only_in_all():
    found = gauges(model_of("regression"), regression([1], [3], times=NEVER), watermark=NEVER)
    assert found("mae") == 2
    assert {dict(key[1:])["window"] for key in found} == {"all"}
    assert not found.names() & {"as_of_timestamp_seconds", "monitor_label_delay_seconds"}


def test_before_any_fact_there_are_only_zero_counts():
    for task in ("binary", "multiclass", "regression", "ranking"):
        model = model_of(task, segments=["country"], outcomes=[{"name": "sale"}])
        found = gauges(model, watermark=NEVER)
        assert found.names() == {"samples", "predictions"}
        assert set(found.values()) == {0}


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1, 7, 1500]), st.sampled_from([3, 400, 10**7]))
def test_a_count_window_is_the_fewest_newest_steps_with_that_many_served_pairs(seed, size, span):
    rng = np.random.default_rng(seed)
    steps, errors = rng.integers(0, span, 6000), rng.random(6000)
    versions, countries = rng.choice(["a", "b", "dark"], 6000), rng.choice(["fr", "jp"], 6000)
    pairs = regression(
        np.zeros(6000),
        errors,
        times=START + steps * MILLISECOND,
        version=versions,
        country=countries,
    )
    model = model_of("regression", windows=[size], shadow=["dark"], segments=["country"])
    stats = ModelStats(model)
    order = np.argsort(steps + rng.normal(0, span / 5, 6000))
    for rows in np.array_split(order, rng.integers(1, 9)):
        stats.add(PAIRS, pairs[rows])
        evaluate(model, stats, START)
    live = rng.random(6000) < 0.9
    stats.add(PAIRS, retracted(pairs[~live]))
    served = live & (versions != "dark")
    inside = live & (steps >= np.sort(steps[served])[-size])
    found = Gauges(stats)
    for rows, labels in (
        (inside & served, {}),
        (inside & (versions == "dark"), {"version": "dark"}),
        (inside & served & (countries == "jp"), {"segment": "country", "slice": "jp"}),
    ):
        expected = [rows.sum(), close(errors[rows].mean())] if rows.any() else [None, None]
        assert [found(name, window=str(size), **labels) for name in ("samples", "mae")] == expected


def test_each_kind_of_fact_has_its_own_count_window():
    stats = stats_of(
        model_of("binary", windows=[2]), binary([1, 0, 1], [1, 1, 1], times=[1000, 2000, 3000])
    )
    stats.add(PREDICTIONS, binary([0] * 9, [0] * 9, times=START + np.arange(9) * SECOND))
    found = Gauges(stats)
    assert (found("predictions", window="2"), found("accuracy", window="2")) == (2, 0.5)


@pytest.mark.parametrize(
    ("gap", "clock_follows", "version"),
    [(0, True, "a"), (2 * MINUTE, True, "a"), (2 * MINUTE, False, "a"), (2 * MINUTE, True, "dark")],
    ids=["one timestamp", "steady", "clock not started", "shadow only"],
)
def test_memory_levels_off(gap, clock_follows, version):
    rng, sizes = np.random.default_rng(0), []
    stats = ModelStats(model_of("binary", shadow=["dark"], windows=["1h", "1d", 10]))
    for turn in range(8):
        times = START + (turn * 20_000 + np.arange(20_000)) * gap
        stats.add(
            PAIRS,
            binary(rng.random(20_000) < 0.3, rng.random(20_000), times=times, version=version),
        )
        stats.advance(times[-1] if clock_follows else NEVER)
        sizes.append(state_bytes(stats))
    assert max(sizes[4:]) < 1.2 * max(sizes[:4])


def test_a_version_that_stops_loses_its_series_as_its_windows_empty():
    stats = stats_of(model_of("regression"), regression([0], [1], version="old"))
    stats.add(PAIRS, regression([0], [3], version="new", times=START + 2 * HOUR))
    found = Gauges(stats, START + 2 * HOUR)
    assert not [key for key in found if {("version", "old"), ("window", "1h")} <= set(key)]
    assert found("mae", version="old", window="1d") == 1


def test_retired_names_go_and_pooled_series_keep_their_counts():
    model = model_of("regression", segments=["country"], shadow=["dark"])
    versions, countries = ["old", "new", "dark"], ["fr", "jp", "jp"]
    stats = stats_of(model, regression([0, 0, 0], [1, 3, 50], version=versions, country=countries))
    assert Gauges(stats)("mae", version="old") == 1
    for column, name in (("version", "old"), ("version", "dark"), ("segment.country", "fr")):
        stats.retire(column, name)
    found = Gauges(stats)
    assert (found("mae"), found("mae", window="1000"), found("mae", version="new")) == (2, 2, 3)
    assert not {"old", "dark", "fr"} & {value for key in found for _, value in key[1:]}
    stats.add(PAIRS, regression([0, 0], [5, 7], version=["old", "newer"], country="us"))
    found = Gauges(stats)
    assert [found("mae", version=version) for version in ("old", "newer")] == [5, 7]
    assert found("mae", segment="country", slice="us") == 6


def test_names_past_a_limit_pool_in_other():
    model = model_of("regression", segments=["country"])
    stats = stats_of(model, regression([0, 0, 0], [1, 3, 8], country=["fr", "jp", "us"]))
    stats.pool("segment.country", {"us"})
    found = Gauges(stats)
    by_slice = [found("mae", segment="country", slice=s) for s in ("fr", "__other__", "us")]
    assert by_slice == [None, 2, 8]


def test_names_that_come_and_go_do_not_pile_up():
    stats = ModelStats(model_of("binary", windows=[]))
    for turn in range(30):
        stats.add(PAIRS, binary([1], [0.9], version=f"v{turn}"))
        stats.retire("version", f"v{turn}")
        assert Gauges(stats)("samples") == turn + 1
    assert len(stats.vocabulary.groups.names) <= 3


def test_results_are_reused_only_while_nothing_changes():
    model = model_of("binary")
    stats = stats_of(model, simulated("binary", np.random.default_rng(0), 50))
    first = evaluate(model, stats, START)
    assert all(a is b for a, b in zip(first, evaluate(model, stats, START + 1), strict=True))
    stats.add(PAIRS, binary([1], [0.9], times=START - 3 * DAY))
    found = Gauges(stats)
    assert [found("samples", window=w) for w in ("1d", "7d", "1000", "all")] == [50, 51, 51, 51]


def test_as_of_and_label_delay_follow_the_prediction_times():
    delays = np.arange(1, 101) * SECOND
    pairs = regression(np.zeros(100), np.ones(100), predicted_at=START - delays, version="a")
    stats = stats_of(model_of("regression"), pairs)
    found = Gauges(stats)
    assert found("as_of_timestamp_seconds") == START / SECOND - 1
    for level in (50, 90, 99):
        assert found("monitor_label_delay_seconds", percentile=str(level)) == close(level, 0.01)
    stats.add(PAIRS, retracted(pairs[:10]))
    assert Gauges(stats)("as_of_timestamp_seconds", window="1h") == START / SECOND - 11
    at_once = gauges(model_of("regression"), regression([0], [1]))
    assert at_once("monitor_label_delay_seconds", percentile="99") == 0
