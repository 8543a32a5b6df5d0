"""`kill -9` at random moments under load changes no number. KILLS=100 makes it a soak test."""

import itertools
import os
import random
import threading
import time

import msgspec
import pytest

from monitor.config import load_config
from monitor.core.parts import unnest
from monitor.core.times import wall_clock
from monitor.engine import Engine
from monitor.state import Checkpoints
from monitor.state.filenames import model_folder
from tests.live.support import Monitor, Series

KILLS = int(os.environ.get("KILLS", "6"))
_BURST = 500


def write_traffic(producer, topics, stop):
    """Predictions with duplicates; labels and sales a second later, with corrections."""
    dice = random.Random(1)

    def send(topic, id, **event):
        producer.produce(topic, msgspec.json.encode({"id": id, **event}), str(id))

    for first in itertools.count(0, _BURST):
        for id in range(first, first + _BURST):
            for _ in range(1 + (id % 50 == 0)):
                send(topics[0], id, score=id * 37 % 200 / 200, version=id % 2, country=id % 7)
            earlier = id - 20 * _BURST
            for _ in range(dice.choice([0, 1, 1, 1, 2])):
                send(topics[1], earlier, label=dice.random() < earlier * 37 % 200 / 200)
            if id % 9 == 0:
                send(topics[2], earlier, value=dice.random())
        producer.flush()
        if stop.wait(0.05):
            return


def settled(series):
    return series("monitor_waiting", model="silence", stream="predictions") == 0 and all(
        series("monitor_caught_up", model=model) for model in ("prompt", "silence")
    )


def stored_gauges(monitor, now):
    """From its last checkpoint, with the clock at `now`."""
    config, samples = load_config(monitor.path), []
    with Checkpoints.open(config) as checkpoints:
        saved = checkpoints.load()
        for model in config.models:
            engine = Engine(model)
            engine.restore(unnest(model_folder(model.name), saved))
            engine.advance(now)
            snapshot = engine.snapshot()
            samples += [*snapshot.samples, *snapshot.sliced]
    return Series.of(samples).gauges()


@pytest.mark.timeout(200 + 20 * KILLS)
def test_kills_change_no_number(kafka, tmp_path):
    topics = [kafka.create_topic(partitions=count) for count in (3, 2, 1)]
    common = {
        "task": "binary",
        "predictions": {"topic": topics[0]},
        "feedback": {"topic": topics[1]},
        "outcomes": [{"name": "sale", "topic": topics[2], "wait": "2s"}],
        "grace": "6s",
        "segments": ["country"],
    }
    models = (
        common | {"name": "prompt", "wait": "1d"},
        common | {"name": "silence", "wait": "3s", "default_label": 0},
    )
    # Nearly always inside a checkpoint, and often inside one that moves events to disk.
    checkpoint = {"every": "1ms", "memory": "2MiB"}
    stop, dice = threading.Event(), random.Random(2)
    traffic = threading.Thread(target=write_traffic, args=(kafka.producer(), topics, stop))
    with Monitor(tmp_path / "killed", kafka.address, *models, checkpoint=checkpoint) as killed:
        killed.caught_up()
        traffic.start()
        try:
            for _ in range(KILLS):
                if dice.random() < 0.8:  # otherwise while it starts
                    killed.until(lambda series: series("monitor_checkpoint_written_bytes"))
                time.sleep(dice.random())
                killed.kill()
                killed.start()
        finally:
            stop.set()
            traffic.join()
        with Monitor(tmp_path / "calm", kafka.address, *models) as calm:
            calm.until(settled)
            killed.until(settled)
            calm.stop()
            calm.start()
            killed.stop()
            killed.start()
            expected, seen = calm.caught_up(), killed.caught_up()
            calm.stop()
            killed.stop()

    assert expected("model_samples", model="prompt") > 1000 * KILLS
    assert seen.unmoving() == pytest.approx(expected.unmoving(), rel=1e-9, abs=1e-9)
    now = wall_clock()
    after_kills, undisturbed = stored_gauges(killed, now), stored_gauges(calm, now)
    assert after_kills.keys() > expected.unmoving().keys()
    assert after_kills == pytest.approx(undisturbed, rel=1e-9, abs=1e-9)
    for stream in "predictions", "feedback":
        waiting = {"model": "prompt", "stream": stream}
        assert seen("monitor_waiting", **waiting) == expected("monitor_waiting", **waiting)
    assert "damaged" not in killed.log.read_text()
