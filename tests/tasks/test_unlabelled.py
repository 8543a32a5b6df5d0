"""`feedback: none`: gauges of the output, against NumPy."""

import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.errors import ConfigError
from monitor.state.compatibility import meaning, require_compatible
from tests.stats.support import START
from tests.tasks.support import Model


def test_a_detector_has_output_gauges_by_version_and_slice():
    rng = np.random.default_rng(0)
    scores, weights, sites = rng.normal(0, 2, 2000), rng.random(2000), rng.choice(["a", "b"], 2000)
    model = Model("binary", feedback="none", score_type="raw", threshold=3, segments=["site"])
    rows = zip(scores, weights, sites, strict=True)
    events = [{"score": score, "weight": weight, "site": site} for score, weight, site in rows]
    assert model.add([*events, {"site": "a"}]) == {2000: "missing_field"}
    series = model.series()
    for labels, rows in ({}, sites != ""), ({"segment": "site", "slice": "b"}, sites == "b"):
        mean, flagged = (np.average(x[rows], weights=weights[rows]) for x in (scores, scores >= 3))
        assert series("model_predictions", **labels) == rows.sum()
        assert series("model_output_mean", **labels) == pytest.approx(mean)
        assert series("model_predicted_rate", **labels) == pytest.approx(flagged)
    for level in (1, 10, 50, 90, 99):
        exact = np.percentile(scores, level, weights=weights, method="inverted_cdf")
        assert series("model_output", percentile=str(level)) == pytest.approx(exact, rel=0.016)
    assert (series("model_samples"), series("model_accuracy")) == (0, None)


@pytest.mark.parametrize(
    ("task", "events", "mean", "share_of_a"),
    [
        ("regression", [{"prediction": 1}, {"prediction": -4, "label": "x"}], -1.5, None),
        ("ranking", [{"items": [1, 2, 3]}, {"items": []}], 1.5, None),
        ("multiclass", [{"probabilities": {"a": 0.6, "b": 0.4}}, {"prediction": "b"}], 0.6, 0.5),
        ("multilabel", [{"prediction": ["a", "b"]}, {"probabilities": {"a": 0.9}}], 1.5, 1),
    ],
)
def test_every_task_can_go_without_labels(task, events, mean, share_of_a):
    model = Model(task, feedback="none")
    assert model.add(events) == {}
    series = Model(task, feedback="none").resume_from(model).series()
    assert series("model_output_mean") == pytest.approx(mean)
    assert series("model_predicted_rate", **{"class": "a"}) == share_of_a


def test_an_earlier_copy_of_a_prediction_takes_its_place():
    model = Model("binary", feedback="none")
    model.add([{"id": 1, "score": 0.9}])
    model.add([{"id": 1, "score": 0.25}], time=START - 1000)
    series = model.series()
    assert (series("model_output_mean"), series("model_predicted_rate")) == (0.25, 0)


def test_labels_that_are_wired_up_later_meet_the_held_predictions(tmp_path):
    before, after = Model("binary", feedback="none"), Model("binary", feedback={})
    before.add([{"id": 1, "score": 0.9}, {"id": 2, "score": 0.8}])
    require_compatible(after.config, meaning(before.config), tmp_path)
    after.resume_from(before).add([{"id": 1, "label": 1}, {"id": 2, "label": 0}], "feedback")
    assert after.series()("model_accuracy") == 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback": "none", "default_label": 0}, "without labels"),
        ({"feedback": "none", "false_positive_rates": [0.01]}, "`false_positive_rates` does not"),
        ({"feedback": "none", "top_shares": [0.01]}, "`top_shares` does not"),
        ({"feedback": "none", "costs": {"false_positive": 1, "false_negative": 5}}, "`costs` does"),
        ({"feedback": "labels"}, "such as {topic: labels}, or none"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        parse_model({"name": "m", "task": "binary", **settings})


@pytest.mark.parametrize(
    ("task", "field", "settings"),
    [("binary", "score", {"score_type": "raw", "threshold": 3}), ("regression", "prediction", {})],
)
def test_the_mean_of_outputs_around_zero_has_students_interval(task, field, settings):
    outputs = np.random.default_rng(0).normal(size=500)
    outputs += 0.001 - outputs.mean()
    model = Model(task, feedback="none", **settings)
    model.add([{field: output} for output in outputs])
    ends = [model.series()(f"model_output_mean_{end}") for end in ("lower", "upper")]
    half = 1.9647 * outputs.std(ddof=1) / np.sqrt(500)
    assert ends == pytest.approx([0.001 - half, 0.001 + half], rel=1e-3)
