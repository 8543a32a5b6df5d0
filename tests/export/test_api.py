import json
from dataclasses import replace

import pytest

from monitor.core.incidents import Incident
from monitor.core.snapshot import ModelProblem, Sample, Snapshot
from monitor.core.times import SECOND, wall_clock
from tests.export.snapshots import NOON, model
from tests.export.test_server import get, serving

HOSTILE = 'a/b "\\ <é'
PAST = Incident(
    "broken", {"field": "amount"}, *(t * SECOND for t in (100, 200, 300)), "Broke.", float("nan")
)
OPEN = Incident(
    "degraded", {"metric": "accuracy"}, 400 * SECOND, 500 * SECOND, None, "Fell.", 0.66, 0.89
)


@pytest.fixture(scope="module")
def ask():
    fraud = replace(model(degraded=1), incidents=[PAST, OPEN])
    quiet = replace(model(HOSTILE), incidents=[])
    quiet = replace(quiet, samples=[*quiet.samples, Sample("model_judged", {"model": HOSTILE}, 1)])
    aside = {"churn": ModelProblem("start", "no topic", {"team": "growth"})}
    with serving(Snapshot(wall_clock(), [fraud, quiet], model_problems=aside)) as address:

        def ask(path, status=200):
            found, body = get(address, f"/api/v1/{path}")
            assert found == status
            return json.loads(body)

        yield ask


def test_models_have_their_states_and_one_that_is_set_aside_is_listed(ask):
    models = {each.pop("name"): each for each in ask("models")["models"]}
    states = {name: (each["status"], each["state"]) for name, each in models.items()}
    assert states == {
        "fraud": ("bad", "degraded"),
        HOSTILE: ("good", "no alerts"),
        "churn": ("bad", "set aside"),
    }
    assert models["fraud"]["watermark"] == NOON
    assert models["fraud"]["open_incidents"] == 1
    assert (models["churn"]["problem"], models["churn"]["labels"]) == (
        "no topic",
        {"team": "growth"},
    )


def test_metrics_are_numbers_with_their_intervals(ask):
    metrics = ask("metrics?model=fraud&window=1h")["metrics"]
    accuracy = {"name": "model_accuracy", "labels": {"window": "1h"}, "value": 0.9}
    assert accuracy | {"lower": 0.9 - 0.02, "upper": 0.9 + 0.01} in metrics
    assert {m["labels"]["window"] for m in metrics} == {"1h"}
    assert not any("slice" in m["labels"] or m["name"].endswith("_lower") for m in metrics)
    assert any("slice" in m["labels"] for m in ask("metrics?model=fraud&slices=true")["metrics"])
    assert ask("metrics?model=churn")["metrics"] == []


def test_incidents_can_be_filtered(ask):
    past, current = ask("incidents")["incidents"]
    assert (past["began"], past["opened"], past["closed"], past["value"]) == (100, 200, 300, None)
    assert (current["value"], current["normal"], current["pages"]) == (0.66, 0.89, True)
    assert past["id"] != current["id"]
    assert ask("incidents?open=true&model=fraud")["incidents"] == [current]
    assert ask("incidents?open=false")["incidents"] == [past]
    assert ask("incidents?since=1970-01-01T00:05:01Z")["incidents"] == [current]
    assert ask("incidents?model=churn")["incidents"] == []


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("metrics", 400, "name a model"),
        ("metrics?model=nope", 404, "no such model"),
        ("metrics?model=fraud&window=2h", 400, "1h, 1d"),
        ("incidents?open=maybe", 400, "true or false"),
        ("incidents?since=lunch", 400, "is not a time"),
        ("incidents?modle=fraud", 400, "takes model"),
    ],
)
def test_mistakes_are_named(ask, path, status, words):
    assert words in ask(path, status)["error"]


def test_a_process_that_does_not_know_says_so_and_a_token_is_needed():
    with serving(Snapshot(wall_clock(), problems=["starting"]), token="a-long-enough-token") as at:
        assert get(at, "/api/v1/incidents")[0] == 401
        status, body = get(at, "/api/v1/incidents", "Bearer a-long-enough-token")
    assert (status, json.loads(body)) == (503, {"error": "starting"})
