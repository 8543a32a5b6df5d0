import numpy as np

from monitor.core.columns import MISSING, OTHER
from monitor.core.events import Events
from monitor.core.parts import freeze
from monitor.join import shard_of
from monitor.join.buffer import EventBuffer
from tests.join.harness import Harness, at


def predict(id, time, **more):
    return {"id": id, "time": time, "prediction": 1.0, **more}


def label(id, time, value=1.0):
    return {"id": id, "time": time, "label": value}


def test_the_latest_label_wins_though_it_repeats_an_earlier_one():
    join = Harness(wait="1m")
    join.add("predictions", predict(1, 0))
    for time, value in (1, 1.0), (5, 1.0), (3, 2.0):
        join.add("feedback", label(1, time, value))
    assert join.changes("pairs", "at", "label") == [(1, 1.0)]


def test_a_click_counts_once_when_the_wait_ends():
    join = Harness(wait="60s", default_label=0)
    join.add("predictions", predict(1, 0))
    join.add("feedback", label(1, 20))
    join.advance(65.9)
    assert join.changes("pairs", "label") == []
    join.advance(66)
    join.advance(500)
    assert join.changes("pairs", "at", "label") == [(66, 1.0)]


def test_events_for_final_waits_are_late():
    join = Harness(wait="10s", grace="5s")
    join.add("predictions", predict(1, 0), predict(2, 10))
    join.advance(16)
    join.restart(grace="6s")
    join.add("predictions", predict(3, 0))
    join.add("feedback", label(1, 8), label(2, 8), label(9, 0))
    assert join.ledger("predictions") == {"accepted": 2, "matched": 1, "expired": 1, "late": 1}
    assert join.ledger("feedback") == {"accepted": 1, "matched": 1, "late": 2}


def test_a_late_event_does_not_hide_a_repeated_one():
    join = Harness(wait="100s", grace="5s", outcomes=[{"name": "sale", "wait": "10s"}])
    join.add("predictions", predict("a", 0), predict("b", 15))
    join.advance(16)
    join.restart(grace="6s")
    sale = {"id": "b", "time": 17, "event_id": 1, "value": 50.0}
    join.add("sale", sale | {"id": "a", "time": 9}, sale, sale)
    assert join.ledger("sale") == {"late": 1, "accepted": 1, "duplicate": 1, "matched": 1}


def test_silence_from_before_the_retained_feedback_is_no_answer():
    join = Harness(wait="10s", default_label=0, outcomes=[{"name": "click"}])
    join.add("predictions", predict(1, 0), predict(2, 99), predict(3, 100))
    join.add("feedback", label(2, 101))
    for stream in "feedback", "click":
        join.join.lose_history(stream, at(100))
    join.advance(200)
    assert join.changes("pairs", "predicted_at", "label") == [(at(100), 0.0)]
    assert join.changes("click", "predicted_at") == [(at(100),)]


def test_a_long_outcome_wait_does_not_delay_labels():
    join = Harness(wait="10s", default_label=0, outcomes=[{"name": "refund", "wait": "30d"}])
    join.add("predictions", predict(1, 0))
    join.advance(86400)
    assert join.changes("pairs", "label") == [(0.0,)]
    join.add("refund", {"id": 1, "time": 86400, "value": 5.0})
    join.advance(31 * 86400)
    assert join.changes("refund", "count", "value") == [(1, 5.0)]


def test_elapsed_is_measured_from_each_prediction():
    join = Harness(wait="1h", repeats="all")
    join.add("predictions", predict(1, 0), predict(1, 100))
    join.add("feedback", label(1, 400, np.nan))
    assert join.changes("pairs", "label") == [(300.0,), (400.0,)]


def test_versions_past_the_limit_pool_but_are_no_duplicates_of_each_other():
    join = Harness(wait="1m", limits={"versions": 2}, shadow="s")
    join.add("predictions", *(predict(1, 0, version=name) for name in "abcdds"))
    assert join.changes("predictions", "version") == [(OTHER,), (OTHER,), ("a",), ("b",), ("s",)]


def test_an_idle_slice_makes_room_and_a_busy_one_does_not():
    join = Harness(wait="1m", windows=["1m"], segments=["c"], limits={"slices": 2})
    for id, (time, name) in enumerate([(0, "old"), (100, "busy"), (110, "early"), (130, "new")]):
        join.advance(time)
        join.add("predictions", predict(id, time, **{"segment.c": name}))
    assert join.retired == [("segment.c", "old")]
    assert join.changes("predictions", "at", "segment.c")[2:] == [(110, OTHER), (130, "new")]


def test_limits_on_classes_and_on_one_id_reject_only_the_excess():
    join = Harness(task="multiclass", limits={"classes": 2, "events_per_id": 3})
    [classes] = join.add("feedback", label(1, 0, "a"), label(1, 0, "b"), label(1, 0, "c"))
    [crowd] = join.add("feedback", label(2, 0, "a"), label(1, 1, "a"), label(1, 2, "b"))
    assert (classes.reason, classes.rows.tolist()) == ("too_many_classes", [2])
    assert (crowd.reason, crowd.rows.tolist()) == ("too_many_events", [2])
    assert join.add("predictions", *(predict(1, t, prediction="a") for t in range(9))) == []
    assert join.changes("pairs", "label") == [("a",)]
    assert join.ledger("predictions")["duplicate"] == 8


def test_the_default_class_always_has_room():
    join = Harness(task="multiclass", wait="1s", default_label="none", limits={"classes": 2})
    join.add("predictions", predict(1, 0, prediction="a"), predict(2, 0, prediction="b"))
    join.advance(99)
    assert join.changes("pairs", "prediction", "label") == [("a", "none"), ("b", "none")]


def test_a_class_that_no_row_gives_a_share_takes_no_room():
    join = Harness(task="multiclass", limits={"classes": 2})
    join.add("predictions", predict(1, 0, prediction="a", probabilities={"junk": 0.0, "a": 1.0}))
    assert join.add("feedback", label(1, 0, "b")) == []


def test_probabilities_keep_their_classes_as_more_appear():
    join = Harness(task="multiclass")
    given = [{"a": 0.5, "b": 0.5}, {"c": 0.9, "a": 0.1}]
    join.add("predictions", predict(0, 0, prediction="a"))
    for id, probabilities in enumerate(given, 1):
        join.add("predictions", predict(id, id, prediction="a", probabilities=probabilities))
    join.add("feedback", *(label(id, 9, "d") for id in range(3)))
    counted = join.changes("pairs", "predicted_at", "probabilities")
    assert [dict(probabilities) for _, probabilities in counted] == [{}, *given]


def test_a_changed_config_keeps_what_waits():
    join = Harness(wait="10s")
    join.add("predictions", predict(1, 0))
    join.advance(5)
    join.restart(wait="1h", segments=["c"], outcomes=[{"name": "sale"}])
    join.advance(600)
    join.add("predictions", predict(2, 600, **{"segment.c": "x", "weight": 2.0}))
    join.add("feedback", label(1, 600), label(2, 600))
    assert join.changes("pairs", "segment.c", "weight") == [(MISSING, 1.0), ("x", 2.0)]


def test_shards_split_what_waits():
    counted = []
    for shard in range(3):
        join = Harness(wait="1m")
        join.add("predictions", *(predict(id, 0, prediction=float(id)) for id in range(50)))
        join.add("feedback", label(0, 1))
        join.join.held.keep_shard(shard, 3)
        waiting = join.join.held.ledger.waiting["predictions"]
        join.add("feedback", *(label(id, 2) for id in range(1, 50)))
        counted += join.changes("pairs", "prediction")[1:]
        assert 0 < waiting == len(join.changes("pairs")) - 1
    assert sorted(counted) == [(float(id),) for id in range(1, 50)]
    assert shard_of(np.array([[0, 5 << 48]], np.uint64), 3).tolist() == [2]


def test_a_large_log_finds_every_row_and_stores_only_what_changed():
    random = np.random.default_rng(1)
    ids = random.integers(0, 2**64, (400_000, 2), np.uint64)
    ids[1000:2000, 1] = ids[1000, 1]  # equal tags
    ids[1000:2000, 0] = np.arange(1000, dtype=np.uint64) << np.uint64(40)  # and equal slots
    buffer = EventBuffer("m", 10**9, 0)
    for rows in np.array_split(np.arange(300_000), 7):
        buffer.append({"id": ids[rows], "time": rows}, rows).mark(2)
    before = freeze(buffer.parts())
    buffer.append({"id": ids[:10], "time": np.arange(10)}, np.arange(10))
    buffer = restored(buffer)

    found = buffer.find(ids)
    assert len(found) == 300_010
    assert np.array_equal(found.owners, found.times)
    assert (found.flags == 2).sum() == 300_000
    changed = [p for n, p in buffer.parts().items() if n not in before and n.startswith("0/rows")]
    assert sum(len(part.read()["time"]) for part in changed) < 300


def restored(buffer):
    copy = EventBuffer("m", 10**9, 0)
    copy.restore(freeze(buffer.parts()))
    return copy


def test_events_without_ids_are_never_duplicates():
    join = Harness(feedback=[])
    columns = {"prediction": np.ones(3), "label": np.ones(3)}
    join.join.add(
        "predictions", Events(np.zeros((3, 2), np.uint64), np.full(3, at(0)), columns, np.arange(3))
    )
    assert len(join.changes("pairs")) == 3
    assert join.join.held.runs() == []


def test_a_young_quiet_stream_is_expected_to_pause_at_night():
    join = Harness(wait="2d")
    activity = join.join.held.ledger.activity["predictions"]
    for seconds, gap in (range(0, 600, 30), 60), ([1800], 8 * 3600), (range(0, 90000, 1800), 1800):
        join.add("predictions", *(predict(time, time) for time in seconds))
        assert activity.longest_gap() == gap * 1_000_000
    join.restart()
    assert join.join.held.ledger.activity["predictions"].longest_gap() == 1800 * 1_000_000
