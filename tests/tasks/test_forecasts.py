"""Quantiles, RMSLE and the naive forecast. `tests/engine` checks them through the service."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss, root_mean_squared_log_error

from monitor import Monitor
from monitor.config import parse_model
from monitor.core.errors import ConfigError
from tests.stats.support import START
from tests.tasks.support import Model


def test_a_p90_that_slid_to_the_median_has_a_better_mae_and_half_the_coverage():
    labels = np.random.default_rng(0).normal(100, 10, 5000)
    found = []
    for forecast in (112.8, 100.0):
        monitor = Monitor("regression", quantiles={0.9: "prediction"})
        monitor.add_predictions(prediction=(served := np.full(5000, forecast)), label=labels)
        value = monitor.results().value
        found.append((value("mae"), round(value("quantile_coverage", quantile=0.9), 1)))
        expected = mean_pinball_loss(labels, served, alpha=0.9)
        assert value("pinball_loss", quantile=0.9) == pytest.approx(expected)
    assert found[1][0] < found[0][0] and [coverage for _, coverage in found] == [0.9, 0.5]


def test_the_median_stands_in_for_the_point_and_a_bad_event_is_rejected_alone():
    model = Model("regression", quantiles={0.5: "q.mid", 0.9: "q.high"}, naive="last")
    good = {"q": {"mid": 4, "high": 6}, "label": 5}
    bad = [{"q": {"mid": 4}}, {"q": {"mid": "x", "high": 1}}, {"last": "x"}]
    events = [good, good | {"prediction": 8, "last": 1}, *(good | own for own in bad)]
    assert model.add(events) == {2: "missing_field", 3: "wrong_type", 4: "wrong_type"}
    series = model.series()
    names = ("mae", "relative_mae", "interval_width")
    assert [series(f"model_{name}") for name in names] == [2, 0.75, 2]


def test_predictions_held_from_before_the_quantiles_count_only_for_their_point():
    before = Model("regression", feedback={})
    before.add([{"id": 1, "prediction": 3}])
    model = Model("regression", feedback={}, quantiles={0.9: "p90"}).resume_from(before)
    model.add([{"id": 1, "label": 4}], "feedback")
    model.add([{"id": 2, "prediction": 3, "p90": 16}], time=START + 1)
    model.add([{"id": 2, "label": 6}], "feedback", START + 1)
    series = model.series()
    assert series("model_mae") == 2
    assert series("model_pinball_loss", quantile="0.9") == pytest.approx(1)


def test_rmsle_is_absent_while_the_window_holds_a_value_it_is_not_defined_for():
    model = Model("regression", feedback={})
    model.add([{"id": 1, "prediction": 0}, {"id": 2, "prediction": 7}])
    model.add([{"id": 1, "label": 3}, {"id": 2, "label": -1}], "feedback")
    assert model.series()("model_rmsle") is None
    model.add([{"id": 2, "label": 0}], "feedback", START + 1)
    expected = root_mean_squared_log_error([3, 0], [0, 7])
    assert model.series()("model_rmsle") == pytest.approx(expected)


def test_the_interval_of_the_relative_mae_covers_the_truth():
    rng, groups, size = np.random.default_rng(0), 400, 200
    shared = rng.normal(0, 1, groups * size)
    own, naive = (shared + rng.normal(0, spread, len(shared)) for spread in (0.5, 1))
    settings = {"limits": {"slices": groups}, "segments": ["group"], "naive": "naive"}
    sliced = {"sliced": ["relative_mae_lower", "relative_mae_upper"]}
    monitor = Monitor("regression", metrics=sliced, **settings)
    group = np.arange(groups).repeat(size)
    monitor.add_predictions(prediction=own, naive=naive, label=0 * own, group=group)
    value, truth = monitor.results().value, np.sqrt(1.25 / 2)
    ends = [
        [value(f"relative_mae_{end}", segment="group", slice=str(n)) for end in ("lower", "upper")]
        for n in range(groups)
    ]
    assert 0.92 < np.mean([lower < truth < upper for lower, upper in ends]) < 0.98


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantiles": {90: "p90"}}, "less than 1"),
        ({"quantiles": {0.1: "p", 0.9: "p"}}, "'p' is another field"),
        ({"naive": "label"}, "'label' is another field"),
        ({"task": "binary", "naive": "last"}, "does not apply"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        parse_model({"name": "m", "task": "regression", **settings})
