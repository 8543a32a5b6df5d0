"""State that an earlier release stored opens whole."""

import json
import shutil

import pytest

from monitor.state.describe import describe
from tests.live.support import Series
from tests.state.sample import HALF, SAMPLES, config_of, play


@pytest.mark.parametrize("format", [1, 2])
def test_a_stored_sample_opens_and_goes_on(format, tmp_path, caplog):
    shutil.unpack_archive(SAMPLES / f"format-{format}.tar.xz", tmp_path, filter="data")
    assert list((tmp_path / "state").glob("*.sealed"))
    assert f"format: {format}" in describe(config_of(tmp_path / "state"))
    stored = Series.of(json.loads((tmp_path / "series.json").read_text()))
    assert stored("model_degraded", model="binary", metric="accuracy") == 1

    opened = play(tmp_path / "state", HALF, HALF)
    assert {key: opened.get(key) for key in stored} == pytest.approx(stored)

    resumed = play(tmp_path / "state", HALF, 2 * HALF)
    assert resumed.gauges() == pytest.approx(play(tmp_path / "fresh", 0, 2 * HALF).gauges())
    assert "damaged" not in caplog.text
