"""`replay --save-state` and then `run` give the numbers of one replay of all the events."""

import json
import random
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from monitor.cli import commands
from monitor.config import load_config
from monitor.core.errors import MonitorError
from monitor.live import Service
from monitor.replay import Files, replay
from monitor.state import Checkpoints
from tests.engine.memory_source import MemorySource
from tests.live.support import Monitor, Series, now_ms
from tests.services import free_port

HOUR = 3_600_000
TIMED = {"fields": {"timestamp": "time"}}
NAMES = {"predictions": "--predictions=", "feedback": "--feedback=", "sale": "--outcome=sale="}


def traffic(count=3000, days=20):
    """Simulated events by stream, which end early enough for every wait to be over."""
    rng = np.random.default_rng(0)
    times = np.sort(now_ms() - 12 * HOUR - rng.integers(0, days * 24 * HOUR, count)).tolist()
    events = {name: [] for name in NAMES}
    for id, time in enumerate(times):
        score, later = round(rng.random(), 2), time + int(rng.integers(0, 5 * HOUR))
        events["predictions"].append({"id": id, "score": score, "time": time})
        if rng.random() < score:
            events["feedback"].append({"id": id, "label": 1, "time": later})
            events["sale"].append({"id": id, "value": id % 7, "time": later})
    return events


def between(events, first_days_ago, last_days_ago):
    start, end = (now_ms() - days * 24 * HOUR for days in (first_days_ago, last_days_ago))
    return {name: [e for e in own if start <= e["time"] < end] for name, own in events.items()}


def model_on(topics, **settings):
    streams = {name: {"topic": topic, **TIMED} for name, topic in topics.items()}
    outcomes = [{"name": "sale", **streams.pop("sale")}]
    base = {"name": "m", "task": "binary", "wait": "6h", "default_label": 0, "windows": ["30d"]}
    return {**base, **streams, "outcomes": outcomes, **settings}


def configure(folder, *models, **settings):
    settings |= {"state": str(folder / "state"), "listen": f"127.0.0.1:{free_port()}"}
    settings |= {"kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"}}
    (path := folder / "monitor.yaml").write_text(json.dumps({"models": models, **settings}))
    return path


def export(folder, events):
    for name, own in events.items():
        pl.DataFrame(own).write_parquet(folder / name)
    return {name: str(folder / name) for name in events}


def save(path, events, *more):
    files = [NAMES[name] + file for name, file in export(path.parent, events).items()]
    arguments = ["replay", "-c", str(path), *files, "--save-state", "--format=json", *more]
    result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Series.of(json.loads(line).values() for line in result.stdout.splitlines())


def quality(series):
    names = "samples", "predictions", "accuracy", "roc_auc", "outcome_rate", "outcome_value"
    wanted = {f"model_{name}" for name in names}
    return {key: value for key, value in series.items() if key[0] in wanted}


def replayed(path, events):
    config, files = load_config(path), export(path.parent, events)
    files = Files([files["predictions"]], [files["feedback"]], [("sale", files["sale"])])
    [(_, snapshot)] = replay(config, config.models[0], files, complete=True)
    return pytest.approx(quality(Series.of(snapshot.samples)))


def carry_on(path, events, seed=0):
    config, source = load_config(path), MemorySource(events, random.Random(seed))
    with Checkpoints.open(config) as checkpoints, closing(Service(config, source)) as service:
        service.start(checkpoints)
        while not source.drained():
            service.step()
        service.step()
        [model, *_] = service.countings()
        return Series.of(model.snapshot().samples)


MODEL = model_on({name: name for name in NAMES})


@pytest.mark.parametrize(
    ("settings", "kafka_days"),
    [
        ({}, 5),
        ({}, 30),
        ({"allowed_lateness": "0s"}, 12),
        ({"repeats": "all"}, 12),
        ({"default_label": None}, 12),
    ],
)
def test_events_in_both_count_once(tmp_path, settings, kafka_days):
    events, path = traffic(), configure(tmp_path, MODEL | settings)
    saved = save(path, between(events, 30, 3))
    assert saved("monitor_waiting", stream="predictions") > 10
    series = carry_on(path, between(events, kafka_days, 0))
    assert quality(series) == replayed(path, events)
    assert not any("late" in series.events(stream) for stream in NAMES)


def test_a_small_disk_budget_costs_no_event(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.replay.ordering._EVENTS_A_STEP", 1000)
    events, path = traffic(), configure(tmp_path, MODEL, checkpoint={"disk": 1, "memory": "1MiB"})
    save(path, between(events, 30, 3))
    configure(tmp_path, MODEL)
    assert quality(carry_on(path, between(events, 12, 0))) == replayed(path, events)


def test_recent_events_that_the_files_lack_count_and_so_do_labels_exported_earlier(tmp_path):
    events, path = traffic(), configure(tmp_path, MODEL)
    files = between(events, 30, 2) | {"feedback": between(events, 30, 4)["feedback"]}
    del files["predictions"][-400:-300]
    save(path, files)
    assert quality(carry_on(path, between(events, 7, 0))) == replayed(path, events)


def test_other_models_keep_their_state_and_stored_state_is_not_replaced(tmp_path):
    events, path = traffic(300), configure(tmp_path, MODEL, MODEL | {"name": "other"})
    save(path, events, "--model=m")
    save(path, between(events, 5, 0), "--model=other")
    with pytest.raises(MonitorError, match=r"has state .* --reset m"):
        save(path, events, "--model=m")
    with Checkpoints.open(load_config(path)), pytest.raises(MonitorError, match="in use"):
        save(path, events, "--model=m")
    assert carry_on(path, {name: [] for name in NAMES})("model_samples") == 300


def test_files_that_run_could_not_carry_on_from_are_refused(tmp_path):
    events, path = traffic(300), configure(tmp_path, MODEL | {"feedback": {"topic": "f"}})
    with pytest.raises(MonitorError, match="give --feedback"):
        save(path, {"predictions": events["predictions"]})
    with pytest.raises(MonitorError, match="needs times"):
        save(path, events)
    configure(tmp_path, MODEL | {"outcomes": []})
    with pytest.raises(MonitorError, match="no stream 'sale'"):
        save(path, events)
    assert not list(tmp_path.glob("state/*.checkpoint"))


@pytest.mark.parametrize("cluster", [{}, {"cluster": {"shards": 2}}], ids=["alone", "cluster"])
def test_kafka_that_has_deleted_what_the_files_hold_loses_nothing(kafka, tmp_path, cluster):
    events, topics = traffic(), {name: kafka.create_topic() for name in NAMES}
    files = between(events, 30, 3)
    for name, topic in topics.items():
        kafka.produce(topic, sorted(events[name], key=lambda event: event["time"]))
        kafka.delete_records(topic, 0, len(files[name]) - 3)
    monitor = Monitor(tmp_path, kafka.address, model_on(topics), **cluster)
    monitor.write_config()
    save(monitor.path, files)
    expected = replayed(monitor.path, events)
    with monitor:
        monitor.until(lambda series: quality(series) == expected, 60)
    if cluster:
        with pytest.raises(MonitorError, match="before its first start"):
            save(monitor.path, files)
