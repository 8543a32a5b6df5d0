from collections import Counter

import pytest

from monitor.alerts.judged import DroppedEvents


@pytest.mark.parametrize("outcome", ["rejected", "filtered"])
def test_a_silent_stream_whose_events_are_turned_away_is_told_apart(outcome):
    dropped, counts = DroppedEvents(), Counter({"accepted": 100, outcome: 7})
    assert dropped.explain(None, {"feedback": counts}) is None
    assert dropped.explain("no_labels", {"feedback": counts}) == "no_labels"
    counts[outcome] += 50
    assert dropped.explain("no_labels", {"feedback": counts}) == outcome
    assert dropped.explain("learning", {"feedback": counts}) == "learning"


def test_a_model_that_has_accepted_nothing_is_not_learning():
    counts = {"predictions": Counter(rejected=5)}
    assert DroppedEvents().explain("learning", counts) == "rejected"
    counts["predictions"]["accepted"] += 1
    assert DroppedEvents().explain("learning", counts) == "learning"
