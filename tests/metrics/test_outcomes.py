import numpy as np
import pandas as pd

from monitor.core.times import DAY, HOUR
from tests.stats.support import START, Gauges, changes, close, model_of, regression, stats_of

MODEL = model_of("regression", outcomes=[{"name": "sale"}], segments=["country"])


def test_rate_and_value_by_version_and_slice():
    sales = changes(
        count=[2, 0, 1, 0],
        value=[30.0, 0.0, -5.0, 0.0],
        weight=[1.0, 3.0, 2.0, 2.0],
        version=["a", "a", "b", "b"],
        country=["fr", "jp", "fr", "jp"],
    )
    found = Gauges(stats_of(MODEL, sales, kind="sale"))
    names = ("outcome_rate", "outcome_value", "outcome_value_per_prediction")
    assert [found(name, outcome="sale") for name in names] == [3 / 8, 20, 2.5]
    assert [found(name, outcome="sale", version="a") for name in names] == [1 / 4, 30, 7.5]
    assert found("outcome_rate", outcome="sale", segment="country", slice="fr") == 1
    assert found("outcome_rate_difference", outcome="sale", version="b", against="a") == 0.25
    assert found("outcome_value_per_prediction_lower", outcome="sale") < 0


def history(days, effect):
    """Errors and sales that share a daily cycle. Sales are known a day after the prediction."""
    rng = np.random.default_rng(0)
    hours = np.arange(days * 24).repeat(200)
    cycle, trouble = np.sin(hours / 24 * 2 * np.pi), rng.normal(0, 1, days * 24)[hours]
    errors = 5 + 3 * cycle + 0.4 * trouble + rng.random(len(hours))
    sold = rng.random(len(hours)) < 0.5 + 0.3 * cycle + effect * trouble
    made = {"predicted_at": START + hours * HOUR, "country": "fr"}
    stats = stats_of(MODEL, regression(0 * errors, errors, times=made["predicted_at"], **made))
    stats.add("sale", changes(made["predicted_at"] + DAY, count=sold * 1, value=sold * 1.0, **made))
    hourly = pd.DataFrame({"errors": errors, "sold": sold}).groupby(hours).mean()
    return Gauges(stats, START + (days + 1) * DAY), hourly


def correlation(found, window="all"):
    return found("outcome_correlation", outcome="sale", metric="mae", window=window)


def test_correlation_is_pearsons_once_the_daily_cycle_is_out():
    found, hourly = history(days=10, effect=-0.05)
    for window, rows in (("all", hourly), ("7d", hourly[-6 * 24 :])):
        rest = rows - rows.groupby(rows.index % 24).transform("mean")
        assert correlation(found, window) == close(rest.errors.corr(rest.sold))
    assert correlation(found) < -0.7
    assert correlation(found, "1d") is None


def test_a_shared_daily_cycle_is_no_correlation():
    found, hourly = history(days=10, effect=0)
    assert hourly.errors.corr(hourly.sold) > 0.9
    assert abs(correlation(found)) < 0.2


def test_correlation_is_absent_until_there_is_enough_history():
    assert correlation(history(days=2, effect=-0.05)[0]) is None
    assert correlation(history(days=3, effect=-0.05)[0]) is not None
