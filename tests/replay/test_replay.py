import contextlib
import json
import os
import pty
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics

from monitor.cli import commands
from monitor.core.errors import ConfigError, MonitorError
from tests.live.support import MONITOR, Series

DAY = 86400
MONDAY = 1_700_438_400


@pytest.fixture
def replay(tmp_path):
    """Runs the command on rows written to files. Gives a Series, or with --every one a time."""

    def run(model, *options, top=None, **streams):
        (config := tmp_path / "config.yaml").write_text(
            json.dumps({"models": [{"name": "m", **model}], **(top or {})})
        )
        words = ["replay", "-c", str(config), "--format", "json", *options]
        for name, rows in streams.items():
            (path := tmp_path / f"{name}.jsonl").write_text(
                "".join(f"{json.dumps(r)}\n" for r in rows)
            )
            own = name in ("predictions", "feedback")
            words += [f"--{name}", str(path)] if own else ["--outcome", f"{name}={path}"]
        output = CliRunner().invoke(commands, words, catch_exceptions=False).stdout
        steps = {}
        for line in map(json.loads, output.splitlines()):
            steps.setdefault(line.pop("time", None), []).append(line.values())
        steps = {time: Series.of(samples) for time, samples in steps.items()}
        return steps.get(None, steps)

    return run


def at(seconds, id, **fields):
    return {"id": id, "timestamp": MONDAY + seconds, **fields}


def test_every_file_format_gives_the_oracle_s_numbers(tmp_path):
    random = np.random.default_rng(0)
    score = random.random(500)
    label = (random.random(500) < score).astype(int)
    predictions = pl.DataFrame({"id": range(500), "score": score})
    predictions.write_parquet(tmp_path / "p.parquet")
    predictions.write_ndjson(tmp_path / "p.jsonl")
    pl.DataFrame({"id": range(500), "label": label}).reverse().write_csv(tmp_path / "f.csv")
    for name in "p.parquet", "p.jsonl":
        files = "--predictions", tmp_path / name, "--feedback", tmp_path / "f.csv"
        command = [*MONITOR, "replay", "--task", "binary", *files, "--format", "json"]
        lines = subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout
        values = [json.loads(line) for line in lines.splitlines()]
        [auc] = [value for value in values if value["name"] == "model_roc_auc"]
        assert auc["labels"] == {"model": "model", "window": "all"}
        assert auc["value"] == pytest.approx(metrics.roc_auc_score(label, score), abs=1e-9)
    assert not (tmp_path / "state").exists()


def test_a_terminal_shows_progress_and_the_table_stays_on_stdout(tmp_path):
    (path := tmp_path / "rows.csv").write_text("prediction,label\n1,2\n3,5\n")
    screen, terminal = pty.openpty()
    command = [*MONITOR, "replay", "--task", "regression", "--predictions", path]
    environment = os.environ | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux says that the other side has closed
            while more := os.read(screen, 4096):
                shown += more
        table = run.stdout.read()
    os.close(screen)
    assert b"100%" in shown
    assert b"1.5" in table
    assert b"\x1b" not in table


def test_open_waits_are_reported_unless_completed(replay):
    model = {"task": "binary", "wait": "60s", "default_label": 0}
    streams = {
        "predictions": [at(0, 1, score=0.9), at(100, 2, score=0.9)],
        "feedback": [at(20, 1, label=1)],
    }
    series = replay(model, **streams)
    assert (series("model_samples"), series("monitor_waiting", stream="predictions")) == (1, 1)
    series = replay(model, "--complete", **streams)
    assert (series("model_accuracy"), series("monitor_waiting", stream="predictions")) == (0.5, 0)


def test_labels_without_times_join_whatever_the_wait(replay):
    series = replay(
        {"task": "regression", "wait": "1s"},
        predictions=[at(0, 1, prediction=3)],
        feedback=[{"id": 1, "label": 9}, {"id": 1, "label": 5}],
    )
    assert (series("model_mae"), series("model_mae", window="1h")) == (2, None)


def test_steps_show_what_was_known_then_or_how_good_each_day_s_predictions_were(replay):
    model = {"task": "regression", "windows": ["1d"]}
    streams = {
        "predictions": [at(DAY + 9, "tuesday", prediction=0), at(9, "monday", prediction=0)],
        "feedback": [at(2.5 * DAY, "monday", label=1), at(1.5 * DAY, "tuesday", label=3)],
    }
    steps = replay(model, "--every", "1d", **streams)
    assert {time - MONDAY: series("model_mae") for time, series in steps.items()} == {
        DAY: None,
        2 * DAY: 3,
        2.5 * DAY: 2,
    }
    days = replay(model, "--every", "1d", "--by", "prediction-time", **streams)
    errors = {time - MONDAY: series("model_mae", window="1d") for time, series in days.items()}
    assert errors == {0: 1, DAY: 3}


def test_outcomes_shadows_and_elapsed_time(replay):
    model = {"task": "regression", "shadow": "next", "feedback": {"fields": {"label": "$elapsed"}}}
    series = replay(
        model,
        predictions=[
            at(0, id, version=version, prediction=eta)
            for id in (1, 2)
            for version, eta in (("live", 100), ("next", 85))
        ],
        feedback=[at(90, 1)],
        tip=[
            at(95, 1, value=4, event_id="a"),
            at(96, 1, value=4, event_id="a"),
            at(97, 1, value=1),
        ],
    )
    assert (series("model_mae"), series("model_mae", version="next")) == (10, 5)
    assert series("model_outcome_rate", outcome="tip") == 0.5
    assert series("model_outcome_value", outcome="tip") == 5
    assert series.events("tip") == {"accepted": 2, "duplicate": 1}


def test_one_file_carries_both_streams_of_a_shared_topic(replay):
    model = {
        "task": "binary",
        "predictions": {"topic": "t", "where": {"kind": "p"}},
        "feedback": {"topic": "t", "where": {"kind": "f"}},
    }
    rows = [at(0, 1, kind="p", score=0.9), at(1, 1, kind="f", label=1)]
    assert replay(model, predictions=rows)("model_accuracy") == 1


def test_events_past_the_memory_budget_still_join(replay):
    series = replay(
        {"task": "regression"},
        top={"checkpoint": {"memory": "64KiB"}},
        predictions=[{"id": id, "prediction": id} for id in range(5000)],
        feedback=[{"id": id, "label": id + 1} for id in range(5000)],
    )
    assert (series("model_samples"), series("model_mae")) == (5000, 1)
    assert series("monitor_held_bytes", place="disk") > 5000 * 16


def test_limits_apply_to_what_is_live_and_not_to_the_whole_file(replay):
    model = {"task": "regression", "repeats": "all", "wait": "20s", "windows": ["1h"]}
    minutes = range(12_000)
    series = replay(
        model,
        top={"checkpoint": {"memory": "64KiB"}},
        predictions=[at(60 * m, "store", prediction=m, version=f"v{m // 480}") for m in minutes],
        feedback=[at(60 * m + 5, "store", label=m + 1) for m in reversed(minutes)],
    )
    assert (series("model_samples"), series("model_mae")) == (12_000, 1)
    assert series("model_samples", version="v24") == 480


def test_a_file_without_times_lifts_only_its_own_wait(replay, caplog):
    series = replay(
        {"task": "regression", "wait": "1m", "segments": ["region"]},
        predictions=[at(0, id, prediction=1) for id in (1, 2)],
        feedback=[at(5, 1, label=1), at(5000, 2, label=1)],
        click=[{"id": 2}],
    )
    assert (series("model_samples"), series("model_outcome_rate", outcome="click")) == (1, 0.5)
    assert "click.jsonl has no `timestamp`" in caplog.text
    assert "no prediction has a value for the segment 'region'" in caplog.text


def test_clicks_that_start_days_after_the_impressions_are_pointed_out(replay, caplog):
    replay(
        {"task": "binary", "wait": "1m", "default_label": 0},
        predictions=[at(id * 1000, id, score=0.5) for id in range(700)],
        feedback=[at(id * 1000, id, label=1) for id in range(600, 700, 2)],
    )
    assert "predictions got nothing from feedback" in caplog.text


def test_elapsed_time_needs_times(replay):
    model = {"task": "regression", "feedback": {"fields": {"label": "$elapsed"}}}
    with pytest.raises(ConfigError, match="needs a `timestamp`"):
        replay(model, predictions=[at(0, 1, prediction=1)], feedback=[{"id": 1}])


@pytest.mark.parametrize(
    ("options", "streams", "error", "cause"),
    [
        ((), {"predictions": []}, MonitorError, "no row of predictions"),
        ((), {"predictions": [{"score": 7, "label": 1}]}, MonitorError, "1 rejected"),
        (
            (),
            {"predictions": [{"id": "007", "score": 1}], "feedback": [{"id": 7, "label": 1}]},
            MonitorError,
            "no ids met",
        ),
        (("--every", "1h"), {"predictions": [{"score": 1, "label": 1}]}, ConfigError, "timestamp"),
        (
            ("--every", "1s"),
            {"predictions": [at(seconds, seconds, score=1, label=1) for seconds in (0, 9 * DAY)]},
            ConfigError,
            "the most is 100,000",
        ),
    ],
)
def test_failures_name_their_cause(replay, options, streams, error, cause):
    with pytest.raises(error, match=cause) as caught:
        replay({"task": "binary"}, *options, **streams)
    assert caught.type is error


def test_untimed_predictions_have_no_start_for_feedback_to_miss(replay, caplog):
    replay(
        {"task": "binary", "default_label": 0},
        predictions=[{"id": id, "score": 0.5} for id in range(4)],
        feedback=[at(id, id, label=1) for id in range(2)],
    )
    assert "got nothing" not in caplog.text


def test_an_outcome_that_never_happened_is_a_warning(replay, caplog):
    model = {
        "task": "binary",
        "predictions": {"topic": "t", "where": {"kind": "p"}},
        "outcomes": [{"name": "sale", "topic": "t", "where": {"kind": "sale"}}],
    }
    series = replay(model, predictions=[at(0, 1, kind="p", score=0.9, label=1)])
    assert (series("model_accuracy"), series("model_outcome_rate", outcome="sale")) == (1, 0)
    assert "no row of sale could be read: 0 rejected, 1 filtered out" in caplog.text


def test_one_outcome_whose_ids_meet_is_a_result(replay, caplog):
    streams = {"predictions": [at(0, 1, score=0.9)], "refund": [at(1, 2)]}
    series = replay({"task": "binary"}, sale=[at(1, 1)], **streams)
    assert series("model_outcome_rate", outcome="sale") == 1
    assert "no ids met: none in refund" in caplog.text
    with pytest.raises(MonitorError, match="no ids met"):
        replay({"task": "binary"}, **streams)


def test_periods_of_predictions_are_shown_in_full_across_a_gap(tmp_path):
    rows = [f"{MONDAY + day * DAY},v{y},de,{0.2 + y / 2},{y}" for day in (-3, 0) for y in (0, 1)]
    (path := tmp_path / "rows.csv").write_text(
        "\n".join(["timestamp,version,land,score,label", *rows])
    )
    (config := tmp_path / "c.yaml").write_text("models: [{name: m, task: binary, segments: land}]")
    words = ["replay", f"-c{config}", f"--predictions={path}", "--every=1d", "--by=prediction-time"]

    table = " ".join(CliRunner().invoke(commands, words, catch_exceptions=False).stdout.split())
    assert "2023-11-17 00:00:00 2 1.000" in table
    for title in "Confusion matrix", "Versions", "Worst slices":
        assert f"{title}, window 1d" in table

    page = CliRunner().invoke(commands, [*words, "--format=html"], catch_exceptions=False).stdout
    [model] = json.JSONDecoder().raw_decode(page, page.index('{"problems"'))[0]["models"]
    assert [window["label"] for window in model["windows"]] == ["2023-11-17", "2023-11-20"]
    assert model["window"] == "2023-11-20"
    assert all(window["plots"]["confusion"] for window in model["windows"])


def test_many_batches_past_the_memory_budget_need_few_open_files(tmp_path):
    rows = (json.dumps(at(id, id, prediction=id, label=id + 1)) for id in range(2000))
    (path := tmp_path / "rows.jsonl").write_text("\n".join(rows))
    (config := tmp_path / "c.yaml").write_text(
        "{checkpoint: {memory: 64KiB}, models: [{name: m, task: regression, wait: 1h}]}"
    )
    program = (
        "import resource, monitor.cli, monitor.sources.files.chunks as chunks\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)); chunks.CHUNK_BYTES = 1000\n"
        "from monitor.replay import scratch; scratch._FILE_BYTES = 2**15\n"
        "monitor.cli.main()"
    )
    words = ["replay", "-c", config, "--predictions", path, "--format=json"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    series = Series.of(json.loads(line).values() for line in done.stdout.splitlines())
    assert (series("model_samples"), series("model_mae")) == (2000, 1)
