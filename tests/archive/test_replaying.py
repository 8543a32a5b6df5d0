"""`monitor replay` on the archive, with a selection, and with `--pairs`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from sklearn import metrics

from monitor.cli import commands
from monitor.config import load_config
from monitor.core.errors import MonitorError
from monitor.core.times import MINUTE, SECOND
from monitor.demo import CONFIG_PATH
from monitor.replay import Files, replay
from monitor.replay.history import History
from monitor.replay.selection import EVERYTHING
from monitor.sources.simulated import Traffic
from tests.archive.support import DAY, MONDAY, Owner, configured
from tests.live.support import Series

KINDS = Path(__file__).parents[2] / "examples/kinds"
TIMED = {"fields": {"timestamp": "timestamp"}}
MODEL = {
    "task": "binary",
    "wait": "2d",
    "predictions": {"fields": {"timestamp": "at", "country": "user.country"}},
    "feedback": TIMED,
    "segments": ["country"],
    "features": ["amount"],
}


def run(folder, *options):
    words = ["replay", "-c", folder / "monitor.yaml", "--format", "json", *options]
    return CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)


def replayed(folder, *options):
    lines = map(json.loads, run(folder, *options).stdout.splitlines())
    return Series.of(line.values() for line in lines)


def archive(folder, model, **streams):
    """Archives the rows, and gives the options that replay them from files instead."""
    options = []
    with Owner(configured(folder, model)) as owner:
        for name, rows in streams.items():
            owner.add(name, rows)
            (path := folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
            own = name in ("predictions", "feedback")
            options += [f"--{name}", path] if own else ["--outcome", f"{name}={path}"]
        owner.finish()
    return options


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """A folder with an archive, the options for the same events as files, and the true pairs."""
    folder, random, count = tmp_path_factory.mktemp("week"), np.random.default_rng(0), 3000
    score = random.random(count)
    truth = pl.DataFrame(
        {
            "id": [f"p{n}" for n in range(count)],
            "at": MONDAY + random.integers(0, 7 * DAY, count),
            "country": random.choice(["DE", "FR", "US"], count),
            "version": random.choice(["v7", "v8"], count),
            "amount": random.lognormal(3, 1, count),
            "score": score,
            "label": (random.random(count) < score) * 1,
            "delay": random.integers(10, 3 * DAY, count),
        }
    )
    predictions = truth.select("id", "at", "version", "amount", "score", user=pl.struct("country"))
    labels = truth.select("id", "label", timestamp=pl.col("at") + pl.col("delay"))
    corrected = labels[::7].with_columns(1 - pl.col("label"), pl.col("timestamp") - 5)
    files = archive(
        folder,
        MODEL,
        predictions=[*predictions.to_dicts(), *predictions[:50].to_dicts()],
        feedback=[*labels.to_dicts(), *corrected.to_dicts()],
    )
    return folder, files, truth.filter(pl.col("delay") <= 2 * DAY)


@pytest.mark.parametrize("source", ["archive", "files"])
def test_the_auc_of_one_day_country_and_version(week, source):
    folder, files, truth = week
    selection = [
        "--from",
        "2023-11-21",
        "--to",
        "2023-11-22",
        "--where",
        "country=DE",
        "--where",
        "version=v7",
    ]
    options = [*selection, *files * (source == "files")]
    tuesday = truth.filter((pl.col("at") - MONDAY) // DAY == 1, country="DE", version="v7")
    series = replayed(folder, *options)
    assert series("model_samples") == len(tuesday)
    expected = metrics.roc_auc_score(tuesday["label"], tuesday["score"])
    assert series("model_roc_auc") == pytest.approx(expected, abs=1e-9)
    assert "warning" not in run(folder, *options).stderr  # of labels for other predictions


def test_a_field_given_twice_may_have_either_value(week):
    folder, _, truth = week
    series = replayed(folder, "--where", "country=DE", "--where", "country=FR")
    assert series("model_samples") == len(truth.filter(pl.col("country") != "US"))


@pytest.mark.parametrize("source", ["archive", "files"])
@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_pairs_have_their_fields_and_their_final_labels(week, tmp_path, source, suffix):
    folder, files, truth = week
    run(folder, "--pairs", path := tmp_path / f"pairs.{suffix}", *files * (source == "files"))
    pairs = pl.read_parquet(path) if suffix == "parquet" else pl.read_ndjson(path)
    names = "id", "country", "version", "amount", "score", "label"
    assert sorted(pairs.select(names).rows()) == sorted(truth.select(names).rows())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from 2024-01-01", "no predictions for that time; it has 2023-11-20 to 2023-11-26"),
        ("--where contry=DE", "country"),
        ("--where country=XX", "no row of predictions"),
        ("--pairs pairs.xlsx", "must end in"),
        ("--feedback labels.csv", "give --predictions too"),
    ],
)
def test_mistakes_are_named(week, options, message):
    with pytest.raises(MonitorError, match=message):
        run(week[0], *options.split())


@pytest.mark.parametrize("model", load_config(CONFIG_PATH).models, ids=lambda model: model.task)
def test_each_task_s_archive_gives_the_numbers_of_its_events(tmp_path, model):
    start, topics = MONDAY * SECOND, {}
    for batch in Traffic(start, start + 2 * MINUTE, seed=1).until(start + 4 * MINUTE):
        spans = zip(batch.values.tolist(), batch.times.tolist(), strict=True)
        topics[batch.topic] = [
            json.loads(batch.buffer[at : at + size].tobytes()) | {"timestamp": time}
            for (at, size), time in spans
        ]
    settings = {
        "task": model.task,
        "wait": "25s",
        "segments": model.segments,
        "features": list(model.features),
        "predictions": TIMED,
        "feedback": TIMED,
        "outcomes": [{"name": name, **TIMED} for name in model.outcome_names],
    }
    streams = {name: topics[s.topic] for name, s in model.streams if s.topic in topics}
    files = archive(tmp_path, settings, **streams)
    expected = replayed(tmp_path, *files)
    assert expected("model_samples") > 500
    assert replayed(tmp_path).gauges() == pytest.approx(expected.gauges())

    run(tmp_path, "--pairs", path := tmp_path / "pairs.parquet")
    assert len(pl.read_parquet(path)) == expected("model_samples")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("tagger", Files(["tags.jsonl"])),
        ("demand", Files(["demand.csv"])),
        ("assistant", Files(["answers.jsonl"], [], [("thumbs", "thumbs.csv")])),
        ("detector", Files(["detector.jsonl"])),
        ("search", Files(["queries.csv"])),
        ("eta", Files(["trips.csv"], ["arrivals.csv"])),
    ],
)
def test_each_kind_of_model_s_archive_gives_the_numbers_of_its_files(
    tmp_path, monkeypatch, name, files
):
    monkeypatch.chdir(KINDS)
    given = yaml.safe_load((KINDS / "monitor.yaml").read_text())
    [model] = [given["defaults"] | own for own in given["models"] if own["name"] == name]
    config = configured(tmp_path, model | {"name": "m"})
    with Owner(config) as owner:
        quiet = lambda name: lambda read, size: None  # noqa: E731
        for stream, batch in History(config, owner.model, files, EVERYTHING, quiet, originals=True):
            owner.engine.add(stream, batch)
        owner.finish()
    [(_, expected)], [(_, found)] = (replay(config, owner.model, f) for f in (files, Files([])))
    expected, found = (Series.of([*s.samples, *s.sliced]).gauges() for s in (expected, found))
    assert len(expected) > 10
    assert found == pytest.approx(expected)
    if samples := Series(expected)("model_samples"):
        run(tmp_path, "--pairs", path := tmp_path / "pairs.parquet")
        assert pl.read_parquet(path)["label"].count() == samples


def test_defaults_and_composite_ids_survive_the_archive(tmp_path):
    fields = {"fields": {"id": ["shop", "order"], "timestamp": "at"}}
    model = {"task": "binary", "wait": "1h", "predictions": fields, "feedback": fields}
    model |= {"default_label": 0, "default_label_where": {"action": "allowed"}}
    predictions = [
        {"shop": n % 2, "order": n // 2, "at": MONDAY + n * 3600, "score": 0.9}
        | {"action": "allowed" if n < 6 else "blocked"}
        for n in range(12)
    ]
    feedback = [{"shop": 1, "order": 0, "at": MONDAY + 3605, "label": 1}]
    files = archive(tmp_path, model, predictions=predictions, feedback=feedback)
    for series in replayed(tmp_path), replayed(tmp_path, *files):
        assert (series("model_samples"), series("model_accuracy")) == (6, pytest.approx(1 / 6))
