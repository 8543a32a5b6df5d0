import json
from dataclasses import asdict

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score

from monitor.core.events import PAIRS
from monitor.core.parts import freeze
from monitor.core.times import DAY, HOUR, NEVER, SECOND
from monitor.metrics import views
from monitor.stats import ModelStats
from tests.stats.support import (
    START,
    TASKS,
    binary,
    close,
    model_of,
    regression,
    retracted,
    simulated,
    stats_of,
)


def views_of(model, *batches, watermark=START):
    return views(model, stats_of(model, *batches), watermark)()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [0, 1, 500])
@pytest.mark.parametrize("timed", [True, False])
def test_views_are_plain_finite_data(task, rows, timed):
    rng = np.random.default_rng(0)
    times = START - rng.integers(0, DAY, rows) if timed else NEVER
    batches = [simulated(task, rng, rows, times=times)] if rows else []
    found = views_of(model_of(task), *batches, watermark=START if timed else NEVER)
    json.dumps({label: asdict(view) for label, view in found.items()}, allow_nan=False)
    assert bool(found["all"].trends) == (timed and rows > 0)


def test_binary_curves_are_thinned_and_right():
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 3, 50_000)
    labels = rng.random(50_000) < scores
    view = views_of(model_of("binary", classes=["ok", "fraud"]), binary(labels, scores))["1h"]
    roc = view.roc["fraud"]
    assert len(roc.x) <= 300
    assert (roc.x[0], roc.y[0], roc.x[-1], roc.y[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(roc.y, roc.x) == close(roc_auc_score(labels, scores), 1e-3)
    assert view.precision_recall["fraud"].y[-1] == close(labels.mean())
    observed, claimed = calibration_curve(labels, scores, n_bins=10, strategy="quantile")
    assert view.calibration.x[:9] == pytest.approx(claimed[:9], abs=1e-3)
    assert view.calibration.y[:9] == pytest.approx(observed[:9], abs=2e-3)
    assert view.confusion.classes == ["ok", "fraud"]
    assert view.confusion.counts == confusion_matrix(labels, scores >= 0.5).tolist()


def test_trends_and_residuals_are_of_served_pairs_and_frozen():
    model, times = model_of("regression", shadow=["dark"]), START - np.array([5, 5, 2, 2]) * HOUR
    pairs = regression([0] * 4, [1, 3, -6, 99], times=times, version=["a", "a", "a", "dark"])
    stats = stats_of(model, pairs)
    draw = views(model, stats, START)
    stats.add(PAIRS, regression([0], [1000]))
    stats.retire("version", "a")
    views(model, stats, START + DAY)
    view = draw()["1d"]
    assert view.trends["model_mae"].values == [2, 6]
    assert 0 < view.trends["model_mae"].times[0] - times[0] / SECOND <= 48 * 60
    assert sum(view.residuals.counts) == 3
    assert [view.residuals.edges[0], view.residuals.edges[-1]] == close([-6, 3], 0.01)
    assert draw()["1h"].trends == {}


@pytest.mark.parametrize("order", ["by day", "newest first", "restarted"])
def test_the_trend_of_all_reaches_back_to_the_first_pair(order):
    model, days = model_of("regression"), np.arange(200)
    times = START - (199 - days) * DAY
    daily = [regression([0], [day], times=time) for day, time in zip(days, times, strict=True)]
    mistaken = regression([0], [1e6], times=times[3])
    stats = stats_of(model, mistaken)
    for day, pairs in enumerate(daily[::-1] if order == "newest first" else daily):
        stats.add(PAIRS, pairs)
        if day % 40 == 0:
            saved = freeze(stats.parts())
            if order == "restarted":
                (stats := ModelStats(model)).restore(saved)
    stats.add(PAIRS, retracted(mistaken))
    trend = views(model, stats, START)()["all"].trends["model_mae"]
    periods = np.searchsorted(trend.times, times / SECOND, "right").clip(max=len(trend.times) - 1)
    assert 8 <= len(trend.times) <= 31
    assert trend.values == close([days[periods == n].mean() for n in range(len(trend.times))])
