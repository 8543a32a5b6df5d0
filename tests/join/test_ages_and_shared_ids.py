"""Pairs at a label age, and pairs of shared ids, equal the reference whatever the order."""

from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.join import reference
from tests.join.harness import Harness
from tests.join.test_properties import GRACE, TIMING, WAIT, play, randoms, rows

AGE = 4
AGED = f"pairs@{AGE * 10**6}"
NAMES = "at", "version", "prediction", "label"
labels = rows(label=st.floats(0, 9))
predictions = rows(
    version=st.sampled_from("abc"), prediction=st.floats(0, 9), defaultable=st.booleans()
)


def at_age(predicted, answers, default):
    for prediction, near in reference.answers_by_prediction(predicted, answers, WAIT):
        known = [label["label"] for label in near if label["time"] <= prediction["time"] + AGE]
        if known or (default is not None and prediction["defaultable"]):
            label = known[-1] if known else default
            yield prediction | {"label": label, "at": prediction["time"] + AGE + GRACE}


def shared(pairs):
    """For ids that each version predicts once."""
    return sorted(
        (max(own["at"], rival["at"]), own["version"], own["prediction"], own["label"], name)
        for own, rival in permutations(pairs, 2)
        if own["id"] == rival["id"] and abs(own["time"] - rival["time"]) <= WAIT
        for name in [rival["version"]]
    )


def silence(default):
    return {} if default is None else {"default_label": default}


@pytest.mark.parametrize("default", [None, -1.0])
@settings(max_examples=80)
@given(predictions, labels, randoms)
def test_a_prediction_counts_at_an_age_with_the_labels_known_by_then(
    default, predicted, answers, random
):
    harness = Harness(ages=[f"{AGE}s"], **TIMING, **silence(default))
    read = play(random, harness, {"predictions": predicted, "feedback": answers})
    expected = at_age(*read.values(), default)
    assert harness.changes(AGED, *NAMES) == sorted(tuple(p[n] for n in NAMES) for p in expected)


@pytest.mark.parametrize("default", [None, -1.0])
@settings(max_examples=80)
@given(predictions, labels, randoms)
def test_an_id_is_shared_when_both_versions_have_a_pair(default, predicted, answers, random):
    once = list({(row["id"], row["version"]): row for row in predicted}.values())
    once = [row | {"time": row["time"] // 3} for row in once]
    answers = [row | {"time": row["time"] // 2} for row in answers]
    harness = Harness(ages=[f"{AGE}s"], **TIMING, **silence(default))
    read = play(random, harness, {"predictions": once + once[::3], "feedback": answers})
    pairs = list(reference.pairs(*read.values(), WAIT, "first", default, GRACE))
    assert harness.changes("pairs@shared", *NAMES, "rival") == shared(pairs)
    aged = list(at_age(*read.values(), default))
    assert harness.changes(f"{AGED}@shared", *NAMES, "rival") == shared(aged)


def test_forecasts_that_repeat_an_id_are_matched_with_the_nearest_in_time():
    harness = Harness(repeats="all", wait="100s")
    for version, times in (("a", (0, 10, 20)), ("b", (11, 21))):
        made = ({"id": 1, "time": t, "version": version, "prediction": float(t)} for t in times)
        harness.add("predictions", *made)
    harness.add("feedback", {"id": 1, "time": 30, "label": 5.0})
    assert harness.changes("pairs@shared", "prediction") == [(10,), (11,), (20,), (21,)]


def test_a_new_age_starts_with_the_next_prediction_to_reach_it():
    harness = Harness(default_label=0, wait="100s", grace="1s")
    harness.add("predictions", *({"id": t, "time": t, "prediction": float(t)} for t in (0, 30)))
    harness.advance(35)
    harness.restart(ages=["10s"])
    harness.add("feedback", *({"id": t, "time": t + 1, "label": 7.0} for t in (0, 30)))
    harness.advance(50)
    assert harness.changes("pairs@10000000", "prediction", "label") == [(30, 7)]
