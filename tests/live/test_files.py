"""Streams that are files: each row counts once, whatever happens to the files or the service."""

import gzip
import json
import os
import shutil
import time
from contextlib import closing, contextmanager

import polars as pl
import pytest

from monitor.config import parse_config
from monitor.core.errors import ConfigError
from monitor.live import Service
from monitor.sources import s3 as s3_client
from monitor.sources.watched import arrivals, places
from monitor.sources.watched.journal import Entry, Journal
from monitor.state import Checkpoints
from monitor.state.folder import Folder
from tests.live.support import Monitor, Series, binary_model, labels, scores
from tests.services import free_port, require, wait_until
from tests.services.s3 import S3

MODEL = {
    "name": "m",
    "task": "binary",
    "wait": "1h",
    "predictions": {"files": "in/scores/*"},
    "feedback": {"files": "in/labels/**/*"},
}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(places._Folder, "every_seconds", 0.02)
    monkeypatch.setattr(places._Bucket, "every_seconds", 0.1)
    monkeypatch.setattr("monitor.live.service._POLL_SECONDS", 0.02)


@pytest.fixture
def drop(tmp_path):
    """Writes rows, or bytes, to a file below the watched folders, and returns its path."""

    def write(name, content):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            writers = {".csv": "write_csv", ".parquet": "write_parquet", ".jsonl": "write_ndjson"}
            getattr(pl.DataFrame(content), writers[path.suffix])(path)
        return path

    write("scores/0.csv", scores(range(100)))
    (tmp_path / "in/labels").mkdir()
    return write


@contextmanager
def running(folder, *models, **settings):
    """Gives a function that steps the service until its series meet a condition."""
    settings |= {"listen": f"127.0.0.1:{free_port()}", "state": str(folder / "state")}
    settings |= {"kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"}}
    config = parse_config({"models": list(models or [MODEL]), **settings}, folder)

    def until(condition):
        def met():
            service.step()
            latest = service.latest()
            own = (sample for model in latest.models for sample in model.samples)
            series = Series.of([*own, *latest.health])
            return condition(series) and series

        return wait_until(met, 30, 0)

    with Checkpoints.open(config) as checkpoints, closing(Service(config)) as service:
        service.start(checkpoints)
        yield until
        service.run(lambda: True)


def files(series, outcome):
    named = ((dict(key), n) for (name, key), n in series.items() if name == "monitor_files_total")
    return sum(n for key, n in named if key["outcome"] == outcome and "labels" in key["topic"])


def pairs(count, model="m"):
    return lambda series: series("model_samples", model=model) == count


def test_each_format_is_read_once_across_restarts_and_by_a_model_added_later(tmp_path, drop):
    drop("labels/a.csv", labels(range(10)))
    drop("labels/day=2/b.parquet", labels(range(10, 20)))
    drop("labels/_temporary/c.csv", labels(range(90, 100)))
    with running(tmp_path) as until:
        until(pairs(20))
        drop("labels/c.jsonl", labels(range(20, 30)))
        drop("labels/d.csv.gz", gzip.compress(b"id,label\n30,0\n31,1"))
        assert until(pairs(32)).events("feedback") == {"accepted": 32}
    drop("labels/e.jsonl", json.dumps(labels([32])[0]).encode())
    with running(tmp_path, MODEL, MODEL | {"name": "new"}) as until:
        series = until(lambda s: pairs(33)(s) and pairs(33, "new")(s))
        until(lambda series: series("monitor_caught_up"))
    assert series.events("feedback") == {"accepted": 1}
    assert series.events("feedback", "new") == {"accepted": 33}
    right = sum((id % 10 >= 5) == id % 2 for id in range(33))
    assert series("model_accuracy") == pytest.approx(right / 33)


def test_a_file_delivered_again_adds_nothing_and_undoes_no_correction(tmp_path, drop):
    first = drop("labels/a.csv", [{"id": 9, "label": 0}])
    with running(tmp_path) as until:
        until(lambda series: series("model_accuracy") == 0)
        drop("labels/b.csv", [{"id": 9, "label": 1}])
        until(lambda series: series("model_accuracy") == 1)
        shutil.copy(first, first.with_name("again.csv"))
        first.write_bytes(first.read_bytes())
        until(lambda series: files(series, "duplicate") == 2)
        drop("labels/c.parquet", [{"id": 9, "label": 1}, {"id": 7, "label": 1}])
        series = until(pairs(2))
    assert series("model_accuracy") == 1
    assert sum(series.events("feedback").values()) == 4


def test_folder_names_give_columns_and_tell_equal_files_apart(tmp_path, drop):
    for folder in "day=1/version=a", "day=1/version=b", "day=2/version=b":
        drop(f"served/{folder}/part.csv", scores(range(5)))
    drop("labels/a.csv", labels(range(5)))
    with running(tmp_path, MODEL | {"predictions": {"files": "in/served/**/*.csv"}}) as until:
        series = until(lambda s: s("monitor_caught_up") and s("model_samples", version="b") == 5)
    assert series.events("predictions") == {"accepted": 10}


def test_a_half_written_file_waits_and_one_that_grows_gives_only_its_new_rows(
    tmp_path, drop, caplog
):
    text = b'{"id": 1, "label": 1}\nbroken\n{"id": 2, "label": 0}\n{"id": 3, "label": 1}\n'
    path = drop("labels/a.jsonl", text[:40])
    with running(tmp_path) as until:
        series = until(lambda _: "a.jsonl does not end in a line break" in caplog.text)
        assert series.events("feedback") == {}
        path.write_bytes(text[:51])
        until(pairs(2))
        path.write_bytes(text)
        assert until(pairs(3)).events("feedback") == {"accepted": 3, "rejected": 1}
        old = drop("labels/_old.csv", b"id,label\n4,0")
        os.utime(old, (time.time() - 601,) * 2)
        old.rename(old.with_name("old.csv"))
        until(pairs(4))
    assert f"{path} line 2" in caplog.text


def test_a_bad_file_is_set_aside_whole_until_it_is_mended(tmp_path, drop, caplog):
    whole = drop("labels/cut.parquet", labels(range(10))).read_bytes()
    drop("labels/cut.parquet", whole[:-20])
    rows = pl.DataFrame(labels(range(300_000))).write_csv().encode()
    drop("labels/cut.csv.gz", gzip.compress(rows, 1)[:-20])
    other = drop("labels/other.csv", [{"name": "a", "size": 1}])
    drop("labels/good.csv", labels([50]))
    with running(tmp_path) as until:
        series = until(lambda s: files(s, "bad") == 3 and pairs(1)(s) and s("monitor_caught_up"))
        assert series.events("feedback") == {"accepted": 1}
        drop("labels/cut.parquet", whole)
        series = until(pairs(11))
    assert series("monitor_files_set_aside", topic=f"files:{tmp_path}/in/labels/**/*") == 2
    assert caplog.text.count("set aside until it changes") == 3 and str(other) in caplog.text


def test_a_file_deleted_before_a_model_read_it_is_a_loss_and_can_be_delivered_again(tmp_path, drop):
    path = drop("labels/a.csv", labels(range(10)))
    with running(tmp_path) as until:
        until(pairs(10))
    path.unlink()
    with running(tmp_path, MODEL | {"name": "new"}) as until:
        topic = f"files:{tmp_path}/in/labels/**/*"
        until(lambda s: s("monitor_lost_records_total", topic=topic, cause="retention") == 10)
        drop("labels/a.csv", labels(range(10)))
        until(lambda series: series.events("feedback", "new") == {"accepted": 10})


def test_a_missing_folder_is_only_its_models_trouble(tmp_path, drop):
    lost = MODEL | {"name": "lost", "feedback": {"files": "absent/*.csv"}}
    with running(tmp_path, MODEL, lost) as until:
        topic = f"files:{tmp_path}/absent/*.csv"
        series = until(lambda s: s("monitor_topic_up", topic=topic) == 0 and s("monitor_caught_up"))
        assert series("monitor_caught_up", model="lost") == 0


def test_files_in_a_bucket(tmp_path, drop):
    with require(S3, tmp_path / "s3") as server:
        settings = server.new_state()
        model = MODEL | {"feedback": {"files": f"{settings['state']}/labels/**/*.parquet"}}
        bucket = parse_config({"models": [model], **settings}).checkpoint.s3
        client = s3_client.connect(settings["state"], bucket)
        with running(tmp_path, model, checkpoint=settings["checkpoint"]) as until:
            client.put("labels/a.csv", drop("a.csv", labels([99])))
            client.put("labels/a.parquet", drop("a.parquet", labels(range(5))))
            until(pairs(5))
            client.put("labels/day=2/b.parquet", drop("b.parquet", labels(range(5, 9))))
            client.put("labels/again.parquet", tmp_path / "in/a.parquet")
            series = until(lambda series: pairs(9)(series) and files(series, "duplicate"))
    assert series.events("feedback") == {"accepted": 9}


def test_two_processes_cannot_give_one_offset_to_two_files(tmp_path):
    one, other = Journal(Folder(tmp_path)), Journal(Folder(tmp_path))
    a, b, c = (Entry(name, "1", 1, name, 0, 0, [1, 0], [0, 0], 0) for name in "abc")
    one.refresh()
    other.refresh()
    one.replace([a])
    one.replace([a, c])  # which frees the number that `other` tries
    other.replace([b])
    assert (other.id, other.entries) == (one.id, [a, c])


@pytest.mark.parametrize("cluster", [{}, {"cluster": {"shards": 2}}], ids=["alone", "cluster"])
def test_labels_from_files_meet_predictions_from_kafka_through_a_kill(
    kafka, tmp_path, drop, cluster
):
    model, topic, _ = binary_model(kafka, feedback=MODEL["feedback"])
    kafka.produce(topic, scores(range(100)))
    drop("labels/a.csv", labels(range(30)))
    settings = {"checkpoint": {"every": "1s"}, **cluster}
    if cluster:
        cluster["cluster"]["session_timeout"] = "3s"
    with Monitor(tmp_path, kafka.address, model, **settings) as monitor:
        monitor.until(pairs(30))
        monitor.kill()
        drop("labels/b.parquet", labels(range(30, 60)))
        monitor.start()
        assert monitor.until(pairs(60)).events("feedback").keys() == {"accepted"}


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        ({"files": "a/*.csv", "topic": "t"}, "either `topic` or `files`"),
        ({"files": "a/**.csv"}, "expected a pattern"),
        ({"files": "gs://bucket/*.csv"}, "address like s3"),
    ],
)
def test_a_wrong_pattern_is_refused(stream, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config({"models": [MODEL | {"feedback": stream}]}).require_none_refused()
