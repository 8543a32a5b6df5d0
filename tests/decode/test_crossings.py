"""Segments that cross several fields."""

import numpy as np
import polars as pl
import pytest

from monitor import Monitor
from monitor.config import parse_model
from monitor.core.errors import ConfigError


def slices(monitor, segment, name="model_samples"):
    samples = monitor.results().to_frame().filter(name=name, segment=segment, window="all")
    return dict(samples.select("slice", "value").iter_rows())


def test_each_combination_is_a_slice_with_its_own_numbers():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "country": random.choice(["DE", "US", "BR"], 3000),
            "channel": random.choice(["web", "ios"], 3000),
            "version": random.choice(["v1", "v2"], 3000),
            "prediction": random.random(3000),
            "label": random.random(3000),
        }
    )
    crossings = [["country", "channel"], ["version", "country"], ["version", "country", "channel"]]
    monitor = Monitor("regression", segments=["country", *crossings])
    monitor.add_predictions(rows[:7])
    monitor.add_predictions(rows[7:])
    error = (pl.col("prediction") - pl.col("label")).abs().mean()
    for fields in crossings:
        expected = rows.group_by(pl.concat_str(fields, separator=",")).agg(error)
        found = slices(monitor, ",".join(fields), "model_mae")
        assert found == pytest.approx(dict(expected.iter_rows()))


def test_commas_and_missing_values_keep_combinations_apart():
    monitor = Monitor("binary", segments=[["a", "b"]])
    monitor.add_predictions(score=[1] * 3, label=[1] * 3, a=["x,y", "x", None], b=["z", "y,z", "z"])
    assert slices(monitor, "a,b") == {r"x\,y,z": 1, r"x,y\,z": 1, "__missing__,z": 1}


def test_a_crossing_has_the_limit_of_a_segment():
    monitor = Monitor("binary", segments=[["a", "b"]], limits={"slices": 5})
    a, b = np.divmod(np.arange(100), 10)
    monitor.add_predictions(score=[1] * 100, label=[1] * 100, a=a, b=b)
    found = slices(monitor, "a,b")
    assert (len(found), found["__other__"]) == (6, 95)


@pytest.mark.parametrize("segments", [[[]], [["a", "a"]], [["a", "b"], ["a", "b"]], [[["a"]]]])
def test_a_bad_crossing_is_refused(segments):
    with pytest.raises(ConfigError, match="segments"):
        parse_model({"name": "m", "task": "binary", "segments": segments})
