"""Ratings, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from monitor.config import parse_config
from monitor.core.errors import ConfigError
from monitor.core.times import DAY
from monitor.export import summary
from monitor.export.readings import Readings
from tests.engine.memory_source import run_on
from tests.join import reference
from tests.live.support import now_ms
from tests.stats.support import START
from tests.tasks.support import Model

WAIT_MS = 100_000


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_the_service_equals_the_reference(dice):
    answers, grades, start = [], [], now_ms() - 1_000_000
    for offset in dice.sample(range(3 * WAIT_MS), dice.randrange(20, 120)):
        event = {"id": dice.randrange(25), "time": start + offset}
        if dice.random() < 0.5:
            answers.append(event | {"version": dice.choice("xy"), "weight": dice.randint(1, 3)})
        else:
            grades.append(event | {"value": dice.randint(1, 5)})
    model = {"task": "rated", "wait": f"{WAIT_MS}ms", "grace": "5s"}
    series = run_on(model, {"predictions": answers}, dice, outcomes={"judge": grades})

    met = list(reference.answers_by_prediction(answers, grades, WAIT_MS))
    for version in ({}, {"version": "x"}):
        own = [(p, near) for p, near in met if version.items() <= p.items()]
        rated = [(np.mean([g["value"] for g in near]), p["weight"]) for p, near in own if near]
        labels = {"outcome": "judge", **version}
        if not rated:
            assert series("model_outcome_mean", **labels) is None
            continue
        means, weights = np.array(rated).T
        share = weights.sum() / sum(p["weight"] for p, _ in own)
        median = np.percentile(means, 50, weights=weights, method="inverted_cdf")
        found = series("model_outcome_percentile", percentile="50", **labels)
        assert found == pytest.approx(median, rel=0.016)
        assert series("model_outcome_mean", **labels) == pytest.approx(
            means @ weights / sum(weights)
        )
        assert series("model_outcome_rate", **labels) == pytest.approx(share)


def test_a_rare_grade_is_not_divided_by_all_predictions():
    model = Model("binary", feedback="none", outcomes=[{"name": "judge", "kind": "rating"}])
    model.add([{"id": id, "score": 0.5} for id in range(100)])
    model.add([{"id": id, "value": 3 + id % 3} for id in range(9)], "judge")
    series = model.series(START + DAY)
    assert series("model_outcome_mean", outcome="judge") == 4
    assert series("model_outcome_percentile", outcome="judge", percentile="90") == 5
    assert series("model_outcome_rate", outcome="judge") == 0.09
    assert series("model_outcome_value_per_prediction", outcome="judge") is None


def test_thumbs_may_be_words_or_booleans_and_a_bad_one_is_rejected_alone():
    model = Model("rated", outcomes=[{"name": "thumbs", "values": {"up": 1, "down": 0}}])
    values = ["up", "Up", True, "TRUE", 1, "1", "down", False, "meh", None, [1], 1e31]
    model.add([{"id": id} for id in range(20)])
    rejects = model.add([{"id": id, "value": value} for id, value in enumerate(values)], "thumbs")
    assert rejects == {8: "wrong_type", 9: "missing_field", 10: "wrong_type", 11: "out_of_range"}
    series = model.series(START + DAY)
    found = [
        series(f"model_outcome_mean{end}", outcome="thumbs") for end in ("_lower", "", "_upper")
    ]
    lower, upper = binomtest(6, 8).proportion_ci(method="wilson")
    assert found == pytest.approx([lower, 0.75, upper])


def test_the_worst_slice_follows_the_direction_and_a_prediction_may_lack_its_own_rating():
    own = {"name": "latency", "topic": "t", "fields": {"value": "ms"}, "better": "lower"}
    model = Model("rated", predictions={"topic": "t"}, outcomes=[own], segments=["site"])
    events = [{"id": 1, "site": "a", "ms": 10}, {"id": 2, "site": "b", "ms": 90}]
    events.append({"id": 3, "site": "b"})
    assert model.add(events) == model.add(events, "latency") == {}
    assert model.series(START + DAY)("model_outcome_mean", outcome="latency") == 50
    table = summary.worst_slices(Readings(model.engine.snapshot()), "all")
    assert [[cell.text for cell in row[1:3]] for row in table.rows] == [["b", "2"], ["a", "1"]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs `outcomes`"),
        ({"outcomes": [{"name": "a"}], "feedback": {}}, "has no labels"),
        ({"outcomes": [{"name": "a"}, {"name": "a", "better": "lower"}]}, "differ in `better`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        parse_config({"models": [{"name": "m", "task": "rated", **settings}]})
