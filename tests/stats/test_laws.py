"""The laws that every accumulator obeys. Tasks, kinds and accumulators are found, not listed.

Two ways of counting are the same if they store the same summaries and export the same gauges.
"""

import sys

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from monitor.core.events import PAIRS, Changes
from monitor.core.times import DAY, HOUR
from monitor.stats import ModelStats, timeline
from monitor.stats.accumulators import Accumulator
from tests.stats.support import START, Gauges, close, retracted, stored, text
from tests.stats.test_restore import restarted
from tests.stats.traffic import TASKS, model_for, traffic

FORMS = ("sums", "histograms", "latest")


def law(test):
    seeded = given(seed=st.integers(0, 2**32))(test)
    return pytest.mark.parametrize("task", TASKS)(
        settings(max_examples=3, phases=[Phase.generate])(seeded)
    )


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    """So that a few hundred facts split blocks and merge in several rounds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeline, "_BLOCK_ROWS", 1000)
        patch.setattr(timeline, "_MERGE_ROWS", 6000)
        yield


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


def test_the_laws_reach_every_accumulator():
    """One that needs a setting to be switched on needs a line in `traffic.OPTIONS`."""
    modules = [module for name, module in sys.modules.items() if name.startswith("monitor.")]
    found = (value for module in modules for value in vars(module).values())
    expected, reached = {own.name for own in found if isinstance(own, Accumulator)}, set()
    for task in TASKS:
        drawn = traffic(task, np.random.default_rng(0))
        stats = counted(task, drawn)
        kept = {(kind, field.partition(".")[0]) for kind, field, *_ in stored(stats, FORMS)}
        tracks = ((kind, own) for kind in drawn for own in stats.of_kind(kind).plan.tracks.values())
        planned = {(kind, name) for kind, own in tracks for name in own.accumulators}
        assert kept == planned, task
        reached |= {name for _, name in kept}
    assert expected <= reached


@law
def test_merging_is_associative_and_commutative_and_equals_counting_together(task, seed):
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
def test_a_checkpoint_keeps_everything(task, seed):
    a = traffic(task, np.random.default_rng(seed))
    assert_same(restarted(counted(task, a), model_for(task)), counted(task, a))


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
    rounds = {kind: rng.integers(0, 5, len(batch)) for kind, batch in whole.items()}
    for turn, watermark in enumerate(np.sort(START - rng.exponential(HOUR, 5).astype(int))):
        for kind, batch in whole.items():
            stats.add(kind, batch[rng.permutation(np.flatnonzero(rounds[kind] == turn))])
        action = rng.integers(4)
        if action == 0:
            stats.advance(int(watermark))
        elif action == 1:
            Gauges(stats, int(watermark))
        elif action == 2:
            stats = restarted(stats, stats.model)
    assert_same(stats, counted(task, whole))


@law
def test_a_weight_of_two_equals_counting_twice(task, seed):
    rng = np.random.default_rng(seed)
    if (pairs := traffic(task, rng).get(PAIRS)) is None:
        return
    # All at one time and of one version, so that neither a count window nor a comparison differs.
    columns = {**pairs.columns, "version": text(["old"] * len(pairs))}
    columns.pop("weight", None)
    pairs = Changes(
        np.full(len(pairs), START), pairs.signs, columns | {"predicted_at": pairs.times * 0 + START}
    )
    times = rng.integers(1, 4, len(pairs))
    weighted = Changes(pairs.times, pairs.signs, {**pairs.columns, "weight": times.astype(float)})
    found = Gauges(counted(task, {PAIRS: weighted}))
    repeated = Gauges(counted(task, {PAIRS: pairs[np.arange(len(pairs)).repeat(times)]}))
    unweighted = (
        "samples",
        "mape_left_out",
        *(n for n in found.names() | repeated.names() if n.endswith(("_lower", "_upper"))),
    )
    values = found.without(*unweighted)
    # An operating point needs a whole pair beyond its cut, and a weight makes no more pairs.
    cuts = ("recall_at_fpr", "precision_at_top", "recall_at_top")
    expected = repeated.without(*unweighted).items()
    assert values == close(
        {key: own for key, own in expected if key in values or key[0] not in cuts}
    )
