"""The verdicts depend on the changes alone: not on batches, restarts or the number of workers."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from monitor.alerts import AlertInputs, Steps, merge_steps
from monitor.alerts.inputs import keys
from monitor.alerts.inputs.counts import Rows, count, extend
from monitor.alerts.inputs.steps import HEARD
from monitor.catalogue import CATALOGUE
from monitor.core.events import PAIRS, PREDICTIONS, Changes
from monitor.core.times import FOREVER, HOUR
from monitor.metrics.versions.verdicts import Standing
from tests.alerts.support import START, Watch, binary, changes, scored, spread, text

SETTINGS = {"segments": ["shop"], "features": ["x", "kind"], "shadow": ["s"], "feedback": {}}
HOURS = 48


@pytest.fixture(scope="module", params=["binary", "regression"])
def story(request):
    """A task, changes in which things go wrong, and the gauges after reading them at once."""
    rng, task = np.random.default_rng(8), request.param
    times = np.sort(rng.integers(START, START + HOURS * HOUR, 60_000))
    bad = times > START + 38 * HOUR
    columns = {
        "version": rng.choice(["a", "b", "s"], len(times)),
        "segment__shop": text(rng.choice(list("pqr"), len(times))),
        "number__x": rng.normal(bad * 1.5),
        "text__kind": text(rng.integers(0, 40 + 20 * bad).astype(str)),
    }
    if task == "binary":
        batch = scored(rng, times, 2, lambda margin: margin * ~bad, **columns)
    else:
        label = rng.normal(size=len(times))
        batch = changes(times, label=label, prediction=rng.normal(label, 0.2 + 2 * bad), **columns)
    batch.columns["predicted_at"] = times - rng.integers(0, HOUR, len(times))
    watch = Watch(task, **SETTINGS)
    watch.add(batch)
    watch.advance(HOURS)
    firing = watch.firing()
    assert {"metric", "slice", "field"} <= {label for labels in firing for label in labels}
    return task, batch, watch.gauges()


def test_live_reading_with_restarts_equals_a_backlog(story):
    task, batch, expected = story
    rng, watch = np.random.default_rng(0), Watch(task, **SETTINGS)
    bounds = np.unique([0, 1, 50, *rng.integers(0, len(batch), 150), len(batch)])
    for turn, rows in enumerate(map(slice, bounds, bounds[1:])):
        watch.add(batch[rows])
        watch.advance((batch.times[rows][-1] - START) / HOUR - 1e-6)
        watch.gauges()
        if turn % 7 == 0:
            watch = watch.restarted(task, **SETTINGS)
    watch.advance(HOURS)
    assert watch.gauges() == pytest.approx(expected, rel=1e-9)


def test_shards_in_any_order_equal_one_process(story):
    task, batch, expected = story
    rng, watch = np.random.default_rng(0), Watch(task, **SETTINGS)
    shards = [Watch(task, **SETTINGS) for _ in range(3)]
    for turn, rows in enumerate(np.array_split(rng.permutation(len(batch)), 9)):
        shards[turn % 3].add(batch[rows])
    for hour in range(0, HOURS + 1, 8):
        watermark = START + hour * HOUR
        records = [shard.alert_inputs.close(watermark).to_record() for shard in shards]
        for steps in merge_steps([Steps.from_record(record) for record in records]):
            watch.evaluator.update(steps, watermark)
    assert watch.gauges() == pytest.approx(expected, rel=1e-9)


def test_every_gauge_is_finite_and_in_the_catalogue(story):
    common = {"model", "window", "version", "segment", "slice"}
    for (name, *labels), value in story[2].items():
        assert np.isfinite(value)
        assert dict(labels).keys() <= common | set(CATALOGUE[name].labels)


def test_state_is_plain_and_survives_new_segments_and_features(story):
    task, batch, expected = story
    watch = Watch(task, **SETTINGS)
    watch.add(batch)
    watch.advance(HOURS)
    for part in (*watch.evaluator.parts().values(), *watch.alert_inputs.parts().values()):
        json.dumps(
            [v for v in part.read().values() if not isinstance(v, np.ndarray)], allow_nan=False
        )
    changed = watch.restarted(task, segments=["town"], features=["x", "y"], shadow=["s"])
    gone = {("segment", "shop"), ("field", "kind")}
    assert changed.gauges() == {key: v for key, v in expected.items() if gone.isdisjoint(key)}
    assert watch.restarted(task, alerts={"step": "1m"}).firing() == []


def test_idle_state_is_not_written_again():
    watch = Watch()
    watch.add(binary(np.random.default_rng(0), spread(0, 1, 100)))
    revisions = []
    for hour in (1, 1.01):
        watch.advance(hour)
        parts = {**watch.alert_inputs.parts(), **watch.evaluator.parts()}
        revisions.append({name: part.revision for name, part in parts.items()})
    assert revisions[0] == revisions[1]


def corrected(pairs):
    """Every label taken back and given again the other way round, in one batch."""
    rows = np.tile(np.arange(len(pairs)), 2)
    signs = np.repeat(np.int8([-1, 1]), len(pairs))
    both = pairs[rows]
    return Changes(
        both.times, signs, {**both.columns, "label": both.columns["label"] ^ (signs > 0)}
    )


def test_a_verdict_is_stored_without_what_was_learned():
    watch = Watch()
    watch.add(binary(np.random.default_rng(0), spread(0, 3, 100)))
    watch.advance(3)
    before = watch.evaluator.parts()
    labels = {"metric": "accuracy", "version": "b", "against": "a"}

    watch.evaluator.judge_versions([Standing(labels, True, 1, 0.5, 0.9, (START, None))])

    after = watch.evaluator.parts()
    changed = {name for name in after if after[name].revision != before[name].revision}
    assert changed == {"incidents", "versions"}
    assert watch.value("degraded", **labels) == 1


def test_a_correction_counts_until_its_step_is_judged():
    pairs = binary(np.random.default_rng(0), spread(0, 1, 1000), error=1)
    pairs_after = binary(np.random.default_rng(0), spread(1.5, 2, 10))
    early, late = Watch(), Watch()
    early.add(pairs, corrected(pairs), kinds=[PAIRS])
    late.add(pairs, kinds=[PAIRS])
    late.advance(1)
    late.add(corrected(pairs), kinds=[PAIRS])
    for watch, accuracy in ((early, 1), (late, 0)):
        watch.add(pairs_after, kinds=[PAIRS])
        watch.advance(2)
        assert watch.value("reference", metric="accuracy") == accuracy


def test_labels_that_always_come_behind_the_clock_are_judged():
    rng, watch = np.random.default_rng(0), Watch()
    for hour in range(30):
        watch.advance(hour + 1.5)
        watch.add(binary(rng, spread(hour, hour + 1, 1000), 0.1 if hour < 28 else 0.3))
    assert watch.value("degraded", metric="accuracy") == 1


def test_what_was_never_counted_cannot_be_taken_back():
    watch = Watch()
    watch.add(binary(np.random.default_rng(0), spread(0, 1, 1000), sign=-1))
    assert set(watch.alert_inputs.close(FOREVER).tables) == {HEARD}


def test_an_open_step_stops_growing_with_traffic():
    rng, alert_inputs, sizes = np.random.default_rng(0), AlertInputs(Watch().model), []
    for _ in range(8):
        alert_inputs.add(PREDICTIONS, scored(rng, np.full(250_000, START)))
        sizes.append(len(alert_inputs.parts()["open"].read()["keys0"]))
    assert sizes[-1] < min(1.5 * sizes[0], 50_000)


def test_the_normal_auc_is_scikit_learns_with_ties():
    watch, pairs = Watch(), scored(np.random.default_rng(0), np.full(3000, START))
    scores = pairs.columns["score"]
    scores[:] = scores.round(1)
    watch.add(pairs, scored(np.random.default_rng(0), spread(1.5, 2, 10)))
    watch.advance(2)
    expected = roc_auc_score(pairs.columns["label"], scores)
    assert watch.value("reference", metric="roc_auc") == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.floats(-1e30, 1e30), min_size=1))
def test_codes_keep_the_order_of_numbers(values):
    codes = keys.of_numbers(np.sort(values))
    assert (np.diff(codes) >= 0).all()
    assert 0 <= codes[0] <= codes[-1] < keys.ABSENT


ROWS = st.tuples(
    st.sampled_from([-(2**41), 0, 1, 2, 7]),
    st.sampled_from("abc"),
    st.sampled_from([0, 1, keys.TEXT]),
    st.sampled_from([1, 1, -1, 2**40]),
)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.lists(ROWS, min_size=1), min_size=2, max_size=4))
def test_merged_counts_equal_a_plain_counter(batches):
    expected, merged = Counter(), None
    for batch in batches:
        steps, names, found, signs = zip(*batch, strict=True)
        groups = text(names)
        columns = np.array(steps), groups.codes, np.array(found), np.array(signs)
        table = count([Rows(*columns, groups.names)])
        merged = table if merged is None else extend(merged, [table.rows()])
        for *cell, sign in batch:
            expected[tuple(cell)] += sign
    steps, groups, found, counts, names = merged.rows()
    rows = zip(steps, [names[group] for group in groups], found, strict=True)
    assert sorted(zip(rows, counts, strict=True)) == sorted(i for i in expected.items() if i[1])
    assert (np.diff(merged.steps) > 0).all()
