import numpy as np
import pytest

from monitor.config import parse_model
from monitor.core.errors import ConfigError
from monitor.core.snapshot import Sample
from tests.alerts.support import Watch, scored, spread

MODEL = {"name": "m", "task": "binary", "segments": ["shop"]}


def measured(value, size, **labels):
    labels = {"model": "m", "window": "1h", **labels}
    return [Sample("model_recall", labels, value), Sample("model_samples", labels, size)]


def verdicts(samples):
    return {(s.labels["limit"], s.labels.get("slice")): s.value for s in samples}


@pytest.mark.parametrize(
    ("value", "size", "expected"),
    [(0.7, 50, [0, 1]), (0.8, 50, [0, 0]), (0.995, 50, [1, 0]), (0.1, 49, [])],
)
def test_a_limit_applies_once_there_are_enough_pairs(value, size, expected):
    limit = {"metric": "recall", "below": 0.8, "above": 0.99, "min_samples": 50}
    evaluator = Watch(alerts={"limits": [limit, limit]}).evaluator
    found = evaluator.samples([*measured(value, size), *measured(0, 1000, window="1d")])
    assert [sample.value for sample in found] == expected
    assert all(sample.name == "model_degraded" for sample in found)


def test_slices_are_checked_only_when_the_limit_names_their_segment():
    limits = [
        {"metric": "recall", "below": 0.8},
        {"metric": "recall", "below": 0.5, "labels": {"segment": "shop"}},
    ]
    evaluator = Watch(segments=["shop"], alerts={"limits": limits}).evaluator
    found = evaluator.slice_samples(measured(0.4, 100, segment="shop", slice="a"))
    assert verdicts(found) == {("below 0.5", "a"): 1}


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"metric": "recal", "below": 1}, "did you mean 'recall'"),
        ({"metric": "mae", "above": 1}, "unknown metric 'mae'"),
        ({"metric": "recall"}, "needs `above` or `below`"),
        ({"metric": "recall", "below": 0.9, "above": 0.5}, "every value would alert"),
        ({"metric": "recall", "below": 1, "window": "2h"}, "unknown window '2h'"),
        ({"metric": "recall", "below": 1, "labels": {"k": 3}}, "unknown label 'k'"),
        ({"metric": "recall", "below": 1, "labels": {"segment": "x"}}, "unknown segment 'x'"),
        ({"metric": "brier", "above": 1, "labels": {"segment": "shop"}}, "must export brier"),
    ],
)
def test_a_limit_that_could_never_fire_is_refused(limit, message):
    with pytest.raises(ConfigError, match=message):
        parse_model(MODEL | {"alerts": {"limits": [limit]}})


def test_limits_that_are_switched_off_are_not_checked():
    alerts = {"enabled": False, "limits": [{"metric": "mae", "above": 1}]}
    assert parse_model(MODEL | {"alerts": alerts}).alerts.limits


def test_a_limit_may_name_an_estimate_or_a_custom_metric():
    limits = [{"metric": "accuracy_estimated", "below": 0.95}, {"metric": "own", "below": 0.6}]
    custom = [{"name": "own", "use": "river.metrics.CohenKappa", "window": 200}]
    watch = Watch(alerts={"limits": limits}, metrics={"custom": custom})
    watch.add(scored(np.random.default_rng(0), spread(0, 1, 2000)))
    watch.advance(1)
    others = [
        Sample("model_own", {"model": "m", "window": "200"}, 0.7),
        Sample("model_samples", {"model": "m", "window": "all"}, 2000),
        Sample("model_predictions", {"model": "m", "window": "1h"}, 2000),
    ]
    found = [sample for sample in watch.evaluator.samples(others) if "limit" in sample.labels]
    assert verdicts(found) == {("below 0.95", None): 1, ("below 0.6", None): 0}
