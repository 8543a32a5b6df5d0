"""Drift in real sentence embeddings, beside Evidently's.

A trial holds one topic out. After a week of the others comes either one more such day, or a day of
which a tenth is the new topic. No text occurs twice in a trial. The days are simulated: their mix
of topics is steady, or each topic's share swings from day to day.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness.bench import Row
from benchmarks.harness.process import WORK, run
from benchmarks.kinds.corpora import CORPORA
from monitor.config import parse_model
from monitor.core.columns import Array, Lists
from monitor.core.events import PREDICTIONS, VECTOR, Decoded, Events
from monitor.core.times import DAY
from monitor.engine import Engine

ENCODER = "Xenova/all-MiniLM-L6-v2"
PER_DAY, _DAYS, _NEW = 1000, 7, 0.1
_SWINGS = {"steady": 0.0, "swinging": 0.25}  # the standard deviation of a share's logarithm
_HERE = Path(__file__).parent

Trial = tuple[list[int], list[list[int]]]  # the week's rows, and a healthy and a changed day's


def embedded(corpus: str, python: Path, encoder: str = ENCODER) -> tuple[Path, Array]:
    """The file of the corpus's vectors, and each one's topic."""
    topics = CORPORA[corpus]()
    path = WORK / "embeddings" / f"{corpus}-{encoder.rpartition('/')[2]}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        texts = path.with_suffix(".json")
        texts.write_text(json.dumps([text for own in topics.values() for text in own]))
        run([python, "-P", _HERE / "embed.py", encoder, texts, path])
    return path, np.arange(len(topics)).repeat([len(own) for own in topics.values()])


def trial(rng: np.random.Generator, topics: Array, new: int, swing: float) -> Trial:
    left, days = topics != new, []
    for _ in range(_DAYS + 1):
        chances = left * rng.lognormal(0, swing, topics.max() + 1)[topics]
        days.append(rng.choice(len(topics), PER_DAY, replace=False, p=chances / chances.sum()))
        left[days[-1]] = False
    *week, healthy = rng.permutation(days)  # since later days choose from fewer texts
    healthy = rng.permutation(healthy)
    changed, count = healthy.copy(), round(_NEW * PER_DAY)
    changed[:count] = rng.choice(np.flatnonzero(topics == new), count, replace=False)
    days = [rng.permutation(day) for day in week]
    return np.concatenate(days).tolist(), [healthy.tolist(), rng.permutation(changed).tolist()]


def incidents(vectors: Array) -> list[tuple[str, float]]:
    """The kind or cause of each incident under the default settings, and the day when it opened."""
    settings = {"name": "m", "task": "ranking", "feedback": "none", "features": {"text": "vector"}}
    engine, start, rows = Engine(parse_model(settings)), 20_000 * DAY, np.arange(len(vectors))
    times = start + (rows + 1) * DAY // PER_DAY - 1
    columns = {
        "items": Lists.from_lengths(rows * 0, np.empty(0, np.uint64)),
        "labelled": rows < 0,
        VECTOR + "text": Lists.from_lengths(rows * 0 + vectors.shape[1], vectors.ravel()),
    }
    events = Events(np.zeros((len(rows), 2), np.uint64), times, columns, rows)
    engine.add(PREDICTIONS, Decoded(events, (), 0, str))
    engine.advance(int(times[-1]) + 1)
    found = engine.snapshot().incidents
    return [(own.labels.get("cause", own.kind), (own.opened - start) / DAY) for own in found]


def report(corpus: str, python: Path, count: int, bootstrap: bool, seed: int) -> Iterator[Row]:
    path, topics = embedded(corpus, python)
    vectors, rng = np.load(path), np.random.default_rng(seed)
    for mix, swing in _SWINGS.items():
        trials = [trial(rng, topics, n % (topics.max() + 1), swing) for n in range(count)]
        found = [[incidents(vectors[week + day]) for day in days] for week, days in trials]
        # An incident in the week before counts against the monitor, and is no catch.
        ours = [[bool(healthy), any(day > _DAYS for _, day in new)] for healthy, new in found]
        verdicts = {"monitor": ours}
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(trials, file)
            file.flush()
            peer = [python, "-P", _HERE / "evidently_peer.py", path, file.name]
            printed = run(peer + ["bootstrap"] * bootstrap)[1]
        verdicts |= {f"Evidently: {name}": own for name, own in json.loads(printed).items()}
        for who, own in verdicts.items():
            false, caught = np.sum(own, axis=0).tolist()
            about = {"texts": corpus, "mix": mix, "who": who, "trials": count}
            yield about | {"caught": caught, "false alarms": false}
