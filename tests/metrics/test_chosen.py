"""What is worked out once for each config."""

import gc
import weakref

from monitor.metrics import compare, evaluate
from monitor.metrics.chosen import exported, per_model
from monitor.stats import ModelStats
from tests.stats.support import START, model_of


def test_each_model_has_its_own_results():
    listed = per_model(lambda model, name: [model.task, name])
    binary, regression = model_of("binary"), model_of("regression")
    assert listed(binary, "a") is listed(binary, "a")
    assert listed(binary, "b") == ["binary", "b"]
    assert listed(regression, "a") == ["regression", "a"]
    assert exported(binary, False)("model_brier")
    assert not exported(model_of("binary", metrics={"exclude": ["brier"]}), False)("model_brier")


def test_a_model_that_is_replaced_is_freed():
    stats = ModelStats(model_of("ranking"))
    evaluate(stats.model, stats, START)
    compare(stats)
    model = weakref.ref(stats.model)
    del stats
    gc.collect()
    assert model() is None
