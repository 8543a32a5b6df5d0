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


LONG = spread(0, 24 * 70, 60)
LONG_DAYS = (LONG - START) / DAY
AMOUNTS, DRAWS = RNG.lognormal(3, 1, len(LONG)), RNG.random(len(LONG))


def fed(values, times=LONG, flags=None):
    watch = Watch(features=["x"])
    flags = np.arange(len(times)) % 2 if flags is None else flags
    watch.add(
        changes(times, prediction=flags.astype(np.int8), number__x=values * 1.0),
        kinds=[PREDICTIONS],
    )
    return watch


def pages(watch):
    """The cause, the day of opening and whether it is still open, of each."""
    watch.advance(24 * 70)
    found = (incident for incident in watch.evaluator.incidents if incident.pages)
    return [(i.labels["cause"], (i.opened - START) // DAY, i.closed is None) for i in found]


@pytest.mark.parametrize("factor", [30, 0.01])
def test_a_lasting_change_of_unit_never_becomes_normal(factor):
    assert pages(fed(AMOUNTS * np.where(LONG_DAYS >= 25, factor, 1))) == [("range", 25, True)]


def test_a_break_that_outlasts_another_is_reported_in_its_place():
    values = np.where(LONG_DAYS >= 26, 0, AMOUNTS)
    values[(LONG_DAYS >= 25) & (LONG_DAYS < 28) & (DRAWS < 0.6)] = np.nan
    assert pages(fed(values)) == [("missing", 25, False), ("stuck", 28, True)]


def test_a_feature_that_is_configured_before_it_is_sent_is_learned_when_it_comes():
    values = np.where((LONG_DAYS < 3) | (LONG_DAYS >= 60), np.nan, AMOUNTS)
    assert pages(fed(values)) == [("missing", 60, True)]


def test_a_gap_in_traffic_is_not_learned_as_a_long_run():
    kept = (LONG_DAYS < 20) | (LONG_DAYS >= 25)
    flags = (DRAWS < 0.05) & (np.abs(LONG_DAYS - 22.5) > 2.55) & (LONG_DAYS < 45)
    assert pages(fed(AMOUNTS[kept], LONG[kept], flags[kept])) == [("stuck", 45, True)]


def test_a_feature_that_is_null_every_weekend_stops_paging():
    found = pages(fed(np.where(LONG_DAYS % 7 >= 5, np.nan, AMOUNTS)))
    assert 5 <= found[-1][1] < 35


@pytest.mark.parametrize("unit", ["M", "D"])
def test_dates_that_turn_at_different_hours_in_each_time_zone_do_not_page(unit):
    local = (LONG + RNG.integers(-8, 3, len(LONG)) * HOUR).astype("datetime64[us]")
    assert pages(fed(local.astype(f"datetime64[{unit}]").astype(int) % 31)) == []


def test_a_flag_in_daily_batches_is_no_calendar_field():
    times = START + np.arange(60).repeat(2000) * DAY
    flag = (RNG.random(len(times)) < 0.4) & (times < START + 40 * DAY)
    assert pages(fed(flag, times)) == [("stuck", 40, True)]


def test_a_broken_feature_that_is_then_read_as_another_kind_starts_afresh():
    watch = fed(np.where((LONG_DAYS >= 25) & (LONG_DAYS < 28), np.nan, AMOUNTS))
    watch.advance(24 * 26)
    assert pages(watch.restarted(features={"x": "numeric"})) == [("missing", 25, False)]


def served(new, scale):
    """Version v2 serves the share `new` of the rows, and `scale` makes its scores of v1's."""
    watch = Watch(score_type="raw", feedback="none")
    new = np.random.default_rng(1).random(len(LONG)) < new
    scores = np.where(new, scale(DRAWS), DRAWS)
    columns = {"score": scores, "prediction": (DRAWS > 0.7).astype(np.int8)}
    watch.add(changes(LONG, version=np.where(new, "v2", "v1"), **columns), kinds=[PREDICTIONS])
    return watch


ROLLOUTS = {
    "at once": LONG_DAYS >= 25,
    "in steps": np.select([LONG_DAYS >= 40, LONG_DAYS >= 33, LONG_DAYS >= 20], [1, 0.4, 0.1]),
    "slowly": (LONG_DAYS - 20) / 14,
    "and back": (LONG_DAYS >= 25) & (LONG_DAYS < 45),
}


@pytest.mark.parametrize("rollout", ROLLOUTS)
@pytest.mark.parametrize(
    "scale", [lambda p: 300 + 500 * p, lambda p: p / 1000, lambda p: 9 * p - 5]
)
def test_a_version_may_score_on_another_scale(rollout, scale):
    assert pages(served(ROLLOUTS[rollout], scale)) == []


@pytest.mark.parametrize("day", [25.5, 28, 60])
def test_scores_that_change_scale_within_a_version_page(day):
    first = 1 if day < 26 else 100  # a new scale takes a day to learn
    watch = served(LONG_DAYS >= 25, lambda p: p * first * np.where(day <= LONG_DAYS, 100, 1))
    assert pages(watch) == [("range", int(day), True)]


@pytest.mark.parametrize(("share", "score"), [(1, -999), (0.5, -999), (1, np.nan)])
def test_a_new_version_with_one_score_or_none_pages(share, score):
    [(_, day, still)] = pages(served(share * (LONG_DAYS >= 25), lambda p: p * 0 + score))
    assert (day, still) == (25, True)


def test_restarts_change_nothing_for_a_version_on_another_scale():
    def scale(scores):
        return scores * np.where(LONG_DAYS >= 50, 1e4, 100)

    steady, restarted = (served(ROLLOUTS["slowly"], scale) for _ in "ab")
    for hour in [*range(570, 640, 5), 1000, 1201]:
        restarted.advance(hour)
        restarted = restarted.restarted(score_type="raw", feedback="none")
    assert pages(restarted) == pages(steady) == [("range", 50, True)]
    assert restarted.evaluator.incidents == steady.evaluator.incidents


def test_restarts_change_nothing_for_a_field_that_moves_in_spells():
    weather = np.exp(RNG.normal(0, 0.03, len(LONG)).cumsum() / 3)
    steady, restarted = fed(weather), fed(weather)
    for day in range(3, 70, 3):
        restarted.advance(24 * day)
        restarted = restarted.restarted(features=["x"])
    assert pages(restarted) == pages(steady)
    assert restarted.gauges() == pytest.approx(steady.gauges())
