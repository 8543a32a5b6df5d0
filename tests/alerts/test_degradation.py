from dataclasses import replace

import numpy as np
import pytest

from monitor.core.columns import Lists
from monitor.core.events import PAIRS, PREDICTIONS
from monitor.core.times import FOREVER, HOUR, NEVER
from tests.alerts.support import START, Watch, binary, changes, scored, spread, text


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def after(times, hour):
    return times >= START + hour * HOUR


def seasoned(start_hour, end_hour, per_hour):
    """These times, after a quieter month in which the model has shown how little it varies."""
    return np.append(
        spread(start_hour - 24 * 30, start_hour, 200), spread(start_hour, end_hour, per_hour)
    )


def regression(times, errors):
    return changes(times, prediction=np.zeros(len(times)), label=errors)


def test_one_wrong_answer_after_forty_right_raises_nothing():
    watch, times = Watch(), spread(0, 41, 1)
    label = np.arange(41, dtype=np.int8) % 2
    watch.add(changes(times, label=label, prediction=label ^ after(times, 40)))
    assert watch.hourly(0, 42, metric="accuracy") == [0] * 42
    assert watch.firing() == []


def test_a_jump_is_one_incident_that_stays_on_and_is_dated(rng):
    watch, times = Watch(), seasoned(0, 24 * 12, 2000)
    watch.add(binary(rng, times, np.where(after(times, 48), 0.2, 0.1)))
    assert watch.hourly(0, 24 * 12, metric="accuracy") == [0] * 48 + [1] * 240
    assert watch.value("incidents", metric="accuracy") == 1
    assert watch.began_hour(metric="accuracy") == pytest.approx(48, abs=0.2)
    assert watch.value("reference", metric="accuracy") == pytest.approx(0.9, abs=0.005)


def test_a_fall_in_errors_raises_nothing(rng):
    watch, times = Watch(), spread(0, 96, 1000)
    watch.add(binary(rng, times, np.where(after(times, 48), 0.02, 0.1)))
    watch.advance(96)
    assert watch.value("incidents", metric="accuracy") == 0
    assert watch.firing() == []


def test_an_incident_ends_on_recovery_but_not_on_a_partial_one(rng):
    watch, times = Watch(), seasoned(0, 100, 3000)
    error = np.select([after(times, 80), after(times, 50), after(times, 48)], [0.1, 0.15, 0.5], 0.1)
    watch.add(binary(rng, times, error))
    values = watch.hourly(0, 100, metric="accuracy")
    assert values[48:80] == [1] * 32
    assert values[83:] == [0] * 17
    assert watch.value("incidents", metric="accuracy") == 1


def test_a_gross_failure_is_caught_in_the_first_hours(rng):
    watch, times = Watch(), spread(0, 4, 2000)
    watch.add(binary(rng, times, np.where(after(times, 2), 0.5, 0.1)))
    assert watch.hourly(0, 4, metric="accuracy") == [0, 0, 1, 1]


def test_a_change_within_the_tolerance_is_ignored_at_any_volume(rng):
    times = np.append(spread(-24 * 30, 0, 2000), spread(0, 72, 10_000))
    pairs = binary(rng, times, np.where(after(times, 0), 0.107, 0.1))
    for tolerance, expected in (({}, 0), ({"accuracy": 0.03}, 1)):
        watch = Watch(alerts={"tolerance": tolerance})
        watch.add(pairs, kinds=[PAIRS])
        watch.advance(72)
        assert watch.value("degraded", metric="accuracy") == expected


def test_a_daily_cycle_larger_than_the_tolerance_is_normal(rng):
    watch, times = Watch(), spread(0, 96, 10_000)
    watch.add(binary(rng, times, 0.1 - 0.03 * np.cos((times - START) / HOUR / 24 * 2 * np.pi)))
    watch.advance(96)
    assert watch.value("incidents", metric="accuracy") == 0


def test_steps_that_vary_beyond_chance_are_normal(rng):
    watch, times = Watch(), spread(0, 72, 24_000)
    watch.add(binary(rng, times, np.repeat(rng.normal(0.1, 0.015, 72 * 12), 2000)), kinds=[PAIRS])
    watch.advance(72)
    assert watch.value("incidents", metric="accuracy") == 0


def test_a_slow_decay_is_not_absorbed(rng):
    watch, times = Watch(), spread(0, 24 * 70, 300)
    watch.add(binary(rng, times, np.linspace(0.1, 0.17, len(times))), kinds=[PAIRS])
    watch.advance(24 * 70)
    assert watch.value("degraded", metric="accuracy") == 1
    assert watch.value("reference", metric="accuracy") > 0.87


@pytest.mark.parametrize(("last", "incidents"), [(0.75, 0), (0.45, 1)])
def test_decay_is_held_to_the_tolerance_of_the_value_that_it_began_at(rng, last, incidents):
    """Recall may fall by a tenth of 0.95, though that is many times the share that was missed."""
    watch, times = Watch(), spread(0, 24 * 200, 400)
    label = rng.random(len(times)) < 0.05
    recall = 1 - np.geomspace(0.05, 1 - last, len(times))
    flagged = rng.random(len(times)) < np.where(label, recall, 0.3)
    watch.add(changes(times, prediction=flagged * np.int8(1), label=label * np.int8(1)))
    watch.advance(24 * 100)
    watch = watch.restarted()
    watch.advance(24 * 200)
    assert watch.value("incidents", metric="recall") == incidents


@pytest.mark.parametrize(("shrinking", "incidents"), [(1, 1), (2.5, 0)])
def test_errors_that_grow_slowly_page_unless_the_mae_gets_no_worse(rng, shrinking, incidents):
    """Errors grow by 3% a week for their size. A season may bring smaller amounts meanwhile."""
    watch, times = Watch("regression"), spread(0, 24 * 200, 200)
    along = np.linspace(0, 1, len(times))
    prediction = np.where(rng.random(len(times)) < 0.8 / shrinking**along, 100.0, 1.0)
    errors = rng.normal(0, 0.1 * 2.5**along) * prediction
    watch.add(changes(times, prediction=prediction, label=prediction + errors))
    watch.advance(24 * 200)
    assert watch.value("incidents", metric="mae") == incidents


def test_the_alerts_are_the_same_in_every_unit(rng):
    times = seasoned(0, 72, 2000)
    errors = rng.standard_t(3, len(times)) * np.where(after(times, 60), 1.5, 1)
    timelines = []
    for unit in (1, 100, 0.001):
        watch = Watch("regression")
        watch.add(regression(times, errors * unit))
        timelines.append(watch.hourly(0, 72, metric="mae"))
        assert watch.value("reference", metric="mae") == pytest.approx(1.1 * unit, rel=0.05)
    assert timelines == [[0] * 60 + [1] * 12] * 3


@pytest.mark.parametrize("row", [3, 50_000])
def test_one_huge_error_neither_pages_nor_blinds(rng, row):
    watch, times = Watch("regression"), spread(0, 72, 1000)
    errors = rng.normal(size=len(times)) * np.where(after(times, 70), 2, 1)
    errors[row] = 1e30
    watch.add(regression(times, errors))
    assert watch.hourly(0, 72, metric="mae") == [0] * 70 + [1] * 2


def test_a_ranking_that_buries_its_hits_is_caught(rng):
    watch, times = Watch("ranking"), seasoned(0, 40, 2000)
    ones = np.ones(len(times), np.int64)
    clicked = rng.integers(0, np.where(after(times, 36), 5, 2)).astype(np.uint64)
    items = Lists.from_lengths(5 * ones, np.tile(np.arange(5, dtype=np.uint64), len(times)))
    judged, relevance = Lists.from_lengths(ones, clicked), Lists.from_lengths(ones, ones * 1.0)
    watch.add(changes(times, items=items, judged=judged, relevance=relevance))
    assert watch.hourly(0, 40, metric="ndcg") == [0] * 36 + [1] * 4
    expected = np.mean(1 / np.log2([2, 3]))
    assert watch.value("reference", metric="ndcg") == pytest.approx(expected, abs=0.005)


def test_a_multiclass_model_is_judged_by_its_accuracy(rng):
    watch, times = Watch("multiclass"), seasoned(0, 30, 2000)
    label = rng.choice(["a", "b", "c"], len(times))
    wrong = rng.random(len(times)) < np.where(after(times, 28), 0.4, 0.2)
    watch.add(changes(times, label=text(label), prediction=text(np.where(wrong, "0", label))))
    assert watch.hourly(0, 30, metric="accuracy") == [0] * 28 + [1] * 2
    assert watch.value("reference", metric="accuracy") == pytest.approx(0.8, abs=0.01)


def test_a_lower_auc_is_caught_though_every_decision_is_the_same(rng):
    watch, times = Watch(), seasoned(0, 36, 10_000)
    pairs = scored(rng, times)
    flat = 0.25 + pairs.columns["prediction"] / 2 + rng.uniform(-0.2, 0.2, len(times))
    pairs.columns["score"][after(times, 30)] = flat[after(times, 30)]
    watch.add(pairs, kinds=[PAIRS])
    watch.advance(36)
    assert watch.firing() == [{"model": "m", "metric": "roc_auc"}]


def test_a_new_version_with_scores_on_another_scale_is_no_incident(rng):
    watch, times = Watch(score_type="raw"), spread(0, 60, 5000)
    version = np.where(rng.random(len(times)) < (times - START) / HOUR / 20 - 1.5, "new", "old")
    pairs = scored(rng, times, version=version)
    pairs.columns["score"][version == "new"] *= 1e-4
    watch.add(pairs, kinds=[PAIRS])
    watch.advance(60)
    assert watch.value("incidents", metric="roc_auc") == 0


def test_a_failing_slice_is_named(rng):
    watch, times = Watch(segments=["shop"]), seasoned(0, 60, 5000)
    shop = rng.integers(0, 50, len(times)).astype(str)
    error = np.where(after(times, 48) & (shop == "7"), 0.95, 0.05)
    watch.add(binary(rng, times, error, segment__shop=text(shop)))
    watch.advance(60)
    assert {labels.get("slice") for labels in watch.firing()} == {None, "7"}
    share = watch.value("degraded_share", metric="accuracy", segment="shop", slice="7")
    assert share == pytest.approx(1, abs=0.15)
    assert watch.value("degraded_share", metric="accuracy", segment="shop", slice="8") is None


def test_a_shadow_version_changes_nothing_for_the_model(rng):
    times = spread(0, 30, 2000)
    columns = {"segment__shop": text(np.full(len(times), "a")), "number__x": np.ones(len(times))}
    served = scored(rng, times, version="1", **columns)
    alone, both = (Watch(shadow=["2"], segments=["shop"], features=["x"]) for _ in range(2))
    alone.add(served)
    both.add(served, scored(rng, times, sharpness=0.3, version="2", **columns))
    for watch in (alone, both):
        watch.advance(30)
    others = {key: value for key, value in both.gauges().items() if ("version", "2") not in key}
    assert others == pytest.approx(alone.gauges())


def test_accept_makes_the_new_level_normal_and_keeps_watching(rng):
    watch, times = Watch(), spread(0, 100, 2000)
    watch.add(binary(rng, times, np.select([after(times, 96), after(times, 30)], [0.5, 0.25], 0.1)))
    watch.advance(40)
    assert watch.value("degraded", metric="accuracy") == 1
    watch.evaluator.accept()
    assert watch.value("degraded", metric="accuracy") == 0
    assert watch.hourly(40, 100, metric="accuracy") == [0] * 56 + [1] * 4


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_files_without_times_are_a_reference_but_raise_nothing(rng, task):
    def pairs(times, level):
        if task == "binary":
            return binary(rng, times, level)
        return regression(times, rng.normal(0, level, len(times)))

    metric = "accuracy" if task == "binary" else "mae"
    files, watch = Watch(task), Watch(task)
    files.add(pairs(np.full(20_000, NEVER), 0.1))
    watch.evaluator.learn_reference(files.alert_inputs.close(FOREVER), "files")
    files.add(pairs(np.full(20_000, NEVER), 0.5))
    watch.evaluator.update(files.alert_inputs.close(FOREVER), NEVER)
    assert watch.value("degraded", metric=metric) is None

    watch = watch.restarted(task)
    assert watch.evaluator.fingerprint == "files"
    watch.add(pairs(spread(0, 1, 10_000), 0.18))
    assert watch.hourly(0, 1, metric=metric) == [1]
    assert watch.value("reference_learning", metric=metric) == 0


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_labels_that_are_slow_when_wrong_do_not_flatter_the_reference(rng, task):
    watch, times = Watch(task, feedback={}, wait="5d"), spread(-24 * 20, 24 * 16, 800)
    slow = rng.random(len(times)) < 0.1
    level = np.where(slow, 0.4, 0.03) * np.where(after(times, 24 * 12), 1.5, 1)
    made = binary(rng, times, level) if task == "binary" else regression(times, level)
    delays = (rng.random(len(times)) * np.where(slow, 5 * 24, 0.1) * HOUR).astype(np.int64)
    watch.add(made, kinds=[PREDICTIONS])
    watch.add(replace(made, times=times + delays), kinds=[PAIRS])
    metric = "accuracy" if task == "binary" else "mae"
    watch.advance(24 * 12)
    assert watch.value("incidents", metric=metric) == 0
    watch.advance(24 * 14)
    assert watch.value("degraded", metric=metric) == 1


def test_a_lasting_rise_that_stays_under_the_worst_hour_is_caught(rng):
    watch, times = Watch(), spread(-24 * 25, 24 * 9, 1500)
    hours = (times - START) / HOUR
    rise = np.where((hours >= 72) & (hours < 24 * 7), 1.3, 1)
    watch.add(binary(rng, times, np.where(hours % 24 < 2, 0.2, 0.1 * rise)), kinds=[PAIRS])
    values = watch.hourly(0, 24 * 9, metric="accuracy")
    assert (sum(values[:72]), max(values[72 : 24 * 5]), values[-1]) == (0, 1, 0)


def test_a_mild_rise_under_a_strong_cycle_does_not_page_every_day(rng):
    watch, times = Watch(), spread(-24 * 25, 24 * 16, 1500)
    hours = (times - START) / HOUR
    rise = np.where((hours >= 72) & (hours < 24 * 12), 1.2, 1)
    watch.add(binary(rng, times, rise * (0.2 + 0.07 * np.sin(hours / 12 * np.pi))), kinds=[PAIRS])
    watch.advance(24 * 12)
    assert watch.value("degraded", metric="accuracy") == 1
    assert watch.value("incidents", metric="accuracy") <= 2
    watch.advance(24 * 16)
    assert watch.value("degraded", metric="accuracy") == 0


def test_a_new_threshold_is_no_incident_but_worse_scores_still_are(rng):
    watch, times = Watch(), seasoned(0, 24, 2000)
    watch.add(scored(rng, times))
    watch.advance(24)
    watch, times = watch.restarted(threshold=0.9), spread(24, 100, 2000)
    pairs = scored(rng, times, truth=lambda margin: margin * ~after(times, 96))
    pairs.columns["prediction"][:] = pairs.columns["score"] >= 0.9
    watch.add(pairs)
    watch.advance(96)
    assert watch.evaluator.incidents == ()
    watch.advance(100)
    assert watch.value("degraded", metric="roc_auc") == 1


def test_a_fault_that_lasts_for_months_never_becomes_normal(rng):
    watch, times = Watch(), spread(0, 24 * 150, 100)
    watch.add(binary(rng, times, np.where(after(times, 24 * 40), 0.16, 0.1)), kinds=[PAIRS])
    watch.advance(24 * 150)
    assert watch.value("degraded", metric="accuracy") == 1
    assert watch.value("reference", metric="accuracy") == pytest.approx(0.9, abs=0.005)


def test_days_that_differ_beyond_chance_raise_the_bar(rng):
    times = spread(0, 24 * 61, 500)
    days = (times - START) // HOUR // 24
    verdicts = []
    for swing in (0, 0.2):
        watch, levels = Watch(), np.append(np.exp(rng.normal(0, swing, 60)), 1.4)
        watch.add(binary(rng, times, 0.1 * levels[days]), kinds=[PAIRS])
        watch.advance(24 * 61)
        verdicts.append(watch.value("incidents", metric="accuracy"))
    assert verdicts == [1, 0]


def test_a_lasting_change_in_the_mix_of_classes_that_ruins_the_metrics_is_caught(rng):
    watch, times = Watch(), seasoned(0, 24, 2000)
    label = (rng.random(len(times)) < np.where(after(times, 12), 0.4, 0.9)).astype(np.int8)
    watch.add(changes(times, label=label, prediction=np.ones(len(times), np.int8)), kinds=[PAIRS])
    assert watch.hourly(0, 24, metric="accuracy") == [0] * 13 + [1] * 11
    assert watch.value("degraded", metric="precision") == 1


def test_a_threshold_for_a_version_still_to_come_closes_nothing(rng):
    watch, times = Watch(threshold={"a": 0.5}), seasoned(0, 24, 2000)
    watch.add(binary(rng, times, np.where(after(times, 12), 0.3, 0.1), version="a"))
    watch.advance(24)
    for cuts, still_open in (({"a": 0.5, "b": 0.7}, 1), ({"a": 0.6}, 0)):
        assert watch.restarted(threshold=cuts).value("degraded", metric="accuracy") == still_open


def test_labels_that_become_much_slower_are_still_judged(rng):
    watch, times = Watch(feedback={}, wait="30d"), spread(0, 24 * 50, 100)
    later = after(times, 24 * 20)
    made = binary(rng, times, np.where(later, 0.5, 0.1))
    watch.add(made, kinds=[PREDICTIONS])
    watch.add(replace(made, times=times + later * 20 * 24 * HOUR), kinds=[PAIRS])
    watch.advance(24 * 45)
    assert watch.value("degraded", metric="accuracy") == 1


@pytest.mark.parametrize(("hours", "incidents"), [(10, 0), (48, 1)])
def test_errors_that_go_one_way_must_outlast_a_storm_in_a_young_model(rng, hours, incidents):
    watch, times = Watch("regression"), spread(0, 24 * 16, 500)
    pushed = after(times, 24 * 13) & ~after(times, 24 * 13 + hours)
    errors = rng.normal(size=len(times))
    watch.add(regression(times, errors + 0.6 * pushed), kinds=[PAIRS])
    watch.advance(24 * 16)
    assert watch.value("incidents", metric="mae") == incidents


def test_a_gross_failure_on_one_side_pages_at_once_on_busy_traffic(rng):
    watch, times = Watch(), spread(0, 50, 12_000)
    pairs = binary(rng, times)
    pairs.columns["prediction"][after(times, 48) & (rng.random(len(times)) < 0.6)] = 1
    watch.add(pairs, kinds=[PAIRS])
    watch.advance(48.25)
    assert watch.value("degraded", metric="accuracy") == 1
