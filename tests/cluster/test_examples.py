"""The example of each kind of model gives `replay`'s numbers from Kafka, through crashes."""

import contextlib
import json
import time
from pathlib import Path

import polars as pl
import pytest
import yaml

from monitor.config import load_config
from monitor.replay import Files, replay
from tests.cluster.support import Cluster
from tests.live.support import Monitor, Series

EXAMPLES = Path(__file__).parents[2] / "examples/kinds"
FILES = {path.stem: str(path) for path in EXAMPLES.iterdir() if path.suffix != ".yaml"}  # by topic
# These move with the clock, or with the panes that it leaves.
MOVING = ("_lower", "_upper", "_completeness", "_difference", "_compared_samples")


def events(path):
    """A file's rows as messages, and their times in milliseconds."""
    if path.endswith(".csv"):
        rows = pl.read_csv(path).to_dicts()
    else:
        rows = list(map(json.loads, Path(path).read_text().splitlines()))
    times = pl.Series([row.pop("timestamp") for row in rows])
    is_text = times.dtype == pl.String
    times = times.str.to_datetime(time_zone="UTC").dt.epoch("ms") if is_text else times * 1000
    lists = (
        {k: json.loads(v) for k, v in row.items() if k in ("items", "embedding")} for row in rows
    )
    return [row | own for row, own in zip(rows, lists, strict=True)], times.to_list()


def lasting(series):
    return {
        (name, labels): value
        for (name, labels), value in series.gauges().items()
        if not name.endswith(MOVING)
        and (("window", "all") in labels or name.startswith(("model_broken", "model_vector")))
    }


def replayed():
    config, found = load_config(EXAMPLES / "monitor.yaml"), {}
    for model in config.models:
        paths = {name: [FILES[stream.topic]] for name, stream in model.streams}
        made = paths.pop("predictions")
        labels = paths.pop("feedback", [])
        outcomes = [(name, *own) for name, own in paths.items() if own != made]
        [(_, snapshot)] = replay(config, model, Files(made, labels, outcomes), complete=True)
        found |= lasting(Series.of([*snapshot.samples, *snapshot.sliced]))
    return {key: value for key, value in found.items() if key[0] != "model_cut_short"}


def test_one_process_and_then_a_cluster_equal_a_replay(kafka, tmp_path):
    text = (EXAMPLES / "monitor.yaml").read_text()
    topics = {
        name: kafka.create_topic(partitions=2, config={"retention.ms": "-1"}) for name in FILES
    }
    for name, topic in topics.items():
        text = text.replace(f"topic: {name}", f"topic: {topic}")
    config, expected = yaml.safe_load(text), replayed()
    models = [config["defaults"] | model for model in config["models"]]
    assert {dict(labels)["model"] for _, labels in expected} == {own["name"] for own in models}

    def produce(half):
        for name, topic in topics.items():
            values, times = events(FILES[name])
            rows = slice(*[(None, len(values) // 2), (len(values) // 2, None)][half])
            kafka.produce(topic, values[rows], times_ms=times[rows])

    def check(running, left_out=()):
        def kept(found):
            return {
                key: value
                for key, value in found.items()
                if not any(own in key[0] for own in left_out)
            }

        wanted = pytest.approx(kept(expected), rel=1e-6, abs=1e-9)
        with contextlib.suppress(TimeoutError):
            running.until(lambda series: kept(lasting(series)) == wanted, timeout=40)
        found = kept(lasting(running.until(lambda series: True)))
        assert found.keys() ^ kept(expected).keys() == set()
        assert found == wanted

    def stored(running):
        since = time.time()
        running.until(lambda series: (series("monitor_checkpoint_timestamp_seconds") or 0) > since)

    often = {"checkpoint": {"every": "1s"}}
    produce(0)
    with Monitor(tmp_path / "alone", kafka.address, *models, **often) as monitor:
        monitor.caught_up()
        stored(monitor)
        monitor.kill()
        produce(1)
        monitor.start()
        # The alerts read events that come this late only when the clock ends its next step.
        check(monitor, left_out=("broken", "vector", "estimated"))
    with Cluster(tmp_path, kafka.address, *models, shards=2, **often) as cluster:
        cluster.add(), cluster.add()
        check(cluster)
        stored(cluster)
        cluster.kill(cluster.reporter())
        check(cluster)
