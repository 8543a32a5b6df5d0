"""The laws that every summary obeys, on every kind of fact of every task.

Two ways of counting are the same if they store the same summaries and export the same gauges.
"""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from monitor.core.events import PAIRS, PREDICTIONS, WAITS, Changes
from monitor.core.parts import freeze
from monitor.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.stats import ModelStats, timeline
from tests.stats.support import (
    START,
    TASKS,
    Gauges,
    changes,
    close,
    model_of,
    retracted,
    simulated,
    stored,
)

pytestmark = pytest.mark.parametrize("task", TASKS)


def law(test):
    return settings(max_examples=4, phases=[Phase.generate])(
        given(seed=st.integers(0, 2**32))(test)
    )


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    """So that a few hundred facts split blocks and merge in several rounds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeline, "_BLOCK_ROWS", 1000)
        patch.setattr(timeline, "_MERGE_ROWS", 6000)
        yield


def model_for(task):
    return model_of(
        task,
        windows=["1m", "1h", "1d", 20],
        segments=["country"],
        shadow=["next"],
        outcomes=[{"name": "sale"}],
    )


def traffic(task, rng):
    """Facts of each kind, from days before `START` to a little after."""
    rows = rng.integers(1, 80)
    ages = rng.choice([SECOND, MINUTE, HOUR, DAY], rows) * rng.uniform(-0.01, 2, rows)
    times = START - ages.astype(np.int64)
    common = {
        "times": times,
        "predicted_at": times - rng.integers(0, HOUR, rows),
        "version": rng.choice(["", "old", "new", "next"], rows),
        "country": rng.choice(["fr", "jp", "us"][: rng.integers(1, 4)], rows),
    }
    if rng.random() < 0.7:
        common["weight"] = rng.gamma(1, 1, rows) * (rng.random(rows) < 0.9)
    sales = rng.poisson(0.5, rows)
    return {
        PAIRS: simulated(task, rng, rows, **common),
        PREDICTIONS: changes(**common),
        WAITS: changes(labelled=rng.random(rows) < 0.7, **common),
        "sale": changes(count=sales, value=sales * rng.lognormal(0, 3, rows), **common),
    }


def counted(task, *traffics):
    stats = ModelStats(model_for(task))
    for by_kind in traffics:
        for kind, batch in by_kind.items():
            stats.add(kind, batch)
    return stats


def merged(first, *others):
    for other in others:
        first.merge(other)
    return first


def assert_same(one, other):
    assert Gauges(one) == close(Gauges(other))
    assert stored(one) == close(stored(other))


@law
def test_merging_equals_counting_together_in_any_order_and_grouping(task, seed):
    a, b, c = (traffic(task, rng) for rng in np.random.default_rng(seed).spawn(3))
    together = counted(task, a, b, c)
    left = merged(merged(counted(task, a), counted(task, b)), counted(task, c))
    right = merged(counted(task, c), merged(counted(task, b), counted(task, a)))
    assert_same(left, together)
    assert_same(right, together)


@law
def test_the_empty_summary_is_the_identity(task, seed):
    a = traffic(task, np.random.default_rng(seed))
    assert_same(merged(counted(task), counted(task, a), counted(task)), counted(task, a))


@law
def test_a_retraction_leaves_no_trace(task, seed):
    rng = np.random.default_rng(seed)
    kept, wrong = traffic(task, rng), traffic(task, rng)
    stats = counted(task, wrong, kept)
    Gauges(stats, START - rng.integers(DAY))
    # The newest prediction time is left out: it outlasts only some dozens of retractions.
    for kind, batch in wrong.items():
        stats.add(kind, retracted(batch))
    found, expected = Gauges(stats), Gauges(counted(task, kept))
    assert found.without("as_of_timestamp_seconds") == close(
        expected.without("as_of_timestamp_seconds")
    )
    assert stored(stats, ["sums"]) == stored(counted(task, kept), ["sums"])


@law
def test_order_batch_size_reads_and_restarts_change_nothing(task, seed):
    rng = np.random.default_rng(seed)
    whole, stats = traffic(task, rng), counted(task)
    rounds = rng.integers(0, 5, len(whole[PAIRS]))
    for turn, watermark in enumerate(np.sort(START - rng.exponential(HOUR, 5).astype(int))):
        for kind, batch in whole.items():
            stats.add(kind, batch[rng.permutation(np.flatnonzero(rounds == turn))])
        action = rng.integers(4)
        if action == 0:
            stats.advance(int(watermark))
        elif action == 1:
            Gauges(stats, int(watermark))
        elif action == 2:
            saved, stats = freeze(stats.parts()), counted(task)
            stats.restore(saved)
    assert_same(stats, counted(task, whole))


@law
def test_a_weight_of_two_equals_counting_twice(task, seed):
    rng = np.random.default_rng(seed)
    pairs = simulated(task, rng, 60, country="fr")
    times = rng.integers(1, 4, 60)
    weighted = Changes(pairs.times, pairs.signs, {**pairs.columns, "weight": times.astype(float)})
    found = Gauges(counted(task, {PAIRS: weighted}))
    repeated = Gauges(counted(task, {PAIRS: pairs[np.arange(60).repeat(times)]}))
    unweighted = (
        "samples",
        "mape_left_out",
        *(n for n in found.names() if n.endswith(("_lower", "_upper"))),
    )
    assert found.without(*unweighted) == close(repeated.without(*unweighted))
