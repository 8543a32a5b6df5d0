"""Multiclass estimates against what scikit-learn measures once the labels are known."""

import numpy as np
import pytest
from sklearn import metrics

from monitor.alerts import Steps, merge_steps
from monitor.alerts.estimates.classes import MOST_CLASSES
from monitor.core.columns import Categories, Probabilities
from monitor.core.events import PREDICTIONS
from monitor.core.times import HOUR
from tests.alerts.support import START, Watch, changes, spread


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def traffic(rng, hour, names="abcde", sharpness=2.0, tilt=0.5, rows=40_000, raw=False, **columns):
    """An overconfident model. `tilt` makes the first classes the commoner ones."""
    logits = rng.normal(-tilt * np.arange(len(names)), sharpness, (rows, len(names)))
    truth = softmax(logits * 0.8)
    label = (rng.random((rows, 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
    scores = logits - logits.mean(axis=1, keepdims=True) if raw else softmax(logits)
    return changes(
        spread(hour, hour + 1, rows),
        probabilities=Probabilities(scores, list(names)),
        prediction=Categories(logits.argmax(axis=1), list(names)),
        label=Categories(label, list(names)),
        **columns,
    )


def realised(*batches):
    label, predicted = (
        np.concatenate([np.array(b.columns[c].names)[b.columns[c].codes] for b in batches])
        for c in ("label", "prediction")
    )
    classes, sizes = np.unique(label, return_counts=True)
    areas = []
    for name in classes:
        scores = [
            given.matrix[:, given.names.index(name)] if name in given.names else [0] * len(given)
            for given in (batch.columns["probabilities"] for batch in batches)
        ]
        areas.append(metrics.roc_auc_score(label == name, np.concatenate(scores)))
    found = {}
    for average, weights in (("macro", None), ("weighted", sizes)):
        values = metrics.precision_recall_fscore_support(
            label, predicted, average=average, zero_division=0
        )
        named = zip(("precision", "recall", "f1"), values, strict=False)
        found |= {(name, average): value for name, value in named}
        found["roc_auc", average] = np.average(areas, weights=weights)
    return found


def assert_close(watch, *batches, within=0.015, window="1h", **labels):
    truth = realised(*batches)
    estimates = {
        (name, average): watch.value(f"{name}_estimated", average=average, window=window, **labels)
        for name, average in truth
    }
    assert estimates == pytest.approx(truth, abs=within)


def estimated(watch):
    return {key: value for key, value in watch.gauges().items() if key[0].endswith("_estimated")}


@pytest.mark.parametrize("raw", [False, True])
def test_averages_follow_the_inputs_without_labels(rng, raw):
    watch = Watch("multiclass", score_type="raw" if raw else "probability")
    before, after = traffic(rng, 0, raw=raw), traffic(rng, 1, sharpness=1.4, tilt=0.3, raw=raw)
    watch.add(before)
    watch.add(after, kinds=[PREDICTIONS])
    watch.advance(2)
    assert realised(before)["f1", "weighted"] > realised(after)["f1", "weighted"] + 0.08
    # A shift changes what one raw score means, since that depends on the others.
    assert_close(watch, after, within=0.03 if raw else 0.015)


def test_a_class_may_come_later_and_one_that_left_is_not_averaged(rng):
    watch = Watch("multiclass")
    batches = [traffic(rng, hour, names) for hour, names in enumerate(("abc", "dcb", "dcb"))]
    watch.add(batches[0])
    watch.advance(1)
    watch.add(batches[1])
    watch.add(batches[2], kinds=[PREDICTIONS])
    watch.advance(3)
    assert_close(watch, batches[2])
    assert_close(watch, *batches, window="all")


def test_a_class_that_only_labels_have_lowers_the_averages(rng):
    watch, batches = Watch("multiclass"), [traffic(rng, hour, "abc") for hour in (0, 1)]
    for batch in batches:
        codes = np.where(rng.random(len(batch)) < 0.1, 3, batch.columns["label"].codes)
        batch.columns["label"] = Categories(codes, ["a", "b", "c", "new", "unused"])
    watch.add(batches[0])
    watch.add(batches[1], kinds=[PREDICTIONS])
    watch.advance(2)
    assert_close(watch, batches[1])


def test_versions_have_their_own_and_rows_without_scores_are_left_out(rng):
    watch = Watch("multiclass", shadow=["new\n"])
    served, shadow = traffic(rng, 0, version="old"), traffic(rng, 0, sharpness=1, version="new\n")
    unscored = traffic(rng, 0, sharpness=0.1, version="old")
    unscored.columns["probabilities"].matrix[:] = np.nan
    watch.add(served, shadow, unscored)
    watch.advance(1)
    assert_close(watch, shadow, version="new\n")
    watch.evaluator.retire("version", "old")
    assert_close(watch, served)


def test_shards_and_restarts_equal_one_process(rng):
    batches = [
        traffic(rng, hour, names, rows=2000, version=rng.choice(["v1", "v2"], 2000))
        for hour, names in enumerate(("ab", "cba", "dbe"))
    ]
    whole, merged = Watch("multiclass"), Watch("multiclass")
    whole.add(*batches)
    whole.advance(3)
    shards = [Watch("multiclass") for _ in range(2)]
    for hour, batch in enumerate(batches, 1):
        for index, shard in enumerate(shards):
            shard.add(batch[index::2])
        shards = [shard.restarted("multiclass") for shard in shards]
        records = [shard.alert_inputs.close(START + hour * HOUR).to_record() for shard in shards]
        for steps in merge_steps([Steps.from_record(record) for record in records]):
            merged.evaluator.update(steps, START + hour * HOUR)
        merged = merged.restarted("multiclass")
    assert whole.value("f1_estimated", window="1h", version="v2", average="macro") > 0
    assert estimated(merged) == pytest.approx(estimated(whole), rel=1e-9)


@pytest.mark.parametrize("first", [0, MOST_CLASSES - 1], ids=["at once", "over time"])
def test_past_the_limit_on_classes_only_accuracy_is_estimated(rng, first):
    watch, names = Watch("multiclass"), [f"c{n}" for n in range(MOST_CLASSES + 1)]
    watch.add(traffic(rng, 0, names[:-1], rows=1000))
    watch.advance(1)
    assert len({key[0] for key in estimated(watch)}) == 5
    for hour, some in enumerate((names[first:], names[:3]), 1):
        watch.add(traffic(rng, hour, some, rows=1000))
        watch.advance(hour + 1)
        watch = watch.restarted("multiclass")
        assert {key[0] for key in estimated(watch)} == {"model_accuracy_estimated"}
