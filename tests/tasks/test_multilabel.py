"""Tags, against scikit-learn. `tests/engine` checks them through the service."""

import numpy as np
import pytest
from sklearn import metrics

from monitor import Monitor
from monitor.core.times import DAY
from tests.stats.support import START
from tests.tasks.support import Model

TAGS = list("abcdef")
SCORERS = {"precision": metrics.precision_score, "recall": metrics.recall_score}
SCORERS["f1"] = metrics.f1_score


def simulated(rng, rows):
    """An item's tags are hard or easy together."""
    truth = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 6)) > np.linspace(0, 1.5, 6)
    margins = 2 * truth - 1 + rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 6))
    return truth, 1 / (1 + np.exp(-margins))


def named(matrix):
    return [np.compress(row, TAGS).tolist() for row in matrix]


def expected(truth, scores, **weighted):
    for average in ("micro", "macro", "weighted"):
        options = {"average": average, **weighted}
        yield "roc_auc", average, metrics.roc_auc_score(truth, scores, **options)
        for name, scorer in SCORERS.items():
            yield name, average, scorer(truth, scores >= 0.5, **options)


@pytest.mark.parametrize("shape", ["maps", "top", "matrix"])
def test_every_metric_is_scikit_learns(shape):
    rng = np.random.default_rng(0)
    (truth, scores), weights = simulated(rng, 1000), rng.random(1000)
    if shape == "matrix":
        monitor = Monitor("multilabel", classes=TAGS)
        monitor.add_predictions(probabilities=scores, label=truth.astype(int), weight=weights)
    else:
        monitor, scores = Monitor("multilabel"), scores * (scores > 0.3 * (shape == "top"))
        maps = [{tag: own for tag, own in zip(TAGS, row, strict=True) if own} for row in scores]
        monitor.add_predictions(probabilities=maps, label=named(truth), weight=weights)
    value, served, weighted = monitor.results().value, scores >= 0.5, {"sample_weight": weights}
    for name, average, wanted in expected(truth, scores, **weighted):
        assert value(name, average=average) == pytest.approx(wanted), (name, average)
    for name, scorer in (*SCORERS.items(), ("roc_auc", metrics.roc_auc_score)):
        wanted = scorer(truth, scores if name == "roc_auc" else served, average=None, **weighted)
        assert [value(f"class_{name}", **{"class": t}) for t in TAGS] == pytest.approx(wanted)
    assert value("hamming_loss") == pytest.approx(metrics.hamming_loss(truth, served, **weighted))
    assert value("exact_match") == pytest.approx(metrics.accuracy_score(truth, served, **weighted))


def test_intervals_cover_the_truth_though_an_items_tags_go_wrong_together():
    groups, size = 200, 200
    truth, scores = simulated(np.random.default_rng(0), groups * size)
    ends = [f"{name}_{end}" for name in (*SCORERS, "roc_auc") for end in ("lower", "upper")]
    settings = {"limits": {"slices": groups}, "segments": ["group"], "metrics": {"sliced": ends}}
    monitor = Monitor("multilabel", classes=TAGS, **settings)
    group = np.arange(groups).repeat(size)
    monitor.add_predictions(probabilities=scores, label=truth.astype(int), group=group)
    value = monitor.results().value
    for name, average, wanted in expected(truth, scores):
        scopes = [{"segment": "group", "slice": str(n), "average": average} for n in range(groups)]
        inside = [
            value(f"{name}_lower", **s) < wanted < value(f"{name}_upper", **s) for s in scopes
        ]
        assert np.mean(inside) > 0.9, (name, average)


def test_an_unreviewed_item_is_unlabelled_and_an_empty_list_is_a_label():
    model = Model("multilabel")
    labels = [{}, {"label": None}, {"label": []}, {"label": ["a", "a"]}]
    assert model.add([{"prediction": ["a"]} | label for label in labels]) == {}
    series = model.series()
    assert (series("model_predictions"), series("model_samples")) == (4, 2)
    assert series("model_precision", average="micro") == 0.5


def test_a_served_list_wins_over_the_threshold_of_its_version():
    model = Model("multilabel", threshold={"strict": 0.8})
    event = {"probabilities": {"a": 0.6, "b": 0.9}}
    events = [{"label": ["a", "b"]}, {"version": "strict", "label": ["b"]}]
    events += [{"prediction": ["c"], "label": ["c"]}, {"prediction": [], "label": []}]
    assert model.add([event | own for own in events]) == {}
    assert model.series()("model_exact_match") == 1


def test_a_bad_event_is_rejected_alone():
    model = Model("multilabel", classes=["a", "b", "c"])
    good = {"prediction": ["a"], "label": '["a"]'}
    bad = [
        ({"label": "a,b"}, "wrong_type"),
        ({"label": ["z"]}, "unknown_class"),
        ({"label": [0, 1]}, "unknown_class"),
        ({"label": ["a", None]}, "wrong_type"),
        ({"label": [["a"]]}, "wrong_type"),
        ({"prediction": None}, "missing_field"),
        ({"probabilities": {"a": 2}}, "out_of_range"),
    ]
    for event, reason in bad:
        assert model.add([good, good | event, good | {"label": [1, 0, 0]}]) == {1: reason}, event
    series = model.series()
    assert (series("model_samples"), series("model_exact_match")) == (2 * len(bad), 1)


@pytest.mark.parametrize("classes", [None, ["a", "b"]])
@pytest.mark.parametrize("field", ["prediction", "label"])
@pytest.mark.parametrize("others", [[], ["a"], ["a", "b"]])
def test_a_nested_tag_rejects_only_its_event_however_long_the_other_lists(classes, field, others):
    model, good = Model("multilabel", classes=classes), {"prediction": others, "label": others}
    for nested in [["a"]], [{"tag": "a"}], ["a", ["b"]]:
        assert model.add([good, good | {field: nested}, good]) == {1: "wrong_type"}
    assert model.series()("model_samples") == 6


def test_idle_tags_make_room_and_the_micro_average_keeps_them():
    model = Model("multilabel", limits={"classes": 2})
    for month in range(6):
        hit, miss, time = f"hit{month}", f"miss{month}", START + month * 30 * DAY
        model.series(time)
        event = {"probabilities": {hit: 0.9, miss: 0.2}, "label": [hit, miss]}
        assert model.add([event, {"prediction": ["x", "y", "z"]}], time=time) == {
            1: "too_many_classes"
        }
    series = model.series()
    assert [series(f"model_{name}", average="micro") for name in SCORERS] == [1, 0.5, 2 / 3]


def test_rivers_multi_output_metrics_can_be_added():
    custom = [{"name": "same", "use": "river.metrics.multioutput.ExactMatch"}]
    model = Model("multilabel", metrics={"custom": custom})
    model.add([{"prediction": ["a"], "label": label} for label in (["a"], ["b"], [], ["a"])])
    samples = model.engine.snapshot().samples
    assert [sample.value for sample in samples if sample.name == "model_same"] == [0.5]
