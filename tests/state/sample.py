"""Simulated traffic in two halves, for the stored samples of each state format.

`python -m tests.state.sample` stores the first half as a sample of the current format. Samples
depend on this traffic, so it must never change.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import xxhash

from monitor.config import parse_config
from monitor.core.messages import Partition
from monitor.live import Service
from monitor.sources.protocol import Fetch, PartitionState, Position
from monitor.state import Checkpoints
from monitor.state.manifest import FORMAT
from tests.decode.support import RECORDED, messages
from tests.live.support import Series

SAMPLES = Path(__file__).with_name("samples")
HALF = 600  # predictions, a second apart
_LABELS_LAG = 100
_CLASSES = ["a", "b", "c"]
_FIELDS = {
    "binary": ({}, {"label": "right"}),
    "multiclass": ({}, {"label": "class"}),
    "regression": ({"prediction": "score"}, {"label": "amount"}),
    "ranking": ({}, {"item": "class"}),
}


def _chance(*key):
    return xxhash.xxh32_intdigest(repr(key).encode()) % 100 / 100


def _events(topic, second):
    if topic == "served":
        id = second - (second % 50 == 49)  # now and then, a duplicate
        score = _chance("score", id)
        return {
            "id": id,
            "version": f"v{id % 2}",
            "country": "de" if id % 3 else "fr",
            "weight": 1 + id % 2,
            "size": _chance("size", id),
            "score": score,
            "probabilities": [score / 2, score / 2, 1 - score],
            "items": _CLASSES[id % 3 :],
        }
    id = second - _LABELS_LAG * (1 + (second % 20 == 0))  # now and then, a correction
    # The models get worse shortly before the sample is stored.
    right = (_chance("label", second) < _chance("score", id)) != (second > 450)
    return {
        "id": id,
        "right": right,
        "class": _CLASSES[id % 3 // 2],
        "amount": right * 2,
        "value": 3,
    }


def config_of(folder):
    models = [
        {
            "name": task,
            "task": task,
            "predictions": {"topic": "served", "fields": served},
            "feedback": {"topic": "answers", "fields": answered},
            "outcomes": [{"name": "sale", "topic": "answers", "where": {"right": True}}],
            "wait": "4m",
            "windows": ["5m", "1h", 50],
            "segments": ["country"],
            "features": ["size"],
            "alerts": {"cycle": "2m", "step": "30s"},
        }
        for task, (served, answered) in _FIELDS.items()
    ]
    models[0]["metrics"] = {"custom": [{"name": "own", "use": f"{__spec__.name}.Count"}]}
    models[1]["classes"] = _CLASSES
    return parse_config(
        {"models": models, "state": str(folder), "checkpoint": {"memory": "200KiB"}}
    )


class Count:
    pairs = 0

    def update(self, truth, predicted):
        self.pairs += 1

    def get(self):
        return self.pairs


class _Source:
    """Always behind, so that the clock follows event time alone."""

    def __init__(self, start, end):
        self.offset, self._end = start, end

    def poll(self, timeout_seconds, paused):
        seconds = np.arange(self.offset, min(self.offset + 100, self._end))
        self.offset += len(seconds)
        place = {"times": RECORDED + seconds * 1_000_000, "offsets": seconds}
        state = PartitionState(Position(self.offset, "id"), 1, None)
        return Fetch(
            [
                replace(
                    messages([_events(topic, s) for s in seconds.tolist()]), topic=topic, **place
                )
                for topic in ("served", "answers")
            ],
            {Partition(topic, 0): state for topic in ("served", "answers")},
        )

    def commit(self, offsets):
        pass


@mock.patch("monitor.live.holdback._BACKLOG_PAUSE", 0)
def play(folder, start, end):
    """Go on from the state in `folder` with these seconds, and give the series it then holds."""
    config = config_of(folder)
    for source in _Source(start, end), _Source(end, end):
        service = Service(config, source)
        with Checkpoints.open(config) as checkpoints:
            service.start(checkpoints)
            service.run(lambda source=source: source.offset == end)
    samples = [s for model in service.latest().models for s in (*model.samples, *model.sliced)]
    return Series.of(s for s in samples if s.name.startswith(("model_", "monitor_waiting")))


if __name__ == "__main__":
    target = SAMPLES / f"format-{FORMAT}"
    assert not target.with_suffix(".tar.xz").exists(), "a released sample is never replaced"
    series = play(target / "state", 0, HALF)
    rows = [[name, dict(labels), value] for (name, labels), value in series.items()]
    (target / "series.json").write_text(json.dumps(rows))
    shutil.make_archive(target, "xztar", target, owner="root", group="root")
    shutil.rmtree(target)
