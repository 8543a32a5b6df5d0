"""The catalogue, the functions and the reference page agree."""

from pathlib import Path

import numpy as np
import pytest

from monitor.catalogue import ALERTS, CATALOGUE, HEALTH
from monitor.catalogue.__main__ import reference_page
from monitor.catalogue.quality import measured, with_derived
from monitor.core.events import PREDICTIONS, WAITS
from monitor.core.times import DAY
from monitor.metrics import forecasts, ratings
from tests.stats.support import START, TASKS, Gauges, changes, model_of, simulated, stats_of

BINARY_SETTINGS = {
    "costs": {"false_positive": 1, "false_negative": 2},
    "threshold": {"a": 0.5},
    "false_positive_rates": 0.1,
    "top_shares": 0.1,
    "fairness": {"country": "fr"},
}


def test_no_name_is_described_twice():
    reference_page()  # which loads them all
    names = [entry.name for entry in (*with_derived(measured()), *ALERTS, *HEALTH)]
    assert len(names) == len(set(names))


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "metrics.md"
    assert page.read_text("utf-8") == reference_page(), "run python -m monitor.catalogue"


@pytest.mark.parametrize("task", TASKS)
def test_a_model_exports_just_what_the_catalogue_lists_for_its_task(task):
    rng = np.random.default_rng(0)
    common = {"times": START - rng.integers(0, 6 * DAY, 900)}
    common["country"] = rng.choice(["fr", "jp"], 900)
    common["version"] = rng.choice(["a", "b"], 900)
    own = BINARY_SETTINGS if task == "binary" else {}
    model = model_of(task, outcomes=[{"name": "sale"}], segments=["country"], **own)
    stats = stats_of(model, simulated(task, rng, 900, **common))
    stats.add(PREDICTIONS, simulated(task, rng, 900, **common))
    stats.add(WAITS, changes(labelled=rng.random(900) < 0.5, **common))
    stats.add("sale", changes(count=rng.poisson(1, 900), value=rng.random(900), **common))
    found = Gauges(stats)
    # These need settings that this model lacks. The tests of each kind of model reach them.
    optional = {*forecasts.METRICS.names, *ratings.METRICS.names}
    optional |= {"model_cut_short", "model_output"}
    names = model.spec.gauges() - optional | {"model_verdict", "model_compared_samples"}
    listed = with_derived([CATALOGUE[name] for name in names])
    entries = {entry.name.removeprefix("model_"): entry for entry in listed}
    assert found.names() == set(entries)
    for name, *labels in found:
        assert set(dict(labels)) <= {"window", "version", "segment", "slice", *entries[name].labels}
    sliced = {name for name, *labels in found if "slice" in dict(labels)}
    assert sliced == {name for name, entry in entries.items() if entry.sliced}
