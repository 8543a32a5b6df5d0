import json

import numpy as np
import pytest

from monitor.core.events import PAIRS
from monitor.core.parts import SavedPart, freeze
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.stats import ModelStats
from tests.stats.support import (
    START,
    TASKS,
    Gauges,
    binary,
    changes,
    close,
    model_of,
    multiclass,
    ranking,
    regression,
    retracted,
    simulated,
    stats_of,
)


def as_stored(value):
    if not isinstance(value, np.ndarray):
        return json.loads(json.dumps(value))
    assert value.dtype.kind in "if"
    return np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)


def restarted(stats, model):
    saved = {
        name: SavedPart(revision, {key: as_stored(value) for key, value in record.items()})
        for name, (revision, record) in freeze(stats.parts()).items()
    }
    restored = ModelStats(model)
    restored.restore(saved)
    return restored


def week_of(task, rows=3000):
    rng = np.random.default_rng(0)
    times = START - (7 * DAY * rng.random(rows) ** 4).astype(int)
    groups = {"version": rng.choice(["a", "b"], rows), "country": rng.choice(["fr", "jp"], rows)}
    return simulated(task, rng, rows, times=times, **groups)


@pytest.mark.parametrize("task", TASKS)
def test_state_is_plain_and_restores_every_gauge(task):
    model = model_of(task, segments=["country"])
    stats = stats_of(model, week_of(task))
    expected = Gauges(stats)
    assert Gauges(restarted(stats, model)) == close(expected)


def test_a_checkpoint_rewrites_only_the_steps_that_changed():
    stats = stats_of(model_of("binary", segments=["country"]), week_of("binary", 100_000))
    stats.advance(START)
    before = {name: part.revision for name, part in stats.parts().items()}
    stats.add(PAIRS, binary([1], [0.9], version="a", country="fr"))
    changed = [n for n, part in stats.parts().items() if part.revision != before.get(n)]
    assert 1 <= len(changed) <= 6 < len(before) / 5


def test_changed_windows_keep_what_applies_and_take_corrections():
    pairs = week_of("regression")
    stats = stats_of(model_of("regression", windows=["1d"]), pairs)
    before = Gauges(stats)
    model = model_of("regression", windows=["7m", "1d", "30d", 50])
    stats = restarted(stats, model)
    found = Gauges(stats)
    assert found("mae") == close(before("mae"))
    assert found("samples", window="30d") == before("samples", window="1d")
    assert found("samples", window="7m") <= (pairs.times >= START - 8 * MINUTE).sum()
    stats.add(PAIRS, regression([0], [4], times=START + MINUTE))
    stats = restarted(stats, model)
    stats.add(PAIRS, retracted(pairs))
    found = Gauges(stats, START + MINUTE)
    for window in ("7m", "1d", "30d", "50", "all"):
        assert (found("samples", window=window), found("mae", window=window)) == (1, 4)


def test_a_new_segment_has_only_its_own_pairs_and_a_removed_one_goes():
    old = regression([0, 0], [1, 3], country="fr")
    stats = restarted(
        stats_of(model_of("regression"), old), model_of("regression", segments=["country"])
    )
    stats.add(PAIRS, retracted(old[:1]))
    stats.add(PAIRS, regression([0], [7], country="fr", times=START + HOUR))
    found = Gauges(stats)
    assert (found("mae"), found("mae", segment="country", slice="fr")) == (5, 7)
    stats = restarted(stats, model_of("regression"))
    assert not [name for name in stats.parts() if "slices" in name]
    assert Gauges(stats)("mae") == 5


def test_a_new_k_is_absent_from_windows_with_older_pairs():
    stats = stats_of(model_of("ranking", k=[2, 3]), ranking([[1, 2]], [[2]]))
    stats = restarted(stats, model_of("ranking", k=[1, 2]))
    assert Gauges(stats)("mrr", k="1") is None
    stats.add(PAIRS, ranking([[1, 2]], [[1]], times=START + 2 * HOUR))
    found = Gauges(stats, START + 2 * HOUR)
    assert [found("mrr", k=k) for k in ("1", "2", "3", "all")] == [None, 0.75, None, 0.75]
    assert found("mrr", k="1", window="1h") == 1


def test_a_metric_that_is_newly_sliced_is_absent_until_it_covers_the_window():
    settings = {"segments": ["country"], "windows": ["1h", 5]}
    old = binary([0] * 1000, [0.1] * 1000, country="fr")
    model = model_of("binary", **settings, metrics={"sliced": ["mean_score"]})
    stats = restarted(stats_of(model_of("binary", **settings), old), model)
    stats.add(PAIRS, binary([1], [0.9], country="fr", times=START + MINUTE))
    found, own = Gauges(stats, START + MINUTE), {"segment": "country", "slice": "fr"}
    for window in ("1h", "5", "all"):
        assert found("samples", window=window, **own) == 1001
        assert found("mean_score", window=window, **own) is None
        assert found("mean_score", window=window) == close(100.9 / 1001)
    stats = restarted(stats, model)
    stats.add(PAIRS, binary([1] * 5, [0.7] * 5, country="fr", times=START + 2 * HOUR))
    found = Gauges(stats, START + 2 * HOUR)
    means = [found("mean_score", window=window, **own) for window in ("1h", "5", "all")]
    assert means == [close(0.7), close(0.7), None]


def test_a_promoted_shadow_joins_the_pool_and_its_corrections_stay_out_of_slices():
    pairs = regression([0, 0, 0], [1, 3, 8], version=["a", "b", "b"], country="fr")
    stats = stats_of(model_of("regression", shadow=["b"], segments=["country"]), pairs)
    assert Gauges(stats)("mae") == 1
    stats = restarted(stats, model_of("regression", segments=["country"]))
    stats.add(PAIRS, retracted(pairs[2:]))
    found = Gauges(stats)
    assert (found("mae"), found("mae", segment="country", slice="fr")) == (2, 1)


def test_new_costs_and_outcomes_apply_and_old_outcomes_go():
    stats = stats_of(model_of("binary", outcomes=[{"name": "click"}]), binary([1, 0], [0.1, 0.1]))
    stats.add("click", changes(count=[1], value=[0.0]))
    costs = {"false_positive": 1, "false_negative": 10}
    stats = restarted(stats, model_of("binary", costs=costs, outcomes=[{"name": "sale"}]))
    stats.add("sale", changes(count=[1, 0], value=[4.0, 0.0]))
    found = Gauges(stats)
    assert found("cost") == 5
    assert [found("outcome_rate", outcome=name) for name in ("click", "sale")] == [None, 0.5]


def test_classes_are_matched_by_name():
    pairs = multiclass(list("abb"), list("acb"), np.eye(3)[[0, 2, 1]], "abc")
    stats = stats_of(model_of("multiclass", classes=list("abc")), pairs)
    model = model_of("multiclass", classes=list("dcba"))
    assert Gauges(restarted(stats, model)) == close(Gauges(stats_of(model, pairs)))


def test_a_slices_multiclass_auc_that_is_switched_on_leaves_out_windows_it_has_missed():
    def pairs(time):
        matrix = np.array([[0.8, 0.2], [0.3, 0.7]])
        return multiclass(np.arange(2), np.arange(2), matrix, range(2), times=time, country="fr")

    settings = {"segments": ["country"], "windows": ["1h"]}
    before = model_of("multiclass", **settings, metrics={"unsliced": ["roc_auc"]})
    stats = restarted(stats_of(before, pairs(START - DAY)), model_of("multiclass", **settings))
    stats.add(PAIRS, pairs(START))
    found, own = Gauges(stats), {"average": "macro", "segment": "country", "slice": "fr"}
    assert found("roc_auc", window="1h", **own) == 1
    assert found("roc_auc", window="all", **own) is None
