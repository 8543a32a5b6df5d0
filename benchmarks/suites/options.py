"""What each option, kind of model and command costs, through each interface, at three sizes.

The same simulated rows serve them all, and each model maps the fields that it needs.
"""

import contextlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import product, topics, traffic
from benchmarks.harness.bench import Bench, Row
from benchmarks.harness.process import MIB, WORK, BenchmarkError, Usage, run
from benchmarks.harness.scenario import Scenario
from monitor import Monitor
from monitor.core.times import DAY, MILLISECOND

_SIZES = {"small": 1_000, "usual": 100_000, "ten times": 1_000_000}  # predictions
_DAYS = 8
_TAGS = [f"tag{number}" for number in range(5)]
_BINARY = {"task": "binary", "feedback": {}, "wait": "1d", "segments": ["country"]}
_AMOUNT = {"task": "regression", "predictions": {"fields": {"prediction": "p50"}}}
_AMOUNT |= {"feedback": {"fields": {"label": "amount"}}}
_GRADE = {"name": "judge", "fields": {"value": "amount"}}

# The settings of each, and a series that shows that they took effect.
_OPTIONS: dict[str, tuple[dict[str, Any], str]] = {
    "the defaults": ({}, "model_roc_auc"),
    "three label ages": ({"ages": ["1h", "6h", "12h"]}, "12h"),
    "default_label": ({"default_label": 0}, "model_roc_auc"),
    "unit": ({"unit": "user"}, "model_roc_auc_difference"),
    "operating points": ({"false_positive_rates": [0.01], "top_shares": [0.05]}, "recall_at_fpr"),
    "fairness": ({"fairness": {"country": "0"}}, "model_predicted_rate_ratio"),
    "a crossing": ({"segments": ["country", ["country", "device"]]}, "device"),
    "a vector of 16": ({"features": {"embedding": "vector"}}, "model_roc_auc"),
    "no labels": ({"feedback": "none"}, "model_predicted_rate"),
    "regression with estimates": (_AMOUNT | {"features": ["p10", "device"]}, "model_mae"),
    "forecast": (_AMOUNT | {"quantiles": {0.1: "p10", 0.9: "p90"}, "naive": "p40"}, "pinball"),
    "tags": (
        {"task": "multilabel", "predictions": {"fields": {"probabilities": "tag_scores"}}}
        | {"feedback": {"fields": {"label": "tags"}}},
        "hamming",
    ),
    "rated": ({"task": "rated", "feedback": None, "outcomes": [_GRADE]}, "judge"),
}


class _Data(NamedTuple):
    frames: traffic.Frames
    folder: Path  # with a JSON Lines file for each stream
    topics: dict[str, str]


def _frames(rows: int) -> traffic.Frames:
    random, span = np.random.default_rng(0), _DAYS * DAY // MILLISECOND
    times = int(time.time() * 1000) - span + np.sort(random.integers(span - 3_600_000, size=rows))
    ids, scores, middles = (
        traffic.ids(np.arange(rows)),
        random.random(rows),
        random.lognormal(3, 0.5, rows),
    )
    sizes = {"version": 2, "country": 20, "device": 3, "user": 100_000}
    tag_scores = random.random((rows, len(_TAGS))).round(3)
    predictions = {
        "id": ids,
        "timestamp": times,
        "score": scores.round(6),
        **{name: random.integers(size, size=rows).astype(str) for name, size in sizes.items()},
        **{f"p{n}": (middles * (0.5 + n / 100)).round(2) for n in (10, 40, 50, 90)},
        "tag_scores": pl.DataFrame(tag_scores, _TAGS).to_struct(),
        "embedding": pl.Series(random.normal(0.1, 1, (rows, 16)).round(2)).arr.to_list(),
    }
    feedback = {
        "id": ids,
        "timestamp": times + random.integers(1_200_000, size=rows),
        "label": (random.random(rows) < scores).astype(int),
        "amount": (middles * random.lognormal(0, 0.3, rows)).round(2),
        "tags": pl.Series(_TAGS).gather(tag_scores.argmax(axis=1)).reshape((rows, 1)).arr.to_list(),
    }
    return {
        "predictions": pl.DataFrame(predictions),
        "feedback": pl.DataFrame(feedback).sort("timestamp"),
    }


@contextlib.contextmanager
def _data(bench: Bench, rows: int) -> Iterator[_Data]:
    frames, names = _frames(rows), topics.create(bench.kafka, Scenario())
    try:
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            writer = topics.Writer(bench.kafka, Scenario())
            for stream, frame in frames.items():
                frame.write_ndjson(path := Path(folder, f"{stream}.jsonl"))
                columns = path.read_bytes().splitlines(), frame["id"], frame["timestamp"]
                writer.write(names[stream], zip(*columns, strict=True))
            writer.flush()
            yield _Data(frames, Path(folder), names)
    finally:
        topics.delete(bench.kafka, names)


def _model(settings: dict[str, Any], place: Callable[[str], dict[str, str]]) -> dict[str, Any]:
    """`place` says where to read `predictions` or `feedback`. An outcome reads the latter."""
    model = {"name": "m", "predictions": {}, **_BINARY, **settings}
    model = {key: value for key, value in model.items() if value is not None}
    for stream in "predictions", "feedback":
        if isinstance(model.get(stream), dict):
            model[stream] = model[stream] | place(stream)
    return model | {"outcomes": [own | place("feedback") for own in model.get("outcomes", ())]}


def _require(wanted: str, output: str) -> None:
    if wanted not in output:
        raise BenchmarkError(f"the output has no {wanted}: {output[:500]}")


def _serve(bench: Bench, data: _Data, model: dict[str, Any], wanted: str, **settings: Any) -> Usage:
    events = len(data.frames["predictions"]) * (1 + (model.get("feedback") != "none"))

    def done(scrape: product.Scrape) -> bool:
        accepted = scrape.total("monitor_events_total", outcome="accepted")
        return accepted == events and scrape.total("monitor_caught_up") == 1

    config = {"kafka": bench.kafka.settings, "models": [model], **settings}
    with product.service(config) as service, service:
        _require(wanted, service.follow(done).text)
        return service.stop()


def _command(data: _Data, model: dict[str, Any], words: str, wanted: str, **settings: Any) -> Usage:
    config = {"models": [model], "state": "state", **settings}
    (data.folder / "m.yaml").write_text(json.dumps(config))
    shutil.rmtree(data.folder / "state", ignore_errors=True)
    answers = "--outcome=judge" if model["outcomes"] else "--feedback"
    files = "--predictions=predictions.jsonl"
    files += f" {answers}=feedback.jsonl" * (model.get("feedback") != "none")
    command = [*product.MONITOR, *words.replace("FILES", files).split()]
    usage, output = run(command, {"PYTHONPATH": str(product.ROOT)}, data.folder)
    _require(wanted, output)
    return usage


def _run(bench: Bench, data: _Data, settings: dict[str, Any], wanted: str) -> Usage:
    return _serve(bench, data, _model(settings, lambda s: {"topic": data.topics[s]}), wanted)


def _replay(_: Bench, data: _Data, settings: dict[str, Any], wanted: str) -> Usage:
    words = "replay -c m.yaml FILES --format prometheus"
    return _command(data, _model(settings, lambda _: {}), words, wanted)


def _api(_: Bench, data: _Data, settings: dict[str, Any], wanted: str) -> Usage:
    """In this process, so without start-up."""
    began, model = time.process_time(), _model(settings, lambda _: {})
    monitor = Monitor(**model)
    monitor.add_predictions(data.frames["predictions"])
    if model["outcomes"]:
        monitor.add_outcome("judge", data.frames["feedback"])
    elif model["feedback"] != "none":
        monitor.add_feedback(data.frames["feedback"])
    results = monitor.results()
    seconds = time.process_time() - began
    _require(wanted, str(list(results)))
    return Usage(seconds, seconds, 0, 0)


def _commands(bench: Bench, data: _Data) -> dict[str, Callable[[], Usage]]:
    on_topics = _model({}, lambda stream: {"topic": data.topics[stream]})
    on_files = _model({}, lambda stream: {"files": str(data.folder / f"{stream}.jsonl")})
    archive = data.folder / "archive"
    offline = partial(_command, data, on_topics, kafka=bench.kafka.settings)

    def archiving() -> Usage:
        shutil.rmtree(archive, ignore_errors=True)
        return _serve(bench, data, on_topics, "model_roc_auc", archive=str(archive))

    cases = {
        "init FILES --field=score=score --field=label=label --task=binary": "task: binary",
        "check -c m.yaml FILES": "accepted",
        "replay -c m.yaml FILES --format=incidents": "",
        "replay -c m.yaml FILES --format=html": "<html",
        "replay -c m.yaml FILES --format=json --every=1d --by=prediction-time": "model_roc_auc",
        "replay -c m.yaml FILES --pairs=pairs.parquet": "",
        "replay -c m.yaml FILES --save-state": "ROC AUC",
        "explain -c m.yaml FILES --from=1d": "",
    }
    from_archive = "replay -c m.yaml --from=2d --where=country=1"
    return {
        **{words: partial(offline, words, wanted) for words, wanted in cases.items()},
        "run, on files": partial(_serve, bench, data, on_files, "model_roc_auc"),
        "run, with an archive": archiving,
        from_archive: partial(offline, from_archive, "ROC AUC", archive=str(archive)),
    }


def _options(
    interface: Callable[[Bench, _Data, dict[str, Any], str], Usage], bench: Bench, data: _Data
) -> dict[str, Callable[[], Usage]]:
    return {title: partial(interface, bench, data, *own) for title, own in _OPTIONS.items()}


def _table(
    cases: Callable[[Bench, _Data], dict[str, Callable[[], Usage]]], bench: Bench
) -> Iterator[Row]:
    """CPU seconds at each size, and the peak at the largest."""
    rows: dict[str, Row] = {}
    for size, count in _SIZES.items():
        with _data(bench, max(round(count * bench.scale), _SIZES["small"])) as data:
            for title, measure in cases(bench, data).items():
                usage = bench.median(measure)
                row = rows.setdefault(title, {"what": title, **dict.fromkeys(_SIZES)})
                row |= {size: usage.cpu, "peak MiB": usage.peak / MIB or float("nan")}
    yield from rows.values()


CASES = {
    **{own.__name__[1:]: partial(_table, partial(_options, own)) for own in (_run, _replay, _api)},
    "commands": partial(_table, _commands),
}
