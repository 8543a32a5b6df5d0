"""Whatever the order, batching, clock, spills and restarts, the join equals the reference."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.join import reference
from tests.join.harness import Harness

WAIT, GRACE = 10, 5
TIMING = {"wait": f"{WAIT}s", "grace": f"{GRACE}s"}
ids, times = st.integers(0, 5), st.integers(0, 60)


def rows(**fields):
    return st.lists(st.fixed_dictionaries({"id": ids, "time": times, **fields}), max_size=25)


def play(random, harness, streams):
    """Deliver the streams in random batches, with the watermark either careful or reckless.

    A careful one ends no wait too soon, and ended waits are dropped at once. A reckless one runs
    ahead of the events, which must then correct what it ended.
    Returns them in the order delivered, which breaks ties between equal times.
    """
    disorder = random.choice([1, 10, 1000])
    reckless = random.random() < 0.6
    queue = [(stream, row) for stream, events in streams.items() for row in events]
    queue.sort(key=lambda item: item[1]["time"] + random.uniform(0, disorder))
    delivered = {stream: [row for name, row in queue if name == stream] for stream in streams}
    while queue:
        size = random.choice([1, 3, 100])
        batch, queue = queue[:size], queue[size:]
        for stream in random.sample(list(streams), len(streams)):
            if chosen := [row for name, row in batch if name == stream]:
                assert harness.add(stream, *chosen) == []
        if reckless:
            harness.advance(max(row["time"] for _, row in batch) + random.choice([0, 12, 40]))
        elif queue:
            harness.advance(min(row["time"] for _, row in queue) + GRACE - 0.001, keep=0)
        random.choice([harness.spill, harness.restart, *[lambda: None] * 4])()
    harness.advance(1000, keep=0)
    assert harness.join.held.runs() == []
    for stream, events in streams.items():
        ledger = harness.ledger(stream)
        assert ledger.get("accepted", 0) + ledger.get("duplicate", 0) == len(events)
        assert "waiting" not in ledger
        assert min(ledger.values(), default=0) >= 0
    return delivered


predictions = rows(
    version=st.sampled_from("ab"), prediction=st.floats(0, 9), defaultable=st.booleans()
)
randoms = st.randoms(use_true_random=True)


@pytest.mark.parametrize("repeats", ["first", "all"])
@pytest.mark.parametrize("default", [None, -1.0])
@settings(max_examples=150)
@given(predictions, rows(label=st.floats(0, 9)), randoms)
def test_pairs(repeats, default, predictions, labels, random):
    silence = {} if default is None else {"default_label": default}
    harness = Harness(repeats=repeats, **TIMING, **silence)
    read = play(random, harness, {"predictions": predictions, "feedback": labels})

    expected = list(reference.pairs(*read.values(), WAIT, repeats, default, GRACE))
    names = "at", "version", "prediction", "label"
    assert harness.changes("pairs", *names) == sorted(tuple(p[n] for n in names) for p in expected)
    kept = [p for p, _ in reference.answers_by_prediction(*read.values(), WAIT, repeats)]
    assert harness.changes("predictions", "at", "prediction") == sorted(
        (p["time"], p["prediction"]) for p in kept
    )
    unlabelled = len(kept) - len(expected)
    assert harness.changes("waits", "labelled") == [(False,)] * unlabelled + [(True,)] * len(
        expected
    )
    assert harness.ledger("predictions").get("expired", 0) == unlabelled


@settings(max_examples=150)
@given(predictions, rows(value=st.integers(0, 9).map(float), event_id=st.integers(0, 2)), randoms)
def test_outcomes(predictions, sales, random):
    harness = Harness(outcomes=[{"name": "sale"}], **TIMING)
    read = play(random, harness, {"predictions": predictions, "sale": sales})

    def identity(sale):
        return (sale["id"], sale["event_id"]) if sale["event_id"] else None

    once = reference.originals(read["sale"], identity, WAIT)
    assert harness.changes("sale", "at", "count", "value") == sorted(
        (prediction["time"] + WAIT + GRACE, len(near), sum(sale["value"] for sale in near))
        for prediction, near in reference.answers_by_prediction(read["predictions"], once, WAIT)
    )


@given(randoms)
@settings(max_examples=20)
def test_one_id_that_is_used_again_and_again(random):
    def events(field):
        return [{"id": 0, "time": random.randrange(300), field: float(n)} for n in range(100)]

    harness = Harness(repeats="all", **TIMING)
    read = play(random, harness, {"predictions": events("prediction"), "feedback": events("label")})
    names = "at", "prediction", "label"
    expected = reference.pairs(*read.values(), WAIT, "all")
    assert harness.changes("pairs", *names) == sorted(tuple(p[n] for n in names) for p in expected)


items = st.lists(st.integers(1, 9), max_size=3)


@settings(max_examples=100)
@given(rows(items=items), rows(judged=items), randoms)
def test_ranking_feedback_adds_up(lists, clicks, random):
    clicks = [c | {"relevance": [float(item) for item in c["judged"]]} for c in clicks]
    harness = Harness(task="ranking", **TIMING)
    read = play(random, harness, {"predictions": lists, "feedback": clicks})

    counted = harness.changes("pairs", "items", "judged", "relevance")
    assert all(judged == relevance for _, judged, relevance in counted)
    assert sorted((served, sorted(judged)) for served, judged, _ in counted) == sorted(
        (tuple(served["items"]), sorted(item for click in near for item in click["judged"]))
        for served, near in reference.answers_by_prediction(*read.values(), WAIT)
    )


@given(rows(prediction=st.floats(0, 9), label=st.floats(0, 9)), randoms)
def test_predictions_that_carry_their_labels(predictions, random):
    harness = Harness(feedback=[], **TIMING)
    read = play(random, harness, {"predictions": predictions})
    kept = reference.originals(read["predictions"], lambda p: p["id"], WAIT)
    assert harness.changes("pairs", "at", "label") == sorted((p["time"], p["label"]) for p in kept)
