"""Events that come after their wait has ended: corrections, and the limits on them."""

import tracemalloc

import numpy as np
import pytest

from monitor.config import parse_config, parse_model
from monitor.core.columns import OTHER, Lists
from monitor.core.errors import DamagedState
from monitor.core.events import Events
from monitor.core.times import DAY, NEVER, SECOND
from monitor.join import Join, evict
from monitor.join.buffer import EventBuffer
from monitor.join.run import Run
from tests.join.harness import Harness, at
from tests.join.test_rules import label, predict
from tests.state.support import upgraded

TIMING = {"wait": "20s", "grace": "5s"}
WEEK = 7 * DAY // SECOND


@pytest.mark.parametrize("then", [lambda join: None, Harness.spill, Harness.restart])
def test_a_late_label_takes_back_the_default(then):
    join = Harness(default_label=0, **TIMING)
    join.add("predictions", predict(1, 0), predict(2, 0))
    join.advance(30, WEEK)
    join.advance(WEEK, WEEK)
    assert join.changes("pairs", "at", "label") == [(25, 0.0), (25, 0.0)]
    then(join)
    join.add("feedback", label(1, 20), label(2, 21))
    assert join.changes("pairs", "at", "label") == [(25, 0.0), (25, 1.0)]
    assert join.ledger("feedback") == {"accepted": 2, "matched": 1, "expired": 1}


def test_waits_are_final_after_the_allowed_lateness_and_the_log_says_so(caplog):
    join = Harness(default_label=0, **TIMING)
    join.add("predictions", predict(1, 10))
    join.advance(40, WEEK)
    join.advance(40 + WEEK, WEEK)
    assert join.join.held.runs() == []
    join.add("feedback", label(1, 10))
    join.advance(41 + WEEK, WEEK)
    assert join.ledger("feedback") == {"late": 1}
    assert "feedback: 1 events came too late" in caplog.text
    assert "`allowed_lateness` is 7d. Raise it" in caplog.text


@pytest.mark.parametrize("then", [lambda join: None, Harness.spill, Harness.restart])
@pytest.mark.parametrize("predictions", [3, 140_000])
def test_a_label_dated_after_its_dropped_prediction_is_late_too(caplog, then, predictions):
    join = Harness(**TIMING)
    join.add("predictions", *(predict(id, 29) for id in range(predictions)))
    join.advance(60, keep=0)
    then(join)
    join.add("feedback", label(1, 49), label(2, 50), label("early", 45), label("unknown", 45))
    join.add("predictions", predict("early", 35))
    join.advance(80, keep=0)
    assert join.ledger("feedback") == {"late": 1, "accepted": 3, "matched": 1, "expired": 2}
    assert "feedback: 1 events came too late" in caplog.text
    assert "`allowed_lateness` is 7d. Raise it" in caplog.text


def test_an_id_that_is_used_again_after_a_drop_still_joins():
    join = Harness(**TIMING)
    join.add("predictions", predict(1, 10))
    join.advance(40, keep=0)
    join.add("predictions", predict(1, 40))
    join.add("feedback", label(1, 25))
    assert join.ledger("feedback") == {"accepted": 1, "matched": 1}


def test_the_ids_of_dropped_predictions_are_kept_for_one_wait():
    join = Harness(allowed_lateness="0s", **TIMING)
    for step in range(50):
        join.add("predictions", *(predict((step, n), 5 * step) for n in range(10)))
        join.advance(5 * step, keep=0)
    kept = sum(len(own.hashes) for own in join.join.held.dropped.tombstones.values())
    assert 40 <= kept <= 80


@pytest.mark.parametrize("seed", range(5))
def test_every_label_within_its_wait_is_either_counted_or_late(seed):
    random = np.random.default_rng(seed)
    made = np.sort(random.integers(0, 300, 200))
    dated = made + random.integers(0, 21, len(made))
    sent = dated + random.integers(0, 60, len(made))
    join = Harness(allowed_lateness="10s", **TIMING)
    for now in range(400):
        for stream, event, due, times in (
            ("predictions", predict, made, made),
            ("feedback", label, sent, dated),
        ):
            if len(ids := np.flatnonzero(due == now)):
                join.add(stream, *(event(id, times[id]) for id in ids))
        join.advance(now, keep=10)
    counts = join.ledger("feedback")
    assert counts["matched"] + counts["late"] == len(made)
    assert len(join.changes("pairs")) == counts["matched"]
    assert min(counts["matched"], counts["late"]) > 20


def test_after_a_change_of_wait_a_label_that_meets_nothing_is_logged(caplog):
    join = Harness(default_label=0, **TIMING)
    join.add("predictions", predict(1, 10))
    join.advance(40, keep=0)
    join.restart(wait="1m")
    join.add("feedback", label("unknown", 50))
    join.advance(41)
    assert "feedback: 1 events met no prediction, and may be too late" in caplog.text


def test_history_that_is_loaded_into_a_running_monitor_counts_however_old():
    join = Harness(default_label=0, **TIMING)
    join.advance(10 * WEEK, WEEK)
    join.add("predictions", predict(1, 0))
    join.advance(10 * WEEK + 60, WEEK)
    join.restart()
    join.advance(10 * WEEK + 120, WEEK)
    join.add("feedback", label(1, 5))
    assert join.changes("pairs", "at", "label") == [(25, 1.0)]


def test_the_disk_budget_takes_from_the_model_that_holds_the_most(caplog):
    busy, quiet = (Harness(name=name, allowed_lateness="8m", **TIMING) for name in "ab")
    for minute in range(12):
        for join, count in (busy, 500), (quiet, 1):
            join.add("predictions", *(predict((minute, n), 60 * minute) for n in range(count)))
            join.advance(60 * minute + 30)
    budget = sum(run.size_bytes for run in busy.join.held.runs())
    evict([*busy.join.held.runs(), *quiet.join.held.runs()], budget)
    for join in busy, quiet:
        join.advance(1000)
        join.add("feedback", label((0, 0), 0), label((11, 0), 661))
        join.advance(1001)
    assert sum(run.size_bytes for join in (busy, quiet) for run in join.join.held.runs()) < budget
    assert busy.ledger("feedback") == {"accepted": 1, "matched": 1, "late": 1}
    assert quiet.ledger("feedback") == {"accepted": 2, "matched": 2}
    assert "`checkpoint.disk` has no room" in caplog.text


@pytest.mark.parametrize(("minutes_late", "defaults"), [(1, 20), (15, 5)])
def test_a_stream_that_keeps_coming_too_late_stops_the_defaults(minutes_late, defaults):
    join = Harness(default_label=0, **TIMING)
    join.add("predictions", predict("old", 0))
    join.advance(60, keep=0)
    for minute in range(1, 21):
        join.add("predictions", predict(minute, 60 * minute))
        if minute <= minutes_late:
            join.add("feedback", label("old", 0))
        join.advance(60 * minute + 60)
    # Two periods pass before the stream is given up, and the last gap reaches a little further.
    assert len(join.changes("pairs")) - 1 in (defaults, defaults + 1, defaults + 2)
    assert len(join.changes("waits")) == 21


def test_a_gap_found_later_does_not_change_what_a_correction_takes_back():
    join = Harness(default_label=0, **TIMING)
    join.add("predictions", predict(1, 0), predict(2, 50))
    join.advance(55)
    join.join.lose_history("feedback", at(60))
    join.advance(100)
    join.restart()
    join.add("feedback", label(1, 1), label(2, 61))
    assert join.changes("pairs", "predicted_at", "label") == [(at(0), 1.0)]


def test_a_correction_does_not_go_to_the_name_that_took_a_retired_ones_place():
    limits = {"slices": 1, "versions": 1}
    join = Harness(default_label=0, windows=["1m"], segments=["c"], limits=limits, **TIMING)
    join.add("predictions", predict(1, 0, version="v1", **{"segment.c": "old"}))
    join.advance(500)
    join.add("predictions", predict(2, 500, version="v2", **{"segment.c": "new"}))
    assert join.retired == [("version", "v1"), ("segment.c", "old")]
    join.restart()
    join.add("feedback", label(1, 1))
    moved = {(dict(r)["version"], dict(r)["segment.c"]): n for r, n in join.net["pairs"].items()}
    assert moved.keys() == {("v1", "old"), ("", OTHER)}


def test_a_lookup_leaves_old_runs_alone(monkeypatch):
    join = Harness(allowed_lateness="8s", **TIMING)
    for step in range(40):
        join.add("predictions", predict(step, 15 * step))
        join.advance(15 * step)
    searched, find = [], Run.find
    monkeypatch.setattr(Run, "find", lambda run, ids: searched.append(run) or find(run, ids))
    join.add("feedback", label(39, 590), label(3, 50))
    assert len(join.changes("pairs")) == 2
    assert len(join.join.held.predictions.runs) == 20
    assert len(searched) <= 5


@pytest.mark.parametrize("task", ["ranking", "regression"])
def test_many_predictions_and_labels_under_one_id_take_little_memory(task):
    count, ranking = 3000, task == "ranking"
    settings = {"wait": "1h", "repeats": "all", **({} if ranking else {"default_label": 0})}
    model = parse_model({"name": "m", "task": task, "feedback": {}, **settings})
    sizes = []

    def sink(kind, changes):
        if kind == "pairs":
            sizes.extend(changes.columns["judged"].lengths if ranking else changes.columns["label"])

    numbers = np.arange(count)
    items = Lists.from_lengths(np.ones(count, np.int64), numbers.astype(np.uint64))
    served = {"items": items} if ranking else {"prediction": np.ones(count)}
    given = {"label": numbers + 1.0}
    if ranking:
        given = {"judged": items, "relevance": Lists(items.offsets, np.ones(count))}

    def run(rows):
        join = Join(model, sink, lambda column, name: None)
        for stream, columns in ("predictions", served), ("feedback", given):
            events = Events(np.ones((count, 2), np.uint64), at(0) + numbers, columns, numbers)
            join.add(stream, events[:rows])
        join.advance(at(10_000), 0)

    run(2)  # compiles
    sizes.clear()
    tracemalloc.start()
    run(count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [count] * count
    assert peak < 100 * 2**20  # all at once, it is over 400 MiB


@pytest.mark.parametrize("array", ["tags", "newest", "earlier"])
@pytest.mark.parametrize("damage", ["ones", "noise", "cut"])
def test_a_damaged_index_is_an_error_and_no_crash(array, damage):
    random = np.random.default_rng(0)
    ids = random.integers(0, 2**64, (3000, 2), np.uint64).repeat(2, axis=0)
    buffer = EventBuffer("m", DAY, DAY)
    buffer.append({"id": ids, "time": np.arange(len(ids))}, np.arange(len(ids)))
    [run] = buffer.runs.values()
    run.spilled = True
    part = run.parts()["whole"]
    record = dict(part.read())
    raw = record[array].view(np.uint8)
    if damage == "cut":
        record[array] = record[array][:-3]
    else:
        raw[:] = 255 if damage == "ones" else random.integers(1, 256, len(raw))
    part.adopt(record)
    with pytest.raises(DamagedState, match="join index of model 'm' is damaged"):
        buffer.find(ids)


SERVED = {"items": [1, 2], "version": "v1", "segment.c": "a"}
SCORES = {"probabilities": {"a": 0.6, "b": 0.4}, "prediction": "a"}
CLICKS = {"judged": [1, 2], "relevance": [1.0, 2.0]}


@pytest.mark.parametrize(
    ("task", "array", "value"),
    [
        *(("ranking", f"offsets:{n}", v) for n in ("items", *CLICKS) for v in (-5, 1 << 40)),
        ("ranking", "offsets:relevance", 1),  # in bounds, but no longer one for each item
        ("ranking", "version", 300),
        ("ranking", "segment.c", 300),
        ("multiclass", "offsets:probabilities", 1 << 40),
        ("multiclass", "prediction", 300),
        ("multiclass", "label", 300),
    ],
)
def test_damaged_offsets_and_codes_never_reach_a_kernel(task, array, value):
    served, given = (SERVED, CLICKS) if task == "ranking" else (SCORES, {"label": "a"})
    default = {} if task == "ranking" else {"default_label": "b"}
    join = Harness(task=task, segments=["c"], **default, **TIMING)
    for stream, columns in ("predictions", served), ("feedback", given):
        join.add(stream, *({"id": id, "time": 0, **columns} for id in range(3)))
    join.spill()
    for part in join.join.parts().values():
        if part.adopt and array in (record := part.read()):
            record[array][1] = value
    with pytest.raises(DamagedState, match="a held event of model 'm' is damaged"):
        join.advance(30)


def test_waits_that_ended_in_format_2_are_final_and_its_gap_is_kept(tmp_path):
    config = parse_config({"state": str(tmp_path), "models": [{"name": "m", "task": "binary"}]})
    stream = "join/streams/feedback"
    records = {
        "about": {},
        f"{stream}/about": {"ended": 100, "blind_until": 500},
        f"{stream}/runs/0/about": {"rows": 1},
    }
    records = upgraded(2, config, records)
    about = records[f"{stream}/about"]
    assert (about["final"], list(map(tuple, about["gaps"]))) == (100, [(100, 499)])
    assert records[f"{stream}/runs/0/about"]["read_at"] == NEVER
