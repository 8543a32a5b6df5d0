"""State that an earlier release stored opens whole."""

import json
import math
import re
import shutil

import pytest

from monitor.catalogue.alerts import ALERTS
from monitor.state.describe import describe
from tests.live.support import Series
from tests.state.sample import HALF, SAMPLES, config_of, play

# Formats 1 and 2 judged by other tests, so only their references and incidents go on.
JUDGEMENTS = {entry.name for entry in ALERTS}
# Nor did they count by prediction time, without which no comparison is fair.
COMPARISONS = re.compile("_difference|verdict|compared_samples|slice_mix_gap|label_completeness")
# These are absent from windows that began before the upgrade.
NEW_METRICS = re.compile("output_mean|predicted_rate|rmsle")
FITTED = re.compile("model_(mae|rmse)_estimated")


def is_measured(name):
    return name not in JUDGEMENTS and not COMPARISONS.search(name)


def goes_on(name):
    """Intervals allow for label delays, which are learned afresh."""
    return (
        is_measured(name) and not NEW_METRICS.search(name) and name[-6:] not in ("_lower", "_upper")
    )


def carries_over(key, value):
    name, labels = key
    if name in ("model_degraded", "model_drifted", "model_incidents"):
        return value > 0 and "version" not in dict(labels)
    if name == "model_degraded_since_timestamp_seconds":
        # The model's own start was worked out afresh at each reading.
        return "slice" in dict(labels)
    return is_measured(name) or name == "model_reference" or name.endswith("_estimated")


def with_even_output_intervals(series):
    """The sample has a mean amount's interval on the log scale, where today's is symmetric."""
    changed = dict(series)
    for name, labels in (key for key in series if ("model", "regression") in key[1]):
        if name in ("model_output_mean_lower", "model_output_mean_upper"):
            mean = series["model_output_mean", labels]
            changed[name, labels] = mean * (1 + math.log(series[name, labels] / mean))
        elif name.startswith("model_output_mean_difference_"):
            del changed[name, labels]  # made from those ends
    return changed


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_stored_sample_opens_and_goes_on(format, tmp_path, caplog):
    shutil.unpack_archive(SAMPLES / f"format-{format}.tar.xz", tmp_path, filter="data")
    assert list((tmp_path / "state").glob("*.sealed"))
    assert f"format: {format}" in describe(config_of(tmp_path / "state"))
    stored = Series.of(json.loads((tmp_path / "series.json").read_text()))
    # Today's alerts do not page for so young and so quiet a model.
    assert stored("model_degraded", model="binary", metric="accuracy") == (format < 3)
    assert stored("model_reference", model="binary", metric="accuracy") > 0

    opened = play(tmp_path / "state", HALF, HALF)
    kept = {key: value for key, value in stored.items() if format > 2 or carries_over(key, value)}
    kept = with_even_output_intervals(kept)
    # A regression's estimates are fitted afresh to the rows that were stored.
    fitted = {key: kept.pop(key) for key in list(kept) if FITTED.match(key[0])}
    assert {key: opened.get(key) for key in fitted} == pytest.approx(fitted, rel=0.01)
    # Intervals of means over classes may be wider than the stored ones, for their rare classes.
    for key in [key for key in kept if "average" in dict(key[1])]:
        if outwards := {"_lower": -1, "_upper": 1}.get(key[0][-6:]):
            assert outwards * (opened[key] - kept.pop(key)) > -1e-9
    assert {key: opened.get(key) for key in kept} == pytest.approx(kept)

    resumed, fresh = (
        {key: v for key, v in series.gauges().items() if format > 2 or goes_on(key[0])}
        for series in (
            play(tmp_path / "state", HALF, 2 * HALF),
            play(tmp_path / "new", 0, 2 * HALF),
        )
    )
    assert resumed == pytest.approx(fresh)
    assert "damaged" not in caplog.text
