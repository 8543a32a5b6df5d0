import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

from monitor.core.columns import MISSING
from monitor.core.events import PREDICTIONS
from monitor.core.times import FOREVER, HOUR, NEVER
from tests.alerts.support import START, Watch, changes, scored, spread, text


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def predictions(times, **columns):
    return changes(times, prediction=np.zeros(len(times), np.int8), **columns)


def compared(column, reference, newest):
    files, watch = Watch(features=["x"]), Watch(features=["x"])
    files.add(
        predictions(np.full(len(reference), NEVER), **{column: reference}), kinds=[PREDICTIONS]
    )
    watch.evaluator.learn_reference(files.alert_inputs.close(FOREVER), "")
    watch.add(predictions(np.full(len(newest), START), **{column: newest}), kinds=[PREDICTIONS])
    watch.advance(1)
    return lambda name: watch.value(name, field="x")


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (-40, 2), (1e-12, 1e-13), (1e20, 1e19)])
def test_distances_of_numbers_match_scipy_at_any_scale(rng, centre, scale):
    reference = centre + scale * rng.normal(size=50_000)
    newest = centre + scale * rng.normal(0.5, 1, 20_000)
    gauge = compared("number__x", reference, newest)
    edges = np.quantile(reference, np.linspace(0.05, 0.95, 19))
    old, new = (np.bincount(edges.searchsorted(each)) / len(each) for each in (reference, newest))
    assert gauge("psi") == pytest.approx(((new - old) * np.log(new / old)).sum(), rel=0.02)
    assert gauge("js_distance") == pytest.approx(jensenshannon(old, new, base=2), rel=0.01)
    assert gauge("ks") == pytest.approx(ks_2samp(reference, newest).statistic, abs=0.005)
    assert (gauge("drifted"), gauge("missing_rate"), gauge("unseen_rate")) == (1, 0, None)


def test_categories_have_missing_and_unseen_rates():
    reference = text(np.repeat(["a", "b", MISSING], [5000, 4000, 1000]))
    newest = text(np.repeat(["a", "b", MISSING, "new"], [300, 300, 250, 150]))
    gauge = compared("text__x", reference, newest)
    expected = jensenshannon([5, 4, 1, 0], [300, 300, 250, 150], base=2)
    assert gauge("js_distance") == pytest.approx(expected)
    assert (gauge("missing_rate"), gauge("unseen_rate")) == (0.25, 0.15)
    assert (gauge("drifted"), gauge("ks")) == (1, None)


@pytest.mark.parametrize("other", [-1.0, 1.0])
def test_a_constant_that_changes_has_drifted(other):
    assert compared("number__x", np.zeros(1000), np.full(1000, other))("drifted") == 1


def test_drift_needs_no_labels_names_its_field_and_ends(rng):
    watch, times = Watch(features=["age", "score", "user"]), spread(0, 48, 3000)
    hours = (times - START) / HOUR
    batch = scored(
        rng,
        times,
        number__age=rng.normal((hours >= 36) & (hours < 40), 1),
        number__score=rng.normal(size=len(times)),
        text__user=text(rng.integers(0, 10**6, len(times)).astype(str)),
    )
    watch.add(batch, kinds=[PREDICTIONS])
    watch.advance(38)
    assert watch.firing() == [{"model": "m", "field": "age"}]
    assert watch.value("drifted", field="feature.score") == 0
    assert watch.hourly(38, 48, "drifted", field="age")[3:] == [0] * 7
    assert watch.value("incidents", field="age") == 1


def test_a_daily_cycle_in_the_mix_is_not_drift(rng):
    watch, times = Watch(features=["region"]), spread(0, 96, 5000)
    east = rng.random(len(times)) < 0.5 + 0.35 * np.cos((times - START) / HOUR / 24 * 2 * np.pi)
    watch.add(predictions(times, text__region=text(east.astype(str))), kinds=[PREDICTIONS])
    watch.advance(96)
    assert watch.value("psi", field="region") > 0.3
    assert watch.value("incidents", field="region") == 0


def test_a_modest_shift_is_found_in_thin_traffic(rng):
    watch, times = Watch(features=["x"]), spread(0, 24 * 40, 30)
    values = rng.normal(0.5 * (times >= START + 24 * 30 * HOUR), 1)
    watch.add(predictions(times, number__x=values), kinds=[PREDICTIONS])
    watch.advance(24 * 30)
    assert watch.value("incidents", field="x") == 0
    watch.advance(24 * 40)
    assert watch.value("drifted", field="x") == 1
