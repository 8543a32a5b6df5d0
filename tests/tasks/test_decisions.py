"""Where a classifier's decisions come from, and the rates of what it predicts."""

import numpy as np
import pandas as pd
import pytest

from monitor.core.times import DAY, FOREVER
from tests.stats.support import START
from tests.tasks.support import Model

EVENTS = [
    {"id": 1, "version": "old", "score": 0.4, "label": 1},
    {"id": 2, "version": "new", "score": 0.7, "label": 1},
    {"id": 3, "version": "new", "score": 0.1, "label": 0},
]


def test_the_default_threshold_is_for_the_versions_that_the_map_does_not_name():
    model = Model("binary", threshold={"old": 0.3, "default": 0.8})
    model.add(EVENTS)
    series = model.series()
    assert [series("model_recall", version=name) for name in ("old", "new")] == [1, 0]
    assert series("model_undecided_rate") is None


def test_without_a_default_a_versions_decisions_are_unknown(caplog):
    custom = [{"name": "own", "use": "river.metrics.Accuracy"}]
    settings = {"name": "uncut", "threshold": {"old": 0.3}, "metrics": {"custom": custom}}
    before = Model("binary", feedback={}, **settings)
    before.add(EVENTS[:2])
    before.add([EVENTS[2], {"id": 4, "version": "served", "score": 0.1, "prediction": 1}])
    model = Model("binary", feedback={}, **settings).resume_from(before)
    model.add([*EVENTS, {"id": 4, "label": 1}], "feedback")
    series = model.series()

    def value(name, **labels):
        return series(f"model_{name}", model="uncut", **labels)

    for name in "accuracy", "precision", "recall", "f1", "mcc", "specificity", "predicted_rate":
        assert value(name, version="new") is None
    assert [value(name, version="new") for name in ("samples", "roc_auc")] == [2, 1]
    assert [value(name) for name in ("accuracy", "predicted_rate", "undecided_rate")] == [1, 1, 0.5]
    assert value("own", window=1000) == 1
    assert caplog.text.count("version 'new', since `threshold` has no cut") == 1
    assert "served" not in caplog.text


def test_the_alerts_leave_out_a_version_without_a_threshold():
    def versions_seen(threshold):
        model = Model("binary", threshold=threshold, alerts={})
        model.add(EVENTS)
        steps, _ = model.engine.take_alert_inputs(FOREVER)
        used = (t.names[code] for t in steps.tables.values() for code in np.unique(t.groups))
        return {"old", "new"}.intersection(used)

    assert versions_seen({"old": 0.5}) == {"old"}
    assert versions_seen({"old": 0.5, "default": 0.5}) == {"old", "new"}


def test_tags_are_unknown_without_a_threshold_too():
    model = Model("multilabel", threshold={"old": 0.3})
    tagged = {"probabilities": {"a": 0.4, "b": 0.1}, "label": ["a"]}
    model.add([tagged | {"version": "old"}, tagged | {"version": "new"}])
    series = model.series()
    assert [series("model_exact_match", version=name) for name in ("old", "new")] == [1, None]
    assert (series("model_exact_match"), series("model_undecided_rate")) == (1, 0.5)
    assert series("model_output_mean") == 1


def test_served_decisions_are_mapped_and_still_told_apart_for_the_default_label():
    model = Model(
        "binary",
        classes=["fine", "fraud"],
        decisions={"approve": "fine", "review": "fraud", "decline": "fraud"},
        feedback={},
        default_label="fine",
        default_label_where={"prediction": ["approve", "review"]},
    )
    served = ["approve", "review", "review", "DECLINE", "fraud", "hold"]
    events = [{"id": id, "prediction": each, "score": 0.9} for id, each in enumerate(served)]
    assert model.add(events) == {5: "unknown_class"}
    assert model.add([{"id": 1, "label": "fraud"}, {"id": 2, "label": "review"}], "feedback") == {
        1: "unknown_class"
    }
    series = model.series(START + DAY)
    assert series("model_predicted_rate") == 0.8
    assert (series("model_samples"), series("model_precision")) == (3, 0.5)


@pytest.mark.parametrize("weighted", [False, True])
def test_rates_and_means_need_no_label_to_have_come(weighted):
    rng = np.random.default_rng(0)
    chances = pd.DataFrame(rng.dirichlet([1, 2, 3], 600), columns=list("abc"))
    rows = pd.DataFrame({"id": range(600), "weight": rng.random(600) if weighted else 1.0})
    rows = rows.assign(version=rng.choice(["1", "2"], 600), site=rng.choice(["x", "y"], 600))
    outputs = {
        "binary": ({"score": chances.c}, chances.c, {(): chances.c >= 0.5}),
        "regression": ({"prediction": chances.a * 9}, chances.a * 9, {}),
        "multiclass": (
            {"probabilities": chances.to_dict("records")},
            chances.max(axis=1),
            {(("class", name),): chances.idxmax(axis=1) == name for name in "abc"},
        ),
    }
    scopes = [({"version": "2"}, rows.version == "2"), ({}, rows.id >= 0)]
    scopes.append(({"segment": "site", "slice": "y"}, rows.site == "y"))
    for task, (fields, output, flags) in outputs.items():
        model = Model(task, feedback={}, segments="site")
        model.add(rows.assign(**fields).to_dict("records"))
        series = model.series()
        for scope, own in scopes:
            mean = np.average(output[own], weights=rows.weight[own])
            assert series("model_output_mean", **scope) == pytest.approx(mean)
            for labels, flagged in flags.items():
                rate = np.average(flagged[own], weights=rows.weight[own])
                assert series("model_predicted_rate", **scope, **dict(labels)) == pytest.approx(
                    rate
                )


def test_only_the_commonest_classes_have_a_rate():
    model = Model("multiclass", feedback={}, segments="site")
    names = [f"c{number}" for number in range(40) for _ in range(number + 1)]
    model.add([{"id": id, "prediction": name, "site": "x"} for id, name in enumerate(names)])
    rates = [dict(labels) for name, labels in model.series() if name == "model_predicted_rate"]
    for sliced, first in (False, 10), (True, 30):
        found = {labels["class"] for labels in rates if ("slice" in labels) == sliced}
        assert found == {f"c{number}" for number in range(first, 40)}
