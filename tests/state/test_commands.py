"""`monitor state`, `monitor accept`, and changes of config."""

import json
import threading
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import accept, state
from monitor.config import load_config, parse_model
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.parts import Part
from monitor.state import Checkpoints, meaning, require_compatible
from monitor.state.manifest import FORMAT
from tests.state.support import (
    MODELS,
    files,
    flip,
    generation,
    sealed,
    store,
    stored,
    values,
    write,
)

ABOUT = {"task": "regression", "clock": 86_400_000_000, "offsets": {"etas": {"0": 41}}}
ETA = {"models/eta%2Feu/about": Part("a", lambda: ABOUT), "models/eta%2Feu/run": sealed(7)}


@pytest.fixture(params=["folder", "bucket"])
def path(request, tmp_path):
    settings = {"state": str(tmp_path / "state")}
    if request.param == "bucket":
        settings = request.getfixturevalue("s3").new_state()
        settings["checkpoint"]["every"] = "10ms"
    (tmp_path / "monitor.yaml").write_text(json.dumps({"models": MODELS} | settings))
    return tmp_path / "monitor.yaml"


def run(module, path, *arguments):
    given = ["-c", str(path), *arguments]
    return CliRunner().invoke(module.command, given, catch_exceptions=False).output


def test_state_is_shown_while_the_service_runs(path):
    assert "Nothing is stored" in run(state, path)
    with Checkpoints.open(load_config(path)) as checkpoints:
        checkpoints.load()
        write(checkpoints, generation(1) | ETA)
        shown = yaml.safe_load(run(state, path))
        assert write(checkpoints, generation(2))
    assert shown["format"] == FORMAT and len(shown["checkpoints"]) == 1
    assert shown["models"]["eta/eu"] == ABOUT | {
        "clock": "1970-01-02 00:00:00 UTC",
        "parts": 2,
        "size": "8.0 KiB",
        "of which sealed": "7.9 KiB",
    }


def test_reset_drops_one_model_from_every_shard_and_checkpoint(path):
    config = load_config(path)
    for shard in (0, 1):
        store(config, generation(1) | ETA, generation(2) | ETA, shard=shard)
    assert "Dropped" in run(state, path, "--reset", "eta/eu")
    assert "Nothing is stored" in run(state, path, "--reset", "eta/eu")
    assert stored(config, 0) == stored(config, 1) == values(generation(2))
    with pytest.raises(ConfigError, match="did you mean 'fraud'"):
        run(state, path, "--reset", "frod")


def test_reset_is_refused_while_the_service_runs(path):
    stop = threading.Event()

    def serve():
        while not stop.wait(0.01):
            assert write(checkpoints, generation(1))

    with Checkpoints.open(load_config(path)) as checkpoints:
        checkpoints.load()
        write(checkpoints, generation(1))
        service = threading.Thread(target=serve)
        service.start()
        try:
            with pytest.raises(MonitorError, match="in use by a running monitor"):
                run(state, path, "--reset", "fraud")
        finally:
            stop.set()
            service.join()
    assert stored(load_config(path)) == values(generation(1))


@pytest.mark.parametrize("path", ["folder"], indirect=True)
def test_resetting_a_damaged_model_saves_the_others(path, folder):
    config = load_config(path)
    store(config, ETA, generation(1) | ETA, generation(1) | ETA)
    flip(folder / files(config, ".sealed")[0])
    run(state, path, "--reset", "eta/eu")
    assert stored(config) == values(generation(1))
    assert len(files(config, ".sealed")) == 1


def test_a_request_takes_effect_once_and_outlives_a_crash_before_its_checkpoint(path):
    config = load_config(path)
    with pytest.raises(MonitorError, match="nothing is stored"):
        run(accept, path, "--model", "fraud")
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        write(checkpoints, generation(1))
        run(accept, path, "--model", "eta/eu")
        write(checkpoints, generation(2))
        assert (checkpoints.requests(), checkpoints.requests()) == (["eta/eu"], [])
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        assert checkpoints.requests() == ["eta/eu"]
        write(checkpoints, generation(3))
        assert not checkpoints.requests() and not files(config, ".request")


@pytest.mark.parametrize("path", ["folder"], indirect=True)
def test_a_request_is_not_repeated_after_a_crash_just_past_its_checkpoint(path, folder):
    config = load_config(path)
    store(config, generation(1))
    run(accept, path, "--model", "fraud")
    [request] = folder.glob("*.request")
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        checkpoints.requests()
        write(checkpoints, generation(2))
    request.write_text("fraud")
    with Checkpoints.open(config) as checkpoints:
        checkpoints.load()
        assert checkpoints.requests() == []


BASE = {
    "name": "card fraud",
    "task": "binary",
    "predictions": {"topic": "scores"},
    "feedback": {"topic": "labels"},
    "wait": "1d",
}


def change_to(change):
    before = json.loads(json.dumps(meaning(parse_model(BASE))))
    require_compatible(parse_model(BASE | change), before, Path("monitor.yaml"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"task": "multiclass"}, 'task was "binary" and is now "multiclass"'),
        ({"classes": [1, 0]}, "classes"),
        ({"score_type": "raw"}, "score_type"),
        ({"sample": 0.5}, "sample"),
        ({"repeats": "all"}, "repeats"),
        ({"default_label": 0}, "default_label was null"),
        ({"feedback": []}, "feedback"),
        ({"feedback": {"topic": "labels", "fields": {"id": "$key"}}}, "id of feedback in topic"),
    ],
)
def test_a_change_of_meaning_is_refused_with_the_reset_command(change, cause):
    with pytest.raises(ConfigError, match=cause) as error:
        change_to(change)
    assert str(error.value).endswith("monitor state -c monitor.yaml --reset 'card fraud'")


@pytest.mark.parametrize(
    "change",
    [
        {"wait": "7d", "grace": "1m", "threshold": 0.9, "shadow": ["v2"]},
        {"windows": ["5m"], "segments": ["country"], "features": ["age"]},
        {"outcomes": [{"name": "sales", "topic": "sales"}]},
        {"classes": ["no", "yes"]},
        {"feedback": [{"topic": "labels"}, {"topic": "reviews", "fields": {"id": "case"}}]},
        {"predictions": {"topic": "scores-v2", "fields": {"score": "p"}}},
    ],
)
def test_other_changes_keep_the_state(change):
    change_to(change)


def restart(before, after):
    stored = json.loads(json.dumps(meaning(parse_model(BASE | {"predictions": before}))))
    require_compatible(parse_model(BASE | {"predictions": after}), stored, Path("monitor.yaml"))


def stream(id=None, **where):
    return {"topic": "scores", "where": where, "fields": {"id": id} if id else {}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"preset": "kserve_v1"}, {"preset": "sagemaker"}),
        ({}, {"preset": "ubi"}),
        ({"preset": "ubi"}, {"fields": {"id": "query_id"}}),  # it no longer reads `queryId`
        (stream("a", env="prod"), stream("b", env="live")),
        ([stream("a", kind=1), stream("b", kind=2)], [stream("b", kind=1), stream("a", kind=2)]),
    ],
)
def test_ids_from_another_place_are_refused(before, after):
    with pytest.raises(ConfigError, match="id of predictions in topic"):
        restart(before, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"preset": "ubi"}, {"fields": {"id": "query_id | queryId"}}),
        ({"fields": {"id": "query_id"}}, {"preset": "ubi"}),
        (stream("a", env="prod"), stream("a", env="live")),
        (stream("a", kind=1), [stream("a", kind=[1, 3]), stream("b", kind=2)]),
        ([stream("a", kind=1), stream("b", kind=2)], stream("a", kind=[1, 3])),
        ({"preset": "seldon"}, [{"preset": "seldon"}, {"preset": "kserve_v1"}]),
    ],
)
def test_streams_may_change_while_their_ids_stay(before, after):
    restart(before, after)
