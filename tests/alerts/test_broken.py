"""Fields that break, and fields that only look as if they did."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from monitor.core.columns import MISSING
from monitor.core.events import PREDICTIONS
from monitor.core.times import DAY, HOUR
from tests.alerts.support import START, Watch, changes, scored, spread, text

TIMES = spread(0, 24 * 30, 100)
ROW, DAYS = np.arange(len(TIMES)), (TIMES - START) // DAY
AFTER = DAYS >= 25
RNG = np.random.default_rng(3)
SIZES = RNG.lognormal(3, 1, len(TIMES))
NAMES = RNG.integers(0, 1000, len(TIMES)).astype(str)
CHANCE = RNG.random(len(TIMES))


def incidents(values):
    watch = Watch(features=["x"])
    column = {"text__x": text(values)} if values.dtype.kind == "U" else {"number__x": values * 1.0}
    batch = changes(TIMES, prediction=(CHANCE < 0.3).astype(np.int8), **column)
    watch.add(batch, kinds=[PREDICTIONS])
    watch.advance(24 * 30)
    return watch.evaluator.incidents, watch


BREAKS = {
    "null": ("missing", np.where(AFTER, np.nan, SIZES)),
    "null for half": ("missing", np.where(AFTER & (CHANCE < 0.5), np.nan, SIZES)),
    "absent text": ("missing", np.where(AFTER, MISSING, NAMES)),
    "cents": ("range", SIZES * np.where(AFTER, 100, 1)),
    "thousands": ("range", SIZES / np.where(AFTER, 1000, 1)),
    "kelvin": ("range", SIZES.clip(max=30) + 273 * AFTER),
    "zero at first": ("range", np.where(ROW < 600, 0, SIZES * np.where(AFTER, 100, 1))),
    "mostly zero": ("range", (CHANCE < 0.04) * SIZES * np.where(AFTER, 100, 1)),
    "a default": ("stuck", np.where(AFTER, 20, SIZES)),
    "one long code of three": ("stuck", np.where(AFTER, 100_003, 100_001 + ROW % 3)),
    "renamed": ("replaced", np.char.add(np.where(AFTER, "Z", "z"), NAMES)),
    "miles to kilometres": (
        "replaced",
        (NAMES.astype(int) % 60 * 70 + 90) * np.where(AFTER, 1.609, 1),
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_is_one_page_that_names_its_cause_and_start(name):
    cause, values = BREAKS[name]
    found, watch = incidents(values)
    [page] = [incident for incident in found if incident.pages]
    assert (page.kind, page.labels, page.closed) == ("broken", {"field": "x", "cause": cause}, None)
    assert page.began == pytest.approx(START + 25 * DAY, abs=HOUR)
    assert page.opened < START + 25 * DAY + 6 * HOUR
    assert watch.value("broken", field="x", cause=cause) == 1


HARMLESS = {
    "weekday": DAYS % 7,
    "day of the month": DAYS + 1,
    "hour": (TIMES - START) // HOUR % 24,
    "counter": ROW,
    "timestamp": TIMES / 1e6,
    "id": np.char.add("u", ROW.astype(str)),
    "rounding noise": (CHANCE < 0.3) + AFTER * RNG.normal(0, 1e-16, len(TIMES)),
    "single precision": np.where(AFTER, SIZES.round(1).astype(np.float32), SIZES.round(1)),
    "null every night": np.where((TIMES - START) // HOUR % 24 < 6, np.nan, SIZES),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_calendars_ids_counters_and_noise_raise_nothing(name):
    assert incidents(HARMLESS[name])[0] == ()


def test_a_real_shift_is_drift_and_does_not_page():
    [found], _ = incidents(SIZES * np.where(AFTER, 2.5, 1))
    assert (found.kind, found.pages) == ("drifted", False)


def test_a_break_closes_when_it_is_mended_and_teaches_nothing():
    spells = ((DAYS >= 16) & (DAYS < 22)) | (DAYS >= 28)
    first, second = incidents(np.where(spells, np.nan, SIZES))[0]
    assert first.closed == pytest.approx(START + 22 * DAY, abs=4 * HOUR)
    assert second.opened < START + 28 * DAY + 4 * HOUR


def test_distances_do_not_depend_on_the_first_values():
    values = np.where(ROW < 600, 0, SIZES * np.where(AFTER, 100, 1))
    expected = ks_2samp(values[~AFTER], values[AFTER]).statistic
    assert incidents(values)[1].value("ks", field="x") == pytest.approx(expected, abs=0.03)


def test_a_model_that_stops_flagging_pages_with_no_labels():
    watch, batch = Watch(), scored(np.random.default_rng(0), TIMES)
    batch.columns["score"][AFTER] /= 2.01
    batch.columns["prediction"][AFTER] = 0
    watch.add(batch, kinds=[PREDICTIONS])
    watch.advance(24 * 25 + 4)
    assert watch.value("broken", field="prediction", cause="stuck") == 1
