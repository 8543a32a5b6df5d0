import numpy as np
import pytest

from monitor.catalogue.quality import CATALOGUE, measured
from monitor.core.errors import ConfigError
from tests.stats.support import TASKS, close, gauges, model_of, simulated


def exported(task="binary", **metrics):
    model = model_of(task, segments=["country"], metrics=metrics)
    return gauges(model, simulated(task, np.random.default_rng(0), 200, country="fr"))


def names(found, sliced):
    return {name for name, *labels in found if ("slice" in dict(labels)) == sliced}


def test_only_keeps_a_metric_with_its_interval():
    found = exported(only=["f1", "brier"], exclude=["f1_upper"])
    assert names(found, False) == {"f1", "f1_lower", "brier", "monitor_label_delay_seconds"}
    assert names(found, True) == {"f1"}


def test_slices_can_be_widened_and_narrowed():
    found = exported(exclude=["recall"], sliced=["accuracy_lower"], unsliced=["roc_auc", "f1"])
    assert names(found, True) == {"samples", "accuracy", "accuracy_lower", "precision", "log_loss"}
    assert {"roc_auc", "recall", "recall_lower"} & names(found, False) == {"roc_auc"}


@pytest.mark.parametrize("task", TASKS)
def test_a_slice_of_everything_equals_the_pool_in_every_metric(task):
    every = [e.name.removeprefix("model_") for e in measured() if e.name.startswith("model_")]
    every.remove("outcome_correlation")
    every = [name for name in every if "against" not in CATALOGUE[f"model_{name}"].labels]
    found = exported(task, sliced=every)
    pool = {key: v for key, v in found.items() if key[0] in every and "slice" not in dict(key[1:])}
    for (name, *labels), value in pool.items():
        if name != "predictions":
            assert found(name, **dict(labels), segment="country", slice="fr") == close(value)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"exclude": ["rocauc"]}, "unknown metric 'rocauc'; did you mean 'roc_auc'"),
        ({"sliced": ["f1_difference"]}, "not computed for slices"),
        ({"custom": [{"name": "f1", "use": "river.metrics.F1"}]}, "'f1' is taken"),
    ],
)
def test_a_wrong_name_is_refused(metrics, message):
    with pytest.raises(ConfigError, match=message):
        model_of("binary", metrics=metrics)
